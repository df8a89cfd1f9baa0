"""Games between two policies, in which one of them takes the seats of one side."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from rlsuite.core.agents import get_agent_traits
from rlsuite.core.spaces import sample_random_actions
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree, PolicyFunction, PolicyState
from rlsuite.data.collector import TransitionBatch
from rlsuite.envs.batched import BatchedEnv
from rlsuite.evaluation.episodes import run_episodes


class GameResults(NamedTuple):
    outcomes: np.ndarray
    """[game]: see `compute_outcomes`."""
    is_repeated: bool
    """Whether all games had the same moves and returns."""


def compute_outcomes(returns: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Return -1 where another agent's return is above the members' mean, else 1 if one is below.

    `returns` is [game, agent]. A side may thus share a win, as undeclared partners do.
    """
    leads = (returns[:, is_member].mean(1, keepdims=True) - returns[:, ~is_member]).round(9)
    return np.where(leads.min(1) < 0, -1, leads.max(1) > 0)


def play_games(
    env: BatchedEnv, players: PolicyFunction, side: Sequence[str], seed: int, game_count: int
) -> GameResults:
    """`players` acts for every agent."""
    agents, differences = list(cast(dict[str, object], env.single_action_space)), []

    def compare_moves(step: TransitionBatch) -> None:
        for agent, acted in zip(agents, step.info["acted"].T, strict=True):
            map_tree(
                lambda moves, rows=acted: differences.append((moves[rows] != moves[rows][:1]).any()),
                step.actions[agent],
            )

    results = run_episodes(env, players, seed, game_count, on_step=compare_moves)
    returns = np.stack([results.final_info[f"return/{agent}"] for agent in agents], axis=1)
    is_repeated = game_count > 1 and not any(differences) and bool((returns == returns[0]).all())
    return GameResults(compute_outcomes(returns, np.array([agent in side for agent in agents])), is_repeated)


def randomize_opening(env: BatchedEnv, players: PolicyFunction, rng: np.random.Generator) -> PolicyFunction:
    """Replace each player's first move by a random one, since two deterministic players repeat a single game."""
    action_space = env.single_action_space
    is_turn_based = get_agent_traits(env.single_observation_space).is_turn_based
    opening_length = len(cast(dict[str, object], action_space)) if is_turn_based else 1

    def select_actions(
        observations: ArrayTree, state: PolicyState, episode_start: np.ndarray
    ) -> tuple[ArrayTree, PolicyState]:
        step_counts, state = state or (0, None)
        step_counts = np.where(episode_start, 0, step_counts + 1)
        actions, state = players(observations, state, episode_start)
        if (is_opening := step_counts < opening_length).any():
            random_actions = sample_random_actions(action_space, observations, rng)
            actions = map_tree(lambda new, old: np.where(is_opening, new.T, old.T).T, random_actions, actions)
        return actions, (step_counts, state)

    return select_actions
