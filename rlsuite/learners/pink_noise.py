"""Temporally correlated noise for exploration (Eberhard et al. 2023).

Independent noise averages out in a system with inertia, which then never reaches a distant reward.
"""

import math

import numpy as np
import torch
from torch import Tensor

from rlsuite.data.tensors import to_tensors

_TIME_CONSTANT_RATIO = 4


class PinkNoise:
    """A sum of autoregressive processes with geometrically spaced time constants, whose spectrum is close to 1/f.

    Each sample is standard normal, so a single action keeps the policy's distribution.
    """

    def __init__(self, size: int, max_time_constant: int, device: str) -> None:
        """`max_time_constant` is in steps, and 0 gives independent samples."""
        time_constants = [float(max_time_constant)]
        while time_constants[-1] >= _TIME_CONSTANT_RATIO:
            time_constants.append(time_constants[-1] / _TIME_CONSTANT_RATIO)
        self._decays = np.array([[math.exp(-1 / steps) if steps else 0] for steps in time_constants], np.float32)
        self._size, self._device = size, device

    def sample_step(
        self, state: Tensor | None, episode_start: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return noise [env, size] and the next `state` [env, process, size]. Episodes are independent."""
        decays = self._decays * ~episode_start[:, None, None]
        innovations = rng.standard_normal((len(decays), len(self._decays), self._size), np.float32)
        if state is None:
            state = to_tensors(innovations, self._device)
        else:
            scaled_innovations = to_tensors(np.sqrt(1 - decays**2) * innovations, self._device)
            state = torch.addcmul(scaled_innovations, to_tensors(decays, self._device), state)
        return state.sum(1) / math.sqrt(len(self._decays)), state
