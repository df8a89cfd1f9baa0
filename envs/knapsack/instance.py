"""A knapsack instance. Amounts are exact decimals, so that no packing exceeds the capacity through rounding."""

import decimal
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units

Variant = Literal["binary", "bounded", "unbounded"]

MAX_ITEMS = 100_000


def compute_total(amounts: Iterable[Decimal], counts: Iterable[int]) -> Decimal:
    """Return the exact dot product of `amounts` and `counts`."""
    with decimal.localcontext(EXACT_CONTEXT):
        return sum((amount * int(count) for amount, count in zip(amounts, counts, strict=True) if count), Decimal(0))


@dataclass(frozen=True)
class Instance:
    """A packing, called `counts`, is the number of packed copies of each item."""

    weights: Sequence[Decimal]
    values: Sequence[Decimal]
    capacity: Decimal
    variant: Variant = "binary"
    limits: Sequence[int] | None = None
    """The available copies of each item, in the bounded variant."""
    names: Sequence[str] | None = None

    def compute_value(self, counts: Iterable[int]) -> Decimal:
        return compute_total(self.values, counts)

    def compute_weight(self, counts: Iterable[int]) -> Decimal:
        return compute_total(self.weights, counts)

    def compute_max_copies(self) -> list[int]:
        """Return how many copies of each item could be packed into the empty knapsack."""
        (capacity, *weights), _ = to_integer_units([self.capacity, *self.weights])
        if self.variant == "unbounded":
            return [capacity // weight for weight in weights]
        limits = self.limits or [1] * len(weights)
        return [
            min(limit, capacity // weight) if weight else limit for weight, limit in zip(weights, limits, strict=True)
        ]

    def pack_in_order(self, order: Iterable[int]) -> list[int]:
        """Return the packing that takes as many copies as still fit of each item in `order`."""
        (remaining_capacity, *weights), _ = to_integer_units([self.capacity, *self.weights])
        max_copies, counts = self.compute_max_copies(), [0] * len(weights)
        for item in order:
            weight = weights[item]
            counts[item] = min(max_copies[item], remaining_capacity // weight) if weight else max_copies[item]
            remaining_capacity -= counts[item] * weight
        return counts

    def sort_by_ratio(self) -> list[int]:
        """Return the items' indices in descending order of value per weight."""
        (weights, _), (values, _) = to_integer_units(self.weights), to_integer_units(self.values)
        # Distinct ratios differ by at least 1 / scale, so these integer keys order them exactly.
        scale = max(weights, default=0) ** 2
        keys = [value * scale // weight if weight else math.inf for weight, value in zip(weights, values, strict=True)]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=True)

    def pack_by_ratio(self) -> list[int]:
        """Return ratio greedy's packing."""
        return self.pack_in_order(self.sort_by_ratio())

    def compute_max_episode_steps(self) -> int:
        """Return the largest number of copies in any packing."""
        return sum(self.pack_in_order(sorted(range(len(self.weights)), key=self.weights.__getitem__)))
