"""Runs a user's environment with random actions before Ray starts, to explain its faults and to measure its scale."""

import itertools
import json
import time
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import ActionConverter
from rlsuite.core.agents import get_agent_traits
from rlsuite.core.json_values import as_json
from rlsuite.core.registry import split_file_spec
from rlsuite.core.spaces import (
    Space,
    count_logits,
    find_bounded_entries,
    find_empty_masks,
    flatten_state,
    get_action_mask,
    get_observation_state,
    get_state_entries,
    get_state_keys,
    get_state_space,
    sample_random_actions,
)
from rlsuite.core.types import ArrayTree, EnvConfig
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.adapters.gymnasium import EnvList
from rlsuite.envs.batched import DEFAULT_MAX_EPISODE_STEPS, BatchedEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.state_sample import StateSample

_NUM_ENVS = 4
# Each copy takes the most of these steps that end in time. With few choices, noise seldom changes the statistics.
_STEP_COUNTS, _CHECK_TIMEOUT_SECONDS = (5, 25, 250), 2
_SLOW_STEP_SECONDS = 5e-4
_MAX_SPARSE_REWARD_SHARE = 0.01
_BOUND_TOLERANCE = 0.05
"""The share of its range by which an entry may leave its bounds with only a notice."""
_PROBE_STEPS, _PROBE_TIMEOUT_SECONDS = 100_000, 10


class EnvStatistics(NamedTuple):
    max_abs_reward: float
    mean_episode_length: float
    is_episodic: bool
    """Whether most episodes terminate, as opposed to being truncated."""
    scaling_options: dict[str, list[float]]
    """The model options that centre and scale a single agent's state, where the bounds of its space are too loose."""
    max_episode_steps: int | None
    """A step limit to replace the default one, if that could truncate episodes that would terminate."""
    notices: tuple[str, ...] = ()
    """One line each about what the user should know, but that does not prevent training."""
    state_moments: tuple[np.ndarray, np.ndarray] | None = None
    """The mean and the std of each entry of a single agent's flattened state."""
    is_exploration_hard: bool = False
    """Whether random play kept returning to the same states, and almost never earned a reward."""
    slow_step_seconds: float = 0
    """The time of one step, resets included, if copies of the environment are stepped one by one and are slow."""
    declared_episode_length: int | None = None
    """Its time limit. A trained policy may reach that, although random actions do not."""
    has_dense_rewards: bool = False
    """Whether the reward changed in most steps of random play."""
    is_multi_agent: bool = False
    is_contest: bool | None = False
    """Whether one agent's gain is another's loss. None in a turn-based game in which random play earned nothing."""


_statistics_cache: dict[tuple[str, str], EnvStatistics] = {}


def get_env_statistics(name: str, env_config: EnvConfig) -> EnvStatistics:
    """Return `check_env` of the environment `name`, computed once per process, since a sweep validates many points."""
    key = name, json.dumps(as_json(env_config), sort_keys=True)
    if key not in _statistics_cache:
        with make_vector_env(name, _NUM_ENVS, env_config) as env:
            # A user can correct the bounds in a file, but not those of an installed package.
            _statistics_cache[key] = check_env(env, _BOUND_TOLERANCE if split_file_spec(name) else np.inf)
    return _statistics_cache[key]


def check_env(env: BatchedEnv, bound_tolerance: float = _BOUND_TOLERANCE) -> EnvStatistics:
    """Take random legal actions in `env`, and return its statistics or raise an `InputError` about the first fault."""
    observation_space, action_space = env.single_observation_space, env.single_action_space
    is_multi_agent = isinstance(action_space, spaces.Dict)
    if not is_multi_agent:
        _validate_action_space(env)
        count_logits(observation_space, action_space)
    collector, rng = RolloutCollector(env, seed=0), np.random.default_rng(0)
    policy = make_random_policy(action_space, rng)
    observations, context = collector.observations, "after reset"
    mask = get_action_mask(observations)
    if mask is not None and find_empty_masks(action_space, mask).any():
        raise InputError(f"{env.name} gave an empty action mask {context}; it must allow an action")

    state_sample, termination_count, rewards = StateSample(), 0, []
    bound_notices: list[str] = []
    durations: list[float] = []
    for step_number in itertools.count(1):
        if is_multi_agent:
            for agent, agent_space in observation_space.items():  # type: ignore[attr-defined]
                description = f"{env.name}'s observation for {agent} {context}"
                # An absent agent's observation is all zeros.
                bound_notices += _validate_observations(
                    agent_space, observations[agent], description, bound_tolerance, allow_zero=True
                )
        else:
            description = f"{env.name}'s observation {context}"
            bound_notices += _validate_observations(observation_space, observations, description, bound_tolerance)
            state_sample.add_states(
                flatten_state(get_observation_state(observations), get_state_keys(observation_space))
            )
        start_time = time.perf_counter()
        (step,) = collector.collect_steps(policy, 1)
        durations.append(time.perf_counter() - start_time)
        observations, context = step.next_observations, f"in step {step_number} of random play"
        termination_count += int(np.count_nonzero(step.terminated & step.active_mask))
        rewards.append(step.rewards)
        if step_number in _STEP_COUNTS and not _has_time_for_more_steps(durations):
            break

    episode_stats = collector.pop_episode_stats()
    episode_count = len(episode_stats.get("length", ()))
    episode_length, step_limit = collector.counts["env_steps"] / max(episode_count, 1), None
    has_probe_terminated = False
    if not episode_count and env.step_limit and not env.max_episode_steps:
        probed_length, has_probe_terminated = _measure_episode_length(env, rng)
        step_limit = 10 * probed_length if 2 * probed_length > DEFAULT_MAX_EPISODE_STEPS else None
        episode_length = probed_length or episode_length
    # A short check sees too few episodes end to conclude that they never do.
    is_inconclusive = not episode_count and len(durations) < _STEP_COUNTS[-1]
    is_episodic = 2 * termination_count > max(episode_count, 1) or has_probe_terminated or is_inconclusive
    notices = (*_describe_omitted_entries(env), *bound_notices[:1])
    statistics = EnvStatistics(float(np.abs(rewards).max()), episode_length, is_episodic, {}, step_limit, notices)
    statistics = statistics._replace(has_dense_rewards=bool(np.mean(np.diff(rewards, axis=0) != 0) > 0.5))
    if is_multi_agent:
        returns = np.array([episode_stats.get(name, ()) for name in env.episode_metrics])
        statistics = statistics._replace(
            is_multi_agent=True, is_contest=_is_contest(returns, get_agent_traits(observation_space).is_turn_based)
        )
    else:
        is_sparse = int(np.count_nonzero(rewards)) <= _MAX_SPARSE_REWARD_SHARE * state_sample.count
        statistics = statistics._replace(
            scaling_options=state_sample.derive_scaling_options(
                observation_space, has_whole_episodes=episode_count > 0
            ),
            state_moments=state_sample.get_moments(),
            is_exploration_hard=is_sparse and 2 * state_sample.distinct_count < state_sample.count,
        )
    # A vectorized environment's time per call says little about a larger batch.
    if isinstance(env, EnvList) and (seconds := _estimate_duration(durations) / env.num_envs) >= _SLOW_STEP_SECONDS:
        return statistics._replace(slow_step_seconds=seconds, declared_episode_length=env.get_time_limit())
    return statistics


def _is_contest(returns: np.ndarray, is_turn_based: bool) -> bool | None:
    """`returns` is [agent, episode]. Independent returns have a sum whose variance is the sum of theirs."""
    if len(returns) < 2:
        return False
    if not returns.any():
        return None if is_turn_based else False
    totals = returns.sum(0)
    # Workers who draw on one supply have such returns too, so several that act at once need a sum of exactly 0.
    is_opposed = (is_turn_based or len(returns) == 2) and totals.var() < returns.var(1).sum() / 2
    return bool(is_opposed or np.allclose(totals, 0))


def _estimate_duration(durations: list[float]) -> float:
    """Return the mean without the longest, which may have loaded something or waited at a breakpoint."""
    return (sum(durations) - max(durations)) / (len(durations) - 1)


def _has_time_for_more_steps(durations: list[float]) -> bool:
    later_counts = [count for count in _STEP_COUNTS if count > len(durations)]
    return bool(later_counts) and later_counts[0] * _estimate_duration(durations) <= _CHECK_TIMEOUT_SECONDS


def _validate_action_space(env: BatchedEnv) -> None:
    """Only an adapter converts actions, so a user's `BatchedEnv` must declare a canonical space itself."""
    space: Space = env.single_action_space
    is_vector = isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1 and not space.start.any()
    if not is_vector and (canonical_space := ActionConverter(space, env.name).space) != space:
        raise InputError(f"{env.name} is a BatchedEnv, whose actions are not converted: declare {canonical_space}")


def _describe_omitted_entries(env: BatchedEnv) -> list[str]:
    entries = [entry for preprocessor in env.preprocessors.values() for entry in preprocessor.omitted_entries]
    if not entries:
        return []
    return [f"The network does not see what is not numeric in {env.name}: {', '.join(dict.fromkeys(entries))}."]


def _measure_episode_length(env: BatchedEnv, rng: np.random.Generator) -> tuple[int, bool]:
    """Return the length of one episode without the default step limit, or else 0, and whether it terminated."""
    deadline = time.monotonic() + _PROBE_TIMEOUT_SECONDS
    with env.with_num_envs(1) as probe:
        observations, _ = probe.reset(seed=0)
        for length in range(1, _PROBE_STEPS + 1):
            actions = sample_random_actions(probe.single_action_space, observations, rng)
            observations, _, terminated, truncated, _ = probe.step(actions)
            if terminated[0] or truncated[0]:
                return length, bool(terminated[0])
            if time.monotonic() > deadline:
                break
    return 0, False


def _validate_observations(
    observation_space: Space, observations: ArrayTree, description: str, tolerance: float, allow_zero: bool = False
) -> list[str]:
    """Return a notice for each array that leaves its bounds by at most the share `tolerance` of its range."""
    keys, notices = get_state_keys(observation_space), []
    boxes = get_state_entries(get_state_space(observation_space), keys)
    arrays = get_state_entries(get_observation_state(observations), keys)
    for label, space, states in zip([f"[{key!r}]" for key in keys] or [""], boxes, arrays, strict=True):
        if states.shape[1:] != space.shape:
            raise InputError(f"{description} has shape {label}{states.shape[1:]}, but its space has {space.shape}")
        is_valid = np.isfinite(states) & (space.low <= states) & (states <= space.high)
        if allow_zero:
            is_valid |= states == 0
        if is_valid.all():
            continue
        excess = np.where(is_valid, 0, _compute_relative_excess(space, states))
        env_index, *entry = map(int, np.unravel_index(excess.argmax(), excess.shape))
        value, bounds = states[env_index, *entry], f"{space.low[*entry]:g} to {space.high[*entry]:g}"
        message = f"{description} is outside its space: entry {label}{entry} is {value:g}, not from {bounds}"
        if not np.isfinite(value) or excess.max() > tolerance:
            raise InputError(f"{message}; correct the observation or the bounds")
        notices.append(f"{message}. The network gets it unclipped.")
    mask = get_action_mask(observations)
    if mask is not None and mask.shape[1:] != (expected := observation_space["action_mask"].shape):
        raise InputError(f"{description} has an action mask of shape {mask.shape[1:]}, but needs length {expected[0]}")
    return notices


def _compute_relative_excess(space: spaces.Box, states: np.ndarray) -> np.ndarray:
    """Return the distance from the bounds as a share of their range, which is 1 where it is 0 or infinite."""
    low, high = space.low.astype(float), space.high.astype(float)
    scale = np.where(find_bounded_entries(space).reshape(space.shape) & (high > low), high - low, 1)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(states), np.maximum(low - states, states - high) / scale, np.inf)
