"""One encoder per key of the state, with their outputs concatenated. It is also the encoder of `cnn`."""

from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rlsuite.core.spaces import Space, get_shapes, get_state_space
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder
from rlsuite.models.encoders.cnn import ImageEncoder
from rlsuite.models.layers import MLP
from rlsuite.models.layout import Entry, ScalingByEntry, list_entries
from rlsuite.models.normalization import ObservationNormalizer
from rlsuite.settings import Sizes

_WIDTH, _TABLE_WIDTH = 64, 32


class VectorEncoder(nn.Module):
    def __init__(self, normalizer: ObservationNormalizer, frame_count: int) -> None:
        super().__init__()
        self.normalizer, self._size = normalizer, len(normalizer.center)
        self.output_size = frame_count * self._size

    def forward(self, vectors: Tensor) -> Tensor:
        return self.normalizer(vectors.reshape(-1, self._size)).reshape(-1, self.output_size)


class PooledTableEncoder(nn.Module):
    """The mean and the maximum of the rows' embeddings, which depend neither on their order nor on their number."""

    output_size = 2 * _TABLE_WIDTH

    def __init__(self, normalizer: ObservationNormalizer) -> None:
        super().__init__()
        self.normalizer, self.layers = normalizer, MLP([len(normalizer.center), _TABLE_WIDTH, _TABLE_WIDTH])

    def forward(self, tables: Tensor) -> Tensor:
        rows = self.layers(self.normalizer(tables))
        return torch.cat([rows.mean(1), rows.amax(1)], dim=1)


class MultiInputEncoder(Encoder):
    def __init__(
        self,
        entries: Sequence[Entry],
        center: ScalingByEntry | None,
        half_range: ScalingByEntry | None,
        frame_count: int = 1,
        channels: Sequence[int] | None = None,
        width: int = _WIDTH,
    ) -> None:
        super().__init__()
        encoders: list[ImageEncoder | PooledTableEncoder | VectorEncoder] = []
        for entry in entries:
            normalizer = ObservationNormalizer(*entry.get_range(center, half_range))
            if entry.kind == "image":
                encoders.append(ImageEncoder(entry, normalizer, frame_count, channels, width))
            elif entry.kind == "table":
                encoders.append(PooledTableEncoder(normalizer))
            else:
                encoders.append(VectorEncoder(normalizer, frame_count))
        self._entries, self.encoders = list(entries), nn.ModuleList(encoders)
        self.output_size = sum(encoder.output_size for encoder in encoders)

    def forward(self, observations: TensorTree) -> Tensor:
        pairs = zip(self._entries, self.encoders, strict=True)
        features = [encoder(entry.select_tensor(observations)) for entry, encoder in pairs]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)


class CNNEncoder(MultiInputEncoder):
    """Each image gets convolutions with these `channels`, and then `width` features. Other keys are flattened."""

    is_compilable = True

    def __init__(
        self,
        observation_space: Space,
        frame_count: int,
        channels: Sizes | None = None,
        width: PositiveInt = _WIDTH,
        center: ScalingByEntry | None = None,
        half_range: ScalingByEntry | None = None,
    ) -> None:
        entries = list_entries(observation_space, "cnn")
        if not any(entry.kind == "image" for entry in entries):
            shape = get_shapes(get_state_space(observation_space))
            raise InputError(f"the model cnn needs a state with 2 or 3 axes, not shape {shape}; use mlp")
        super().__init__(entries, center, half_range, frame_count, channels, width)
