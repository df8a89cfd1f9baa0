"""Reduces any knapsack to the 0/1 form that a general policy was trained on, by packing copies in bundles."""

from fractions import Fraction
from functools import partial

from gymnasium import spaces

from rlsuite.core.amounts import to_integer_units
from rlsuite.envs.knapsack.env import VALUES, WEIGHTS, BinaryKnapsack
from rlsuite.envs.knapsack.instance import Instance, compute_total
from rlsuite.envs.knapsack.settings import make_env_config
from rlsuite.evaluation.decoding import LogitsFunction, decode_rollouts


class _NormalizedKnapsack(BinaryKnapsack):
    """Observes exact fractions of the capacity and of the highest value, so that any units give identical floats."""

    @property
    def is_builtin(self) -> bool:
        """Otherwise the default step limit would truncate a packing of more than 10,000 items."""
        return True

    def build(self) -> tuple[spaces.Space, spaces.Discrete]:
        env_spaces = super().build()
        self._unit_scale = max(self._capacity, 1)
        values, _ = to_integer_units(self.instance.values)
        max_value = max(values) or 1
        self._state_table[:, WEIGHTS] = [*(weight / self._unit_scale for weight in self._weights[0].tolist()), 1]
        self._state_table[:, VALUES, :-1] = [value / max_value for value in values]
        return env_spaces


def count_bundles(instance: Instance) -> int:
    return sum(copy_count.bit_length() for copy_count in instance.compute_max_copies())


def pack_bundles(instance: Instance, compute_logits: LogitsFunction, rollout_count: int) -> list[int]:
    """Return the copies of each item in the best of `rollout_count` packings."""
    weights, values, max_copies = instance.weights, instance.values, instance.compute_max_copies()

    def get_sort_key(item: int) -> tuple[bool, Fraction, Fraction]:
        weight, value = Fraction(weights[item]), Fraction(values[item])
        return not weight, value / (weight or 1), weight

    # Sorting makes tie-breaking independent of the order in the file.
    items = sorted((item for item, value in enumerate(values) if value), key=get_sort_key)
    bundles = [(item, size) for item in items for size in _list_bundle_sizes(max_copies[item])]
    counts = [0] * len(weights)
    if not bundles:
        return counts
    bundle_weights = [compute_total([weights[item]], [size]) for item, size in bundles]
    bundle_values = [compute_total([values[item]], [size]) for item, size in bundles]
    env_config = make_env_config(Instance(bundle_weights, bundle_values, instance.capacity))
    make_env = partial(_NormalizedKnapsack, env_config=env_config)
    sequences = decode_rollouts(make_env, compute_logits, rollout_count, ignore_order=True)
    integer_values, _ = to_integer_units(bundle_values)
    for action in max(sequences, key=lambda actions: sum(integer_values[action] for action in actions)):
        item, size = bundles[action]
        counts[item] += size
    return counts


def _list_bundle_sizes(copy_count: int) -> list[int]:
    """Return 1, 2, 4, ... and a remainder, whose subsets sum to every count from 0 to `copy_count`."""
    powers = [2**exponent for exponent in range(copy_count.bit_length() - 1)]
    return [*powers, copy_count - sum(powers)] if copy_count else []
