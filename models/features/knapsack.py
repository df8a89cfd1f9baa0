"""The general knapsack policy's features: each legal item relative to the others and to the remaining capacity.

Every feature is independent of units and, apart from duplicates, of the items' order. Several are measured from the
critical item: the first that would exceed the remaining capacity, in order of value per weight. They thus contain
ratio greedy's packing up to that item, and always choosing the lowest `rank` is ratio greedy.
"""

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.jit import compile_function
from rlsuite.core.types import TensorTree

FEATURE_COUNT = 20
_EPSILON = 1e-30


def compute_item_features(observations: TensorTree) -> Tensor:
    """Return [legal_item_count, FEATURE_COUNT] for a batch of `observations`, in the mask's row-major order."""
    state, mask = observations["state"].float(), observations["action_mask"] != 0
    features = _compute_batch_features(state.cpu().contiguous().numpy(), mask.cpu().contiguous().numpy())
    return torch.from_numpy(features).to(state.device)


@compile_function(inline="always", error_model="numpy")
def _softsign(amount: float, scale: float) -> float:
    """Map `amount` into (-1, 1), with the steepest part within `scale` of zero."""
    return amount / (abs(amount) + scale)


@compile_function()
def _compute_batch_features(state: np.ndarray, mask: np.ndarray) -> np.ndarray:
    features = np.empty((np.count_nonzero(mask), FEATURE_COUNT), np.float32)
    weights, values, ratios = np.empty((3, mask.shape[1]))
    start = 0
    for row in range(len(mask)):
        capacity, count, is_sorted = np.float64(state[row, 0, -1]), 0, True
        for item in range(mask.shape[1]):
            if mask[row, item]:
                weights[count] = max(state[row, 0, item], 1e-15 * capacity, _EPSILON)
                values[count] = state[row, 1, item]
                ratios[count] = values[count] / weights[count]
                is_sorted = is_sorted and (
                    count == 0 or (ratios[count], weights[count]) >= (ratios[count - 1], weights[count - 1])
                )
                count += 1
        if count:
            order = np.arange(count)
            if not is_sorted:
                weight_order = np.argsort(weights[:count])
                order = weight_order[np.argsort(ratios[weight_order], kind="mergesort")]
            # The mask is exact, but the load was rounded to float32.
            remaining = max(capacity - state[row, 1, -1], weights[:count].max())
            output = features[start : start + count]
            _write_features(weights[:count], values[:count], ratios, order[::-1], remaining, output)
            start += count
    return features


@compile_function(error_model="numpy")
def _write_features(
    weights: np.ndarray,
    values: np.ndarray,
    ratios: np.ndarray,
    order: np.ndarray,
    remaining: float,
    features: np.ndarray,
) -> None:
    """Write one instance's `features` [item, FEATURE_COUNT]. `order` sorts its items by decreasing ratio."""
    count, mean_weight, min_weight, max_value = len(order), weights.mean(), weights.min(), values.max() + _EPSILON
    critical, slack = 0, remaining
    while critical < count - 1 and weights[order[critical]] <= slack:
        slack -= weights[order[critical]]
        critical += 1
    critical_ratio = max(ratios[order[critical]], 1e-6 * max_value / mean_weight)
    overflow = weights[order[critical]] - slack

    shared_features = (
        _softsign(remaining, 2 * mean_weight),
        _softsign(slack, 0.3 * mean_weight),
        _softsign(overflow, 0.3 * mean_weight),
        _softsign(count, 20),
        _softsign(1 - ratios[order[min(critical + 3, count - 1)]] / critical_ratio, 0.1),
        _softsign(ratios[order[max(critical - 3, 0)]] / critical_ratio - 1, 0.1),
    )
    residual = remaining
    for rank, item in enumerate(order):
        weight, profit = weights[item], values[item] / critical_ratio - weights[item]
        residual -= weight
        item_features = (
            2 * _softsign(weight, mean_weight) - 1,
            2 * weight / remaining - 1,
            2 * values[item] / max_value - 1,
            _softsign(profit, 0.03 * mean_weight),
            _softsign(profit, 0.3 * mean_weight),
            _softsign(ratios[item] / critical_ratio - 1, 0.1),
            _softsign(residual, mean_weight),
            _softsign(rank - critical, 1),
            _softsign(rank, 2),
            _softsign(weight - slack, 0.1 * mean_weight),
            _softsign(weight - overflow, 0.1 * mean_weight),
            _softsign(weight - slack - overflow, 0.3 * mean_weight),
            _softsign(remaining - weight, 0.3 * mean_weight),
            _softsign(remaining - weight - min_weight, 0.05 * mean_weight),
        )
        for index in range(len(item_features)):
            features[item, index] = item_features[index]
        for index in range(len(shared_features)):
            features[item, len(item_features) + index] = shared_features[index]
