"""A policy's network: an encoder, then a head and a critic, then a distribution."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from rlsuite.core.frames import FrameAppender, append_frames
from rlsuite.core.spaces import Space, get_action_mask
from rlsuite.core.tree import count_rows, map_tree
from rlsuite.core.types import ArrayTree, PolicyState, TensorTree
from rlsuite.errors import InputError
from rlsuite.models import OutputType
from rlsuite.models.distributions import ActionCodec, ActionDistribution, Distribution
from rlsuite.models.encoders import Encoder, Features, get_context
from rlsuite.models.encoders.recurrent import RecurrentEncoder
from rlsuite.models.heads import Head
from rlsuite.models.layers import MLP


class NetworkOutput(NamedTuple):
    outputs: TensorTree
    """[batch, output_count], before masking."""
    values: Tensor | None = None
    """[batch]"""
    state: PolicyState = None


class Network(nn.Module, ABC):
    """The interface of a policy's network for acting, storage and export."""

    is_compilable = is_stateful = False
    supports_variable_size = has_variable_actions = False
    """Whether the same weights fit tables with any number of rows, and whether the action count then follows it."""
    frame_count = 1
    """Above 1, `forward` takes states [batch, frame, ...], which its caller stacks."""
    framework = "torch"
    """The framework that its weights need."""

    @abstractmethod
    def forward(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        """Run one step. Without `with_values`, the outputs may differ by a constant per row, and cost less."""

    def get_frame_appender(self) -> FrameAppender | None:
        """Return the function that stacks this network's frames, or None if it takes single ones."""
        if self.frame_count == 1:
            return None
        is_multi_agent = not isinstance(self, SingleAgentNetwork)
        return partial(append_frames, frame_count=self.frame_count, is_multi_agent=is_multi_agent)

    def get_initial_state(self, batch_size: int) -> PolicyState:
        """Return the state at the start of an episode, or None for a stateless network."""
        return None

    @abstractmethod
    def build_distribution(self, outputs: TensorTree, observations: TensorTree) -> Distribution:
        """Return the distribution of `outputs` under the masks in `observations`."""

    @abstractmethod
    def sample_noise(self, observations: TensorTree, rng: np.random.Generator) -> ArrayTree:
        """Return what the distribution for `observations` needs to sample."""

    @abstractmethod
    def decode_actions(self, actions: TensorTree, observations: TensorTree) -> ArrayTree:
        """Return a distribution's `actions` as the environment takes them."""


class SingleAgentNetwork(Network):
    """What the networks of one agent share, however they compute their outputs."""

    def __init__(self, action_space: Space, output_type: OutputType) -> None:
        super().__init__()
        self.codec, self.output_type = ActionCodec(action_space), output_type

    def build_distribution(self, outputs: Tensor, observations: TensorTree) -> ActionDistribution:
        return self.codec.build_distribution(outputs, get_action_mask(observations))

    def sample_noise(self, observations: TensorTree, rng: np.random.Generator) -> np.ndarray:
        return self.codec.sample_noise((count_rows(observations),), rng)

    def decode_actions(self, actions: Tensor, observations: TensorTree) -> ArrayTree:
        return self.codec.decode_actions(actions)

    def add_values(self, outputs: Tensor, values: Tensor, observations: TensorTree) -> NetworkOutput:
        """Return the actor's `outputs` with `values` [batch]. In a dueling network, they combine to Q-values."""
        if self.output_type == "dueling":
            mask = get_action_mask(observations)
            weights = torch.ones_like(outputs) if mask is None else mask.float()
            outputs = outputs + (values - (outputs * weights).sum(1) / weights.sum(1).clamp(min=1))[:, None]
        return NetworkOutput(outputs, values)


class PolicyNetwork(SingleAgentNetwork):
    """The actor and the critic share the encoder, and nothing else."""

    def __init__(self, encoder: Encoder, actor: Head, action_space: Space, output_type: OutputType) -> None:
        super().__init__(action_space, output_type)
        self.encoder, self.actor = encoder, actor
        self.critic: MLP | None = None
        if output_type in ("actor_critic", "dueling"):
            if actor.critic_hidden is None:
                raise InputError(f"this model has no critic, which output type {output_type!r} needs: use REINFORCE")
            self.critic = MLP([encoder.output_size, *actor.critic_hidden, 1], zero_output=True)
        self.is_stateful = isinstance(encoder, RecurrentEncoder)
        # The flag is not inherited, because a subclass may have kernels that depend on its data.
        outer_encoders = [module for module in (encoder, *encoder.children()) if isinstance(module, Encoder)]
        self.is_compilable = all(vars(type(module)).get("is_compilable") for module in outer_encoders)
        self.has_variable_actions = encoder.supports_variable_size and actor.supports_variable_size
        self.supports_variable_size = self.has_variable_actions or (
            encoder.supports_variable_size and not encoder.item_size
        )

    def forward(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        if not self.is_stateful:
            return self._apply_heads(self.encoder(observations), observations, with_values)
        memory: TensorTree = self.get_initial_state(count_rows(observations)) if state is None else state
        episode_start = torch.zeros_like(memory[:, 0], dtype=torch.bool) if episode_start is None else episode_start
        features, state = self.encoder(observations, memory, episode_start)
        return self._apply_heads(features, observations, with_values)._replace(state=state)

    def unroll_sequences(self, observations: TensorTree, state: Tensor, episode_start: Tensor) -> NetworkOutput:
        """Run `observations` [batch, time, ...] from `state`. The outputs and values are [batch, time, ...] too."""
        rows = map_tree(lambda tensor: tensor.flatten(0, 1), observations)
        features = cast(RecurrentEncoder, self.encoder).unroll_sequences(rows, state, episode_start)
        output = self._apply_heads(features, rows, with_values=True)
        return map_tree(lambda tensor: tensor.unflatten(0, episode_start.shape), output)

    def _apply_heads(self, features: Features, observations: TensorTree, with_values: bool) -> NetworkOutput:
        outputs = self.actor.compute_outputs(features, observations)
        if self.critic is None or not with_values:
            return NetworkOutput(outputs)
        return self.add_values(outputs, self.critic(get_context(features)).squeeze(1), observations)

    def get_initial_state(self, batch_size: int) -> PolicyState:
        if not isinstance(self.encoder, RecurrentEncoder):
            return None
        return self.encoder.projection.bias.new_zeros(batch_size, self.encoder.state_size)
