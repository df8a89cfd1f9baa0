"""`item_scorer`'s features of a knapsack. Every feature is independent of units."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.spaces import get_observation_state, get_state_space
from rlsuite.core.types import TensorTree

_EPSILON = 1e-300


class InstanceFeatures:
    """Each item relative to the rest of its instance. The remaining capacity is in the context only.

    Item features are then constant during an episode, so one instance is embedded once for a whole batch.
    """

    item_size = 6
    context_size = 2

    def __init__(self, observation_space: spaces.Space) -> None:
        # or-gym's flat state has no capacity, but the load is bounded by it.
        self._flat_capacity = float(get_state_space(observation_space).high.flat[-1])
        self._cache: tuple[np.ndarray, Tensor, Tensor] | None = None

    def __call__(self, observations: TensorTree) -> tuple[Tensor, Tensor]:
        state = get_observation_state(observations).float()
        if state.ndim == 2:
            table, load = torch.stack(state[:, :-1].chunk(2, 1), 1), state[:, -1]
            capacity = torch.full_like(load, self._flat_capacity)
        else:
            table, load, capacity = state[:, :2, :-1], state[:, 1, -1], state[:, 0, -1]
        shared_features = None if torch.jit.is_tracing() else self._get_shared_features(table)
        items, mean_weight = shared_features or _compute_features(table)
        remaining = (capacity - load)[:, None]
        # The remaining capacity relative to the total, and to one item, the scale at which the last actions matter.
        scales = torch.stack([capacity, remaining[:, 0] + mean_weight], dim=1)
        return items, 2 * remaining / scales.clamp(min=1e-37) - 1

    def _get_shared_features(self, table: Tensor) -> tuple[Tensor, Tensor] | None:
        """Return the features of the one instance in `table` [batch, 2, item], or None if its rows differ."""
        rows = table.numpy(force=True)
        if self._cache is None or self._cache[0].shape != rows.shape[1:] or (rows != self._cache[0]).any():
            if (rows != rows[0]).any():
                return None
            self._cache = (rows[0].copy(), *_compute_features(table[0]))
        return self._cache[1:]


def _compute_features(table: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features [..., item, 6] and the mean weight [...] of the weights and values [..., 2, item]."""
    weights, values = table.double().unbind(-2)
    mean_weight, mean_value = weights.mean(-1, keepdim=True), values.mean(-1, keepdim=True)
    weights, values = weights / (mean_weight + _EPSILON), values / (mean_value + _EPSILON)
    # Bounded, so that one item of zero weight or value cannot flatten the differences between all the others.
    log_ratio = ((values + _EPSILON).log() - (weights + _EPSILON).log()).clamp(-5, 10)
    rank = _compute_ranks(log_ratio)
    raw = torch.stack([weights, values, (weights + 1e-3).log(), (values + 1e-3).log(), log_ratio, rank], dim=-1)
    standardized = (raw - raw.mean(-2, keepdim=True)) / (raw.std(-2, keepdim=True, correction=0) + 1e-9)
    return standardized.float(), mean_weight[..., 0].float()


def _compute_ranks(numbers: Tensor) -> Tensor:
    """Return how many of `numbers` [..., count] are less than each one. ONNX has no `searchsorted`."""
    sorted_numbers, order = numbers.sort(-1)
    is_group_start = torch.cat([sorted_numbers[..., :1], sorted_numbers[..., :-1]], dim=-1) < sorted_numbers
    groups, positions = is_group_start.long().cumsum(-1), torch.ones_like(numbers).cumsum(-1) - 1
    group_starts = torch.zeros_like(numbers).scatter_add(-1, groups, positions * is_group_start)
    return torch.zeros_like(numbers).scatter(-1, order, group_starts.gather(-1, groups))
