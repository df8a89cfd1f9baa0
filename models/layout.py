"""What each entry of a state is, and which model suits it. This imports no torch, so `define` can use it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rlsuite.core.spaces import Space, get_observation_state, get_state_range, get_state_space
from rlsuite.core.types import TensorTree

type ScalingByEntry = Mapping[str, Sequence[float]]
"""A `center` or a `half_range` by key: one number per channel of an image, column of a table or entry of a vector."""

_PLAIN_STATE_KEY = "state"
_MIN_IMAGE_SIDE, _MIN_GRAYSCALE_SIDE = 5, 16


class Entry(NamedTuple):
    """A plain state, or one key of a `Dict` state."""

    key: str
    space: spaces.Box
    kind: Literal["image", "table", "vector"]

    @property
    def channel_axis(self) -> int | None:
        """The axis of an image's channels or a table's columns. A grayscale image and a vector have none."""
        if self.kind == "table":
            return 1
        return _find_channel_axis(self.space.shape) if self.kind == "image" and len(self.space.shape) == 3 else None

    @property
    def shared_axes(self) -> tuple[int, ...]:
        """The axes of an image's pixels or a table's rows, which share their weights."""
        return tuple(axis for axis in range(len(self.space.shape)) if axis != self.channel_axis)

    def select_tensor(self, observations: TensorTree) -> TensorTree:
        state = get_observation_state(observations)
        return state[self.key] if isinstance(state, dict) else state

    def reduce_range(self, center: np.ndarray, half_range: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map a flat range to one that all pixels or rows share, as their weights do."""
        if self.kind == "vector":
            return center, half_range
        axes = self.shared_axes
        center, half_range = center.reshape(self.space.shape), half_range.reshape(self.space.shape)
        shared_center = center.mean(axes, keepdims=True)
        return shared_center.ravel(), (np.abs(center - shared_center) + half_range).max(axes).ravel()

    def get_range(
        self, center: ScalingByEntry | None, half_range: ScalingByEntry | None
    ) -> tuple[ArrayLike, ArrayLike]:
        """Return this entry's `center` and `half_range`, by default those of its bounds."""
        declared_center, declared_half_range = self.reduce_range(*get_state_range(self.space))
        return (center or {}).get(self.key, declared_center), (half_range or {}).get(self.key, declared_half_range)


def _find_channel_axis(shape: tuple[int, ...]) -> int:
    """Images are often square, and otherwise have fewer channels than pixels on a side."""
    first, middle, last = shape
    if (first == middle) != (middle == last):
        return 2 if first == middle else 0
    return 0 if first < last else 2


def _is_image(space: spaces.Box) -> bool:
    if len(space.shape) == 3:
        return min(np.delete(space.shape, _find_channel_axis(space.shape))) >= _MIN_IMAGE_SIDE
    return len(space.shape) == 2 and space.dtype == np.uint8 and min(space.shape) >= _MIN_GRAYSCALE_SIDE


def _get_boxes(observation_space: Space) -> dict[str, Space]:
    space = get_state_space(observation_space)
    return dict(space) if isinstance(space, spaces.Dict) else {_PLAIN_STATE_KEY: space}


def list_entries(observation_space: Space, model: str) -> list[Entry]:
    """Return the entries as `model` reads them. `cnn` takes any grid for an image if there is no evident one."""
    boxes = _get_boxes(observation_space)
    if model == "attention":
        tables = [key for key, box in boxes.items() if len(box.shape) == 2]
        images = [key for key, box in boxes.items() if len(box.shape) == 3 and _is_image(box)]
    else:
        tables, images = [], [key for key, box in boxes.items() if _is_image(box)]
        images = images or [key for key, box in boxes.items() if len(box.shape) in (2, 3)]
    return [
        Entry(key, box, "image" if key in images else "table" if key in tables else "vector")
        for key, box in boxes.items()
    ]


def _has_row_per_action(space: spaces.Box, action_space: Space) -> bool:
    return isinstance(action_space, spaces.Discrete) and len(space.shape) == 2 and space.shape[0] == action_space.n


def find_row_keys(observation_space: Space, action_space: Space) -> list[str]:
    """Return the keys of the tables that have one row per action."""
    return [key for key, box in _get_boxes(observation_space).items() if _has_row_per_action(box, action_space)]


def select_model(observation_space: Space, action_space: Space) -> tuple[str, str]:
    """Return the model that suits the spaces, and the reason."""
    boxes = _get_boxes(observation_space).values()
    is_masked = isinstance(observation_space, spaces.Dict) and "action_mask" in observation_space.spaces
    for box in boxes:
        # Without a mask, or in a square table, the counts are often equal by chance. Scoring rows then cannot learn.
        if is_masked and _has_row_per_action(box, action_space) and box.shape[0] != box.shape[1]:
            return "attention", f"the state has a table {box.shape} with one row per action"
    for box in boxes:
        if _is_image(box):
            return "cnn", f"the state has an image {box.shape}"
    return "mlp", "the state has no image, and no table with one masked action per row"
