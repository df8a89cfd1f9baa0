"""Sizes, bounds and masks of the spaces that networks see, and actions that need no network.

An observation is an array, or a dict with the entry `state`, and optionally `action_mask` and `avail_actions`. In a
dict, the state is an array or a keyed state, which is a dict of arrays. A mixed action is a tuple of choices and
continuous values. Several agents have a dict of observations, and a dict of actions, by agent.
"""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.core.agents import list_agents
from rlsuite.core.tree import count_rows
from rlsuite.core.types import ArrayTree
from rlsuite.errors import InputError

MASKED = float(np.finfo(np.float32).min)
"""The logit of a forbidden action. RLlib's epsilon-greedy treats no other value as forbidden in both frameworks."""
_MAX_EFFECTIVE_BOUND = 1e15

type Space = Any
"""A `gymnasium.Space`. Gymnasium's own annotations make every shape, dtype and subspace optional."""


def get_action_mask(observations: ArrayTree) -> ArrayTree | None:
    """Return the mask [..., output_count], or None if every action is always allowed."""
    return observations.get("action_mask") if isinstance(observations, dict) else None


def get_observation_state(observations: ArrayTree) -> ArrayTree:
    """Return the observations without their mask."""
    return observations["state"] if isinstance(observations, dict) else observations


def get_state_space(observation_space: Space) -> Space:
    return observation_space["state"] if isinstance(observation_space, spaces.Dict) else observation_space


def get_shapes(space: Space, get_shape: Callable[[Space], object] = attrgetter("shape")) -> ArrayTree:
    """Return the shape of `space`, or of a `Dict` those of its entries. A `Box` itself may print all of its bounds."""
    if isinstance(space, spaces.Dict):
        return {name: get_shapes(subspace, get_shape) for name, subspace in space.items()}
    return get_shape(space)


def get_state_keys(observation_space: Space) -> tuple[str, ...]:
    """Return the keys of a keyed state in the order of flattening, and none for a plain state."""
    space = get_state_space(observation_space)
    return tuple(space) if isinstance(space, spaces.Dict) else ()


def get_state_entries(state: ArrayTree, keys: Sequence[str]) -> list[ArrayTree]:
    """Return the arrays, tensors or boxes of a `state` or its space, for the `keys` from `get_state_keys`."""
    return [state[key] for key in keys] if keys else [state]


def flatten_state(states: ArrayTree, keys: Sequence[str]) -> np.ndarray:
    """Return `states` [batch, ...] as [batch, size], for the `keys` from `get_state_keys`."""
    return np.concatenate([entry.reshape(len(entry), -1) for entry in get_state_entries(states, keys)], axis=1)


def restore_state_keys(observation_space: Space, observations: ArrayTree) -> ArrayTree:
    """Return `observations` [batch, ...] with the keyed state of `observation_space`, if theirs is flattened."""
    state = get_observation_state(observations)
    if isinstance(state, dict) or not get_state_keys(observation_space):
        return observations
    boxes = get_state_space(observation_space)
    columns = np.split(state, np.cumsum([box.low.size for box in boxes.values()])[:-1], axis=1)
    pairs = zip(boxes.items(), columns, strict=True)
    entries = {key: column.reshape(-1, *box.shape).astype(box.dtype) for (key, box), column in pairs}
    return (observations if isinstance(observations, dict) else {}) | {"state": entries}


def get_raw_state_key(observation_space: Space) -> str | None:
    """Return the environment's own key for the state, if that is the only numeric entry of a `Dict`."""
    return getattr(observation_space, "state_key", None)


def split_action_space(action_space: Space) -> tuple[Space | None, Space | None]:
    """Return the discrete and the continuous part of one agent's `action_space`, or None for a missing part."""
    if isinstance(action_space, spaces.Tuple):
        return action_space[0], action_space[1]
    return (None, action_space) if isinstance(action_space, spaces.Box) else (action_space, None)


def split_action_parts(action_space: Space, actions: ArrayTree) -> tuple[ArrayTree, ArrayTree]:
    """Return the choices [batch, factor] and the values [batch, size] of `actions`, or None for a missing part."""
    if isinstance(action_space, spaces.Tuple):
        return actions
    matrix = actions.reshape(-1, math.prod(action_space.shape))
    return (None, matrix) if isinstance(action_space, spaces.Box) else (matrix, None)


def count_continuous_outputs(action_space: Space) -> int:
    """Return the number of continuous entries, whose outputs follow those of all choices."""
    box = split_action_space(action_space)[1]
    return 0 if box is None else count_outputs(box)


def count_outputs(action_space: Space) -> int:
    """Return one per action, per choice of each factor, or per entry of a `Box`."""
    return spaces.flatdim(action_space)


def count_logits(observation_space: Space, action_space: Space) -> int:
    """Return `count_outputs(action_space)`, after checking that any mask has one entry per choice."""
    count = count_outputs(action_space)
    size = count_outputs(action_space[0]) if isinstance(action_space, spaces.Tuple) else count
    mask = observation_space.get("action_mask") if isinstance(observation_space, spaces.Dict) else None
    if mask is not None and mask.shape != (size,):
        raise InputError(f"action_mask has shape {mask.shape}, but {action_space} needs a mask of length {size}")
    return count


def get_embedding_size(observation_space: Space, action_count: int) -> int | None:
    """Return the width of `avail_actions` if it is a matrix of embeddings, and None for or-gym's vector of ones."""
    space: Space = observation_space.get("avail_actions") if isinstance(observation_space, spaces.Dict) else None
    if space is None or len(space.shape) < 2:
        return None
    if space.shape[:-1] != (action_count,):
        raise InputError(f"avail_actions has shape {space.shape}, but needs one row for each of {action_count} actions")
    return space.shape[1]


def get_factor_slices(action_space: Space) -> list[slice]:
    """Return the range of each factor's choices among the outputs. A `Box` has no factors."""
    if (space := split_action_space(action_space)[0]) is None:
        return []
    sizes = np.ravel(space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)]


def find_empty_masks(action_space: Space, masks: np.ndarray) -> np.ndarray:
    """Return, for `masks` [batch, output_count], which rows allow no choice in some factor."""
    if isinstance(action_space, spaces.Discrete):
        return np.logical_not(masks.any(1))
    return ~np.all([masks[:, factor].any(1) for factor in get_factor_slices(action_space)], axis=0)


def get_bound_limit(space: spaces.Box) -> float:
    """Return the magnitude from which a bound counts as none. A dtype's extreme value stands for infinity."""
    limit, dtype = _MAX_EFFECTIVE_BOUND, space.low.dtype
    if dtype.kind == "f":
        limit = min(limit, float(np.finfo(dtype).max))
    elif dtype.itemsize >= 4:
        limit = min(limit, np.iinfo(dtype).max)
    return limit


def find_bounded_entries(space: spaces.Box) -> np.ndarray:
    """Return a flat mask of the entries with two effective bounds."""
    return (np.abs(np.array([space.low, space.high], float)) < get_bound_limit(space)).all(0).ravel()


def get_box_scale(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Return `(center, half_range)` such that `action = center + half_range * output` for `output` in [-1, 1].

    An entry that lacks a bound has center 0 and half range 1.
    """
    is_bounded = find_bounded_entries(space)
    low, high = np.where(is_bounded, space.low.ravel(), -1.0), np.where(is_bounded, space.high.ravel(), 1.0)
    return (high.astype(float) + low) / 2, (high.astype(float) - low) / 2


def get_state_range(observation_space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Return `(center, half_range)` of the flattened state. `half_range` is infinite for unbounded entries.

    Only an interval that excludes 0 is centred, so that flags and one-hot entries stay sparse.
    """
    boxes = get_state_entries(get_state_space(observation_space), get_state_keys(observation_space))
    is_bounded = np.concatenate([find_bounded_entries(box) for box in boxes])
    bounds = np.hstack([np.array([box.low.ravel(), box.high.ravel()], float) for box in boxes])
    low, high = np.where(is_bounded, bounds, 0)
    center = np.where((low > 0) | (high < 0), (low + high) / 2, 0)
    return center, np.where(is_bounded, np.maximum(high - center, center - low), np.inf)


def decode_scores(action_space: Space, scores: np.ndarray) -> np.ndarray:
    """Return the actions for a rule's `scores` [batch, output_count]: the best choices, or a `Box` from [-1, 1]."""
    if factors := get_factor_slices(action_space):
        choices = [scores[:, factor].argmax(1) for factor in factors]
        return np.stack(choices, axis=1) if action_space.shape else choices[0]
    center, half_range = get_box_scale(action_space)
    actions = (center + half_range * scores).reshape(-1, *action_space.shape)
    actions = actions if action_space.dtype.kind == "f" else actions.round()
    return actions.clip(action_space.low, action_space.high).astype(action_space.dtype)


def sample_random_actions(action_space: Space, observations: ArrayTree, rng: np.random.Generator) -> ArrayTree:
    """Return actions that are uniform over what the masks allow, for the agents in `observations`."""
    if isinstance(action_space, spaces.Dict):
        agents = list_agents(observations)
        return {agent: sample_random_actions(action_space[agent], observations[agent], rng) for agent in agents}
    if isinstance(action_space, spaces.Tuple):
        return tuple(sample_random_actions(part, observations, rng) for part in action_space)
    scores, mask = rng.random((count_rows(observations), count_outputs(action_space))), get_action_mask(observations)
    if isinstance(action_space, spaces.Box):
        return decode_scores(action_space, 2 * scores - 1)
    return decode_scores(action_space, scores if mask is None else scores + (mask != 0))


def validate_actions(action_space: Space, actions: ArrayTree, batch_size: int) -> ArrayTree:
    """Return `actions` as arrays, or raise `ValueError`. The environment clips a `Box` itself."""
    if isinstance(action_space, spaces.Dict):
        # `Dict`'s own views are written in Python, and take as long as the checks.
        agent_spaces = action_space.spaces
        if not isinstance(actions, dict) or actions.keys() != agent_spaces.keys():
            raise ValueError(f"expected an action for each of {', '.join(action_space)}, got {actions}")
        return {agent: validate_actions(space, actions[agent], batch_size) for agent, space in agent_spaces.items()}
    if isinstance(action_space, spaces.Tuple):
        return tuple(validate_actions(*pair, batch_size) for pair in zip(action_space, actions, strict=True))
    actions = np.asarray(actions)
    if actions.ndim == 2 and not action_space.shape and actions.shape[1] == 1:
        actions = actions[:, 0]
    is_valid = actions.shape == (batch_size, *action_space.shape)
    if isinstance(action_space, spaces.Box):
        is_valid = is_valid and np.count_nonzero(np.isfinite(actions)) == actions.size
    else:
        counts = action_space.nvec if isinstance(action_space, spaces.MultiDiscrete) else action_space.n
        is_valid = is_valid and actions.dtype.kind in "iu" and not np.count_nonzero((actions < 0) | (actions >= counts))
    if not is_valid:
        raise ValueError(f"expected {batch_size} action(s) from {action_space}, got {actions}")
    return actions
