"""Encoders turn observations into the features that a policy's head and its critic read."""

from typing import NamedTuple

from torch import Tensor, nn

from rlsuite.models.features import SparseItems


class ItemEncoding(NamedTuple):
    """The features of an encoder whose actions are items."""

    items: Tensor | SparseItems
    context: Tensor
    """[batch, output_size]"""


type Features = Tensor | ItemEncoding


class Encoder(nn.Module):
    """`forward(observations)` returns `Features`: [batch, output_size], or an `ItemEncoding` if it has an `item_size`.

    The constructor's parameters with a default are its options. The others may be `observation_space`, `action_space`
    and `frame_count`. One that takes `frame_count` gets stacked states, [batch, frame, ...], if that is above 1.
    """

    output_size: int
    item_size: int | None = None
    memory_size = 0
    """How many of the last entries of `output_size` come from a recurrent core."""
    supports_variable_size = False
    """Whether the same weights fit any number of items."""
    is_compilable = False
    """Whether the shapes of the observations alone decide which kernels run."""


def get_context(features: Features) -> Tensor:
    """Return the features [batch, output_size] that describe a whole observation."""
    return features.context if isinstance(features, ItemEncoding) else features
