"""`knapsack.compute_item_features` in tensor operations, because ONNX cannot hold compiled loops.

It describes every item, legal or not, which makes it too slow to train with. A test keeps the two equal.
"""

import torch
from torch import Tensor

from rlsuite.core.types import TensorTree

_EPSILON = 1e-30


def _softsign(amount: Tensor, scale: Tensor | float) -> Tensor:
    return amount / (amount.abs() + scale)


def compute_dense_item_features(observations: TensorTree) -> Tensor:
    """Return [batch, item, FEATURE_COUNT]. The features of illegal items are finite and meaningless."""
    state, is_legal = observations["state"].double(), observations["action_mask"].float() != 0
    capacity, load = state[:, 0, -1:], state[:, 1, -1:]
    weights, values = torch.maximum(state[:, 0, :-1], (1e-15 * capacity).clamp(min=_EPSILON)), state[:, 1, :-1]
    ratios = torch.where(is_legal, values / weights, -1)
    weight_order = weights.sort(1).indices
    order = weight_order.gather(1, ratios.gather(1, weight_order).sort(1).indices).flip(1)
    weights, values, ratios, mask = (tensor.gather(1, order) for tensor in (weights, values, ratios, is_legal.double()))

    count = mask.sum(1, keepdim=True).clamp(min=1)
    max_weight, max_value = ((tensor * mask).amax(1, keepdim=True) + _EPSILON for tensor in (weights, values))
    mean_weight = (weights * mask).sum(1, keepdim=True) / count + _EPSILON
    min_weight = torch.where(mask > 0, weights, max_weight).amin(1, keepdim=True)
    remaining = torch.maximum(capacity - load, max_weight)
    residual = remaining - weights.cumsum(1)
    critical = torch.minimum((residual >= 0).double().sum(1, keepdim=True), count - 1)
    overflow = -residual.gather(1, critical.long())
    slack = weights.gather(1, critical.long()) - overflow
    critical_ratio = torch.maximum(ratios.gather(1, critical.long()), 1e-6 * max_value / mean_weight)
    rank, profit = torch.ones_like(weights).cumsum(1) - 1, values / critical_ratio - weights
    columns = (
        2 * _softsign(weights, mean_weight) - 1,
        2 * weights / remaining - 1,
        2 * values / max_value - 1,
        _softsign(profit, 0.03 * mean_weight),
        _softsign(profit, 0.3 * mean_weight),
        _softsign(ratios / critical_ratio - 1, 0.1),
        _softsign(residual, mean_weight),
        _softsign(rank - critical, 1),
        _softsign(rank, 2),
        _softsign(weights - slack, 0.1 * mean_weight),
        _softsign(weights - overflow, 0.1 * mean_weight),
        _softsign(weights - slack - overflow, 0.3 * mean_weight),
        _softsign(remaining - weights, 0.3 * mean_weight),
        _softsign(remaining - weights - min_weight, 0.05 * mean_weight),
        _softsign(remaining, 2 * mean_weight),
        _softsign(slack, 0.3 * mean_weight),
        _softsign(overflow, 0.3 * mean_weight),
        _softsign(count, 20),
        _softsign(1 - ratios.gather(1, torch.minimum(critical + 3, count - 1).long()) / critical_ratio, 0.1),
        _softsign(ratios.gather(1, (critical - 3).clamp(min=0).long()) / critical_ratio - 1, 0.1),
    )
    inverse_order = order.sort(1).indices
    return torch.stack([(column * mask).gather(1, inverse_order) for column in columns], dim=2).float()
