"""The TensorFlow adapter of `mlp` and `kp_mask`. Its variables have the torch names and shapes."""

import math
from collections.abc import Sequence

import tensorflow as tf

from rlsuite.core.spaces import (
    MASKED,
    count_continuous_outputs,
    get_action_mask,
    get_observation_state,
    get_state_entries,
)
from rlsuite.core.types import TensorTree
from rlsuite.models.distributions import HALF_LOG_TWO_PI
from rlsuite.models.heads import ParametricActionHead
from rlsuite.models.network import NetworkOutput, PolicyNetwork, SingleAgentNetwork


class TFSingleAgentNetwork(tf.Module):
    """The counterpart of `SingleAgentNetwork`."""

    named_variables: dict[str, tf.Variable]

    def __init__(self, torch_network: SingleAgentNetwork) -> None:
        super().__init__()
        self._output_type, self._factors = torch_network.output_type, torch_network.codec.factors
        self._has_gaussian = count_continuous_outputs(torch_network.codec.space) > 0

    def add_values(self, outputs: tf.Tensor, values: tf.Tensor, observations: TensorTree) -> NetworkOutput:
        if self._output_type == "dueling":
            mask = get_action_mask(observations)
            weights = tf.ones_like(outputs) if mask is None else tf.cast(mask, tf.float32)
            mean_advantages = tf.reduce_sum(outputs * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1)
            outputs += (values - mean_advantages)[:, None]
        return NetworkOutput(outputs, values)

    def build_distribution(
        self, outputs: tf.Tensor, observations: TensorTree
    ) -> "TFCategorical | TFGaussian | TFMixed":
        mask = get_action_mask(observations)
        if not self._has_gaussian:
            return TFCategorical(outputs, mask, self._factors)
        if not self._factors:
            return TFGaussian(*tf.split(outputs, 2, axis=1))
        choice_count = self._factors[-1].stop
        gaussian = TFGaussian(*tf.split(outputs[:, choice_count:], 2, axis=1))
        return TFMixed(TFCategorical(outputs[:, :choice_count], mask, self._factors), gaussian, len(self._factors))


class TFNetwork(TFSingleAgentNetwork):
    """Sizes, validation and initial values come from `torch_network`."""

    def __init__(self, torch_network: PolicyNetwork) -> None:
        super().__init__(torch_network)
        self._is_parametric = isinstance(torch_network.actor, ParametricActionHead)
        self._layer_count = len(torch_network.actor.critic_hidden or ()) + 1
        self._frame_count = torch_network.frame_count
        self._encoder_name = "encoder.encoder" if self._frame_count > 1 else "encoder"
        self._state_keys: TensorTree = torch_network.get_submodule(self._encoder_name).state_keys
        self.named_variables = {
            name: tf.Variable(tensor.numpy(force=True), name=name, trainable=tensor.requires_grad)
            for name, tensor in torch_network.state_dict(keep_vars=True).items()
        }

    def __call__(self, observations: TensorTree, with_values: bool = True, is_training: bool = False) -> NetworkOutput:
        """The counterpart of `PolicyNetwork.forward`."""
        variables, frame_count = self.named_variables, self._frame_count
        center, scale = (variables[f"{self._encoder_name}.normalizer.{name}"] for name in ("center", "scale"))
        frames = [
            tf.reshape(tf.cast(entry, tf.float32), [-1, math.prod(entry.shape[1:]) // frame_count])
            for entry in get_state_entries(get_observation_state(observations), self._state_keys)
        ]
        features = tf.reshape((tf.concat(frames, axis=1) - center) * scale, [-1, frame_count * scale.shape[0]])
        outputs = self._apply_mlp("actor", features)
        if "actor.embeddings" in variables:
            outputs = tf.matmul(outputs, variables["actor.embeddings"], transpose_b=True)
        elif self._is_parametric:
            outputs = tf.einsum("bd,bnd->bn", outputs, tf.cast(observations["avail_actions"], tf.float32))
        if self._has_gaussian:
            outputs = tf.concat([outputs, tf.zeros_like(outputs[:, :1]) + variables["actor.log_std"]], axis=1)
        if self._output_type == "scores" or not with_values:
            return NetworkOutput(outputs)
        return self.add_values(outputs, self._apply_mlp("critic", features)[:, 0], observations)

    def _apply_mlp(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        for index in range(self._layer_count):
            weight, bias = (self.named_variables[f"{name}.{index}.{suffix}"] for suffix in ("weight", "bias"))
            inputs = tf.nn.bias_add(tf.matmul(tf.nn.relu(inputs) if index else inputs, weight, transpose_b=True), bias)
        return inputs


class TFCategorical:
    """The part of `MaskedCategorical` that a loss differentiates."""

    def __init__(
        self, scores: tf.Tensor, mask: tf.Tensor | None = None, factors: Sequence[slice] | None = None
    ) -> None:
        self.logits = scores if mask is None else tf.where(tf.cast(mask, tf.float32) > 0, scores, MASKED)
        self._factors = factors

    def compute_log_prob_and_entropy(self, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if not self._factors:
            return _compute_categorical_terms(self.logits, actions)
        terms = [
            _compute_categorical_terms(self.logits[:, factor], actions[:, index])
            for index, factor in enumerate(self._factors)
        ]
        log_prob, entropy = map(tf.add_n, zip(*terms, strict=True))
        return log_prob, entropy


@tf.custom_gradient
def _compute_categorical_terms(logits: tf.Tensor, choices: tf.Tensor) -> TensorTree:
    probs = tf.nn.softmax(logits)
    log_normalizer = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probs, 1))
    weighted_logits = probs * logits
    mean_logit = tf.maximum(tf.reduce_sum(weighted_logits, 1), MASKED)
    indices = tf.stack([tf.range(tf.size(choices, choices.dtype)), choices], axis=1)

    def backward(log_prob_gradient: tf.Tensor, entropy_gradient: tf.Tensor) -> tuple[tf.Tensor, None]:
        gradient = probs * (entropy_gradient * mean_logit - log_prob_gradient)[:, None]
        gradient -= weighted_logits * entropy_gradient[:, None]
        return tf.tensor_scatter_nd_add(gradient, indices, log_prob_gradient), None

    return (tf.gather_nd(logits, indices) - log_normalizer, log_normalizer - mean_logit), backward


class TFGaussian:
    """The part of `DiagonalGaussian` that a loss differentiates."""

    def __init__(self, mean: tf.Tensor, log_std: tf.Tensor) -> None:
        self._mean, self._log_std = mean, log_std

    def compute_log_prob_and_entropy(self, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        squared_distances = tf.square((actions - self._mean) / tf.exp(self._log_std))
        log_normalizers = self._log_std + HALF_LOG_TWO_PI
        return -tf.reduce_sum(squared_distances / 2 + log_normalizers, 1), tf.reduce_sum(log_normalizers + 0.5, 1)


class TFMixed:
    """The part of `MixedDistribution` that a loss differentiates."""

    def __init__(self, categorical: TFCategorical, gaussian: TFGaussian, factor_count: int) -> None:
        self._categorical, self._gaussian, self._factor_count = categorical, gaussian, factor_count

    def compute_log_prob_and_entropy(self, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        choices, values = tf.cast(actions[:, : self._factor_count], tf.int64), actions[:, self._factor_count :]
        choice_log_prob, choice_entropy = self._categorical.compute_log_prob_and_entropy(choices)
        value_log_prob, value_entropy = self._gaussian.compute_log_prob_and_entropy(values)
        return choice_log_prob + value_log_prob, choice_entropy + value_entropy
