"""The knapsack optimum in integer arithmetic. It is for reporting and stopping; no learner sees it.

The solver is an expanding-core dynamic program with dominance and Dantzig bounds. MILP solvers are unsuitable because
their floating-point tolerances accept near misses as optimal, and OR-Tools because the scaled amounts exceed int64.
"""

import math
import time
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units
from rlsuite.envs.knapsack.instance import Instance

# These limit the memory, and the duration of one step, during which the deadline is not checked.
MAX_INT64_STATES = 2**20
MAX_BIGINT_STATES = 2**18
MAX_HISTORY_NODES = 2**24
# With fewer copies of the break item, the optimum of the group relaxation is seldom feasible.
MIN_RELAXED_LIMIT = 16
# With fewer states, extending the core is cheaper than pairing them with all items outside it.
MIN_PAIRING_STATES = 512


@dataclass(frozen=True)
class Optimum:
    counts: list[int]
    """The best packing found. It is always feasible."""
    value: Decimal
    bound: Decimal
    """An upper bound on the value of every feasible packing."""

    @property
    def proven(self) -> bool:
        return self.value == self.bound


class _Item(NamedTuple):
    weight: int
    value: int
    limit: int


def find_optimum(instance: Instance, time_limit: float) -> Optimum:
    """Search for up to `time_limit` seconds. With 0, return ratio greedy's packing and the Dantzig bound."""
    deadline = time.monotonic() + time_limit
    (capacity, *weights), _ = to_integer_units([instance.capacity, *instance.weights])
    values, denominator = to_integer_units(instance.values)
    limits = instance.compute_max_copies()

    order = instance.sort_by_ratio()
    counts = instance.pack_in_order(order)
    candidates = [index for index in order if weights[index] and values[index] and limits[index]]
    total_value = bound = sum(value * count for value, count in zip(values, counts, strict=True))

    if sum(weights[index] * limits[index] for index in candidates) > capacity:
        # Dividing out common factors tightens the bounds, which are rounded down to integers.
        weight_unit = math.gcd(*(weights[index] for index in candidates))
        value_unit = math.gcd(*(values[index] for index in candidates))
        # Duplicates are merged, or the search would enumerate every way to distribute copies among them.
        merged_limits: Counter[tuple[int, int]] = Counter()
        for index in candidates:
            merged_limits[weights[index], values[index]] += limits[index]
        items = [_Item(w // weight_unit, v // value_unit, limit) for (w, v), limit in merged_limits.items()]
        greedy_value = sum(values[index] * counts[index] for index in candidates)
        zero_weight_value = total_value - greedy_value

        search = _CoreSearch(items, capacity // weight_unit, greedy_value // value_unit)
        search.apply_group_relaxation(deadline)
        search.run_until(deadline)
        total_value = zero_weight_value + search.best_value * value_unit
        bound = zero_weight_value + search.bound * value_unit
        if search.best_counts is not None:
            remaining_counts = dict(zip(merged_limits, search.best_counts, strict=True))
            counts = [0 if weight else count for weight, count in zip(weights, counts, strict=True)]
            for index in candidates:
                counts[index] = min(limits[index], remaining_counts[weights[index], values[index]])
                remaining_counts[weights[index], values[index]] -= counts[index]
    return Optimum(counts, EXACT_CONTEXT.divide(total_value, denominator), EXACT_CONTEXT.divide(bound, denominator))


class _CoreSearch:
    """Solves a bounded knapsack whose `items` are sorted by decreasing value / weight and do not all fit.

    The break item is the first that does not fit completely. The root state packs all copies of the items before it.
    Each step extends the core by one move, which removes copies of an earlier item or adds copies of a later one.
    States exclude the break item: its best count follows by division, however large its limit is.
    """

    def __init__(self, items: list[_Item], capacity: int, initial_value: int, is_relaxed: bool = False) -> None:
        self.items, self.capacity, self.is_relaxed = items, capacity, is_relaxed
        self.weight_sums = [0, *accumulate(item.weight * item.limit for item in items)]
        self.value_sums = [0, *accumulate(item.value * item.limit for item in items)]
        self.break_index = bisect_right(self.weight_sums, capacity) - 1
        self.break_item = items[self.break_index]

        # No intermediate result exceeds a small multiple of this product. Object arrays hold Python integers.
        fits_int64 = self.weight_sums[-1] * max(item.value for item in items) < 2**59
        self.dtype = np.int64 if fits_int64 else object
        self.max_states = MAX_INT64_STATES if fits_int64 else MAX_BIGINT_STATES
        # One column per linear segment of the LP relaxation. The last, of slope 0, applies when every item fits.
        item_weights, item_values, _ = zip(*items, strict=True)
        self.segments = np.array([self.weight_sums, self.value_sums, [*item_weights, 1], [*item_values, 0]], self.dtype)

        self.best_value = initial_value
        self.best_counts: list[int] | None = None
        """None unless the search improves on `initial_value`."""
        self.bound = int(self._solve_relaxation(np.array([capacity], self.dtype))[0])

    def apply_group_relaxation(self, deadline: float) -> None:
        """Tighten `bound` by letting the break item's count be any integer, and adopt that optimum if it is feasible.

        States then differ only modulo the break item's weight, so large limits do not multiply them.
        """
        first = self.items[0]
        # If only the capacity limits the first item, one more copy changes no packing and makes it the break item.
        if (first.limit + 1) * first.weight > self.capacity:
            first = first._replace(limit=first.limit + 1)
        relaxed = _CoreSearch([first, *self.items[1:]], self.capacity, self.best_value, is_relaxed=True)
        if relaxed.break_item.limit < MIN_RELAXED_LIMIT:
            return
        # Half of the remaining time is reserved for the search of the original problem.
        relaxed.run_until((time.monotonic() + deadline) / 2)
        self.bound = min(self.bound, relaxed.bound)
        if relaxed.best_counts and 0 <= relaxed.best_counts[relaxed.break_index] <= relaxed.break_item.limit:
            self.best_value, self.best_counts = relaxed.best_value, relaxed.best_counts

    def run_until(self, deadline: float) -> None:
        """Update `best_value`, `best_counts` and `bound` until they meet, or until `deadline` or a memory limit."""
        # The states, by increasing weight and strictly increasing value.
        weights = np.array([self.weight_sums[self.break_index]], self.dtype)
        values = np.array([self.value_sums[self.break_index]], self.dtype)
        # A state's node links to its parent's, so that a packing is reconstructed without storing counts per state.
        nodes, parents, node_moves = np.zeros(1, np.intc), array("i", [0]), array("i", [0])
        moves: list[tuple[int, int]] = []
        best_state, pairing_threshold = None, MIN_PAIRING_STATES
        # In the sorted sequence of all copies, the core covers this range of cumulative weight.
        core_start, core_end = self.weight_sums[self.break_index : self.break_index + 2]

        for index, count_change in self._generate_moves():
            if time.monotonic() >= deadline or len(nodes) > self.max_states or len(parents) > MAX_HISTORY_NODES:
                break
            item, previous_count = self.items[index], len(nodes)
            if index < self.break_index:
                core_start = min(core_start, self.weight_sums[index + 1]) + count_change * item.weight
            elif index > self.break_index:
                core_end = max(core_end, self.weight_sums[index]) + count_change * item.weight

            weights = np.concatenate([weights, weights + count_change * item.weight])
            values = np.concatenate([values, values + count_change * item.value])
            if self.is_relaxed:
                break_counts = (self.capacity - weights) // self.break_item.weight
                weights += break_counts * self.break_item.weight
                values += break_counts * self.break_item.value
            sources = _find_undominated(weights, values)
            weights, values = weights[sources], values[sources]
            feasible_values, bounds = self._evaluate_states(weights, values, core_start, core_end)

            best_index = feasible_values.argmax()
            if feasible_values[best_index] > self.best_value:
                self.best_value, source = int(feasible_values[best_index]), sources[best_index]
                last_move = (index, count_change if source >= previous_count else 0)
                best_state = (int(nodes[source % previous_count]), last_move)
            self.bound = max(self.best_value, min(self.bound, int(bounds.max())))
            if self.bound == self.best_value:
                break

            can_improve = bounds > self.best_value
            weights, values, sources = weights[can_improve], values[can_improve], sources[can_improve]
            nodes, is_new = nodes[sources % previous_count], sources >= previous_count
            if new_count := int(is_new.sum()):
                parents.frombytes(nodes[is_new].tobytes())
                node_moves.extend(array("i", [len(moves)]) * new_count)
                nodes[is_new] = np.arange(len(parents) - new_count, len(parents))
                moves.append((index, count_change))

            if len(nodes) >= pairing_threshold and not self.is_relaxed:
                pairing_threshold = 4 * len(nodes)
                value, state_index, last_move = self._find_best_pairing(weights, values, core_start, core_end)
                if value > self.best_value:
                    self.best_value, best_state = value, (int(nodes[state_index]), last_move)
        else:
            self.bound = self.best_value

        if best_state is not None:
            node, last_move = best_state
            path = [last_move]
            while node:
                path.append(moves[node_moves[node]])
                node = parents[node]
            self.best_counts = self._apply_moves(path)

    def _generate_moves(self) -> Iterator[tuple[int, int]]:
        """Yield `(index, count_change)` outward from the break item, omitting moves that cannot beat `best_value`.

        An item's changes are 1, 2, 4, ... and a remainder, whose subsets sum to every count in its range.
        """
        # The empty move evaluates the root state.
        yield self.break_index, 0
        break_weight, break_value, _ = self.break_item
        root_slack = self.capacity - self.weight_sums[self.break_index]
        # The Dantzig bound and the reduced costs are multiplied by break_weight to keep them integers.
        scaled_bound = self.value_sums[self.break_index] * break_weight + root_slack * break_value
        # Some optimum is fewer than this many copies from the LP solution. Any longer sequence of single changes can
        # be ordered so that a total weight repeats, and undoing the changes in between loses no value.
        max_distance = 2 * max(item.weight for item in self.items)
        for pair in zip_longest(range(self.break_index + 1, len(self.items)), reversed(range(self.break_index))):
            for index in pair:
                if index is None:
                    continue
                weight, value, limit = self.items[index]
                reduced_cost = abs(value * break_weight - weight * break_value)
                max_change, total_change = min(limit, max_distance), 0
                while True:
                    if reduced_cost:
                        scaled_gap = scaled_bound - (self.best_value + 1) * break_weight
                        max_change = min(max_change, scaled_gap // reduced_cost)
                    if total_change >= max_change:
                        break
                    change = min(total_change + 1, max_change - total_change)
                    total_change += change
                    yield index, change if index > self.break_index else -change

    def _evaluate_states(
        self, weights: np.ndarray, values: np.ndarray, core_start: int, core_end: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each state's value when filled with the break item, and its upper bound. -1 means infeasible."""
        break_weight, break_value, break_limit = self.break_item
        slacks = self.capacity - weights
        fitting_counts = slacks // break_weight
        feasible_values, bounds = np.full((2, len(weights)), -1, self.dtype)

        # The relaxation is concave in the break item's count, so only two counts matter: the largest that fits,
        # followed by additions after the core, and the smallest that does not, followed by removals before it.
        start_value, end_value = self._solve_relaxation(np.array([core_start, core_end], self.dtype))
        mask = fitting_counts >= 0
        counts = np.minimum(fitting_counts[mask], break_limit)
        feasible_values[mask] = filled_values = values[mask] + counts * break_value
        capacities = slacks[mask] - counts * break_weight + core_end
        bounds[mask] = filled_values + self._solve_relaxation(capacities) - end_value

        counts = np.maximum(fitting_counts + 1, 0)
        capacities = slacks - counts * break_weight + core_start
        mask = (counts <= break_limit) & (capacities >= 0)
        overfilled_values = values[mask] + counts[mask] * break_value
        bounds[mask] = np.maximum(
            bounds[mask], overfilled_values + self._solve_relaxation(capacities[mask]) - start_value
        )
        return feasible_values, bounds

    def _find_best_pairing(
        self, weights: np.ndarray, values: np.ndarray, core_start: int, core_end: int
    ) -> tuple[int, int, tuple[int, int]]:
        """Return `(value, state_index, move)` of the best state after a move of one copy outside the core.

        On correlated items, this fills the capacity almost exactly long before the core reaches that item.
        """
        moves = [(self.break_index, 0)]
        moves += [(index, -1) for index in range(self.break_index) if self.weight_sums[index + 1] <= core_start]
        moves += [(index, 1) for index in range(len(self.items)) if self.weight_sums[index] >= core_end]
        weight_changes = np.array([self.items[index].weight * sign for index, sign in moves], self.dtype)
        value_changes = np.array([self.items[index].value * sign for index, sign in moves], self.dtype)
        undominated = _find_undominated(weight_changes, value_changes)
        # Where no move is feasible, the index -1 selects an infeasible one, which gets the value -1.
        choices = undominated[np.searchsorted(weight_changes[undominated], self.capacity - weights, side="right") - 1]
        slacks = self.capacity - weights - weight_changes[choices]
        break_counts = np.minimum(slacks // self.break_item.weight, self.break_item.limit)
        totals = np.where(slacks >= 0, values + value_changes[choices] + break_counts * self.break_item.value, -1)
        state_index = int(totals.argmax())
        return int(totals[state_index]), state_index, moves[choices[state_index]]

    def _solve_relaxation(self, capacities: np.ndarray) -> np.ndarray:
        """Return the Dantzig bound of all items, rounded down, for each non-negative capacity."""
        indices = np.searchsorted(self.segments[0], capacities, side="right") - 1
        weight_sums, value_sums, weights, values = self.segments.take(indices, axis=1)
        return value_sums + (capacities - weight_sums) * values // weights

    def _apply_moves(self, moves: list[tuple[int, int]]) -> list[int]:
        """Return the counts of the root state after `moves`, filled with the break item."""
        counts = [item.limit if index < self.break_index else 0 for index, item in enumerate(self.items)]
        for index, count_change in moves:
            counts[index] += count_change
        slack = self.capacity - sum(item.weight * count for item, count in zip(self.items, counts, strict=True))
        break_count = slack // self.break_item.weight
        counts[self.break_index] = break_count if self.is_relaxed else min(break_count, self.break_item.limit)
        return counts


def _find_undominated(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the indices of the Pareto-optimal states, by increasing weight. Of equal states, the first is kept."""
    # The stable sort merges the few sorted runs in linear time.
    order = np.argsort(weights, kind="stable")
    sorted_values = values[order]
    order = order[np.concatenate([[True], sorted_values[1:] > np.maximum.accumulate(sorted_values)[:-1]])]
    sorted_weights = weights[order]
    return order[np.concatenate([sorted_weights[:-1] < sorted_weights[1:], [True]])]
