"""Decentralised actors: each sees only its own agent's observation.

Outputs and actions are dicts by group key, which is the group's index as a string, of [batch, agent, ...] tensors.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlsuite.core.spaces import Space, get_action_mask, get_observation_state
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree, PolicyState, TensorBatch, TensorTree
from rlsuite.models.agent_groups import AgentGroup, find_agent_groups, validate_agent_actions
from rlsuite.models.distributions import ActionCodec, DiagonalGaussian, Distribution, MaskedCategorical
from rlsuite.models.layers import MLP, GroupLinear
from rlsuite.models.network import Network, NetworkOutput
from rlsuite.models.normalization import ObservationNormalizer


class GroupActor(nn.Module):
    def __init__(self, group: AgentGroup, hidden: Sequence[int], shared: bool) -> None:
        super().__init__()
        self.group, self.codec = group, ActionCodec(group.action_space)
        make_layer = partial(GroupLinear, 1 if shared else len(group.agents))
        self.layers = MLP([group.observation_size, *hidden, group.action_size], make_layer=make_layer)
        self.normalizer = ObservationNormalizer(np.zeros(group.observation_size), np.ones(group.observation_size))

    def normalize_observations(self, observations: TensorTree) -> Tensor:
        """Map `observations` [agent, batch, ...] to states [agent, batch, observation_size]."""
        return self.normalizer(get_observation_state(observations).flatten(2))

    def forward(self, states: Tensor, member_indices: list[int] | None = None) -> Tensor:
        """Map normalised `states` of the whole group, or of `member_indices`, to [agent, batch, action_size]."""
        return self.layers(states, member_indices).view(states.shape[0], -1, self.group.action_size)


class JointDistribution:
    """Independent distributions by group key."""

    def __init__(self, distributions: Mapping[str, Any]) -> None:
        self._distributions = distributions

    def sample(self, noise: TensorBatch) -> TensorBatch:
        return {key: distribution.sample(noise[key]) for key, distribution in self._distributions.items()}

    def sample_uniform(self, noise: TensorBatch) -> TensorBatch:
        return {key: distribution.sample_uniform(noise[key]) for key, distribution in self._distributions.items()}

    def get_mode(self) -> TensorBatch:
        return {key: distribution.get_mode() for key, distribution in self._distributions.items()}

    def sample_with_log_prob(self, noise: TensorBatch) -> tuple[TensorBatch, Tensor]:
        """Here and below, the log-probabilities of all keys are concatenated to [..., agent]."""
        samples = {key: part.sample_with_log_prob(noise[key]) for key, part in self._distributions.items()}
        actions, log_probs = zip(*samples.values(), strict=True)
        return dict(zip(samples, actions, strict=True)), torch.cat(log_probs, dim=-1)

    def compute_log_prob_and_entropy(self, actions: TensorBatch) -> tuple[Tensor, Tensor]:
        terms = [part.compute_log_prob_and_entropy(actions[key]) for key, part in self._distributions.items()]
        log_probs, entropies = zip(*terms, strict=True)
        return torch.cat(log_probs, dim=-1), torch.cat(entropies, dim=-1)


class MultiAgentActors(Network):
    """One `GroupActor` per agent group. Observations are a dict with any of the agents."""

    is_compilable = True

    def __init__(
        self, observation_space: Space, action_space: Space, hidden: Sequence[int] = (64, 64), shared: bool = False
    ) -> None:
        super().__init__()
        validate_agent_actions(action_space)
        self.groups = find_agent_groups(observation_space, action_space)
        self.actors = {str(index): GroupActor(group, hidden, shared) for index, group in enumerate(self.groups)}
        for key, actor in self.actors.items():
            self.add_module(key, actor)

    def forward(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        outputs = {}
        for key, actor, agents in self._iterate_groups(observations):
            states = actor.normalize_observations(stack_agents(observations, agents, dim=0))
            outputs[key] = actor(states, [actor.group.agents.index(agent) for agent in agents]).transpose(0, 1)
        return NetworkOutput(outputs)

    def build_distribution(
        self, outputs: TensorBatch, observations: TensorTree, std: Tensor | None = None
    ) -> JointDistribution:
        """A continuous action is the tanh of the output, plus Gaussian noise with `std` in a sample."""
        distributions: dict[str, Distribution] = {}
        for key, actor, agents in self._iterate_groups(observations):
            if actor.group.is_discrete:
                masks = {agent: get_action_mask(observations[agent]) for agent in agents}
                distributions[key] = MaskedCategorical(outputs[key], stack_agents(masks, agents, dim=1))
            else:
                log_std = outputs[key].new_full((), -math.inf) if std is None else std.log()
                distributions[key] = DiagonalGaussian(outputs[key].tanh(), log_std)
        return JointDistribution(distributions)

    def sample_noise(self, observations: TensorTree, rng: np.random.Generator) -> ArrayTree:
        return {
            key: actor.codec.sample_noise((len(get_observation_state(observations[agents[0]])), len(agents)), rng)
            for key, actor, agents in self._iterate_groups(observations)
        }

    def decode_actions(self, actions: TensorBatch, observations: TensorTree) -> ArrayTree:
        return {
            agent: array
            for key, actor, agents in self._iterate_groups(observations)
            for agent, array in zip(agents, actor.codec.decode_actions(actions[key]).swapaxes(0, 1), strict=True)
        }

    def _iterate_groups(self, observations: TensorTree) -> Iterator[tuple[str, GroupActor, list[str]]]:
        """Yield each group that has agents in `observations`, with those agents."""
        for key, actor in self.actors.items():
            if agents := [agent for agent in actor.group.agents if agent in observations]:
                yield key, actor, agents


def stack_agents(trees: TensorTree, agents: Sequence[str], dim: int) -> TensorTree:
    """Stack the `trees` of `agents` along a new dimension `dim`."""
    return map_tree(lambda *tensors: torch.stack(tensors, dim), *(trees[agent] for agent in agents))
