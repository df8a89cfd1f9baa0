"""The TensorFlow counterparts of `rlsuite.learners.losses`, which documents them."""

import tensorflow as tf

from rlsuite.core.types import TensorBatch
from rlsuite.models.tf_models import TFCategorical, TFGaussian


def compute_ppo_loss(
    distribution: TFCategorical | TFGaussian,
    values: tf.Tensor,
    batch: TensorBatch,
    *,
    clip_param: float,
    vf_loss_coeff: float,
    entropy_coeff: float,
) -> TensorBatch:
    log_probs, entropies = distribution.compute_log_prob_and_entropy(batch["actions"])
    log_ratios, advantages, weights = log_probs - batch["log_probs"], batch["advantages"], batch["weights"]
    ratios = tf.exp(log_ratios)
    clipped_ratios = tf.clip_by_value(ratios, 1 - clip_param, 1 + clip_param)
    objectives = tf.minimum(ratios * advantages, clipped_ratios * advantages)
    policy_loss, entropy = -tf.reduce_mean(objectives * weights), tf.reduce_mean(entropies * weights)
    vf_loss = tf.reduce_mean(tf.square(values - batch["value_targets"]) * weights)
    total_loss = policy_loss + vf_loss_coeff * vf_loss - entropy_coeff * entropy
    if "cloning_weights" in batch:
        total_loss -= tf.reduce_mean(batch["cloning_weights"] * log_probs)
    kl = tf.reduce_mean((ratios - 1 - log_ratios) * weights)
    clip_fraction = tf.reduce_mean(tf.where(ratios != clipped_ratios, weights, 0.0))
    terms = {"total_loss": total_loss, "policy_loss": policy_loss, "vf_loss": vf_loss, "entropy": entropy}
    return terms | {"kl": kl, "clip_fraction": clip_fraction}


def compute_dqn_loss(
    distribution: TFCategorical, values: tf.Tensor | None, batch: TensorBatch, *, use_huber: bool
) -> TensorBatch:
    q_values = tf.gather(distribution.logits, batch["actions"], batch_dims=1)
    errors = tf.abs(q_values - batch["targets"])
    losses = tf.where(errors < 1, 0.5 * tf.square(errors), errors - 0.5) if use_huber else tf.square(errors)
    return {"total_loss": tf.reduce_mean(losses), "mean_q": tf.reduce_mean(q_values)}
