"""`memory=gru` and `memory=lstm`: a recurrent core after any encoder."""

import torch
from torch import Tensor, nn

from rlsuite.core.types import TensorTree
from rlsuite.models.encoders import Encoder, Features, ItemEncoding, get_context
from rlsuite.models.recurrence import unroll_cell


class RecurrentEncoder(Encoder):
    """Its output is the inner encoder's and then the core's, so a reaction to the present need not pass the core.

    The state is one tensor [batch, state_size]: the core's output, and for an LSTM then its cell.
    """

    # Its sequences would be unrolled into a program that takes minutes to compile.
    is_compilable = False

    def __init__(self, encoder: Encoder, core: str, size: int) -> None:
        super().__init__()
        self.encoder, self.projection = encoder, nn.Linear(encoder.output_size, size)
        self.cell: nn.GRUCell | nn.LSTMCell = (nn.LSTMCell if core == "lstm" else nn.GRUCell)(size, size)
        self.memory_size, self.state_size = size, size * (2 if core == "lstm" else 1)
        self.output_size, self.item_size = encoder.output_size + size, encoder.item_size
        self.supports_variable_size = encoder.supports_variable_size

    def forward(self, observations: TensorTree, state: Tensor, episode_start: Tensor) -> tuple[Features, Tensor]:
        """Run one step from `state`, which is first cleared where `episode_start` [batch]. Also return the next."""
        features, state = self.encoder(observations), state * (~episode_start).float()[:, None]
        inputs = self._project_features(features)
        if isinstance(self.cell, nn.LSTMCell):
            state = torch.cat(self.cell(inputs, state.split(self.memory_size, dim=1)), dim=1)
        else:
            state = self.cell(inputs, state)
        return _append_outputs(features, state[:, : self.memory_size]), state

    def unroll_sequences(self, observations: TensorTree, state: Tensor, episode_start: Tensor) -> Features:
        """Run sequences from `state`. `episode_start` is [batch, time], and the rest [batch * time, ...]."""
        features = self.encoder(observations)
        inputs = self._project_features(features).unflatten(0, episode_start.shape).transpose(0, 1)
        outputs = unroll_cell(self.cell, inputs, state, (~episode_start).float().T[:, :, None])
        return _append_outputs(features, outputs.transpose(0, 1).flatten(0, 1))

    def _project_features(self, features: Features) -> Tensor:
        return self.projection(get_context(features)).relu_()


def _append_outputs(features: Features, outputs: Tensor) -> Features:
    context = torch.cat([get_context(features), outputs], dim=1)
    return features._replace(context=context) if isinstance(features, ItemEncoding) else context
