"""Losses as pure functions of named tensors. Nothing in `batch` carries a gradient.

`batch["weights"]` is 0 for padding and absent agents, and scaled so that a weighted mean is `(term * weights).mean()`.
"""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from rlsuite.core.types import TensorBatch
from rlsuite.models.distributions import DiagonalGaussian, MaskedCategorical

# A penalty that began at 0 would drive a speaker's messages to 0 before its listener has learned to use them.
_UNPENALIZED_OUTPUT = 1.5


def compute_ppo_loss(
    distribution: MaskedCategorical | DiagonalGaussian,
    values: Tensor,
    batch: TensorBatch,
    *,
    clip_param: Tensor | float,
    vf_loss_coeff: Tensor | float,
    entropy_coeff: Tensor | float,
) -> TensorBatch:
    """The clipped objective of Schulman et al. (2017), with no KL term and no clip on the critic's error.

    `batch` has `actions`, and `log_probs`, `advantages`, `value_targets` and `weights` in the shape of `values`.
    Optional `cloning_weights` add a behaviour-cloning term.
    """
    log_probs, entropies = distribution.compute_log_prob_and_entropy(batch["actions"])
    log_ratios, advantages, weights = log_probs - batch["log_probs"], batch["advantages"], batch["weights"]
    ratios = log_ratios.exp()
    clipped_ratios = ratios.clamp(1 - clip_param, 1 + clip_param)
    objectives = torch.minimum(ratios * advantages, clipped_ratios * advantages)
    policy_loss, entropy = -(objectives * weights).mean(), (entropies * weights).mean()
    vf_loss = ((values - batch["value_targets"]).square() * weights).mean()
    total_loss = policy_loss + vf_loss_coeff * vf_loss - entropy_coeff * entropy
    if "cloning_weights" in batch:
        total_loss = total_loss - (batch["cloning_weights"] * log_probs).mean()
    with torch.no_grad():
        # This estimate of the divergence from the sampling policy is unbiased and never negative.
        kl, clip_fraction = ((ratios - 1 - log_ratios) * weights).mean(), ((ratios != clipped_ratios) * weights).mean()
    terms = {"total_loss": total_loss, "policy_loss": policy_loss, "vf_loss": vf_loss, "entropy": entropy}
    return terms | {"kl": kl, "clip_fraction": clip_fraction}


def compute_dqn_loss(
    distribution: MaskedCategorical, values: Tensor | None, batch: TensorBatch, *, use_huber: bool
) -> TensorBatch:
    """The TD error of Mnih et al. (2015). The logits are Q-values, and `batch` has `actions` and `targets` [batch]."""
    q_values = distribution.logits.gather(1, batch["actions"][:, None])[:, 0]
    compute_error = functional.huber_loss if use_huber else functional.mse_loss
    return {"total_loss": compute_error(q_values, batch["targets"]), "mean_q": q_values.detach().mean()}


def compute_reinforce_loss(
    distribution: MaskedCategorical, values: Tensor | None, batch: TensorBatch, *, entropy_coeff: float
) -> TensorBatch:
    """The score-function estimator of Williams (1992). `batch` has `actions`, `advantages` and `weights`."""
    log_probs, entropies = distribution.compute_log_prob_and_entropy(batch["actions"])
    policy_loss = -(log_probs * batch["advantages"] * batch["weights"]).mean()
    entropy = (entropies * batch["weights"]).mean()
    return {"total_loss": policy_loss - entropy_coeff * entropy, "policy_loss": policy_loss, "entropy": entropy}


def compute_critic_losses(ensemble_q_values: list[Tensor], targets: Tensor, weights: Tensor | float) -> TensorBatch:
    """Each agent's squared TD error (Lowe et al. 2017, eq. 6), summed over the ensemble. Inputs are [agent, batch]."""
    errors = reduce(torch.add, (functional.mse_loss(q, targets, reduction="none") for q in ensemble_q_values))
    return {"critic_loss": (errors * weights).mean(1), "mean_q": (ensemble_q_values[0].detach() * weights).mean(1)}


def compute_actor_losses(
    q_values: Tensor, raw_outputs: list[Tensor], weights: Tensor, output_penalty: Tensor | float
) -> TensorBatch:
    """Each agent's negated Q (eq. 7). `raw_outputs` are [agent, batch, size] by group.

    The penalty on large outputs keeps tanh and softmax from saturating.
    """
    penalties = []
    for outputs in raw_outputs:
        # These are `softshrink` and a mean over the last dimension, whose own kernels are several times slower.
        excess = outputs - outputs.detach().clamp(-_UNPENALIZED_OUTPUT, _UNPENALIZED_OUTPUT)
        penalties.append(excess.square() @ excess.new_full(excess.shape[2:], 1 / excess.shape[2]))
    return {"actor_loss": ((output_penalty * torch.cat(penalties) - q_values) * weights).mean(1)}


def compute_soft_actor_losses(
    q_values: Tensor, log_probs: Tensor, log_alpha: Tensor, target_entropy: Tensor | float
) -> TensorBatch:
    """The losses of SAC's actor and temperature (Haarnoja et al. 2018), for reparameterised actions [batch].

    The temperature's is linear in `log_alpha`, so its gradient does not vanish as alpha falls.
    """
    alpha, entropy = log_alpha.detach().exp(), -log_probs.detach().mean()
    return {
        "actor_loss": (alpha * log_probs - q_values).mean(),
        "alpha_loss": (log_alpha * (entropy - target_entropy)).sum(),
        "alpha": alpha,
        "entropy": entropy,
    }
