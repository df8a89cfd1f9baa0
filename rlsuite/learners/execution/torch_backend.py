"""The `Backend` for torch. Its methods are plain eager code, which an `Executor` may trace."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor

from rlsuite.core.tree import map_tree
from rlsuite.core.types import PolicyState, State, TensorBatch, TensorTree, Weights
from rlsuite.data.tensors import copy_to_tensors
from rlsuite.errors import InputError
from rlsuite.learners import losses
from rlsuite.learners.execution.backend import Backend, LossFunction
from rlsuite.learners.execution.flat_parameters import FlatParameters
from rlsuite.learners.execution.optimizer import Adam
from rlsuite.learners.execution.precision import find_bfloat16_layers
from rlsuite.learners.settings import LearnerSettings
from rlsuite.models.layers import MLP
from rlsuite.models.network import Network, NetworkOutput


class TorchBackend(Backend):
    losses = losses

    def __init__(self, network: Network, device: str = "cpu") -> None:
        super().__init__(network, device)
        self._bfloat16_layers: list[MLP] = []
        self._buffer_names = [name for name, _ in network.named_buffers() if name in network.state_dict()]

    def prepare_training(self, settings: LearnerSettings) -> None:
        self._flatten_parameters()
        self.optimizer = Adam(self._parameters, self.make_constant(settings.grad_clip) if settings.grad_clip else None)
        self._bfloat16_layers = find_bfloat16_layers(self.network, settings.precision, self.device)
        self._set_bfloat16(True)

    def _flatten_parameters(self) -> None:
        self._parameters = FlatParameters({name: self.network.get_parameter(name) for name in self.parameter_names})

    @property
    def uses_bfloat16(self) -> bool:
        return bool(self._bfloat16_layers)

    def _set_bfloat16(self, is_enabled: bool) -> None:
        for mlp in self._bfloat16_layers:
            mlp.uses_bfloat16 = is_enabled

    def make_constant(self, value: float) -> Tensor:
        """A number would become part of the machine code, and every trial of a sweep would need its own."""
        return torch.full((), value, dtype=torch.float32, device=self.device)

    def set_learning_rate(self, lr: float) -> None:
        self.optimizer.lr.fill_(lr)

    def compute_outputs(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        with torch.no_grad():
            return self.network(observations, state, episode_start, with_values)

    def compute_greedy_outputs(
        self, observations: TensorTree, state: PolicyState = None, episode_start: Tensor | None = None
    ) -> NetworkOutput:
        self._set_bfloat16(False)
        try:
            return super().compute_greedy_outputs(observations, state, episode_start)
        finally:
            self._set_bfloat16(True)

    def apply_gradient_step(self, loss: LossFunction, batch: TensorBatch) -> TensorBatch:
        with self.enter_training_mode():
            if "initial_state" in batch:
                batch = dict(batch)
                inputs = batch["observations"], batch.pop("initial_state"), batch["episode_start"]
                outputs, values, _ = self.network.unroll_sequences(*inputs)  # type: ignore[operator]
            else:
                outputs, values, _ = self.network(batch["observations"])
        terms = loss(self.network.build_distribution(outputs, batch["observations"]), values, batch)
        self.optimizer.minimize_loss(terms["total_loss"])
        return map_tree(Tensor.detach, terms)

    @contextmanager
    def enter_training_mode(self) -> Iterator[None]:
        """Wrap the forward pass of a gradient step in this, for dropout and batch normalisation."""
        if self.has_modes:
            self.network.train()
        try:
            yield
        except ValueError as error:
            if "more than 1 value per channel" not in str(error):
                raise
            raise InputError(
                "the model's batch norm needs 2 or more samples, but a gradient step has 1: increase minibatch_size, "
                "train_batch_size or episodes_per_update, or use nn.LayerNorm"
            ) from None
        finally:
            if self.has_modes:
                self.network.eval()

    def get_weights(self) -> Weights:
        return {name: tensor.numpy(force=True).copy() for name, tensor in self.network.state_dict().items()}

    def set_weights(self, weights: Weights) -> None:
        self.network.load_state_dict(copy_to_tensors(weights))

    def get_optimizer_state(self) -> State:
        return self.optimizer.get_state()

    def set_optimizer_state(self, state: State) -> None:
        self.optimizer.set_state(state)

    def create_target(self) -> Self:
        target = type(self)(copy.deepcopy(self.network), self.device)
        target._flatten_parameters()
        return target

    def update_target(self, target: Self, tau: Tensor | float) -> None:
        target._parameters.vector.lerp_(self._parameters.vector, tau)
        for name in self._buffer_names:
            target_buffer, buffer = target.network.get_buffer(name), self.network.get_buffer(name)
            if buffer.is_floating_point():
                target_buffer.lerp_(buffer, tau)
            else:
                target_buffer.copy_(buffer)
