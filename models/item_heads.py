"""Heads in which one small network scores every item, so the same weights fit any number of them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlsuite.core.spaces import Space, count_logits
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder, ItemEncoding
from rlsuite.models.encoders.items import ItemEncoder
from rlsuite.models.features import SparseItems
from rlsuite.models.layers import MLP

# Adam moves each weight by about one learning rate per step. These gains make the two direct paths to a score learn as
# fast as the MLP, whose many weights move together.
_FEATURE_GAIN = 10.0
_OFFSET_GAIN = 5.0
_OMITTED_ITEM_SCORE = -1e9


class ItemScoringHead(nn.Module):
    """Each score is the dot product of the context's intent vector with an embedding of the item's features.

    `offsets` adds one learned number per item. It separates near-equal items, and ties the weights to one instance.
    """

    critic_hidden = (64, 64)

    def __init__(
        self,
        encoder: ItemEncoder,
        observation_space: Space,
        action_space: Space,
        hidden: Sequence[int] = (32, 16),
        offsets: bool = False,
        feature_gain: float = _FEATURE_GAIN,
    ) -> None:
        super().__init__()
        action_count = count_logits(observation_space, action_space)
        self.items = MLP([encoder.item_size, *hidden])
        self.intent = MLP([encoder.output_size, hidden[0], hidden[-1] + encoder.item_size], zero_output=True)
        self.offsets = nn.Parameter(torch.zeros(action_count)) if offsets else None
        self.supports_variable_size, self._feature_gain = not offsets, feature_gain

    def compute_outputs(self, features: ItemEncoding, observations: TensorTree) -> Tensor:
        items, intent = features.items, self.intent(features.context)
        item_features = items.features if isinstance(items, SparseItems) else items
        embeddings = torch.cat([self.items(item_features), item_features * self._feature_gain], dim=-1)
        if isinstance(items, SparseItems):
            sparse_scores = (embeddings * intent.index_select(0, items.batch_indices)).sum(1)
            scores = sparse_scores.new_full(items.shape, _OMITTED_ITEM_SCORE)
            scores = scores.index_put((items.batch_indices, items.item_indices), sparse_scores)
        else:
            scores = intent @ embeddings.T if items.ndim == 2 else (embeddings @ intent[:, :, None])[:, :, 0]
        return scores if self.offsets is None else scores.add_(self.offsets, alpha=_OFFSET_GAIN)


class LegalItemHead(MLP):
    """Scores each legal item from its own features, which change at every step."""

    critic_hidden, supports_variable_size = None, True

    def __init__(
        self, encoder: Encoder, observation_space: Space, action_space: Space, hidden: Sequence[int] = (64, 48)
    ) -> None:
        super().__init__([encoder.output_size, *hidden, 1], zero_output=True)

    def compute_outputs(self, features: Tensor, observations: TensorTree) -> Tensor:
        scores = self(features) * _FEATURE_GAIN
        if features.ndim == 3:
            return scores[:, :, 0]
        mask = observations["action_mask"] != 0
        return scores.new_zeros(mask.shape).masked_scatter(mask, scores)


class RowScoringHead(MLP):
    """Scores each action from its own row of an `ItemEncoding`, and from the memory if the network has one."""

    critic_hidden = (64,)

    def __init__(
        self, encoder: Encoder, observation_space: Space, action_space: Space, hidden: Sequence[int] = (32,)
    ) -> None:
        count_logits(observation_space, action_space)
        if encoder.memory_size and not hidden:
            raise InputError("memory needs a hidden layer in the head that scores the rows: set model.hidden")
        assert encoder.item_size
        super().__init__([encoder.item_size + encoder.memory_size, *hidden, 1], zero_output=True)
        self._memory_size, self.supports_variable_size = encoder.memory_size, action_space.shape == ()

    def compute_outputs(self, features: ItemEncoding, observations: TensorTree) -> Tensor:
        rows: TensorTree = features.items
        if self._memory_size:
            memory = features.context[:, None, -self._memory_size :]
            rows = torch.cat([rows, memory.expand(-1, rows.shape[1], -1)], dim=2)
        return self(rows)[:, :, 0]
