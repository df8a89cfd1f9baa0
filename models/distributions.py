"""Action distributions: the only code that masks, samples, takes the mode and computes log-probabilities.

Leading dimensions are arbitrary. Sampling is a pure function of noise from `ActionCodec.sample_noise`, so it can be
compiled, and a checkpoint resumes on any device.
"""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.spaces import (
    MASKED,
    Space,
    count_continuous_outputs,
    get_box_scale,
    get_factor_slices,
    split_action_space,
)
from rlsuite.core.types import ArrayTree, TensorTree
from rlsuite.errors import InputError

HALF_LOG_TWO_PI = math.log(math.tau) / 2
# RLlib's KL term is infinite once a legal action's probability underflows to 0, about 103 below the best logit.
MAX_LOGIT_RANGE = 80.0


def apply_action_mask(scores: Tensor, mask: Tensor | None) -> Tensor:
    # Adding gives exactly MASKED, which absorbs any finite score, and runs several times faster than `where`.
    return scores if mask is None else torch.add(scores, mask.float() - 1, alpha=-MASKED)


def clamp_logit_range(logits: Tensor) -> Tensor:
    """Raise the legal `logits` to within `MAX_LOGIT_RANGE` of the best, for RLlib's own PPO."""
    floor = logits.detach().amax(-1, keepdim=True) - MAX_LOGIT_RANGE
    return torch.where(logits > MASKED, logits.clamp(min=floor), logits)


class Distribution(Protocol):
    def sample(self, noise: TensorTree) -> TensorTree: ...

    def sample_uniform(self, noise: TensorTree) -> TensorTree:
        """Sample uniformly from the legal actions, whatever the network's outputs."""

    def get_mode(self) -> TensorTree: ...


class MaskedCategorical:
    """One choice, or with `factors` one from each slice of the logits. Actions are [...] or [..., factor]."""

    def __init__(self, scores: Tensor, mask: Tensor | None = None, factors: Sequence[slice] | None = None) -> None:
        self.logits, self._mask, self._factors = apply_action_mask(scores, mask), mask, factors
        self._factor_logits = [self.logits[..., factor] for factor in factors] if factors else [self.logits]

    @cached_property
    def _factor_probs(self) -> list[Tensor]:
        return [logits.softmax(-1) for logits in self._factor_logits]

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` [..., factor] is uniform on [0, 1)."""
        return self._sample_choices(self._factor_probs, noise)

    def sample_uniform(self, noise: Tensor) -> Tensor:
        weights = torch.ones_like(self.logits) if self._mask is None else self._mask.float()
        return self._sample_choices(
            [weights[..., part] for part in self._factors] if self._factors else [weights], noise
        )

    def _sample_choices(self, factor_weights: list[Tensor], noise: Tensor) -> Tensor:
        choices = []
        for weights, fractions in zip(factor_weights, self._split_factors(1 - noise), strict=True):
            cumulative = weights.cumsum(-1)
            # The threshold lies in (0, total], so the first choice to reach it has some weight and is legal.
            indices = torch.searchsorted(cumulative, fractions * cumulative[..., -1:]).squeeze(-1)
            # Diverged weights give NaN. On a GPU, an index out of range would end the process before that is reported.
            choices.append(indices.clamp(max=weights.shape[-1] - 1))
        return self._join_factors(choices)

    def sample_with_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.sample(noise)
        pairs = zip(self._factor_probs, self._split_actions(actions), strict=True)
        return actions, reduce(torch.add, (probs.gather(-1, choices).log() for probs, choices in pairs)).squeeze(-1)

    def sample_epsilon_greedy(self, is_random: Tensor, noise: Tensor) -> Tensor:
        """Return the mode of logits [batch, action], or where `is_random` [batch] a uniform legal action."""
        return torch.where(is_random, self.sample_uniform(noise), self.get_mode())

    def sample_one_hot(self, noise: Tensor) -> Tensor:
        """Return a one-hot sample with the softmax's gradient (Jang et al. 2017). `noise` is uniform on [0, 1)."""
        gumbel_noise = -(-noise.clamp(min=torch.finfo().tiny).log()).log()
        soft = (self.logits + gumbel_noise).softmax(-1)
        return torch.zeros_like(soft).scatter(-1, soft.argmax(-1, keepdim=True), 1) + (soft - soft.detach())

    def get_mode(self) -> Tensor:
        return self._join_factors([logits.argmax(-1) for logits in self._factor_logits])

    def compute_log_prob_and_entropy(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return both as [...]."""
        pairs = zip(self._factor_logits, self._split_actions(actions), strict=True)
        terms = [_CategoricalTerms.apply(logits, choices) for logits, choices in pairs]
        log_prob, entropy = (reduce(torch.add, factor_terms).squeeze(-1) for factor_terms in zip(*terms, strict=True))
        return log_prob, entropy

    def _split_factors(self, tensor: Tensor) -> Sequence[Tensor]:
        return tensor.split(1, dim=-1) if self._factors else [tensor]

    def _split_actions(self, actions: Tensor) -> Sequence[Tensor]:
        return self._split_factors(actions if self._factors else actions.unsqueeze(-1))

    def _join_factors(self, choices: list[Tensor]) -> Tensor:
        return torch.stack(choices, dim=-1) if self._factors else choices[0]


class _CategoricalTerms(torch.autograd.Function):
    """A choice's log-probability and the entropy, as [..., 1]. Autograd would take eight passes over the logits."""

    @staticmethod
    def forward(context: Any, logits: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        probs = logits.softmax(-1)
        # The likeliest choice never underflows, so it gives the normaliser without a second round of exponentials.
        log_normalizer = logits.amax(-1, keepdim=True) - probs.amax(-1, keepdim=True).log()
        # A masked action has probability exactly 0 and a finite logit, so it adds exactly 0.
        weighted_logits = probs * logits
        # Padding has an empty mask, where rounding can overflow this sum. A loss weight of 0 would then give NaN.
        mean_logit = weighted_logits.sum(-1, keepdim=True).clamp_(min=torch.finfo(logits.dtype).min)
        context.save_for_backward(probs, weighted_logits, mean_logit, choices)
        return logits.gather(-1, choices) - log_normalizer, log_normalizer - mean_logit

    @staticmethod
    def backward(context: Any, log_prob_gradient: Tensor, entropy_gradient: Tensor) -> tuple[Tensor, None]:
        """d log_prob = one_hot - p, and d entropy = p (mean_logit - logit)."""
        probs, weighted_logits, mean_logit, choices = context.saved_tensors
        gradient = probs * (entropy_gradient * mean_logit - log_prob_gradient)
        gradient.addcmul_(weighted_logits, entropy_gradient, value=-1)
        return gradient.scatter_add(-1, choices, log_prob_gradient), None


class DiagonalGaussian:
    """Actions are [..., size], in units where a bounded entry spans [-1, 1]. Samples are not clipped."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self._mean, self._log_std = mean, log_std

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` [..., size] is standard normal."""
        return torch.addcmul(self._mean, self._log_std.exp(), noise)

    def sample_uniform(self, noise: Tensor) -> Tensor:
        return (noise / math.sqrt(2)).erf()

    def sample_with_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.sample(noise)
        return actions, self.compute_log_prob_and_entropy(actions)[0]

    def get_mode(self) -> Tensor:
        return self._mean

    def compute_log_prob_and_entropy(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return both as [...]."""
        squared_distance = ((actions - self._mean) / self._log_std.exp()).square().sum(-1)
        log_normalizer = (self._log_std + HALF_LOG_TWO_PI).sum(-1)
        return -squared_distance / 2 - log_normalizer, log_normalizer + self._mean.shape[-1] / 2


class MixedDistribution:
    """Independent discrete and continuous parts. Actions and noise are floats [..., factor_count + size]."""

    def __init__(self, categorical: MaskedCategorical, gaussian: DiagonalGaussian, factor_count: int) -> None:
        self._categorical, self._gaussian, self._factor_count = categorical, gaussian, factor_count

    def sample(self, noise: Tensor) -> Tensor:
        uniform_noise, normal_noise = self._split_parts(noise)
        return self._join_parts(self._categorical.sample(uniform_noise), self._gaussian.sample(normal_noise))

    def sample_uniform(self, noise: Tensor) -> Tensor:
        uniform_noise, normal_noise = self._split_parts(noise)
        choices = self._categorical.sample_uniform(uniform_noise)
        return self._join_parts(choices, self._gaussian.sample_uniform(normal_noise))

    def sample_with_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        uniform_noise, normal_noise = self._split_parts(noise)
        choices, choice_log_prob = self._categorical.sample_with_log_prob(uniform_noise)
        values, value_log_prob = self._gaussian.sample_with_log_prob(normal_noise)
        return self._join_parts(choices, values), choice_log_prob + value_log_prob

    def get_mode(self) -> Tensor:
        return self._join_parts(self._categorical.get_mode(), self._gaussian.get_mode())

    def compute_log_prob_and_entropy(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return both as [...]."""
        choices, values = self._split_parts(actions)
        choice_log_prob, choice_entropy = self._categorical.compute_log_prob_and_entropy(choices.long())
        value_log_prob, value_entropy = self._gaussian.compute_log_prob_and_entropy(values)
        return choice_log_prob + value_log_prob, choice_entropy + value_entropy

    def _split_parts(self, tensor: Tensor) -> tuple[Tensor, Tensor]:
        return tensor[..., : self._factor_count], tensor[..., self._factor_count :]

    def _join_parts(self, choices: Tensor, values: Tensor) -> Tensor:
        return torch.cat([choices.to(values.dtype), values], dim=-1)


type ActionDistribution = MaskedCategorical | DiagonalGaussian | MixedDistribution


class ActionCodec:
    """Maps a network's outputs to the distribution for `action_space`, and its samples to that space."""

    def __init__(self, action_space: Space) -> None:
        self.space, factors = action_space, get_factor_slices(action_space)
        discrete_space, box = split_action_space(action_space)
        self.is_continuous = not factors
        self.factors = factors if discrete_space is not None and discrete_space.shape else None
        """The slices of a `MultiDiscrete` space or part."""
        self._factor_count, self._box_size = len(factors), count_continuous_outputs(action_space)
        self._box: Space = box
        if box is not None:
            bounds = [*get_box_scale(box), box.low.ravel(), box.high.ravel()]
            self._center, self._half_range, self._low, self._high = torch.from_numpy(np.array(bounds, float))

    def set_scale(self, center: Sequence[float] | None, half_range: Sequence[float] | None) -> None:
        """Decode a `Box` as `center + half_range * output`. Its bounds still clip it, and all of it stays reachable."""
        for name, values in {"center": center, "half_range": half_range}.items():
            if values is None:
                continue
            if not self._box_size or len(values) not in (1, self._box_size):
                raise InputError(
                    f"model.action_{name} has {len(values)} number(s), but {self.space} has {self._box_size} in a Box"
                )
            getattr(self, f"_{name}").copy_(torch.tensor(values, dtype=torch.float64))

    def build_distribution(self, outputs: Tensor, mask: Tensor | None) -> ActionDistribution:
        """`outputs` [..., output_count] are the scores of any choices, and then any means and log-stds."""
        if self.is_continuous:
            return DiagonalGaussian(*outputs.chunk(2, dim=-1))
        if not self._box_size:
            return MaskedCategorical(outputs, mask, self.factors)
        categorical = MaskedCategorical(outputs[..., : -2 * self._box_size], mask, self.factors)
        gaussian = DiagonalGaussian(*outputs[..., -2 * self._box_size :].chunk(2, dim=-1))
        return MixedDistribution(categorical, gaussian, self._factor_count)

    def sample_noise(self, batch_shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        if self.is_continuous:
            return rng.standard_normal((*batch_shape, self._box_size), np.float32)
        noise = rng.random((*batch_shape, self._factor_count), np.float32)
        if not self._box_size:
            return noise
        return np.concatenate([noise, rng.standard_normal((*batch_shape, self._box_size), np.float32)], axis=-1)

    def scale_actions(self, actions: Tensor) -> TensorTree:
        """Return a distribution's `actions` in the units and structure of the space, as float64 for a `Box`."""
        if not self._box_size:
            return actions
        if self.is_continuous:
            return self._scale_values(actions)
        return actions[..., : self._factor_count].long(), self._scale_values(actions[..., self._factor_count :])

    def _scale_values(self, values: Tensor) -> Tensor:
        scaled = self._center + self._half_range * values.cpu().double()
        scaled = scaled if self._box.dtype.kind == "f" else scaled.round()
        scaled = torch.minimum(torch.maximum(scaled, self._low), self._high)
        return scaled.reshape(*values.shape[:-1], *self._box.shape)

    def decode_actions(self, actions: Tensor) -> ArrayTree:
        """Return a distribution's `actions` as the environment takes them."""
        if not self._box_size:
            return actions.cpu().numpy()
        if self.is_continuous:
            return self._scale_values(actions).numpy().astype(self._box.dtype)
        choices, values = self.scale_actions(actions.cpu())
        return choices.numpy(), values.numpy().astype(self._box.dtype)
