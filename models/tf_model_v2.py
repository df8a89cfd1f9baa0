"""The TensorFlow adapter of a user's `TFModelV2`."""

import tensorflow as tf

from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorTree
from rlsuite.models.model_v2 import MIN_LOGIT, TFModelV2Network
from rlsuite.models.network import NetworkOutput
from rlsuite.models.tf_models import TFSingleAgentNetwork


class TFModelV2Adapter(TFSingleAgentNetwork):
    """Its variables are named by position, because Keras numbers its layers per process."""

    def __init__(self, network: TFModelV2Network) -> None:
        super().__init__(network)
        self._network, self._model = network, network.create_model()
        network.validate_model(self._model, lambda examples: self._compute_outputs(examples, is_training=False))
        variables = {variable.ref(): variable for variable in self._model.variables()}.values()
        self.named_variables = {f"model.{index}": variable for index, variable in enumerate(variables)}

    def _compute_outputs(self, observations: TensorTree, is_training: bool) -> tf.Tensor:
        return self._network.run_model(
            self._model,
            map_tree(lambda tensor: tf.cast(tensor, tf.float32), observations),
            is_training,
            lambda tensors: tf.concat([tf.reshape(tensor, [tf.shape(tensor)[0], -1]) for tensor in tensors], axis=1),
        )

    def __call__(self, observations: TensorTree, with_values: bool = True, is_training: bool = False) -> NetworkOutput:
        outputs = tf.maximum(self._compute_outputs(observations, is_training), MIN_LOGIT)
        if self._output_type == "scores" or not with_values:
            return NetworkOutput(outputs)
        return self.add_values(outputs, tf.reshape(self._model.value_function(), [-1]), observations)
