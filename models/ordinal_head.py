"""A head for a `Discrete` action that is a quantity, so that what it learns of one value holds for its neighbours."""

import math
from collections.abc import Sequence

import torch
from gymnasium import spaces
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlsuite.core.spaces import Space, count_logits
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.encoders import Encoder
from rlsuite.models.layers import MLP

# Below this, the two nearest quantities are all but never both sampled, and the gradient vanishes.
_MIN_STD = 0.2


class OrdinalHead(MLP):
    """The scores are a Gaussian's log-densities at the integers, so the greedy action is its rounded mean.

    The mean begins at `initial_action`, and `action_scale` is its change per unit of the network's output.
    """

    supports_variable_size = False
    quantities: Tensor

    def __init__(
        self,
        encoder: Encoder,
        observation_space: Space,
        action_space: Space,
        hidden: Sequence[int] = (64, 64),
        initial_action: float | None = None,
        action_scale: PositiveFloat | None = None,
    ) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise InputError(f"the model ordinal needs a Discrete action, not {action_space}: use --model mlp")
        super().__init__([encoder.output_size, *hidden, 1], zero_output=True)
        self.critic_hidden = hidden
        action_count = count_logits(observation_space, action_space)
        self._scale = action_scale or action_count / 4
        center = (action_count - 1) / 2 if initial_action is None else initial_action
        self.register_buffer("quantities", torch.arange(action_count).float() - center, persistent=False)
        self.log_std = nn.Parameter(torch.full((1,), math.log(self._scale / 2)))

    def compute_outputs(self, features: Tensor, observations: TensorTree) -> Tensor:
        means = self._scale * self(features)
        # A mean far outside the range would always sample the same quantity, and so get no gradient to return.
        bounded_means = means.clamp(self.quantities[0], self.quantities[-1])
        excess = means - bounded_means
        means = bounded_means + excess / (1 + excess.abs())
        distances = (self.quantities - means) / (_MIN_STD + self.log_std.exp())
        return -0.5 * distances.square()
