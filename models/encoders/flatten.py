"""The encoder of `mlp` and `kp_mask`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlsuite.core.spaces import Space, get_observation_state, get_state_entries, get_state_keys, get_state_range
from rlsuite.core.types import TensorTree
from rlsuite.models.encoders import Encoder
from rlsuite.models.normalization import ObservationNormalizer


class FlattenEncoder(Encoder):
    """Flattens and normalises the state. `center` and `half_range` default to what the space's bounds give."""

    is_compilable = True

    def __init__(
        self, observation_space: Space, center: Sequence[float] | None = None, half_range: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        declared_center, declared_half_range = get_state_range(observation_space)
        self.normalizer = ObservationNormalizer(center or declared_center, half_range or declared_half_range)
        self.output_size = len(declared_center)
        self.state_keys = get_state_keys(observation_space)

    def forward(self, observations: TensorTree) -> Tensor:
        entries = get_state_entries(get_observation_state(observations), self.state_keys)
        if len(entries) == 1:
            return self.normalizer(entries[0].flatten(1))
        return self.normalizer(torch.cat([entry.flatten(1).float() for entry in entries], dim=1))
