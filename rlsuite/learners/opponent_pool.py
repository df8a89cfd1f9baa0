"""Earlier policies as opponents, so that self-play does not forget how to beat them and cycle."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from torch import Tensor

from rlsuite.core.agents import ACTING
from rlsuite.core.tree import append_dimensions, count_rows, map_tree
from rlsuite.core.types import PolicyState, State, TensorBatch, TensorTree
from rlsuite.data.rollout_buffer import Decision, ExploreFunction
from rlsuite.data.tensors import copy_to_tensors, to_arrays, to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.execution.backend import Backend
from rlsuite.learners.settings import MAPPOSettings
from rlsuite.models.agent_groups import list_sides
from rlsuite.models.agent_policies import AgentPolicies


class OpponentPool:
    """In the first `share` of the environments the learner plays one side, and `opponent` all others.

    The snapshots are evenly spaced over all updates.
    """

    def __init__(
        self, policy: Backend, settings: MAPPOSettings, share: float, group_names: Sequence[str], slot_agents: Tensor
    ) -> None:
        self._policy, self._settings, self._slot_agents = policy, settings, slot_agents
        self.opponent = policy.create_target()
        self._snapshots: list[TensorBatch] = []
        """They stay on the device, so that an update need not wait for it."""
        self._batch_count, self._interval = 0, 1
        if len(group_names) < 2 and settings.pool_share:
            raise InputError(f"pool_share={share} needs two agents or more")
        agents = cast(AgentPolicies, policy.network).agents
        side_masks = np.array(
            [[agent not in side for agent in agents] for side in list_sides(agents, group_names).values()]
        )
        env_indices = np.arange(settings.num_envs)
        mask = side_masks[env_indices % len(side_masks)] & (env_indices < math.ceil(share * settings.num_envs))[:, None]
        self.opponent_mask = to_tensors(mask, policy.device)
        """[env, agent]"""

    def record_policy(self, rng: np.random.Generator) -> None:
        """Call this once per batch. It also draws the opponent for the next one."""
        if self._batch_count % self._interval == 0:
            self._snapshots.append({name: tensor.clone() for name, tensor in self._policy.network.state_dict().items()})
        if len(self._snapshots) > self._settings.pool_size:
            self._snapshots, self._interval = self._snapshots[::2], 2 * self._interval
        self._batch_count += 1
        self.opponent.network.load_state_dict(self._snapshots[rng.integers(len(self._snapshots))])

    def wrap_explore(self, explore: ExploreFunction, rng: np.random.Generator) -> ExploreFunction:
        network, device = cast(AgentPolicies, self.opponent.network), self.opponent.device

        def explore_with_opponent(observations: TensorTree, state: PolicyState, episode_start: np.ndarray) -> Decision:
            decision = explore(observations, state, episode_start)
            starts = to_tensors(episode_start, device)
            outputs, _, opponent_state = self.opponent.compute_outputs(observations, state, starts, with_values=False)
            distribution = network.build_distribution(outputs, observations)
            noise = to_tensors(network.sample_noise(observations, rng), device)
            is_random = to_tensors(rng.random(count_rows(observations)) < self._settings.opponent_noise, device)
            opponent_actions = _select_where(is_random, distribution.sample_uniform(noise), distribution.sample(noise))
            movers = self.opponent_mask & observations[ACTING] if ACTING in observations else self.opponent_mask
            slot_counts = [actions.shape[1] for actions in opponent_actions.values()]
            slot_masks = (movers.double() @ self._slot_agents.T).bool().split(slot_counts, dim=1)
            actions = {
                key: _select_where(mask, opponent_actions[key], decision.actions[key])
                for key, mask in zip(opponent_actions, slot_masks, strict=True)
            }
            if state := decision.state:
                masks = zip(network.agents, self.opponent_mask.unbind(1), strict=True)
                state = {agent: _select_where(mask, opponent_state[agent], state[agent]) for agent, mask in masks}  # type: ignore[index]
            # The loss must not see the opponent's actions: their probability ratio may overflow, whatever its weight.
            return decision._replace(env_actions=network.decode_actions(actions, observations), state=state)

        return explore_with_opponent

    def get_state(self) -> State:
        snapshots = {str(index): to_arrays(weights) for index, weights in enumerate(self._snapshots)}
        return {"snapshots": snapshots, "batch_count": self._batch_count, "interval": self._interval}

    def set_state(self, state: State) -> None:
        snapshots = copy_to_tensors(state["snapshots"], self.opponent.device)
        self._snapshots = [snapshots[str(index)] for index in range(len(snapshots))]
        self._batch_count, self._interval = state["batch_count"], state["interval"]


def _select_where(mask: Tensor, selected: TensorTree, others: TensorTree) -> TensorTree:
    """`mask` has the leading dimensions of the tensors."""
    return map_tree(lambda new, old: new.where(append_dimensions(mask, new.ndim), old), selected, others)
