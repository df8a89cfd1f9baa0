"""A 0/1 knapsack with a new random instance in every episode, for training one policy for all instances.

The contract is `Knapsack-v1`'s. Weights are observed as fractions of the capacity, which is 1. An instance with fewer
than the maximum number of items is padded with items that have no copies.
"""

from decimal import Decimal
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from rlsuite.core.spaces import Space
from rlsuite.envs.knapsack.env import BinaryKnapsack
from rlsuite.envs.knapsack.instance import Instance, Variant
from rlsuite.envs.observations import make_masked_space
from rlsuite.settings import ListOf, RangeOf, Settings

InstanceClass = Literal["uncorrelated", "weak", "strong"]
ItemCount = Annotated[int, Field(ge=1, le=1000)]
CapacityShare = Annotated[float, Field(ge=0.001, le=2)]
_WEIGHT_DECIMALS = 12


class RandomKnapsackSettings(Settings):
    sizes: RangeOf[ItemCount] = (20, 100)
    """The minimum and maximum item count."""
    capacity_share: RangeOf[CapacityShare] = (0.1, 0.5)
    """The range of the capacity, as a fraction of the items' expected total weight."""
    classes: ListOf[InstanceClass] = Field(["uncorrelated"], min_length=1)
    """How values correlate with weights (Pisinger 2005). A class that is listed twice is sampled twice as often."""

    mask: ClassVar[bool] = True
    over_packed_penalty: ClassVar[float] = 0
    randomize_params_on_reset: ClassVar[bool] = False

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        for name, (low, high) in {"sizes": self.sizes, "capacity_share": self.capacity_share}.items():
            if low > high:
                raise ValueError(f"{name} is a range, lowest first, not {[low, high]}")
        return self

    def make_instance(self, variant: Variant) -> Instance:
        """Return a placeholder that fixes the maximum item count and the unit of weight."""
        max_size = self.sizes[1]
        return Instance([Decimal(1).scaleb(-_WEIGHT_DECIMALS)] * max_size, [Decimal(1)] * max_size, Decimal(1))


class RandomKnapsack(BinaryKnapsack):
    settings_class = RandomKnapsackSettings
    settings: RandomKnapsackSettings  # type: ignore[assignment]

    def _make_observation_space(self, table: np.ndarray) -> Space:
        return make_masked_space(spaces.Box(0, 2, table.shape, np.float32), table.shape[1] - 1)

    def _sample_items(self, episode_count: int) -> dict[str, np.ndarray]:
        rng, settings = self.np_random, self.settings
        min_size, max_size = settings.sizes
        sizes = rng.integers(min_size, max_size, (episode_count, 1), endpoint=True)
        capacities = rng.uniform(*settings.capacity_share, (episode_count, 1)) * sizes / 2
        classes = rng.choice(settings.classes, (episode_count, 1))
        weights, noise = 1 - rng.random((2, episode_count, max_size))
        # Reflection keeps values positive, where clipping would put a point mass at zero.
        weak_values = np.abs(weights + 0.2 * noise - 0.1)
        values = np.select([classes == "weak", classes == "strong"], [weak_values, weights + 0.1], noise)
        item_mask = np.arange(max_size) < sizes
        # Sorting here saves the item scorer a sort per step. The order is ascending, so that an untrained policy, whose
        # logits tie, does not act as ratio greedy.
        order = np.argsort(np.where(item_mask, values / weights, np.inf), axis=1)
        weights, values = (np.take_along_axis(array, order, 1) * item_mask for array in (weights, values))
        integer_weights = np.rint(np.minimum(weights / capacities, 2) * 10**_WEIGHT_DECIMALS)
        return {"item_weights": integer_weights, "item_values": values, "item_limits": item_mask}

    def get_instance(self, env_index: int) -> Instance:
        """Return the instance in environment `env_index`. Call it before the episode's first step."""
        item_mask = self._is_available[env_index]
        weights = [Decimal(units).scaleb(-_WEIGHT_DECIMALS) for units in self._weights[env_index, item_mask].tolist()]
        values = [Decimal(repr(value)) for value in self._values[env_index, item_mask].tolist()]
        return Instance(weights, values, Decimal(1))
