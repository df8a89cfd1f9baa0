"""`item_scorer`'s features of bin packing: each candidate bin with and without the item, and all open bins."""

import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.spaces import get_action_mask, get_observation_state, get_state_space
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.features import SparseItems

_HORIZONS = (4, 16, 48, 128)
"""The remaining steps are shown as a fraction of each, up to 1, so a policy carries over to longer episodes."""
_MAX_BIN_COUNT = 4


class BinFeatures:
    def __init__(self, observation_space: spaces.Space) -> None:
        if not isinstance(observation_space, spaces.Dict):
            raise InputError("the features 'bins' need the action mask: drop env.mask=false, or use --model mlp")
        high = get_state_space(observation_space).high
        self._capacity, self._max_size = len(high) - 2, float(high[-2])
        self.item_size, self.context_size = self._capacity + 9, self._capacity + len(_HORIZONS) + 6

    def __call__(self, observations: TensorTree) -> tuple[SparseItems, Tensor]:
        state, mask = get_observation_state(observations).float(), get_action_mask(observations)
        assert mask is not None
        # The last column stands for full bins, which are not counted.
        counts = torch.cat([state[:, :-2], torch.zeros_like(state[:, :1])], dim=1)
        sizes, remaining_steps = state[:, -2], state[:, -1]
        batch_indices, levels = (mask != 0).nonzero().unbind(1)
        items = self._describe_candidates(counts, batch_indices, levels, sizes.long().index_select(0, batch_indices))
        context = self._describe_state(counts[:, :-1], sizes, remaining_steps)
        return SparseItems(items, batch_indices, levels, mask.shape), context

    def _describe_candidates(self, counts: Tensor, batch_indices: Tensor, levels: Tensor, sizes: Tensor) -> Tensor:
        """Return [candidate, item_size]. All arguments but `counts` [batch, level] are [candidate]."""
        old_and_new = torch.stack([levels, (levels + sizes).clamp(max=self._capacity)], dim=1)
        # -1 at the bin's old level and 1 at its new one, so that a linear score is a difference of level values.
        signs = counts.new_tensor([-1, 1]).expand_as(old_and_new)
        moves = torch.zeros_like(counts[:1]).expand(levels.shape[0], -1).scatter(1, old_and_new, signs)
        free_space = (self._capacity - old_and_new).float()
        level_counts = counts[batch_indices[:, None], old_and_new]
        amounts = free_space / self._capacity, _squash(free_space / self._max_size), _squash(level_counts)
        return torch.cat([moves, *amounts, _squash(level_counts / _MAX_BIN_COUNT)], dim=1)

    def _describe_state(self, counts: Tensor, sizes: Tensor, remaining_steps: Tensor) -> Tensor:
        """Return [batch, context_size] for `counts` [batch, level]."""
        free_space = torch.arange(self._capacity, 0, -1, device=counts.device).float()
        fits_any_item = (free_space >= self._max_size).float()
        # In units of a bin: the free space of all bins and of those that take any item, and the number of the latter.
        weights = torch.stack([free_space, free_space * fits_any_item, self._capacity * fits_any_item], dim=1)
        totals = (counts @ weights / self._capacity).clamp(max=_MAX_BIN_COUNT)
        max_free_space = (counts.clamp(max=1) * free_space).amax(1)
        amounts = 2 * sizes / self._max_size, 2 * max_free_space / self._capacity, (max_free_space >= sizes).float()
        times = (remaining_steps[:, None] / counts.new_tensor(_HORIZONS)).clamp(max=1)
        return torch.cat([2 * _squash(counts), totals - 1, torch.stack(amounts, dim=1) - 1, 2 * times - 2], dim=1)


def _squash(amounts: Tensor) -> Tensor:
    """Map [0, inf) to [0, 1), so that the larger counts of a long episode stay near those of training."""
    return amounts / (amounts + 1)
