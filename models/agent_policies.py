"""The network of MAPPO and IPPO: any one agent's network, for each group of agents, and a centralised critic.

A policy has one slot per agent that uses it. In a turn-based game it has a single slot, for whichever of them moves.
Outputs and actions are dicts of [batch, slot, ...] by policy key, which is the policy's index as a string. Values are
[batch, slot] over all policies. The state is a dict of memories by agent.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from rlsuite.core.agents import ACTING, GLOBAL_STATE, get_agent_traits
from rlsuite.core.spaces import Space, get_action_mask, get_observation_state, get_state_range
from rlsuite.core.tree import append_dimensions, count_rows, map_tree, select_rows
from rlsuite.core.types import ArrayTree, PolicyState, TensorBatch, TensorTree
from rlsuite.models.layers import MLP
from rlsuite.models.multi_agent import JointDistribution, stack_agents
from rlsuite.models.network import Network, NetworkOutput, PolicyNetwork, SingleAgentNetwork
from rlsuite.models.normalization import ObservationNormalizer


class CentralValues(nn.Module):
    """One value per agent, from the environment's global state, or else from all observations."""

    def __init__(self, observation_space: Space, global_state_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.input_keys = [GLOBAL_STATE] if global_state_size else list(observation_space)
        ranges = [np.array(get_state_range(space)) for space in observation_space.values()]
        center, half_range = np.zeros((2, global_state_size)) if global_state_size else np.hstack(ranges)
        self.normalizer = ObservationNormalizer(center, half_range)
        self.layers = MLP([len(center), *hidden, len(observation_space)], zero_output=True)

    def forward(self, observations: TensorTree, batch_ndim: int) -> Tensor:
        states = [get_observation_state(observations[key]).flatten(batch_ndim).float() for key in self.input_keys]
        return self.layers(self.normalizer(torch.cat(states, dim=-1)))


class AgentPolicies(Network):
    """Observations are a dict with any of the agents. A value is the sum of the local and the centralised one."""

    def __init__(
        self,
        observation_space: Space,
        members: Sequence[list[str]],
        build_policy: Callable[[str], SingleAgentNetwork],
        critic: CentralValues | None,
    ) -> None:
        """`members` lists the agents of each policy, and `build_policy` takes the first of them."""
        super().__init__()
        self.agents, self.members = list(observation_space), list(members)
        self.is_turn_based = get_agent_traits(observation_space).is_turn_based
        self.policies, self.critic = nn.ModuleList(build_policy(agents[0]) for agents in members), critic
        self.is_stateful = bool(self.policies[0].is_stateful)
        self.is_compilable = all(policy.is_compilable for policy in self.policies)
        self.framework = str(self.policies[0].framework)

    def get_policy(self, agent: str) -> SingleAgentNetwork:
        return next(policy for _, policy, _ in self._iterate_policies({agent: None}))

    def list_slots(self) -> list[list[int]]:
        """Return the indices of each slot's agents, for the observations of a whole environment."""
        indices = [[self.agents.index(agent) for agent in agents] for agents in self.members]
        return indices if self.is_turn_based else [[index] for policy_indices in indices for index in policy_indices]

    def forward(
        self,
        observations: TensorTree,
        state: PolicyState = None,
        episode_start: Tensor | None = None,
        with_values: bool = True,
    ) -> NetworkOutput:
        acting, batch_size = observations.get(ACTING), count_rows(observations)
        state = state or self.get_initial_state(batch_size)
        if state and episode_start is not None:
            state = {agent: memory * ~episode_start[:, None] for agent, memory in state.items()}
        results: dict[str, NetworkOutput] = {}
        for key, policy, agents in self._iterate_policies(observations):
            inputs = self._select_slots(observations, agents, acting, 1)
            memory = self._select_slots(state, agents, acting, 1) if state else None
            result = policy(*map_tree(lambda tensor: tensor.flatten(0, 1), (inputs, memory)), None, with_values)
            slot_count = self._count_slots(agents, acting)
            results[key] = map_tree(lambda tensor, count=slot_count: tensor.unflatten(0, (-1, count)), result)
            if state:
                state = state | self._update_memories(state, results[key].state, agents, acting)
        return self._join_results(results, observations, 1, with_values)._replace(state=state)

    def _update_memories(
        self, state: TensorTree, new: TensorTree, agents: list[str], acting: Tensor | None
    ) -> TensorBatch:
        """An agent's memory advances on its own turns only, as it does in `act`."""
        memories = dict(zip(agents, new.expand(-1, len(agents), -1).unbind(1), strict=True))
        if acting is None:
            return memories
        return {
            agent: memories[agent].where(acting[:, self.agents.index(agent), None], state[agent]) for agent in agents
        }

    def unroll_sequences(self, observations: TensorTree, state: TensorTree, episode_start: Tensor) -> NetworkOutput:
        """Run `observations` [batch, time, ...] from `state`. Outputs and values are [batch, time, slot, ...]."""
        acting, results = observations.get(ACTING), {}
        for key, policy, agents in self._iterate_policies(observations):
            outputs = {}
            for agent in agents:
                flags = None if acting is None else acting[..., self.agents.index(agent)]
                inputs = observations[agent], state[agent], episode_start, flags
                outputs[agent] = _unroll_turns(cast(PolicyNetwork, policy), *inputs)
            results[key] = self._select_slots(outputs, agents, acting, 2)
        return self._join_results(results, observations, 2, with_values=True)

    def _join_results(
        self, results: dict[str, NetworkOutput], observations: TensorTree, batch_ndim: int, with_values: bool
    ) -> NetworkOutput:
        outputs = {key: result.outputs for key, result in results.items()}
        local_values = [result.values for result in results.values() if result.values is not None]
        values = torch.cat(local_values, dim=-1) if local_values else None
        # A caller that only wants exploring actions may lack the critic's inputs.
        if with_values and self.critic and all(key in observations for key in (*self.agents, *self.critic.input_keys)):
            by_agent = dict(zip(self.agents, self.critic(observations, batch_ndim).unbind(-1), strict=True))
            slots = [
                self._select_slots(by_agent, agents, observations.get(ACTING), batch_ndim) for agents in self.members
            ]
            values = torch.cat(slots, dim=-1) if values is None else values + torch.cat(slots, dim=-1)
        return NetworkOutput(outputs, values)

    def get_initial_state(self, batch_size: int) -> PolicyState:
        if not self.is_stateful:
            return None
        return {agent: self.get_policy(agent).get_initial_state(batch_size) for agent in self.agents}

    def build_distribution(self, outputs: TensorBatch, observations: TensorTree) -> JointDistribution:
        distributions = {}
        for key, policy, agents in self._iterate_policies(observations):
            masks = {agent: get_action_mask(observations[agent]) for agent in agents}
            mask = self._select_slots(masks, agents, observations.get(ACTING), outputs[key].ndim - 2)
            distributions[key] = policy.codec.build_distribution(outputs[key], mask)
        return JointDistribution(distributions)

    def sample_noise(self, observations: TensorTree, rng: np.random.Generator, *leading_sizes: int) -> ArrayTree:
        batch_shape, acting = (*leading_sizes, count_rows(observations)), observations.get(ACTING)
        return {
            key: policy.codec.sample_noise((*batch_shape, self._count_slots(agents, acting)), rng)
            for key, policy, agents in self._iterate_policies(observations)
        }

    def decode_actions(self, actions: TensorBatch, observations: TensorTree) -> ArrayTree:
        """Agents that share a slot all get its action, of which the environment applies the mover's."""
        decoded = {}
        for key, policy, agents in self._iterate_policies(observations):
            arrays, slot_count = policy.codec.decode_actions(actions[key]), actions[key].shape[1]
            for index, agent in enumerate(agents):
                decoded[agent] = select_rows(arrays, np.s_[:, index % slot_count])
        return decoded

    def _count_slots(self, agents: list[str], acting: Tensor | None) -> int:
        return 1 if self.is_turn_based and acting is not None else len(agents)

    def _select_slots(self, trees: TensorTree, agents: list[str], acting: Tensor | None, batch_ndim: int) -> TensorTree:
        """Return the `trees` of `agents` with a slot dimension after the first `batch_ndim`."""
        if acting is None or not self.is_turn_based:
            return stack_agents(trees, agents, batch_ndim)

        def select_mover(selected: Tensor, *others: Tensor) -> Tensor:
            for agent, tensor in zip(agents[1:], others, strict=True):
                is_mover = acting[..., self.agents.index(agent)]
                selected = tensor.where(append_dimensions(is_mover, tensor.ndim), selected)
            return selected.unsqueeze(batch_ndim)

        return map_tree(select_mover, *(trees[agent] for agent in agents))

    def _iterate_policies(self, observations: TensorTree) -> Iterator[tuple[str, SingleAgentNetwork, list[str]]]:
        """Yield each policy that has agents in `observations`, with those agents."""
        for index, (policy, members) in enumerate(zip(self.policies, self.members, strict=True)):
            if agents := [agent for agent in members if agent in observations]:
                yield str(index), cast(SingleAgentNetwork, policy), agents


def _unroll_turns(
    policy: PolicyNetwork, observations: TensorTree, state: Tensor, episode_start: Tensor, acting: Tensor | None
) -> NetworkOutput:
    """Run one agent's sequences [batch, time, ...], skipping the steps at which it is not `acting`."""
    if acting is None:
        return policy.unroll_sequences(observations, state, episode_start)

    def reorder_steps(tree: TensorTree, order: Tensor) -> TensorTree:
        return map_tree(lambda tensor: tensor.take_along_dim(append_dimensions(order, tensor.ndim), 1), tree)

    # With its own turns first, the other steps cannot affect them.
    order = (~acting).byte().argsort(dim=1, stable=True)
    episode_indices = episode_start.cumsum(1).gather(1, order)
    is_first_turn = episode_indices.diff(dim=1, prepend=torch.zeros_like(episode_indices[:, :1])) != 0
    output = policy.unroll_sequences(reorder_steps(observations, order), state, is_first_turn)
    return reorder_steps(output, order.argsort(dim=1))
