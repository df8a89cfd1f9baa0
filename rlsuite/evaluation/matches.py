"""Multi-agent episodes. Self-play shows little in a competitive task, so each side also plays a fixed opponent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from rlsuite.core.agents import ACTING
from rlsuite.core.types import ArrayTree, Metrics, PolicyFunction, PolicyState
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.multi_agent import MultiAgentEnv
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.models.agent_groups import list_sides, resolve_group_names


class MatchResults(NamedTuple):
    returns: np.ndarray
    final_rewards: np.ndarray
    """These two are [episode, agent]."""
    terminated: np.ndarray
    """[episode]"""
    step_limit_count: int


type MetricsFunction = Callable[[MatchResults, int], dict[str, float]]
"""Computes a task's own metrics, from the view of the agent with the given index."""


@dataclass(frozen=True)
class MatchEvaluator:
    """Runs the same `episode_count` episodes of `seed` for every pairing. The caller closes `env`."""

    env: MultiAgentEnv
    episode_count: int
    seed: int
    compute_metrics: MetricsFunction

    def run_match(self, policy: PolicyFunction) -> MatchResults:
        """Run the episodes with `policy` controlling every agent."""
        results = run_episodes(self.env, policy, self.seed, self.episode_count, info_keys=["rewards"])
        returns = np.stack([results.final_info[f"return/{agent}"] for agent in self.env.agents], axis=1)
        return MatchResults(returns, results.final_info["rewards"], results.terminated, results.step_limit_count)

    def evaluate_sides(self, policy: PolicyFunction, opponent: PolicyFunction, opponent_name: str) -> list[Metrics]:
        """Return the metrics of one match per side, in which `policy` controls that side and `opponent` the rest."""
        matches = []
        for side, agents in get_sides(self.env).items():
            indices = list(map(self.env.agents.index, agents))
            results = self.run_match(seat_players(self.env, policy, agents, opponent))
            metrics = {"return": float(results.returns[:, indices].mean()), **self.compute_metrics(results, indices[0])}
            matches.append({"side": side, "against": opponent_name, **metrics})
        return matches


def get_sides(env: BatchedEnv, groups: Sequence[str] = ()) -> dict[str, list[str]]:
    """Return the agents of each side, by its name. `groups` replaces the environment's own."""
    group_names = resolve_group_names(env.single_observation_space, env.single_action_space, groups)
    return list_sides(list(cast(dict[str, object], env.single_action_space)), group_names)


def seat_players(
    env: BatchedEnv, policy: PolicyFunction, side: Sequence[str], opponent: PolicyFunction
) -> PolicyFunction:
    """Let `policy` play the agents of `side`, and `opponent` the others. Each sees only its turns."""
    is_seat = np.array([agent in side for agent in cast(dict[str, object], env.single_action_space)])

    def select_actions(
        observations: ArrayTree, state: PolicyState, episode_start: np.ndarray
    ) -> tuple[ArrayTree, PolicyState]:
        state = state or (None, None)
        acting = observations.get(ACTING, np.ones((env.num_envs, 1), bool))
        actions, policy_state = policy(observations | {ACTING: acting & is_seat}, state[0], episode_start)
        others, opponent_state = opponent(observations | {ACTING: acting & ~is_seat}, state[1], episode_start)
        return others | {agent: actions[agent] for agent in side}, (policy_state, opponent_state)

    return select_actions
