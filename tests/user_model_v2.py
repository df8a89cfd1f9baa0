"""ModelV2 classes as RLlib's users write them."""

import tensorflow as tf
import tf_keras
import torch
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class SelfMasking(TorchModelV2, nn.Module):
    """It reads the environment's own keys, wraps RLlib's network, and adds the lowest float to masked logits."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **options):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.inner = FullyConnectedNetwork(
            obs_space.original_space["rows"], action_space, num_outputs, model_config, "inner"
        )

    def forward(self, input_dict, state, seq_lens):
        logits, _ = self.inner({"obs": input_dict["obs"]["rows"]})
        return logits + input_dict["obs"]["action_mask"].log().clamp(min=torch.finfo().min), state

    def value_function(self):
        return self.inner.value_function()


class WithoutValue(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.layer = nn.Linear(obs_space.shape[0], num_outputs + model_config["custom_model_config"].get("extra", 0))

    def forward(self, input_dict, state, seq_lens):
        return self.layer(input_dict["obs_flat"]), state


class KerasModel(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, width=16):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf_keras.Input(obs_space.original_space["state"].shape)
        features = tf_keras.layers.Dropout(0.2)(tf_keras.layers.Dense(width, "tanh")(inputs))
        self.base = tf_keras.Model(inputs, [tf_keras.layers.Dense(size)(features) for size in (num_outputs, 1)])

    def forward(self, input_dict, state, seq_lens):
        logits, self.values = self.base(input_dict["obs"]["state"], training=input_dict.is_training)
        return logits, state

    def value_function(self):
        return tf.reshape(self.values, [-1])
