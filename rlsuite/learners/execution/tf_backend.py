"""The `Backend` for TensorFlow. Every call is a graph, and XLA compiles the gradient step."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Self

import numpy as np
import optree
import tensorflow as tf
from torch import Tensor

from rlsuite.core.registry import load_object
from rlsuite.core.tree import map_tree
from rlsuite.core.types import PolicyState, State, TensorBatch, TensorTree, Weights
from rlsuite.data.tensors import to_tensors
from rlsuite.learners.execution import tf_losses
from rlsuite.learners.execution.backend import Backend, LossFunction
from rlsuite.learners.execution.optimizer import BETA_1, BETA_2, EPSILON
from rlsuite.learners.settings import LearnerSettings
from rlsuite.models.network import NetworkOutput, PolicyNetwork, SingleAgentNetwork
from rlsuite.models.tf_models import TFNetwork

# Tracing once per seed is intended, but TensorFlow counts across seeds and warns.
tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())

_MODEL_V2_ADAPTER = "rlsuite.models.tf_model_v2:TFModelV2Adapter"


class TFBackend(Backend):
    """The weights are TensorFlow's. `network` supplies their initial values, and the distributions for acting."""

    losses = tf_losses
    network: SingleAgentNetwork

    def __init__(self, network: SingleAgentNetwork, device: str = "cpu") -> None:
        super().__init__(network)
        self._is_builtin = isinstance(network, PolicyNetwork)
        # Importing the adapter of a user's model imports RLlib.
        self.tf_network = (
            TFNetwork(network) if isinstance(network, PolicyNetwork) else load_object(_MODEL_V2_ADAPTER)(network)
        )
        self._variables = self.tf_network.named_variables
        self.parameter_names = [name for name, variable in self._variables.items() if variable.trainable]
        self._graphs: dict[Hashable, tuple[tf.types.experimental.ConcreteFunction, optree.PyTreeSpec]] = {}

    def prepare_training(self, settings: LearnerSettings) -> None:
        self._grad_clip, self._lr = settings.grad_clip, tf.Variable(0.0)
        # A user's model may have operations that XLA lacks, or whose seeds it ignores.
        self._uses_xla = settings.execution == "compiled" or (settings.execution == "auto" and self._is_builtin)
        self._optimizer_state: State = {"step": tf.Variable(0.0)} | {
            moments: {name: tf.Variable(tf.zeros_like(self._variables[name])) for name in self.parameter_names}
            for moments in ("first_moments", "second_moments")
        }

    def make_constant(self, value: float) -> float:
        return value

    def set_learning_rate(self, lr: float) -> None:
        self._lr.assign(lr, read_value=False)

    def compute_outputs(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        # XLA would compile again for every batch size, and those of final observations keep changing.
        return self._call_graph(self._run_network, with_values, observations, uses_xla=False)

    def _run_network(self, with_values: bool, observations: TensorTree) -> NetworkOutput:
        return self.tf_network(observations, with_values)

    def apply_gradient_step(self, loss: LossFunction, batch: TensorBatch) -> TensorBatch:
        return self._call_graph(self._run_gradient_step, loss, batch, self._uses_xla)

    def _run_gradient_step(self, loss: LossFunction, batch: TensorBatch) -> TensorBatch:
        with tf.GradientTape() as tape:
            outputs, values, _ = self.tf_network(batch["observations"], is_training=True)
            terms = loss(self.tf_network.build_distribution(outputs, batch["observations"]), values, batch)
        parameters = [self._variables[name] for name in self.parameter_names]
        gradients = tape.gradient(terms["total_loss"], parameters, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        if self._grad_clip:
            gradients, _ = tf.clip_by_global_norm(gradients, self._grad_clip)
        step = self._optimizer_state["step"].assign_add(1)
        for name, gradient in zip(self.parameter_names, gradients, strict=True):
            # The kernel itself, since a Keras optimiser costs seconds of imports and tracing.
            tf.raw_ops.ResourceApplyAdam(
                var=self._variables[name].handle,
                m=self._optimizer_state["first_moments"][name].handle,
                v=self._optimizer_state["second_moments"][name].handle,
                grad=tf.convert_to_tensor(gradient),
                lr=self._lr,
                beta1=BETA_1,
                beta2=BETA_2,
                beta1_power=tf.pow(BETA_1, step),
                beta2_power=tf.pow(BETA_2, step),
                epsilon=EPSILON,
            )
        return terms

    def _call_graph(
        self, function: Callable[..., TensorTree], constant: Hashable, tensors: TensorTree, uses_xla: bool
    ) -> TensorTree:
        """Return `function(constant, tensors)`. A concrete function skips the slow matching of arguments."""
        leaves, structure = optree.tree_flatten(tensors)
        arrays = [leaf.numpy() for leaf in leaves]
        key = function, constant, structure, *((array.shape[1:], array.dtype) for array in arrays)
        if key not in self._graphs:
            self._graphs[key] = _trace_graph(partial(function, constant), structure, arrays, uses_xla)
        graph, output_structure = self._graphs[key]
        return output_structure.unflatten(to_tensors([result.numpy() for result in graph(*map(tf.constant, arrays))]))

    def get_weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self._variables.items()}

    def set_weights(self, weights: Weights) -> None:
        for name, variable in self._variables.items():
            variable.assign(weights[name])

    def get_optimizer_state(self) -> State:
        return map_tree(np.array, self._optimizer_state)

    def set_optimizer_state(self, state: State) -> None:
        map_tree(lambda variable, array: variable.assign(array), self._optimizer_state, state)

    def create_target(self) -> Self:
        self.update_target(target := type(self)(self.network), tau=1)
        return target

    def update_target(self, target: Self, tau: Tensor | float) -> None:
        for name, variable in target._variables.items():
            variable.assign(self._variables[name] if tau == 1 else variable + tau * (self._variables[name] - variable))


def _trace_graph(
    function: Callable[..., TensorTree], structure: optree.PyTreeSpec, arrays: list[np.ndarray], uses_xla: bool
) -> tuple[tf.types.experimental.ConcreteFunction, optree.PyTreeSpec]:
    """Return `function` as a graph of flat inputs and outputs with any batch size, and its outputs' structure."""
    output_structures = []

    def call_flat(*leaves: tf.Tensor) -> list[tf.Tensor]:
        outputs, output_structure = optree.tree_flatten(function(structure.unflatten(leaves)))
        output_structures.append(output_structure)
        return outputs

    specs = [tf.TensorSpec((None, *array.shape[1:]), array.dtype) for array in arrays]
    graph = tf.function(call_flat, autograph=False, jit_compile=uses_xla).get_concrete_function(*specs)
    return graph, output_structures[0]
