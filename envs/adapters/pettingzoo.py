"""Third-party PettingZoo `ParallelEnv` objects as a `MultiAgentEnv`."""

from collections.abc import Sequence

import numpy as np
from gymnasium.vector.utils import create_empty_array

from rlsuite.core.actions import ActionConverter
from rlsuite.core.agents import ACTING, GLOBAL_STATE
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import get_action_mask
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree
from rlsuite.envs.adapters.agent_probe import probe_agents, read_global_state
from rlsuite.envs.adapters.gymnasium import EnvList
from rlsuite.envs.adapters.legacy import SeededCalls, complete_reset_result, complete_step_result
from rlsuite.envs.adapters.step_values import to_number
from rlsuite.envs.adapters.turn_taking import TurnTakingView
from rlsuite.envs.batched import Info
from rlsuite.envs.masks import MASK
from rlsuite.envs.multi_agent import AgentSpaces, JointOutcome, MultiAgentEnv
from rlsuite.envs.observations import ObservationPreprocessor
from rlsuite.errors import InputError


class SerialParallelEnv(EnvList, MultiAgentEnv):
    """Agents are in the order of `possible_agents`. An absent agent observes zeros, and its action is ignored."""

    def build_agents(self) -> AgentSpaces:
        first_env = self.envs[0]
        self._calls = [SeededCalls(env) for env in self.envs]
        self.traits, has_info_mask = probe_agents(first_env, self._calls[0], self.name)
        self._unseen_agents = set(first_env.possible_agents) - has_info_mask.keys()
        self.preprocessors: dict[str, ObservationPreprocessor] = {}
        self._observations: ArrayTree = {ACTING: np.zeros((self.num_envs, len(first_env.possible_agents)), bool)}
        agent_spaces = {}
        for agent in first_env.possible_agents:
            converter = ActionConverter(first_env.action_space(agent), self.name)
            has_separate_mask = has_info_mask.get(agent, any(has_info_mask.values()))
            preprocessor = ObservationPreprocessor(
                first_env.observation_space(agent), converter, has_separate_mask, keeps_keys=False
            )
            self.preprocessors[agent] = preprocessor
            self._observations[agent] = create_empty_array(preprocessor.space, self.num_envs)
            agent_spaces[agent] = preprocessor.space, converter.space
        return agent_spaces

    def include_global_state(self) -> None:
        self._observations[GLOBAL_STATE] = np.zeros((self.num_envs, self.traits.global_state_size), np.float32)
        for env_index in range(self.num_envs):
            self._store_global_state(env_index)

    def reset_envs(self, env_indices: np.ndarray, seeds: Sequence[int | None]) -> None:
        self._seeds = seeds
        MultiAgentEnv.restart(self, env_indices)

    def restart_agents(self, env_indices: np.ndarray) -> None:
        for env_index, seed in zip(env_indices, self._seeds, strict=True):
            self._store_observations(env_index, *complete_reset_result(self._calls[env_index].reset(seed)))

    def advance_agents(self, actions: dict[str, np.ndarray]) -> JointOutcome:
        rewards, acted = np.zeros((self.num_envs, len(self.agents))), self._observations[ACTING].copy()
        present, waiting = np.zeros((2, *rewards.shape), bool)
        rows = {agent: self.preprocessors[agent].action_converter.decode_rows(actions[agent]) for agent in self.agents}
        for env_index in np.flatnonzero(acted.any(1)).tolist():
            env = self.envs[env_index]
            acting_agents = list(env.agents)
            result = self._calls[env_index].step({agent: rows[agent][env_index] for agent in acting_agents})
            if len(result) != 5:
                result = complete_step_result(result, self.name)
            observations, env_rewards, terminated, truncated, infos = result
            env_rewards, terminated = self._to_numbers(env_rewards, "reward"), self._to_numbers(terminated, "flag")
            waiting_agents = env.waiting_agents if isinstance(env, TurnTakingView) else ()
            remaining_agents = {*acting_agents, *env.agents}
            rewards[env_index] = [env_rewards.get(agent, 0) for agent in self.agents]
            present[env_index] = [agent in remaining_agents and not terminated.get(agent) for agent in self.agents]
            if waiting_agents:
                waiting[env_index] = [agent in waiting_agents for agent in self.agents]
            observations = {agent: value for agent, value in observations.items() if not terminated.get(agent)}
            truncated = self._to_numbers(truncated, "flag")
            # Many environments set the flags and forget to empty `agents`.
            is_over = all(terminated.get(agent) or truncated.get(agent) for agent in env.agents)
            self._store_observations(env_index, observations, infos, is_over)
        present &= ~waiting
        acting = self._observations[ACTING]
        done, any_present = ~acting.any(1), present.any(1)
        agent_departed = done | (acted & ~acting).any(1)
        return JointOutcome(rewards, done & ~any_present, done & any_present, acted, present, agent_departed, waiting)

    def _to_numbers(self, values: dict[str, RawValue], name: str) -> dict[str, float]:
        return {
            agent: value if isinstance(value, int | float) else to_number(value, f"{self.name}'s {name} for {agent}")
            for agent, value in values.items()
        }

    def _store_observations(
        self, env_index: int, observations: dict[str, RawValue], infos: dict[str, Info], is_over: bool = False
    ) -> None:
        acting_agents = () if is_over else self.envs[env_index].agents
        if self.traits.is_turn_based and len(acting_agents) > 1:
            raise InputError(
                f"{self.name}'s agents took turns in its first episode, and now {len(acting_agents)} act at once: "
                "return an observation for every agent in each step, and mask the actions of those that wait"
            )
        self._observations[ACTING][env_index] = [agent in acting_agents for agent in self.preprocessors]
        for agent, preprocessor in self.preprocessors.items():
            batch, observation = self._observations[agent], None
            if agent in observations:
                is_mask_optional = agent not in acting_agents or agent in self._unseen_agents
                mask = infos.get(agent, {}).get(MASK)
                observation = preprocessor.convert_observation(observations[agent], mask, is_mask_optional)
                if self.traits.is_turn_based and agent in acting_agents:
                    self._validate_mask(agent, get_action_mask(observation))
            # `map_tree` would take as long as a simple game's step.
            if isinstance(batch, dict):
                for key, array in batch.items():
                    array[env_index] = 0 if observation is None else observation[key]
            else:
                batch[env_index] = 0 if observation is None else observation
        if observations and GLOBAL_STATE in self._observations:
            self._store_global_state(env_index)

    def _validate_mask(self, agent: str, mask: np.ndarray | None) -> None:
        if mask is not None and not np.count_nonzero(mask):
            raise InputError(
                f"{self.name} gave {agent} an empty action mask on its turn; allow a pass, or skip the turn"
            )

    def _store_global_state(self, env_index: int) -> None:
        state, states = read_global_state(self.envs[env_index]), self._observations[GLOBAL_STATE]
        if state is None or len(state) != states.shape[1]:
            raise InputError(f"{self.name}.state() must always return {states.shape[1]} numbers, as it did after reset")
        states[env_index] = state

    def observe(self) -> ArrayTree:
        return map_tree(np.copy, self._observations)
