"""or-gym's `env_config` for the knapsacks, and the instance that it describes."""

from decimal import Decimal
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rlsuite.core.amounts import Amount, stringify_float
from rlsuite.core.types import EnvConfig
from rlsuite.envs.knapsack.instance import MAX_ITEMS, Instance, Variant
from rlsuite.errors import InputError
from rlsuite.settings import Settings

ENV_IDS: dict[Variant, str] = {"unbounded": "Knapsack-v0", "binary": "Knapsack-v1", "bounded": "Knapsack-v2"}
# or-gym's ranges for random items. The upper end is excluded.
RANDOM_RANGES = {"item_weights": (1, 100), "item_values": (0, 100), "item_limits": (1, 10)}


Limit = Annotated[int, BeforeValidator(stringify_float), Field(ge=0, le=10**18)]


class KnapsackSettings(Settings):
    N: int | None = Field(
        None, ge=1, le=MAX_ITEMS, description="the item count; by default the length of the lists, or 200"
    )
    max_weight: Amount = Field(Decimal(200), description="the capacity")
    item_weights: list[Amount] | None = Field(None, min_length=1, max_length=MAX_ITEMS)
    item_values: list[Amount] | None = Field(None, min_length=1, max_length=MAX_ITEMS)
    item_limits: list[Limit] | None = Field(None, min_length=1, max_length=MAX_ITEMS)
    mask: bool = Field(True, description="whether observations carry `action_mask`")
    randomize_params_on_reset: bool = Field(False, description="resample the unspecified lists on each reset")
    over_packed_penalty: float = Field(0, description="the reward for an illegal action")
    seed: int = Field(0, ge=0, description="seeds the unspecified lists, independently of the training seed")

    @model_validator(mode="after")
    def _validate_item_counts(self) -> Self:
        item_counts = self._get_item_counts()
        if len(set(item_counts.values())) > 1:
            details = ", ".join(f"{name} has {count}" for name, count in item_counts.items())
            raise ValueError(f"the settings disagree on the number of items: {details}")
        return self

    def _get_item_counts(self) -> dict[str, int]:
        lengths = {name: len(items) for name in RANDOM_RANGES if (items := getattr(self, name))}
        return ({"N": self.N} if self.N else {}) | lengths

    @property
    def item_count(self) -> int:
        return next(iter(self._get_item_counts().values()), 200)

    def make_instance(self, variant: Variant) -> Instance:
        """Return the instance of `variant` that has the specified lists. The others are sampled with `seed`."""
        rng = np.random.default_rng(self.seed)
        sampled = {name: rng.integers(*bounds, self.item_count).tolist() for name, bounds in RANDOM_RANGES.items()}
        weights = self.item_weights or [Decimal(weight) for weight in sampled["item_weights"]]
        values = self.item_values or [Decimal(value) for value in sampled["item_values"]]
        if variant == "unbounded" and 0 in weights:
            raise InputError(f"item_weights[{weights.index(Decimal(0))}] is 0, so an unbounded episode would never end")
        if self.item_limits and variant != "bounded" and (variant, set(self.item_limits)) != ("binary", {1}):
            raise InputError(f"item_limits needs the bounded knapsack ({ENV_IDS['bounded']}), not the {variant} one")
        limits = (self.item_limits or sampled["item_limits"]) if variant == "bounded" else None
        return Instance(weights, values, self.max_weight, variant, limits)


def make_env_config(instance: Instance) -> EnvConfig:
    """Return the settings that rebuild `instance`. Amounts are strings, which JSON preserves exactly."""
    return {
        "max_weight": str(instance.capacity),
        "item_weights": [str(weight) for weight in instance.weights],
        "item_values": [str(value) for value in instance.values],
        "item_limits": instance.limits and list(instance.limits),
    }
