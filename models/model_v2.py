"""A user's `TorchModelV2` or `TFModelV2` as the network of our algorithms. It computes its own logits and values."""

import copy
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.models.catalog import MODEL_DEFAULTS
from torch import Tensor

from rlsuite.core.signatures import get_parameters
from rlsuite.core.spaces import (
    Space,
    count_continuous_outputs,
    count_logits,
    get_observation_state,
    get_raw_state_key,
    get_shapes,
)
from rlsuite.core.tree import map_tree
from rlsuite.core.types import PolicyState, TensorTree
from rlsuite.errors import InputError, describe_user_error
from rlsuite.models import ModelOptions, OutputType
from rlsuite.models.examples import EXAMPLE_BATCH_SIZE, make_example_observations
from rlsuite.models.network import NetworkOutput, SingleAgentNetwork

MIN_LOGIT = -1e9
"""A model's own mask often adds the lowest float, to which adding ours would give minus infinity."""


class _InputDict(dict[str, TensorTree]):
    """Models read `is_training` as a key or as an attribute, as in a `SampleBatch`."""

    @property
    def is_training(self) -> bool:
        return self["is_training"]


class ModelV2Network(SingleAgentNetwork):
    """The model gets the observation with the environment's own keys as float32, as RLlib would pass it."""

    def __init__(
        self,
        model_class: type,
        observation_space: Space,
        action_space: Space,
        output_type: OutputType,
        options: ModelOptions,
    ) -> None:
        super().__init__(action_space, output_type)
        self._model_class, self._options, self._observation_space = model_class, options, observation_space
        self._output_count = count_logits(observation_space, action_space) + count_continuous_outputs(action_space)
        self._state_key = get_raw_state_key(observation_space) or "state"
        self._original_space = observation_space
        if isinstance(observation_space, spaces.Dict):
            self._original_space = spaces.Dict(self._restore_keys(dict(observation_space)))

    def _restore_keys(self, observations: TensorTree) -> TensorTree:
        state, entries = get_observation_state(observations), dict(observations)
        del entries["state"]
        return entries | (dict(state) if isinstance(state, dict | spaces.Dict) else {self._state_key: state})

    def create_model(self) -> Any:
        """Build it as ModelCatalog does. The options are `custom_model_config`, and keywords where it takes them."""
        space: Space = self._original_space
        if isinstance(space, spaces.Dict):
            space = spaces.Box(-1, 1, (spaces.flatdim(space),), np.float32)
            space.original_space = self._original_space
        config = copy.deepcopy(MODEL_DEFAULTS) | {"custom_model_config": dict(self._options), "vf_share_layers": False}
        config |= {"fcnet_hiddens": self._options["hidden"]} if "hidden" in self._options else {}
        parameters = get_parameters(self._model_class)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        keywords = {
            name: value
            for name, value in self._options.items()
            if name in parameters or (takes_any and name != "hidden")
        }
        name = self._model_class.__name__
        with describe_user_error(f"constructing {name}"):
            model = self._model_class(space, self.codec.space, self._output_count, config, name, **keywords)
        if len(model.get_initial_state()):
            raise InputError(f"{name} is recurrent, which is not supported: use a torch.nn.Module with memory=lstm")
        return model

    def run_model(
        self, model: Any, observations: TensorTree, is_training: bool, flatten_all: Callable[[list[Any]], Any]
    ) -> TensorTree:
        """Return the outputs for float32 `observations`. `flatten_all` joins tensors to [batch, size]."""
        if isinstance(observations, dict):
            observations = self._restore_keys(observations)
            flat_observations = flatten_all([observations[key] for key in self._original_space])
        else:
            flat_observations = observations
        inputs = _InputDict(obs=observations, obs_flat=flat_observations, is_training=is_training)
        return model.forward(inputs, [], None)[0]

    def validate_model(self, model: Any, compute_outputs: Callable[[TensorTree], Any]) -> None:
        name, expected_shape = self._model_class.__name__, (EXAMPLE_BATCH_SIZE, self._output_count)
        with describe_user_error(f"{name}.forward on observations of shape {get_shapes(self._original_space)}"):
            shape = tuple(compute_outputs(make_example_observations(self._observation_space)).shape)
        if shape != expected_shape:
            raise InputError(
                f"{name}.forward returned shape {shape}, but must return [batch, num_outputs={expected_shape[1]}]"
            )
        if self.output_type == "scores":
            return
        with describe_user_error(f"{name}.value_function"):
            try:
                shape = tuple(model.value_function().shape)
            except NotImplementedError:
                remedy = "set dueling=false" if self.output_type == "dueling" else "use --algo reinforce"
                raise InputError(f"{name} has no value_function: add one, or {remedy}") from None
        if shape not in ((EXAMPLE_BATCH_SIZE,), (EXAMPLE_BATCH_SIZE, 1)):
            raise InputError(f"{name}.value_function returned shape {shape}, but must return [batch]")


class TorchModelV2Network(ModelV2Network):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.model = self.create_model()
        if not isinstance(self.model, torch.nn.Module):
            raise InputError(f"{type(self.model).__name__} must be a subclass of torch.nn.Module too")
        with torch.no_grad():
            self.eval().validate_model(self.model, self._compute_outputs)

    def _compute_outputs(self, observations: TensorTree) -> Tensor:
        observations = map_tree(lambda tensor: tensor.to(torch.float32, copy=True), observations)
        return self.run_model(
            self.model,
            observations,
            self.training,
            lambda tensors: torch.cat([tensor.reshape(tensor.shape[0], -1) for tensor in tensors], dim=1),
        )

    def forward(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        outputs = self._compute_outputs(observations).clamp(min=MIN_LOGIT)
        if self.output_type == "scores" or not with_values:
            return NetworkOutput(outputs)
        return self.add_values(outputs, self.model.value_function().reshape(-1), observations)


class TFModelV2Network(ModelV2Network):
    """It has no weights. `TFBackend` creates the model, and uses this for the distributions."""

    framework = "tf2"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._seed = int(torch.randint(2**31, ()))

    def create_model(self) -> Any:
        import tensorflow as tf

        if not tf.executing_eagerly() or not tf.keras.Model.__module__.startswith("tf_keras"):
            raise InputError(
                f"{self._model_class.__name__} needs Keras 2 and eager mode: before its file imports RLlib, set "
                "os.environ['TF_USE_LEGACY_KERAS'] = '1' and then import tensorflow"
            )
        # Keras seeds its initialisers from Python's global generator, and RLlib's own draw from NumPy's.
        python_state, numpy_state = random.getstate(), np.random.get_state()
        for set_seed in (random.seed, np.random.seed, tf.random.set_seed):
            set_seed(self._seed)
        try:
            return super().create_model()
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)

    def forward(self, *_: Any, **__: Any) -> NetworkOutput:
        raise InputError(f"{self._model_class.__name__} is a TensorFlow model, so it cannot run in torch")
