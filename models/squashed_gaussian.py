"""SAC's policy: a Gaussian whose mean and std both depend on the state, mapped into (-1, 1) by tanh."""

import math
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlsuite.core.types import TensorTree
from rlsuite.models.distributions import HALF_LOG_TWO_PI
from rlsuite.models.heads import MLPHead
from rlsuite.models.network import PolicyNetwork

_MIN_LOG_STD, _MAX_LOG_STD = -10.0, 2.0


class SquashedGaussian:
    """Actions and standard normal `noise` are [..., size]. Samples are differentiable in `mean` and `log_std`."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self._mean, self._log_std = mean, log_std.clamp(_MIN_LOG_STD, _MAX_LOG_STD)

    def sample_with_min_std(self, noise: Tensor, min_std: Tensor) -> Tensor:
        """Sample as if the Gaussian's std were at least `min_std`."""
        return torch.addcmul(self._mean, torch.maximum(self._log_std.exp(), min_std), noise).tanh()

    def sample_with_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return the actions, and their log-density [...] (Haarnoja et al. 2018, appendix C)."""
        values = torch.addcmul(self._mean, self._log_std.exp(), noise)
        # This is log(1 - tanh²), whose direct form is infinite once tanh rounds to ±1.
        log_slopes = 2 * (math.log(2) - values - functional.softplus(-2 * values))
        return values.tanh(), -(noise.square() / 2 + HALF_LOG_TWO_PI + self._log_std + log_slopes).sum(-1)

    def get_mode(self) -> Tensor:
        """Return the greedy action, which is the median."""
        return self._mean.tanh()


class _MeanAndLogStdLayer(nn.Module):
    """It keeps the names and shapes of the means' parameters, so `--init-from` works between SAC and PPO."""

    def __init__(self, mean_layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = mean_layer.weight, mean_layer.bias
        self.log_std_weight = nn.Parameter(torch.zeros_like(self.weight))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return functional.linear(inputs, self.weight, self.bias), functional.linear(inputs, self.log_std_weight)


class SquashedGaussianHead(MLPHead):
    """It begins with mean 0 and std 1, whose samples cover the whole range, so a warm-up needs no other policy."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self[-1] = _MeanAndLogStdLayer(cast(nn.Linear, self[-1]))
        nn.init.zeros_(cast(Tensor, self.log_std))

    def compute_outputs(self, features: Tensor, observations: TensorTree) -> Tensor:
        means, log_std_offsets = self(features)
        return torch.cat([means, self.log_std + log_std_offsets], dim=1)


class SquashedGaussianNetwork(PolicyNetwork):
    def build_distribution(self, outputs: Tensor, observations: TensorTree) -> SquashedGaussian:  # type: ignore[override]
        return SquashedGaussian(*outputs.chunk(2, dim=-1))
