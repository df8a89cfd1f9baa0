"""The options `center` and `half_range` of each built-in model, from the statistics of random play."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from rlsuite.core.spaces import Space, get_state_range
from rlsuite.models import ModelOptions
from rlsuite.models.layout import Entry, list_entries

# Random play may see a small part of a range, and the rest must not saturate the network.
_MAX_GAIN = 8


def derive_scaling_options(
    observation_space: Space,
    model: str,
    flat_options: Mapping[str, Sequence[float]],
    moments: tuple[np.ndarray, np.ndarray],
    has_memory: bool,
) -> ModelOptions:
    """`flat_options` replace loose bounds, and `moments` are the mean and the std of the flattened state.

    Two kinds of input are also magnified to their observed variation: images, which are mostly background, and the
    states of a recurrent core, which must notice the small changes from step to step.
    """
    declared_center, declared_half_range = get_state_range(observation_space)
    center = np.array(flat_options.get("center", declared_center))
    half_range = np.array(flat_options.get("half_range", declared_half_range))
    if model not in ("cnn", "attention"):
        return dict(flat_options) | ({"half_range": _magnify(half_range, moments[1]).tolist()} if has_memory else {})
    entries = list_entries(observation_space, model)
    options: ModelOptions = {"center": {}, "half_range": {}}
    boundaries = np.cumsum([spaces.flatdim(entry.space) for entry in entries])[:-1]
    for entry, columns in zip(entries, np.split(np.array([center, half_range, *moments]), boundaries, 1), strict=True):
        entry_center, entry_half_range = entry.reduce_range(*columns[:2])
        if entry.kind == "image":
            entry_center, std = _pool_moments(entry, *columns[2:])
            entry_half_range = _magnify(entry_half_range, std)
        options["center"][entry.key], options["half_range"][entry.key] = (
            entry_center.tolist(),
            entry_half_range.tolist(),
        )
    return options


def derive_action_options(action_space: Space, typical_action: np.ndarray) -> ModelOptions:
    """Return the options that begin a `Box` at the flat `typical_action`, and scale it by that action's size."""
    low, high = action_space.low.ravel().astype(float), action_space.high.ravel().astype(float)
    # Noise of less than one would seldom change an integer.
    floor = 1 if action_space.dtype.kind != "f" else np.where(high > low, 0, 1)
    distance = typical_action - low
    half_range = np.maximum(np.clip((high - low) / 4, distance, 2 * distance), floor)
    return {"action_center": typical_action.tolist(), "action_half_range": half_range.tolist()}


def derive_moment_options(observation_space: Space, moments: tuple[np.ndarray, np.ndarray]) -> ModelOptions:
    """Standardise the flattened state by its mean and std. An entry that never varied is scaled by its size."""
    mean, std = moments
    declared_half_range = get_state_range(observation_space)[1]
    fallback = np.where(mean != 0, np.abs(mean), np.where(np.isfinite(declared_half_range), declared_half_range, 1))
    return {"center": mean.tolist(), "half_range": np.where(std > 1e-6 * np.abs(mean), 2 * std, fallback).tolist()}


def _magnify(half_range: np.ndarray, std: np.ndarray) -> np.ndarray:
    return np.where(std > 0, np.clip(2 * std, half_range / _MAX_GAIN, half_range), half_range)


def _pool_moments(entry: Entry, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the moments of each channel over all of its pixels."""
    mean, std, axes = mean.reshape(entry.space.shape), std.reshape(entry.space.shape), entry.shared_axes
    return np.ravel(mean.mean(axes)), np.ravel(np.sqrt(mean.var(axes) + np.square(std).mean(axes)))
