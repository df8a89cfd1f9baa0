"""A convolutional network for one image."""

from collections.abc import Sequence

from torch import Tensor, nn

from rlsuite.models.layout import Entry
from rlsuite.models.normalization import ObservationNormalizer

# By the smallest side that takes them. On 84 by 84 pixels these are the layers of Mnih et al. (2015).
_KERNELS_AND_STRIDES = {64: (8, 4), 14: (4, 2), 4: (3, 1), 2: (2, 1), 1: (1, 1)}
# On a small grid one convolution learns faster than three.
_SHALLOW_CHANNELS, _DEEP_CHANNELS, _MIN_DEEP_SIDE = (16,), (16, 32, 32), 10


class ImageEncoder(nn.Module):
    """One convolution per entry of `channels`, sized to the image, and then a linear layer to `output_size`."""

    def __init__(
        self,
        entry: Entry,
        normalizer: ObservationNormalizer,
        frame_count: int,
        channels: Sequence[int] | None,
        output_size: int,
    ) -> None:
        super().__init__()
        self.normalizer, self.output_size = normalizer, output_size
        self._is_channel_first = entry.channel_axis == 0
        height, width = (entry.space.shape[axis] for axis in entry.shared_axes)
        channels = channels or (_SHALLOW_CHANNELS if min(height, width) < _MIN_DEEP_SIDE else _DEEP_CHANNELS)
        channel_count = len(normalizer.center)
        frame_shape = (channel_count, height, width) if self._is_channel_first else (height, width, channel_count)
        self._shape = frame_count, *frame_shape
        self.convolutions, channel_count = nn.ModuleList(), channel_count * frame_count
        for output_count in channels:
            kernel, stride = next(pair for side, pair in _KERNELS_AND_STRIDES.items() if min(height, width) >= side)
            self.convolutions.append(nn.Conv2d(channel_count, output_count, kernel, stride))
            channel_count, height, width = output_count, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.output = nn.Linear(channel_count * height * width, output_size)
        for layer in (*self.convolutions, self.output):
            # torch's default shrinks the signal in every layer, so that different images begin almost alike.
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)

    def forward(self, images: Tensor) -> Tensor:
        """Map `images` [batch, ...] of any dtype to [batch, output_size]. Stacked frames become channels."""
        # [batch, height, width, frame, channel]: convolutions on the CPU are fastest with the channels innermost.
        pixels = images.reshape(-1, *self._shape).permute(
            (0, 3, 4, 1, 2) if self._is_channel_first else (0, 2, 3, 1, 4)
        )
        activations = self.normalizer(pixels.contiguous()).flatten(3).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            activations = convolution(activations).relu_()
        return self.output(activations.permute(0, 2, 3, 1).flatten(1)).relu_()
