"""Finds the order of magnitude of useful `Box` actions, where they are quantities.

The upper bound of a quantity is often a capacity, many times any sensible value. A Gaussian that spans the bounds then
starts far from every good action, and its noise hides their differences.
"""

import json
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.json_values import as_json
from rlsuite.core.spaces import (
    Space,
    decode_scores,
    find_bounded_entries,
    flatten_state,
    get_observation_state,
    get_state_keys,
)
from rlsuite.core.types import EnvConfig
from rlsuite.data.collector import TransitionBatch
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.adapters.seeded import SeededBatch
from rlsuite.evaluation.checker import EnvStatistics
from rlsuite.evaluation.episodes import run_episodes

_MIN_QUANTITY_RANGE = 10
# Shares of the range. The last one occurs twice, to show whether copies with one seed repeat each other.
_FRACTIONS = np.array([0, *2.0 ** np.arange(-10, 0), 0.5])
_EPISODE_COUNTS, _MAX_EPISODE_STEPS = (1, 4, 32), 400
_MAX_STEPS, _TIMEOUT_SECONDS = 20_000, 15
_MAX_STATE_VALUES = 20_000_000
# A constant must be cautious, and a policy may order far more. Inputs scaled to the constant would then dominate.
_MAX_DOUBLINGS = 5


class ActionProbe(NamedTuple):
    best_action: np.ndarray
    """The constant action with the highest mean return, flattened."""
    state_moments: tuple[np.ndarray, np.ndarray]
    """The mean and the std of each entry of the flattened state, under constant actions near that one."""
    episode_length: int | None
    """The length of the episodes, if all ended after the same number of steps."""
    is_repeatable: bool
    """Whether copies that are reset as a group meet the same random events, and stay in step."""


def is_quantity(action_space: Space) -> bool:
    if not isinstance(action_space, spaces.Box) or not find_bounded_entries(action_space).all():
        return False
    return bool((action_space.low >= 0).all() and (action_space.high - action_space.low).max() >= _MIN_QUANTITY_RANGE)


def probe_actions(name: str, env_config: EnvConfig, statistics: EnvStatistics) -> ActionProbe | None:
    """Compare constant actions on the same episodes of an environment whose action `is_quantity`.

    Return None if the lower bound is best, which shows no scale, or if the comparison would take too long.
    """
    length = min(math.ceil(statistics.declared_episode_length or statistics.mean_episode_length), _MAX_EPISODE_STEPS)
    state_size = len(statistics.state_moments[0]) if statistics.state_moments else 1
    step_seconds = max(statistics.slow_step_seconds, _TIMEOUT_SECONDS / _MAX_STEPS)
    step_budget = min(_TIMEOUT_SECONDS / step_seconds, _MAX_STATE_VALUES / state_size)
    counts = [count for count in _EPISODE_COUNTS if count * len(_FRACTIONS) * length <= step_budget]
    if not counts:
        return None
    # An episode may last longer under a constant action than under random ones.
    max_steps = min(int(2 * step_budget / counts[-1] / len(_FRACTIONS)), _MAX_EPISODE_STEPS)
    return _run_probe(name, json.dumps(as_json(env_config), sort_keys=True), counts[-1], max_steps)


@cache
def _run_probe(name: str, config_json: str, episode_count: int, max_steps: int) -> ActionProbe | None:
    group_size = len(_FRACTIONS)
    with make_vector_env(name, episode_count * group_size, json.loads(config_json)) as env:
        outputs = np.outer(np.tile(2 * _FRACTIONS - 1, episode_count), np.ones(spaces.flatdim(env.single_action_space)))
        actions = decode_scores(env.single_action_space, outputs)
        keys, states, active_masks = get_state_keys(env.single_observation_space), [], []

        def record_states(step: TransitionBatch) -> None:
            states.append(flatten_state(get_observation_state(step.observations), keys))
            active_masks.append(step.active_mask)

        can_group = bool(env.row_state) or isinstance(env, SeededBatch)
        results = run_episodes(
            env,
            make_rule_policy(lambda _: actions.copy()),
            seed=0,
            max_steps=max_steps,
            restart_envs=(lambda: env.restart_in_groups(group_size)) if can_group else None,
            on_step=record_states,
        )
    returns = results.returns.reshape(episode_count, group_size)
    # Of equal returns this takes the smallest action, so a fraction that rounds to no order is never the best.
    if not (best_index := int(returns[:, :-1].mean(0).argmax())):
        return None
    offsets = np.tile(np.arange(group_size), episode_count) - best_index
    sample = np.array(states)[np.array(active_masks) & (offsets >= -1) & (offsets <= _MAX_DOUBLINGS)].astype(float)
    is_fixed_length = bool((results.lengths == results.lengths[0]).all())
    return ActionProbe(
        actions[best_index].ravel().astype(float),
        (sample.mean(0), sample.std(0)),
        int(results.lengths[0]) if is_fixed_length and results.lengths[0] < max_steps else None,
        can_group and is_fixed_length and bool((returns[:, -1] == returns[:, -2]).all()),
    )
