"""The encoder of `attention`: a transformer over the rows of a table, without positions."""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from rlsuite.core.spaces import Space, get_action_mask, get_shapes, get_state_space
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder, Features, ItemEncoding
from rlsuite.models.encoders.multi_input import MultiInputEncoder
from rlsuite.models.layers import MLP
from rlsuite.models.layout import ScalingByEntry, find_row_keys, list_entries
from rlsuite.models.normalization import ObservationNormalizer
from rlsuite.settings import Names, validate_name

# Up to this many rows, plain products are faster on a CPU than the fused kernel, whose memory is linear in the rows.
_MAX_UNFUSED_ROWS = 64


class AttentionLayer(nn.Module):
    """Self-attention and then a feed-forward network, each added to its input (Vaswani et al. 2017)."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self._head_shape = head_count, width // head_count
        self.projection, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward = MLP([width, 2 * width, width])

    def forward(self, rows: Tensor) -> Tensor:
        """Map [batch, row, width] to the same shape."""
        projections = self.projection(rows).reshape(rows.shape[0], rows.shape[1], 3, *self._head_shape)
        queries, keys, values = projections.permute(2, 0, 3, 1, 4).unbind(0)
        if rows.shape[1] > _MAX_UNFUSED_ROWS:
            mixed = nn.functional.scaled_dot_product_attention(queries, keys, values)
        else:
            mixed = ((queries * self._head_shape[1] ** -0.5) @ keys.transpose(2, 3)).softmax(3) @ values
        rows = rows + self.output(mixed.transpose(1, 2).flatten(2))
        return rows + self.feed_forward(rows)


class AttentionEncoder(Encoder):
    """Reordering the rows reorders their features in the same way, and the weights fit any number of rows.

    Tables with one row per action, or those of `row_keys`, are joined with the mask as one more column, and each action
    is scored from its row. Without such a table, or without `score_rows`, the rows of the first table are pooled. Every
    other key is encoded on its own and added to all rows.
    """

    is_compilable = supports_variable_size = True

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        width: PositiveInt = 32,
        layers: NonNegativeInt = 1,
        heads: PositiveInt = 2,
        score_rows: bool = True,
        row_keys: Names | None = None,
        center: ScalingByEntry | None = None,
        half_range: ScalingByEntry | None = None,
    ) -> None:
        super().__init__()
        entries = list_entries(observation_space, "attention")
        if not (tables := [entry for entry in entries if entry.kind == "table"]):
            shape = get_shapes(get_state_space(observation_space))
            raise InputError(
                f"the model attention needs a table [entity, feature] in the state, not shape {shape}; use mlp"
            )
        if width % heads:
            raise InputError(f"model.width={width} must be a multiple of model.heads={heads}")
        action_keys = find_row_keys(observation_space, action_space)
        for key in row_keys or ():
            validate_name("table with one row per action", key, action_keys)
        action_tables = [table for table in tables if score_rows and table.key in (row_keys or action_keys)]
        self._tables = action_tables or tables[:1]
        self._reads_mask = bool(action_tables) and "action_mask" in getattr(observation_space, "spaces", ())
        self.normalizers = nn.ModuleList(
            ObservationNormalizer(*table.get_range(center, half_range)) for table in self._tables
        )
        self.embedding = MLP([sum(table.space.shape[1] for table in self._tables) + self._reads_mask, width, width])
        self.context: nn.Module | None = None
        if other_entries := [entry for entry in entries if entry.key not in (table.key for table in self._tables)]:
            encoder = MultiInputEncoder(other_entries, center, half_range)
            self.context = nn.Sequential(encoder, nn.Linear(encoder.output_size, width))
        self.layers = nn.Sequential(*(AttentionLayer(width, heads) for _ in range(layers)))
        self.output_size, self.item_size = width, width if action_tables else None

    def forward(self, observations: TensorTree) -> Features:
        pairs = zip(self._tables, self.normalizers, strict=True)
        columns = [normalizer(table.select_tensor(observations)) for table, normalizer in pairs]
        if self._reads_mask:
            columns.append(get_action_mask(observations).float()[:, :, None])  # type: ignore[union-attr]
        if len(columns) > 1 and len(row_counts := {int(column.shape[1]) for column in columns}) > 1:
            keys = ", ".join(table.key for table in self._tables)
            raise InputError(
                f"this policy was trained with one row per action in {keys}, but the row counts are now "
                f"{sorted(row_counts)}; model.row_keys selects those tables"
            )
        rows = self.embedding(torch.cat(columns, dim=2))
        if self.context is not None:
            rows = rows + self.context(observations)[:, None]
        rows = self.layers(rows)
        return ItemEncoding(rows, rows.mean(1)) if self.item_size else rows.mean(1)
