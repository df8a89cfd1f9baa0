"""The interface between the learners and the two frameworks. Both sides exchange torch tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rlsuite.core.registry import load_object
from rlsuite.core.types import ArrayTree, PolicyState, State, TensorBatch, TensorTree, Weights
from rlsuite.data.tensors import to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.settings import LearnerSettings
from rlsuite.models import is_external_model
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.network import Network, NetworkOutput

type LossFunction = Callable[..., TensorBatch]
"""`loss(distribution, values, batch)` returns named scalars, of which `total_loss` is minimised."""

_BACKENDS = {
    "torch": "rlsuite.learners.execution.torch_backend:TorchBackend",
    "tf2": "rlsuite.learners.execution.tf_backend:TFBackend",
}
_MODELESS_LAYERS = (nn.Linear, nn.Conv2d, nn.GRUCell, nn.LSTMCell, nn.ModuleList, nn.Sequential)


class Backend(ABC):
    """A network and its optimiser. The network is in evaluation mode, except during a gradient step."""

    losses: ModuleType
    """This framework's loss functions."""

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.network, self.device = network.to(device).eval(), device
        self.parameter_names = [name for name, tensor in network.named_parameters() if tensor.requires_grad]
        self.has_modes = not all(
            type(module) in _MODELESS_LAYERS or type(module).__module__.startswith("rlsuite.models.")
            for module in network.modules()
        )
        """Whether it may have modules such as dropout. Switching modes and seeding cost a tenth of a small update."""

    @abstractmethod
    def prepare_training(self, settings: LearnerSettings) -> None:
        """Create the optimiser. Until then the network only acts."""

    @property
    def uses_bfloat16(self) -> bool:
        return False

    @abstractmethod
    def make_constant(self, value: float) -> Tensor | float:
        """Return `value` as a loss takes it."""

    @abstractmethod
    def set_learning_rate(self, lr: float) -> None: ...

    @abstractmethod
    def compute_outputs(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        """Run `Network.forward` without gradients."""

    @abstractmethod
    def apply_gradient_step(self, loss: LossFunction, batch: TensorBatch) -> TensorBatch:
        """Take one Adam step on `loss`, for the network's outputs on `batch["observations"]`. Return its terms."""

    @abstractmethod
    def get_weights(self) -> Weights:
        """Return a copy of the parameters and buffers."""

    @abstractmethod
    def set_weights(self, weights: Weights) -> None: ...

    @abstractmethod
    def get_optimizer_state(self) -> State:
        """Return `step`, and Adam's `first_moments` and `second_moments` by parameter name."""

    @abstractmethod
    def set_optimizer_state(self, state: State) -> None: ...

    @abstractmethod
    def create_target(self) -> Self:
        """Return a copy with the same weights and precision."""

    @abstractmethod
    def update_target(self, target: Self, tau: Tensor | float) -> None:
        """Move the parameters and buffers of `target` the fraction `tau` of the way to this network's."""

    def compute_greedy_outputs(
        self, observations: TensorTree, state: PolicyState = None, episode_start: Tensor | None = None
    ) -> NetworkOutput:
        """`compute_outputs` without values and in float32, so that a policy chooses alike on every machine."""
        return self.compute_outputs(observations, state, episode_start, with_values=False)

    def select_greedy_actions(
        self, observations: ArrayTree, state: PolicyState = None, episode_start: np.ndarray | None = None
    ) -> tuple[ArrayTree, PolicyState]:
        """The `PolicyFunction` that takes each distribution's mode."""

        def select_modes(stacked: ArrayTree, state: PolicyState) -> tuple[ArrayTree, PolicyState]:
            tensors, network = to_tensors(stacked, self.device), self.network
            flags = to_tensors(episode_start, self.device) if network.is_stateful else None
            outputs, _, state = self.compute_greedy_outputs(tensors, state, flags)
            return network.decode_actions(network.build_distribution(outputs, tensors).get_mode(), tensors), state

        return self.call_with_frames(select_modes, observations, state, episode_start)

    def call_with_frames(
        self,
        select_actions: Callable[[ArrayTree, PolicyState], tuple[ArrayTree, PolicyState]],
        observations: ArrayTree,
        state: PolicyState,
        episode_start: np.ndarray | None,
    ) -> tuple[ArrayTree, PolicyState]:
        """Call it with the observations that the network takes. Any stacked frames are part of the returned state."""
        if not (append_frames := self.network.get_frame_appender()):
            return select_actions(observations, state)
        frames, memory = state or (None, None)
        actions, memory = select_actions(frames := append_frames(frames, observations, episode_start), memory)
        return actions, (frames, memory)

    @torch.inference_mode()
    def compute_logits(self, observations: ArrayTree) -> np.ndarray:
        """Return the masked logits [batch, action] of a stateless network, up to a constant per row."""
        if self.network.is_stateful or self.network.frame_count > 1:
            raise InputError("this needs a policy without memory and frame_stack, whose logits depend on one state")
        tensors = to_tensors(observations, self.device)
        outputs = self.compute_greedy_outputs(tensors).outputs
        return self.network.build_distribution(outputs, tensors).logits.numpy(force=True)  # type: ignore[attr-defined]


def build_backend(
    spec: NetworkSpec, rng: np.random.Generator, framework: str | None = None, device: str = "cpu"
) -> Backend:
    """Return the network of `spec`, initialised from `rng`. Without a `framework`, it is in the one that it needs."""
    with seed_torch(rng):
        network = spec.build_network()
    if framework and framework != network.framework and is_external_model(spec.model):
        raise InputError(f"the model {spec.model} needs --framework {network.framework}")
    return load_object(_BACKENDS[framework or network.framework])(network, device)


@contextmanager
def seed_torch(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch's global generators from `rng` during this block. torch's initialisers take no other."""
    devices, seed = [torch.cuda.current_device()] if torch.cuda.is_initialized() else [], int(rng.integers(2**63))
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.cuda.manual_seed(seed)
        yield
