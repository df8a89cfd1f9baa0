"""The one episode evaluator."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rlsuite.core.progress import record_progress
from rlsuite.core.tree import concatenate_rows, select_rows
from rlsuite.core.types import PolicyFunction
from rlsuite.data.collector import RolloutCollector, TransitionBatch
from rlsuite.envs.batched import BatchedEnv


class EpisodeResults(NamedTuple):
    """Arrays are [episode, ...], in an order that depends on the seed alone, so two policies' results are paired."""

    returns: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray
    final_info: dict[str, np.ndarray]
    """The last step's `info` entries: the environment's `episode_metrics`, and any that were requested."""
    illegal_action_count: int
    step_limit_count: int
    """The episodes that rlsuite's own step limit truncated."""


def run_episodes(
    env: BatchedEnv,
    policy: PolicyFunction,
    seed: int,
    episode_count: int | None = None,
    *,
    max_steps: int | None = None,
    info_keys: Sequence[str] = (),
    restart_envs: Callable[[], None] | None = None,
    on_step: Callable[[TransitionBatch], None] | None = None,
) -> EpisodeResults:
    """Run whole episodes, `env.num_envs` at a time. Taking the first ones to end instead would favour short ones.

    `episode_count` defaults to one per environment. An episode that outlasts `max_steps` counts as it stands then.
    `restart_envs` sets up the initial states in place of a reset, and `on_step` sees every step.
    """
    collector, rounds = RolloutCollector(env, seed), []
    episode_count = episode_count or env.num_envs
    for _ in range(0, episode_count, env.num_envs):
        collector.reset_finished_envs()
        if restart_envs:
            collector.reset_with(restart_envs)
        final: dict[str, np.ndarray] = {}
        for step_index, step in enumerate(islice(collector.finish_episodes(policy), max_steps), 1):
            ended_mask = step.active_mask & (step.done | (step_index == max_steps))
            record_progress(int(np.count_nonzero(step.active_mask)), ended_count := int(np.count_nonzero(ended_mask)))
            if ended_count:
                info = {key: step.info[key] for key in (*env.episode_metrics, *info_keys)}
                for key, array in {"terminated": step.terminated, **info}.items():
                    final.setdefault(key, np.zeros_like(array))[ended_mask] = array[ended_mask]
            if on_step:
                on_step(step)
        collector.active_mask = np.zeros(env.num_envs, bool)
        rounds.append({"returns": collector.returns.copy(), "lengths": collector.lengths.copy(), "final": final})
    results = select_rows(concatenate_rows(rounds), slice(episode_count))
    return EpisodeResults(
        results["returns"],
        results["lengths"],
        results["final"].pop("terminated"),
        results["final"],
        collector.counts["illegal_actions"],
        min(collector.counts["step_limit_episodes"], episode_count),
    )
