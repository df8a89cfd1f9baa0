"""Observations with which a network is tried out or traced."""

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.core.spaces import Space
from rlsuite.core.types import TensorTree

# Unlikely to equal another size, so that an output with its axes swapped is noticed.
EXAMPLE_BATCH_SIZE = 13


def make_example_observations(space: Space) -> TensorTree:
    """Return a batch from `space` whose entries are as near to 1 as their bounds allow, so masks allow everything."""
    if isinstance(space, spaces.Dict):
        return {key: make_example_observations(subspace) for key, subspace in space.items()}
    examples = np.ones((EXAMPLE_BATCH_SIZE, *space.shape)).clip(space.low, space.high)
    return torch.from_numpy(examples.astype(space.dtype))
