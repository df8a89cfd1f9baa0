"""Engineered features of a problem's items. `rlsuite.models.FEATURES` registers them for `item_scorer`."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from rlsuite.core.types import TensorTree


class SparseItems(NamedTuple):
    """The features of only those items that need a score. The others, illegal ones or duplicates, are never chosen.

    Scoring forty duplicates would make them forty times as likely in sampling as in the greedy choice.
    """

    features: Tensor
    """[count, item_size]"""
    batch_indices: Tensor
    item_indices: Tensor
    """These two are [count], and index scores of this `shape`."""
    shape: torch.Size


class ItemFeatures(Protocol):
    """The interface between `item_scorer` and a problem. The constructor takes the observation space."""

    item_size: int
    context_size: int

    def __call__(self, observations: TensorTree) -> tuple[Tensor | SparseItems, Tensor]:
        """Return item features [batch, item, item_size] and a context [batch, context_size].

        Items that are equal across the batch may be [item, item_size], and are then embedded once.
        """
