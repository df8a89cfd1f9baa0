"""Batch sizes for a budget of few environment steps, as a slow simulator has."""

import math

from rlsuite.core.types import FlatConfig

_MIN_UPDATE_COUNT = 40
_MIN_ENV_COUNT = 4
# An eager update with the default networks and batch.
_SAC_UPDATE_SECONDS = 0.004
_MAX_UPDATES_PER_STEP = 8
_STEPS_PER_HORIZON_STEP, _MAX_TEAM_HORIZON = 8000, 8


def _round_to_power_of_two(value: float, low: int, high: int) -> int:
    """Round down, so that noise in a measured step time seldom changes a setting."""
    return min(max(2 ** math.floor(math.log2(max(value, 1))), low), high)


def size_learner(
    algo: str, step_count: float, episode_length: float, process_count: int, step_seconds: float
) -> FlatConfig:
    """Return settings with which `algo` makes many updates within `step_count` steps, and reuses each step more."""
    min_env_count = max(_MIN_ENV_COUNT, min(process_count, 64))
    if algo in ("ppo", "mappo", "ippo"):
        batch_size = _round_to_power_of_two(step_count / _MIN_UPDATE_COUNT, 32, 2048)
        return {
            "num_envs": max(batch_size // 64, min_env_count),
            "train_batch_size": batch_size,
            "minibatch_size": max(batch_size // 4, 32),
            "num_epochs": 8,
        }
    if algo == "reinforce":
        episode_count = _round_to_power_of_two(step_count / episode_length / _MIN_UPDATE_COUNT, min_env_count, 64)
        return {"num_envs": episode_count, "episodes_per_update": episode_count}
    warm_up_steps = _round_to_power_of_two(step_count / 10, 16, 1024)
    settings = {"num_envs": min_env_count, "steps_per_update": 4, "learning_starts": warm_up_steps}
    if algo == "dqn":
        settings |= {"epsilon_steps": _round_to_power_of_two(step_count / 2, 32, 32_768), "target_update_every": 25}
    if algo == "sac":
        settings |= {"exploration_steps": _round_to_power_of_two(step_count / 2, 32, 16_384)}
        settings |= _size_sac_updates(step_seconds)
    return settings


def size_team_learner(step_count: float, batch_size: int) -> FlatConfig:
    """Return what replaces `size_learner`'s settings for several agents with dense rewards, if steps are few.

    Each agent's return holds the noise of all the others' actions, and the critic has too little data to remove it.
    A short horizon trades that variance for bias (Jiang et al. 2015). More epochs would fit the noise.
    """
    if step_count >= _MAX_TEAM_HORIZON * _STEPS_PER_HORIZON_STEP:
        return {}
    horizon = _round_to_power_of_two(step_count / _STEPS_PER_HORIZON_STEP, 2, _MAX_TEAM_HORIZON)
    return {"gamma": 1 - 1 / horizon, "minibatch_size": batch_size // 2, "num_epochs": 4}


def _size_sac_updates(step_seconds: float) -> FlatConfig:
    """Above one update per step, the updates take at most half as long as the simulator."""
    updates_per_step = _round_to_power_of_two(step_seconds / 2 / _SAC_UPDATE_SECONDS, 1, _MAX_UPDATES_PER_STEP)
    settings = {"steps_per_update": 1, "updates_per_step": updates_per_step}
    # Where the updates take most of the time, compiling them is worth a CPU.
    return settings | ({"execution": "auto"} if step_seconds < _SAC_UPDATE_SECONDS else {})


def size_evaluation(step_count: float, episode_length: float, low: int) -> int:
    """Return a round number of episodes that take at most `step_count` steps, from `low` to 100."""
    return max([low, *(count for count in (5, 10, 20, 50, 100) if count * episode_length <= step_count)])
