"""The encoder of `legal_item_scorer`."""

import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.spaces import Space, get_state_space
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder
from rlsuite.models.features.knapsack import FEATURE_COUNT, compute_item_features
from rlsuite.models.features.knapsack_dense import compute_dense_item_features


class LegalItemEncoder(Encoder):
    """Describes the items of a 0/1 knapsack that still fit, so the others cost nothing."""

    output_size, supports_variable_size = FEATURE_COUNT, True

    def __init__(self, observation_space: Space) -> None:
        super().__init__()
        if not isinstance(observation_space, spaces.Dict) or len(get_state_space(observation_space).shape) != 2:
            raise InputError(f"legal_item_scorer needs a masked 0/1 knapsack, not {observation_space}")

    def forward(self, observations: TensorTree) -> Tensor:
        """Return [legal item, output_size] in the mask's order, or [batch, item, output_size] in an ONNX export."""
        return (compute_dense_item_features if torch.jit.is_tracing() else compute_item_features)(observations)
