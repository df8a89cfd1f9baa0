"""The networks as ModelV2 classes, for RLlib's own algorithms and sampler."""

from typing import ClassVar

import torch
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2

from rlsuite.core.spaces import MASKED, Space
from rlsuite.core.types import TensorBatch, TensorTree
from rlsuite.models.distributions import MAX_LOGIT_RANGE
from rlsuite.models.rllib_support import build_rllib_network, compute_distribution_inputs


class TorchMaskModel(TorchModelV2, torch.nn.Module):
    model_name: ClassVar[str] = "kp_mask"

    def __init__(self, obs_space: Space, action_space: Space, *arguments: object, **options: object) -> None:
        TorchModelV2.__init__(self, obs_space, action_space, *arguments)
        torch.nn.Module.__init__(self)
        self.network = build_rllib_network(self.model_name, obs_space, action_space, options)

    def forward(self, input_dict: TensorBatch, state: list[TensorTree], seq_lens: TensorTree) -> TensorTree:
        distribution_inputs, self._values = compute_distribution_inputs(self.network, input_dict["obs"])
        return distribution_inputs, state

    def value_function(self) -> torch.Tensor | None:
        return self._values


class ItemScorerModel(TorchMaskModel):
    model_name = "item_scorer"


class TFMaskModel(TFModelV2):
    def __init__(self, obs_space: Space, action_space: Space, *arguments: object, **options: object) -> None:
        from rlsuite.models.tf_models import TFNetwork

        super().__init__(obs_space, action_space, *arguments)
        self.network = TFNetwork(build_rllib_network("kp_mask", obs_space, action_space, options))

    def forward(self, input_dict: TensorBatch, state: list[TensorTree], seq_lens: TensorTree) -> TensorTree:
        import tensorflow as tf

        outputs, self._values, _ = self.network(input_dict["obs"])
        logits: TensorTree = getattr(self.network.build_distribution(outputs, input_dict["obs"]), "logits", outputs)
        floor = tf.stop_gradient(tf.reduce_max(logits, 1, keepdims=True)) - MAX_LOGIT_RANGE
        return tf.where(logits > MASKED, tf.maximum(logits, floor), logits), state

    def value_function(self) -> TensorTree:
        return self._values
