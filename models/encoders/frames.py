"""`frame_stack` for an encoder that reads one frame."""

from rlsuite.core.spaces import get_observation_state
from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorTree
from rlsuite.models.encoders import Encoder, Features, ItemEncoding


class FrameStackEncoder(Encoder):
    """Encodes each frame with the same weights, and concatenates their features."""

    is_compilable = True

    def __init__(self, encoder: Encoder, frame_count: int) -> None:
        super().__init__()
        self.encoder, self._frame_count = encoder, frame_count
        self.output_size = frame_count * encoder.output_size
        self.item_size = encoder.item_size and frame_count * encoder.item_size
        self.supports_variable_size = encoder.supports_variable_size

    def forward(self, observations: TensorTree) -> Features:
        """The states in `observations` are [batch, frame, ...]. Every frame gets the present mask."""
        frames = map_tree(lambda tensor: tensor.flatten(0, 1), get_observation_state(observations))
        if isinstance(observations, dict):
            masks = {key: value for key, value in observations.items() if key == "action_mask"}
            frames = map_tree(lambda mask: mask.repeat_interleave(self._frame_count, dim=0), masks) | {"state": frames}
        features = self.encoder(frames)
        if not isinstance(features, ItemEncoding):
            return features.reshape(-1, self.output_size)
        items: TensorTree = features.items
        items = items.reshape(-1, self._frame_count, items.shape[1], items.shape[2]).transpose(1, 2).flatten(2)
        return ItemEncoding(items, features.context.reshape(-1, self.output_size))
