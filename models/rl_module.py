"""The masked networks as an `RLModule`, for stock PPO on RLlib's current API stack."""

from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from rlsuite.core.types import TensorBatch
from rlsuite.models.rllib_support import build_rllib_network, compute_distribution_inputs


class MaskedRLModule(TorchRLModule, ValueFunctionAPI):
    """`model_config` may name the `network`, by default `kp_mask`, and hold its `options`."""

    def setup(self) -> None:
        model, options = self.model_config.get("network", "kp_mask"), self.model_config.get("options") or {}
        self.network = build_rllib_network(model, self.observation_space, self.action_space, options)

    def _forward(self, batch: TensorBatch, **_: object) -> TensorBatch:
        logits, _values = compute_distribution_inputs(self.network, batch[Columns.OBS], with_values=False)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def _forward_train(self, batch: TensorBatch, **_: object) -> TensorBatch:
        logits, values = compute_distribution_inputs(self.network, batch[Columns.OBS])
        # RLlib passes the embeddings back to `compute_values`, which saves a second pass.
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: TensorBatch, embeddings: Tensor | None = None) -> Tensor:
        return self.network(batch[Columns.OBS]).values if embeddings is None else embeddings
