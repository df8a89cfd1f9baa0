"""PettingZoo's `AECEnv` and RLlib's `MultiAgentEnv` as a `ParallelEnv` whose `agents` are those that act next."""

from numbers import Real
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space
from rlsuite.envs.adapters.legacy import SeededCalls, complete_reset_result, complete_step_result
from rlsuite.envs.batched import Info
from rlsuite.errors import InputError

type AgentValues = dict[str, RawValue]
type JointStep = tuple[AgentValues, AgentValues, AgentValues, AgentValues, dict[str, Info]]

_ALL = "__all__"
_REWARD_SUMS = "_cumulative_rewards"


class TurnTakingView(ParallelEnv):
    def __init__(self, env: Any) -> None:
        self.env, self._calls = env, SeededCalls(env)
        self.metadata = getattr(env, "metadata", None) or {}
        self.agents: list[str] = []
        self.waiting_agents: list[str] = []
        """Those that remain in the episode, but do not act next."""

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def state(self) -> RawValue:
        return self.env.state()

    def render(self) -> RawValue:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class AECView(TurnTakingView):
    """A truncated agent counts as terminated, because the agents that wait have no observation to bootstrap from."""

    def __init__(self, env: AECEnv) -> None:
        super().__init__(env)
        if not getattr(env, "possible_agents", None):
            raise InputError(f"{type(env.unwrapped).__name__} has no possible_agents: list every agent there")
        self.possible_agents = list(env.possible_agents)
        self._previous_rewards: AgentValues = {}
        self._accumulates_rewards = False

    def observation_space(self, agent: str) -> Space:
        return self.env.observation_space(agent)

    def action_space(self, agent: str) -> Space:
        return self.env.action_space(agent)

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[AgentValues, dict[str, Info]]:
        self._calls.reset(seed, options)
        self._previous_rewards = {}
        return self._begin_turn()

    def step(self, actions: AgentValues) -> JointStep:
        (mover,) = self.agents
        rewards = self._apply_move(mover, actions[mover])
        observations, infos = self._begin_turn()
        return observations, rewards, {mover: mover not in (*self.agents, *self.waiting_agents)}, {}, infos

    def _apply_move(self, mover: str, action: RawValue) -> AgentValues:
        """Return the rewards of this move.

        `env.rewards` is their source, since not every game keeps the sums that `last()` reports. In one that does, an
        entry that repeats without being added to its sum is stale.
        """
        sums = getattr(self.env, _REWARD_SUMS, {})
        # PettingZoo requires this of `step`, and many games omit it.
        sums[mover] = 0
        previous_sums = dict(sums)
        self._calls.step(action)
        rewards, sums = dict(self.env.rewards), getattr(self.env, _REWARD_SUMS, {})
        previous_rewards, self._previous_rewards = self._previous_rewards, rewards
        self._accumulates_rewards = self._accumulates_rewards or any(map(np.count_nonzero, sums.values()))
        if not self._accumulates_rewards:
            return rewards
        return {
            agent: reward
            for agent, reward in rewards.items()
            if not isinstance(reward, Real)
            or reward != previous_rewards.get(agent)
            or sums.get(agent) != previous_sums.get(agent)
        }

    def _begin_turn(self) -> tuple[AgentValues, dict[str, Info]]:
        env, terminations, truncations = self.env, self.env.terminations, self.env.truncations
        live_agents = [agent for agent in env.agents if not (terminations[agent] or truncations[agent])]
        if not live_agents:
            self.agents, self.waiting_agents = [], []
            return {}, {}
        for _ in range(len(self.possible_agents)):
            if (mover := env.agent_selection) in live_agents:
                self.agents, self.waiting_agents = [mover], [agent for agent in live_agents if agent != mover]
                return {mover: env.observe(mover)}, {mover: env.infos.get(mover, {})}
            self._calls.step(None)
        raise InputError(
            f"{type(self.unwrapped).__name__} keeps selecting {mover}, whose episode has ended: "
            "its step must call _was_dead_step for such an agent"
        )


class RLlibView(TurnTakingView):
    """The agents that have an observation act next."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        name = type(env).__name__
        declared_agents = env.possible_agents or env.agents or sorted(getattr(env, "_agent_ids", ()), key=str)
        # RLlib lists its older `_agent_ids` in the order of a set, which changes from one process to the next.
        is_from_set = list(declared_agents) == list(getattr(env, "_agent_ids", ()))
        self.possible_agents = sorted(declared_agents, key=str) if is_from_set else list(declared_agents)
        if not self.possible_agents:
            raise InputError(f"{name} has no possible_agents: list every agent there")
        for agent in self.possible_agents:
            try:
                is_declared = self.observation_space(agent) is not None and self.action_space(agent) is not None
            except KeyError:
                is_declared = False
            if not is_declared:
                raise InputError(f"{name} lacks a space for {agent}: set observation_spaces and action_spaces")

    def observation_space(self, agent: str) -> Space:
        return self.env.get_observation_space(agent)

    def action_space(self, agent: str) -> Space:
        return self.env.get_action_space(agent)

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[AgentValues, dict[str, Info]]:
        observations, infos = complete_reset_result(self._calls.reset(seed, options))
        self.agents, self.waiting_agents = self._list_observed_agents(observations), []
        return observations, infos

    def step(self, actions: AgentValues) -> JointStep:
        result = complete_step_result(self._calls.step(actions), type(self.env).__name__)
        observations, rewards, terminated, truncated, infos = result
        known_agents = dict.fromkeys([*self.agents, *self.waiting_agents, *self._list_observed_agents(observations)])
        # Without a final observation there is nothing to bootstrap from.
        is_truncated = {agent: truncated.get(agent) or truncated.get(_ALL) for agent in known_agents}
        terminated = {
            agent: bool(
                terminated.get(agent)
                or (terminated.get(_ALL) and not is_truncated[agent])
                or (is_truncated[agent] and agent not in observations)
            )
            for agent in known_agents
        }
        live_agents = [agent for agent in known_agents if not (terminated[agent] or is_truncated[agent])]
        self.agents = [agent for agent in live_agents if agent in observations]
        self.waiting_agents = [agent for agent in live_agents if agent not in observations]
        if self.waiting_agents and not self.agents:
            raise InputError(
                f"{type(self.env).__name__}.step returned no observation for an agent that could act, "
                f"and did not set {_ALL!r} in terminated or truncated"
            )
        return observations, rewards, terminated, {}, infos

    def _list_observed_agents(self, observations: AgentValues) -> list[str]:
        if unknown_agents := observations.keys() - set(self.possible_agents):
            raise InputError(
                f"{type(self.env).__name__} has an observation for {min(unknown_agents, key=str)!r}: "
                "add that agent to possible_agents"
            )
        return list(observations)
