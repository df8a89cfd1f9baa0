"""A bounded replay buffer: one tensor per column, written as a ring."""

from collections.abc import Callable

import numpy as np
import optree
import torch
from torch import Tensor

from rlsuite.core.frames import MIN_FRAME_BYTES
from rlsuite.core.tree import count_rows, map_tree, select_rows
from rlsuite.core.types import State, TensorBatch
from rlsuite.data.frame_store import FrameStore, gather_frames
from rlsuite.data.rollout_buffer import take_rows
from rlsuite.data.tensors import copy_to_tensors, to_arrays, to_tensors

type FramesByPath = dict[str, Tensor]
"""Each store's frames, by the path of its entry within an observation."""

_OBSERVATION_COLUMNS = ("observations", "next_observations")
# Rows that share no frame, at the edges of the ring and of each environment's steps, need up to two whole stacks.
_MAX_UNSHARED_ROWS = 16_384
_RESTORED_ROWS_PER_CHUNK = 1024


class ReplayBuffer:
    def __init__(self, capacity: int, device: str = "cpu", frame_count: int = 1) -> None:
        """With a `frame_count` above 1, states are stacks."""
        self.capacity, self._device, self._frame_count = capacity, device, frame_count
        self.columns: TensorBatch = {}
        """Each tensor is allocated once, so that a compiled update can read it in place. Images are slot indices."""
        self._stores: dict[str, FrameStore] = {}
        self._added_count = 0

    def __len__(self) -> int:
        return min(self._added_count, self.capacity)

    @property
    def frames(self) -> FramesByPath:
        return {path: store.frames for path, store in self._stores.items()}

    def add_batch(self, batch: TensorBatch) -> None:
        """Append the rows of `batch`, over the oldest ones once the buffer is full."""
        start, row_count = self._added_count % self.capacity, count_rows(batch)
        if (free_count := self.capacity - start) < row_count:
            for offset in (0, *range(free_count, row_count, self.capacity)):
                self.add_batch(select_rows(batch, slice(offset, offset + self.capacity if offset else free_count)))
            return
        if not self.columns:
            self._create_stores(batch)
        if self._stores:
            batch = self._store_frames(batch, slice(start, start + row_count))
        if not self.columns:
            # On the CPU, the system backs these with memory only as they fill.
            self.columns = map_tree(lambda tensor: tensor.new_empty(self.capacity, *tensor.shape[1:]), batch)
        map_tree(lambda column, tensor: column[start : start + row_count].copy_(tensor), self.columns, batch)
        self._added_count += row_count

    def _create_stores(self, batch: TensorBatch) -> None:
        paths, tensors, _ = optree.tree_flatten_with_path(batch.get("observations"))
        for path, tensor in zip(paths, tensors, strict=True):
            # Several agents have an axis of their own before the frames, and their states are flattened anyway.
            if tensor.dtype == torch.uint8 and path[:1] != ("groups",):
                frame = tensor[0, 0] if self._frame_count > 1 else tensor[0]
                if frame.numel() >= MIN_FRAME_BYTES:
                    # A transition adds one frame, or two if it is its episode's first.
                    unshared_count = 2 * (self._frame_count - 1) * min(self.capacity, _MAX_UNSHARED_ROWS)
                    self._stores[_join_path(path)] = FrameStore(frame, 2 * self.capacity + unshared_count)

    def _store_frames(self, batch: TensorBatch, rows: slice) -> TensorBatch:
        """Return `batch` with slot indices in place of its images, after releasing those of the overwritten `rows`."""
        if self._added_count >= self.capacity:
            _map_images(lambda store, slots: store.release_frames(slots[rows]), self._stores, self.columns)
        return _map_images(FrameStore.add_frames, self._stores, batch)

    def sample_indices(self, batch_size: int, rng: np.random.Generator) -> Tensor:
        """Return the indices of `batch_size` uniformly drawn rows, with replacement."""
        return to_tensors(rng.integers(len(self), size=batch_size), self._device)

    def get_state(self) -> State:
        """On the CPU the arrays are views, which later additions overwrite."""
        frames = {path: store.frames[: store.used_count] for path, store in self._stores.items()}
        arrays = to_arrays({"columns": select_rows(self.columns, slice(len(self))), "frames": frames})
        return arrays | {"added_count": self._added_count}

    def set_state(self, state: State) -> None:
        if self._stores and self._added_count:
            _map_images(lambda store, slots: store.release_frames(slots[: len(self)]), self._stores, self.columns)
        self._added_count = 0
        columns, frames = copy_to_tensors((state["columns"], state.get("frames", {})), self._device)
        # All stacks at once would take several times the buffer's memory.
        for indices in torch.arange(count_rows(columns) if columns else 0).split(_RESTORED_ROWS_PER_CHUNK):
            if len(indices):
                self.add_batch(gather_transitions(columns, frames, indices.to(self._device)))
        if len(self) == self.capacity <= state["added_count"]:
            self._added_count = state["added_count"]


def gather_transitions(columns: TensorBatch, frames: FramesByPath, indices: Tensor) -> TensorBatch:
    """Return the rows `indices` of a buffer's `columns`, with their images."""
    rows = take_rows(columns, indices)
    return _map_images(gather_frames, frames, rows) if frames else rows


def _join_path(path: tuple[object, ...]) -> str:
    return "/".join(map(str, path))


def _map_images[Store](
    function: Callable[[Store, Tensor], Tensor | None], stores: dict[str, Store], batch: TensorBatch
) -> TensorBatch:
    def map_leaf(path: tuple[object, ...], tensor: Tensor) -> Tensor | None:
        return function(stores[key], tensor) if (key := _join_path(path)) in stores else tensor

    return batch | {name: optree.tree_map_with_path(map_leaf, batch[name]) for name in _OBSERVATION_COLUMNS}
