"""The images of a replay buffer, each stored once however many stacks and transitions it is part of."""

import numpy as np
import torch
from torch import Tensor

from rlsuite.data.tensors import to_tensors


class FrameStore:
    """Counts references to frames, which it recognises by their content.

    That holds for n-step transitions, stacks, and rows from several samplers alike, and needs no order among them.
    """

    def __init__(self, example: Tensor, capacity: int) -> None:
        """`example` is one frame. On the CPU, the system backs only the slots that have been used with memory."""
        self.frames = example.new_empty(capacity, *example.shape)
        self._reference_counts, self._hashes = np.zeros((2, capacity), np.int64)
        self._slots: dict[int, int] = {}
        self._free_slots: list[int] = []
        self.used_count = 0
        """The slots from this one on have never held a frame."""

    def add_frames(self, frames: Tensor) -> Tensor:
        """Return the slot of each of `frames` [..., *frame_shape], and count one reference to it."""
        rows = frames.reshape(-1, *self.frames.shape[1:])
        slots, new_indices = np.empty(len(rows), np.int64), []
        for index, row in enumerate(rows.numpy(force=True)):
            # With 64 bits, a collision among a million frames has a probability of 1e-13 per new frame.
            if (slot := self._slots.get(key := hash(row.tobytes()))) is None:
                slot = self._slots[key] = self._allocate_slot()
                self._hashes[slot] = key
                new_indices.append(index)
            slots[index] = slot
        np.add.at(self._reference_counts, slots, 1)
        slot_tensor, new = to_tensors((slots, np.array(new_indices, np.int64)), str(frames.device))
        self.frames.index_copy_(0, slot_tensor[new], rows.index_select(0, new))
        return slot_tensor.view(frames.shape[: frames.ndim + 1 - self.frames.ndim])

    def release_frames(self, slots: Tensor) -> None:
        """Remove one reference per entry of `slots`."""
        np.subtract.at(self._reference_counts, indices := slots.numpy(force=True).ravel(), 1)
        for slot in np.unique(indices[self._reference_counts[indices] == 0]).tolist():
            del self._slots[int(self._hashes[slot])]
            self._free_slots.append(slot)

    def _allocate_slot(self) -> int:
        if self._free_slots:
            return self._free_slots.pop()
        self.used_count += 1
        return self.used_count - 1


def gather_frames(frames: Tensor, slots: Tensor) -> Tensor:
    return torch.index_select(frames, 0, slots.flatten()).unflatten(0, slots.shape)
