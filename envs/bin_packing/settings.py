"""or-gym's `env_config` for bin packing."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from rlsuite.settings import ListOf, Settings, Sizes

_MAX_CAPACITY = 1000
_PROBABILITY_TOLERANCE = 1e-6

Probabilities = ListOf[Annotated[float, Field(ge=0, le=1)]]


class BinPackingSettings(Settings):
    """Each id supplies the missing defaults."""

    bin_capacity: int = Field(ge=2, le=_MAX_CAPACITY, description="the size of every bin")
    item_sizes: Sizes = Field(min_length=1, max_length=_MAX_CAPACITY)
    item_probs: Probabilities = Field(description="the probability of each of item_sizes")
    step_limit: int = Field(ge=1, le=10_000, description="items per episode")
    mask: bool = Field(True, description="whether observations carry `action_mask`")

    @model_validator(mode="after")
    def _validate_items(self) -> Self:
        if len(self.item_probs) != len(self.item_sizes):
            raise ValueError(
                f"item_sizes has {len(self.item_sizes)} entries and item_probs has {len(self.item_probs)}: "
                "set one probability per size"
            )
        if abs((total := math.fsum(self.item_probs)) - 1) > _PROBABILITY_TOLERANCE:
            raise ValueError(f"item_probs must sum to 1, not {total:.7g}")
        if (max_size := max(self.item_sizes)) > self.bin_capacity:
            raise ValueError(f"item_sizes has {max_size}, which exceeds bin_capacity={self.bin_capacity}")
        return self
