"""The encoder and the head of `candidate_scorer`."""

from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rlsuite.core.spaces import Space, get_shapes, get_state_keys, get_state_space
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder, ItemEncoding
from rlsuite.models.features import SparseItems
from rlsuite.models.layers import MLP


class CandidateEncoder(Encoder):
    """Embeds the legal rows of `candidates`. The context is their mean, beside an embedding of `shop`."""

    supports_variable_size = True

    def __init__(self, observation_space: Space, width: PositiveInt = 96) -> None:
        super().__init__()
        state_space = get_state_space(observation_space)
        if set(get_state_keys(observation_space)) != {"candidates", "shop"}:
            raise InputError(f"candidate_scorer needs the state of JobShop-v0, not shape {get_shapes(state_space)}")
        self.rows = nn.Linear(state_space["candidates"].shape[1], width)
        self.shop = nn.Linear(state_space["shop"].shape[0], 2 * width)
        self.item_size, self.output_size = width, 2 * width

    def forward(self, observations: TensorTree) -> ItemEncoding:
        mask, table = observations["action_mask"], observations["state"]["candidates"]
        bias, context = self.shop(observations["state"]["shop"]).chunk(2, dim=1)
        counts = mask.sum(1, keepdim=True).clamp(min=1)
        if torch.jit.is_tracing() or len(mask) == 1:
            # ONNX's scatter operators differ between runtimes, and for one shop the gathers cost more than they save.
            items = (self.rows(table) + bias[:, None]).relu()
            sums = (items * mask.float()[:, :, None]).sum(1)
        else:
            batch_indices, item_indices = mask.nonzero(as_tuple=True)
            rows = table.flatten(0, 1).index_select(0, batch_indices * mask.shape[1] + item_indices)
            rows = self.rows(rows).add_(bias.index_select(0, batch_indices)).relu_()
            sums = torch.zeros_like(bias).index_add_(0, batch_indices, rows)
            items = SparseItems(rows, batch_indices, item_indices, mask.shape)
        return ItemEncoding(items, torch.cat([sums / counts, context.relu()], dim=1))


class CandidateHead(nn.Module):
    """Scores each candidate from its embedding and the context."""

    critic_hidden, supports_variable_size = (64,), True

    def __init__(
        self,
        encoder: Encoder,
        observation_space: Space,
        action_space: Space,
        hidden: Sequence[int] = (64, 32),
    ) -> None:
        super().__init__()
        assert encoder.item_size
        self.scorer = MLP([encoder.item_size, *hidden, 1], zero_output=True)
        self.context = nn.Linear(encoder.output_size, hidden[0], bias=False)

    def compute_outputs(self, features: ItemEncoding, observations: TensorTree) -> Tensor:
        items, context = features.items, self.context(features.context)
        if not isinstance(items, SparseItems):
            return self.scorer.apply_later_layers(self.scorer[0](items) + context[:, None])[:, :, 0]
        activations = self.scorer[0](items.features).add_(context.index_select(0, items.batch_indices))
        scores = self.scorer.apply_later_layers(activations)[:, 0]
        return scores.new_zeros(items.shape).index_put_((items.batch_indices, items.item_indices), scores)
