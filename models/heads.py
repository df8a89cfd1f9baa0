"""Heads map an encoder's features to a distribution's unmasked outputs."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from rlsuite.core.spaces import Space, count_continuous_outputs, count_logits, get_embedding_size
from rlsuite.core.types import TensorTree
from rlsuite.models.encoders import Encoder
from rlsuite.models.layers import MLP

_INITIAL_LOG_STD = -0.5


class Head(Protocol):
    """A module that is built as `Class(encoder, observation_space, action_space, **options)`."""

    critic_hidden: Sequence[int] | None
    """The hidden layers of the critic that goes with it, or None if it cannot have one."""
    supports_variable_size: bool

    def compute_outputs(self, features: TensorTree, observations: TensorTree) -> Tensor:
        """Return one score per action as [batch, output_count]. A `Box` part appends its means and log-stds."""


class MLPHead(MLP):
    supports_variable_size = False

    def __init__(
        self, encoder: Encoder, observation_space: Space, action_space: Space, hidden: Sequence[int] = (64, 64)
    ) -> None:
        output_count = count_logits(observation_space, action_space)
        super().__init__([encoder.output_size, *hidden, self._count_last_outputs(output_count)], zero_output=True)
        self.critic_hidden = hidden
        box_size = count_continuous_outputs(action_space)
        self.log_std = nn.Parameter(torch.full((box_size,), _INITIAL_LOG_STD)) if box_size else None

    def _count_last_outputs(self, output_count: int) -> int:
        return output_count

    def compute_outputs(self, features: Tensor, observations: TensorTree) -> Tensor:
        scores = self._compute_scores(features, observations)
        return scores if self.log_std is None else torch.cat([scores, self.log_std.expand(scores.shape[0], -1)], dim=1)

    def _compute_scores(self, features: Tensor, observations: TensorTree) -> Tensor:
        return self(features)


class ParametricActionHead(MLPHead):
    """Each score is the dot product of an intent vector with that action's embedding.

    The embeddings are `avail_actions` if that is a matrix, and are otherwise learned.
    """

    def __init__(
        self,
        encoder: Encoder,
        observation_space: Space,
        action_space: Space,
        hidden: Sequence[int] = (64, 64),
        embedding_size: int = 32,
    ) -> None:
        action_count = count_logits(observation_space, action_space)
        observed_size = get_embedding_size(observation_space, action_count)
        self._embedding_size = observed_size or embedding_size
        super().__init__(encoder, observation_space, action_space, hidden)
        initial_embeddings = torch.randn(action_count, embedding_size) / embedding_size**0.5
        self.embeddings = None if observed_size else nn.Parameter(initial_embeddings)

    def _count_last_outputs(self, output_count: int) -> int:
        return self._embedding_size

    def _compute_scores(self, features: Tensor, observations: TensorTree) -> Tensor:
        if self.embeddings is None:
            return torch.einsum("bd,bnd->bn", self(features), observations["avail_actions"].float())
        return self(features) @ self.embeddings.T
