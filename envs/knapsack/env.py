"""or-gym's knapsack environments, batched.

Observation: `action_mask`, `avail_actions` (ones) and `state`; with `mask=False`, the state alone. The state is a table
    with one column per item and a last one for the knapsack. Its rows are the weights and the capacity, the values and
    the load, and (unless unbounded) the remaining copies and 0. The masked unbounded knapsack has a flat state
    instead: weights, values, load.
Action: the index of the item of which to pack one copy.
Mask: 1 where a copy remains and fits.
Reward: the packed item's value.
Episode end: terminated when no item can be packed. There is no time limit.
Illegal action: packs nothing, earns `over_packed_penalty`, sets `info["illegal_action"]` and ends the episode.
Info: `packed` is whether the item was packed. `budget_used` is the fraction of the capacity that the step consumed;
    the final step also consumes the unused remainder.
"""

from typing import ClassVar

import numpy as np
from gymnasium import spaces

from rlsuite.core.amounts import to_integer_units
from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.envs.knapsack.instance import Variant
from rlsuite.envs.knapsack.settings import RANDOM_RANGES, KnapsackSettings
from rlsuite.envs.observations import make_masked_observation, make_masked_space
from rlsuite.settings import Settings

WEIGHTS, VALUES, COPIES = range(3)
"""The rows of the state table."""


class Knapsack(BatchedEnv):
    """Weights and capacities are held as integers, in units of `1 / _unit_scale`, so that fit is decided exactly."""

    settings_class: ClassVar[type[Settings]] = KnapsackSettings
    row_state: ClassVar[tuple[str, ...]] = (
        "_weights",
        "_approximate_weights",
        "_values",
        "_remaining_capacity",
        "_remaining_counts",
        "_is_available",
        "_action_mask",
        "_state_table",
    )
    settings: KnapsackSettings
    variant: ClassVar[Variant]

    def build(self) -> tuple[Space, Space]:
        self.instance = instance = self.settings.make_instance(self.variant)
        item_count = len(instance.weights)
        self._resampled_keys = [
            key
            for key in RANDOM_RANGES
            if self.settings.randomize_params_on_reset
            and getattr(self.settings, key) is None
            and (key != "item_limits" or self.variant == "bounded")
        ]

        (self._capacity, *weights), self._unit_scale = to_integer_units([instance.capacity, *instance.weights])
        max_weight = max(self._capacity, *weights, RANDOM_RANGES["item_weights"][1] * self._unit_scale)
        # Beyond int64, an object array holds Python integers, which never round.
        self._weight_dtype = np.int32 if max_weight < 2**31 else np.int64 if max_weight < 2**63 else object
        self._weights = np.tile(np.array(weights, self._weight_dtype), (self.num_envs, 1))
        self._approximate_weights = self._weights.astype(np.float64) if self._weight_dtype is object else self._weights
        self._values = np.tile(np.array(instance.values, np.float64), (self.num_envs, 1))
        self._remaining_capacity = np.zeros(self.num_envs, self._weight_dtype)
        self._limits = np.array(instance.limits or [1] * item_count)
        self._remaining_counts = np.zeros((self.num_envs, item_count), np.int64)
        self._is_available = np.ones((self.num_envs, item_count), bool)
        self._action_mask = np.zeros((self.num_envs, item_count), bool)
        self._env_indices = np.arange(self.num_envs)

        table = np.zeros((2 if self.variant == "unbounded" else 3, item_count + 1), np.float32)
        table[WEIGHTS] = [*instance.weights, instance.capacity]
        table[VALUES, :-1] = instance.values
        self._state_table = np.tile(table, (self.num_envs, 1, 1))
        return self._make_observation_space(table), spaces.Discrete(item_count)

    def _make_observation_space(self, table: np.ndarray) -> Space:
        high = np.zeros_like(table)
        maxima = [table[WEIGHTS, :-1].max(), table[VALUES].max(), self._limits.max()]
        for row, (key, (_, stop)) in zip(range(len(table)), RANDOM_RANGES.items(), strict=False):
            high[row, :-1] = stop - 1 if key in self._resampled_keys else maxima[row]
        high[[WEIGHTS, VALUES], -1] = table[WEIGHTS, -1]
        high[high == 0] = 1
        state_space = spaces.Box(0, self._format_states(high[None])[0], dtype=np.float32)
        return make_masked_space(state_space, len(self._limits)) if self.settings.mask else state_space

    def _sample_items(self, episode_count: int) -> dict[str, np.ndarray]:
        """Return the item arrays [episode_count, item] that change on reset, with weights in integer units."""
        shape = (episode_count, len(self._limits))
        items: dict[str, np.ndarray] = {
            key: self.np_random.integers(*RANDOM_RANGES[key], shape) for key in self._resampled_keys
        }
        if "item_weights" in items:
            items["item_weights"] = items["item_weights"].astype(self._weight_dtype) * self._unit_scale
        return items

    def restart(self, env_indices: np.ndarray) -> None:
        items = self._sample_items(len(env_indices))
        if "item_weights" in items:
            self._weights[env_indices] = self._approximate_weights[env_indices] = items["item_weights"]
            self._state_table[env_indices, WEIGHTS, :-1] = items["item_weights"] / self._unit_scale
        if "item_values" in items:
            self._values[env_indices] = self._state_table[env_indices, VALUES, :-1] = items["item_values"]
        if self.variant != "unbounded":
            counts = items.get("item_limits", self._limits)
            self._remaining_counts[env_indices] = self._state_table[env_indices, COPIES, :-1] = counts
            self._is_available[env_indices] = counts > 0
        self._remaining_capacity[env_indices] = self._capacity
        self._state_table[env_indices, VALUES, -1] = 0
        self._action_mask[env_indices] = self._find_fitting_items(env_indices) & self._is_available[env_indices]

    def advance(self, actions: np.ndarray) -> Outcome:
        packed = self._action_mask[self._env_indices, actions]
        # If no item fits from the start, the single step that ends the episode is not an illegal action.
        illegal = ~packed
        illegal[~packed] = self._action_mask[~packed].any(axis=1)
        previous_capacity = self._remaining_capacity.copy()

        env_indices, items = self._env_indices[packed], actions[packed]
        self._add_load(env_indices, items)
        if self.variant != "unbounded":
            counts = self._remaining_counts[env_indices, items] - 1
            self._remaining_counts[env_indices, items] = self._state_table[env_indices, COPIES, items] = counts
            self._is_available[env_indices, items] = counts > 0
        self._action_mask = self._find_fitting_items(slice(None))
        self._action_mask &= self._is_available

        terminated = ~packed | ~self._action_mask.any(axis=1)
        budget_used = (previous_capacity - self._remaining_capacity * ~terminated) / max(self._capacity, 1)
        info = {"packed": packed, "illegal_action": illegal, "budget_used": budget_used.astype(np.float64)}
        return Outcome(self._compute_rewards(actions, packed, illegal), terminated, np.zeros_like(terminated), info)

    def _add_load(self, env_indices: np.ndarray, items: np.ndarray) -> None:
        self._remaining_capacity[env_indices] -= self._weights[env_indices, items]
        loads = self._capacity - self._remaining_capacity[env_indices]
        self._state_table[env_indices, VALUES, -1] = loads / self._unit_scale

    def _compute_rewards(self, items: np.ndarray, packed: np.ndarray, illegal: np.ndarray) -> np.ndarray:
        return np.where(packed, self._values[self._env_indices, items], illegal * self.settings.over_packed_penalty)

    def _find_fitting_items(self, env_indices: np.ndarray | slice) -> np.ndarray:
        """Return a mask [env, item] of the items that weigh at most the remaining capacity."""
        capacity, weights = self._remaining_capacity[env_indices], self._approximate_weights[env_indices]
        approximate_capacity = capacity.astype(weights.dtype)[:, None]
        fits = weights <= approximate_capacity
        if self._weight_dtype is object:
            # Rounding is monotonic, so the fast comparison of floats can be wrong only where they are equal.
            rows, items = np.divmod(np.flatnonzero(weights == approximate_capacity), weights.shape[1])
            fits[rows, items] = self._weights[self._env_indices[env_indices][rows], items] <= capacity[rows]
        return fits

    def observe(self) -> ArrayTree:
        states = self._format_states(self._state_table)
        return make_masked_observation(states, self._action_mask) if self.settings.mask else states

    def _format_states(self, tables: np.ndarray) -> np.ndarray:
        """Return `tables` [env, row, item + 1] as a new array in or-gym's layout."""
        if self.variant == "unbounded" and self.settings.mask:
            return np.concatenate([tables[:, WEIGHTS, :-1], tables[:, VALUES]], axis=1)
        return tables.copy()


class UnboundedKnapsack(Knapsack):
    variant = "unbounded"


class BinaryKnapsack(Knapsack):
    variant = "binary"


class BoundedKnapsack(Knapsack):
    variant = "bounded"
