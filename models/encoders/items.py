"""The encoder of `item_scorer`."""

from rlsuite.core.registry import resolve_name
from rlsuite.core.spaces import Space
from rlsuite.core.types import TensorTree
from rlsuite.models import FEATURES
from rlsuite.models.encoders import Encoder, ItemEncoding
from rlsuite.models.features import ItemFeatures


class ItemEncoder(Encoder):
    """Computes engineered features. `features` is a name in `FEATURES`, `module:Class` or `file.py:Class`."""

    item_size: int
    supports_variable_size = True

    def __init__(self, observation_space: Space, features: str = "knapsack_instance") -> None:
        super().__init__()
        self.features: ItemFeatures = resolve_name("features", features, FEATURES)(observation_space)
        self.item_size, self.output_size = self.features.item_size, self.features.context_size

    def forward(self, observations: TensorTree) -> ItemEncoding:
        return ItemEncoding(*self.features(observations))
