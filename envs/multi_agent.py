"""The base class of multi-agent environments, and its adapter to a single PettingZoo `ParallelEnv`."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlsuite.core.agents import AgentTraits
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space, get_observation_state, get_state_space
from rlsuite.core.tree import select_rows
from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import BatchedEnv, Info, Outcome

type AgentSpaces = dict[str, tuple[Space, Space]]
"""`(observation_space, action_space)` by agent."""


class JointOutcome(NamedTuple):
    """The result of one joint step. The last four fields are needed only if not every agent acts in each step."""

    rewards: np.ndarray
    """[env, agent]"""
    terminated: np.ndarray
    truncated: np.ndarray
    """These two are [env], and apply to the whole episode."""
    acted: np.ndarray | None = None
    """[env, agent]: the agents whose action was applied."""
    present: np.ndarray | None = None
    """[env, agent]: the agents that are not terminated after this step, so that their value is bootstrapped."""
    agent_departed: np.ndarray | None = None
    """[env]: whether any agent's episode ended in this step."""
    waiting: np.ndarray | None = None
    """[env, agent]: the agents that remain in the episode, but do not act next. They are not `present`."""


class MultiAgentEnv(BatchedEnv):
    """Observations and actions are dicts by agent, in the order of `agents`.

    The reward is the mean over agents. `info` has the `JointOutcome`'s arrays by name, apart from `terminated` and
    `truncated`, and each agent's cumulative reward as `return/AGENT`.
    """

    traits = AgentTraits()

    @abstractmethod
    def build_agents(self) -> AgentSpaces:
        """Allocate all state from `self.settings`, and return each agent's spaces."""

    @abstractmethod
    def restart_agents(self, env_indices: np.ndarray) -> None:
        """Start new episodes in the environments `env_indices`, sampling from `self.np_random` only."""

    @abstractmethod
    def advance_agents(self, actions: dict[str, np.ndarray]) -> JointOutcome:
        """Apply each agent's `actions` [env, *action_shape]."""

    def build(self) -> tuple[Space, Space]:
        agent_spaces = self.build_agents()
        self.agents = list(agent_spaces)
        self.episode_metrics = tuple(f"return/{agent}" for agent in self.agents)
        self._returns = np.zeros((self.num_envs, len(self.agents)))
        # `Dict` keeps the order of a list of pairs. Given a dict, it would sort agent_10 before agent_2.
        observation_space = spaces.Dict([(agent, space) for agent, (space, _) in agent_spaces.items()])
        action_space = spaces.Dict([(agent, space) for agent, (_, space) in agent_spaces.items()])
        observation_space.agent_traits = self.traits  # type: ignore[attr-defined]
        return observation_space, action_space

    def restart(self, env_indices: np.ndarray) -> None:
        self._returns[env_indices] = 0
        self.restart_agents(env_indices)

    def advance(self, actions: ArrayTree) -> Outcome:
        rewards, terminated, truncated, acted, present, agent_departed, waiting = self.advance_agents(actions)
        if acted is None or present is None or agent_departed is None:
            acted, agent_departed = np.ones(rewards.shape, bool), terminated | truncated
            present = acted & ~terminated[:, None]
        self._returns += rewards
        info = {"rewards": rewards, "acted": acted, "present": present, "agent_departed": agent_departed}
        info["waiting"] = np.zeros_like(acted) if waiting is None else waiting
        info.update(zip(self.episode_metrics, self._returns.copy().T, strict=True))
        return Outcome(rewards.mean(1), terminated, truncated, info)

    def as_single_env(self, render_mode: str | None = None) -> "ParallelView":
        return ParallelView(self, render_mode)


class ParallelView(ParallelEnv):
    """A `MultiAgentEnv` with `num_envs=1`, as a PettingZoo environment. No agent may leave before the episode ends."""

    def __init__(self, batch: MultiAgentEnv, render_mode: str | None = None) -> None:
        self.batch = batch
        self.metadata = {"name": batch.name, **batch.get_render_metadata(render_mode)}
        self.render_mode = render_mode
        self.possible_agents = list(batch.agents)
        self.agents: list[str] = []
        boxes = [get_state_space(self.observation_space(agent)) for agent in self.possible_agents]
        self.state_space = spaces.flatten_space(spaces.Tuple(boxes))

    def state(self) -> np.ndarray:
        """Return all agents' observations in one vector, as mpe2 does."""
        observations = self.batch.observe()
        return np.concatenate([get_observation_state(observations[agent]) for agent in self.possible_agents], axis=None)

    def observation_space(self, agent: str) -> Space:
        return self.batch.single_observation_space[agent]  # type: ignore[index]

    def action_space(self, agent: str) -> Space:
        return self.batch.single_action_space[agent]  # type: ignore[index]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[ArrayTree, dict[str, Info]]:
        self.agents = list(self.possible_agents)
        observations, _ = self.batch.reset(seed=seed)
        return select_rows(observations, 0), {agent: {} for agent in self.agents}

    def step(
        self, actions: dict[str, RawValue]
    ) -> tuple[ArrayTree, dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        agents = self.agents
        batched_actions = {agent: [action] for agent, action in actions.items()}
        observations, _, terminated, truncated, info = self.batch.step(batched_actions)
        if terminated[0] or truncated[0]:
            self.agents = []
        return (
            select_rows(observations, 0),
            dict(zip(agents, info["rewards"][0].tolist(), strict=True)),
            dict.fromkeys(agents, bool(terminated[0])),
            dict.fromkeys(agents, bool(truncated[0])),
            {agent: {} for agent in agents},
        )

    def render(self) -> np.ndarray | None:
        return self.batch.render_frame(0) if self.render_mode else None

    def close(self) -> None:
        self.batch.close()
