"""A plain Tune script with a registered environment and a ModelV2: python examples/tune_script.py"""

import tempfile

from ray import tune
from ray.rllib.models import ModelCatalog
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn

import rlsuite
from rlsuite.algorithms import MaskedPPOConfig
from rlsuite.envs import make_env


class KnapsackModel(TorchModelV2, nn.Module):
    """It need not apply the action mask, since MaskedPPO does."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, width=64):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.trunk = nn.Sequential(nn.Linear(action_space.n, width), nn.Tanh())
        self.logits, self.value = nn.Linear(width, num_outputs), nn.Linear(width, 1)

    def forward(self, input_dict, state, seq_lens):
        self.features = self.trunk(input_dict["obs"]["action_mask"])
        return self.logits(self.features), state

    def value_function(self):
        return self.value(self.features)[:, 0]


def main():
    rlsuite.start_ray()
    tune.register_env("small_knapsack", lambda env_config: make_env("Knapsack-v1", env_config))
    ModelCatalog.register_custom_model("knapsack_model", KnapsackModel)
    config = (
        MaskedPPOConfig()
        .environment("small_knapsack", env_config={"N": 30})
        .training(model={"custom_model": "knapsack_model", "custom_model_config": {"width": 32}}, gamma=1)
        .training(lr=tune.grid_search([1e-5, 1e-2]))
        .debugging(seed=0)
    )
    with tempfile.TemporaryDirectory() as storage_path:
        run_config = tune.RunConfig(storage_path=storage_path, stop={"training_iteration": 5}, verbose=0)
        for result in tune.Tuner("MaskedPPO", param_space=config, run_config=run_config).fit():
            print(f"lr {result.config['lr']:g}: mean return {result.metrics['env_runners']['episode_reward_mean']:.0f}")


if __name__ == "__main__":
    main()
