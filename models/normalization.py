"""The one observation normaliser."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

_MAX_SIZE_RATIO = 5


class ObservationNormalizer(nn.Module):
    """Maps flat states to `(state - center) / half_range`. An entry without a finite, positive range is not scaled."""

    center: Tensor
    scale: Tensor

    def __init__(self, center: ArrayLike, half_range: ArrayLike) -> None:
        super().__init__()
        half_range = np.asarray(half_range, float)
        scale = 1 / np.where(np.isfinite(half_range) & (half_range > 0), half_range, 1)
        self.register_buffer("center", torch.tensor(center, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))

    def forward(self, states: Tensor) -> Tensor:
        """Normalise `states` [..., size] of any dtype, to float32."""
        return (states.float() - self.center).mul_(self.scale)

    def fit_to_sample(self, states: Tensor, entry_mask: Tensor | None = None) -> None:
        """Standardise by the mean and std of `states` [count, size]: all entries, or those in `entry_mask`."""
        states = states.float()
        # The floor keeps a flag that is rarely set from being amplified.
        std = torch.maximum(states.std(0, correction=0), (states.amax(0) - states.amin(0)) / 10)
        entry_mask = torch.ones_like(std, dtype=torch.bool) if entry_mask is None else entry_mask
        self.center.copy_(states.mean(0).where(entry_mask, self.center))
        self.scale.copy_((1 / torch.where(std > 1e-6, std, 1)).where(entry_mask, self.scale))


@contextmanager
def fit_loose_inputs(network: nn.Module) -> Iterator[None]:
    """In this block, each normaliser of `network` fits the entries of its input that are far from a size of 1."""

    def fit_entries(normalizer: ObservationNormalizer, inputs: tuple[Tensor]) -> None:
        states = inputs[0].reshape(-1, len(normalizer.center))
        peaks = normalizer.forward(states).abs().amax(0)
        is_loose = (peaks > _MAX_SIZE_RATIO) | ((peaks > 0) & (peaks < 1 / _MAX_SIZE_RATIO))
        normalizer.fit_to_sample(states, is_loose)

    with ExitStack() as stack:
        for module in network.modules():
            if isinstance(module, ObservationNormalizer):
                stack.enter_context(module.register_forward_pre_hook(fit_entries))
        yield
