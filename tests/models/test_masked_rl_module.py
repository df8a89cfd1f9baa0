from fake_envs import MaskedBandit
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

from rlsuite.models.rl_module import MaskedRLModule


def test_rl_module_learns_under_stock_ppo_on_default_api_stack(build_algorithm):
    config = PPOConfig().environment(MaskedBandit).env_runners(num_env_runners=0, num_envs_per_env_runner=8)
    config.debugging(seed=0).training(train_batch_size_per_learner=256, minibatch_size=128, num_epochs=4, lr=3e-3)
    algorithm = build_algorithm(config.rl_module(rl_module_spec=RLModuleSpec(MaskedRLModule)))
    returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(6)]
    assert returns[0] < 0.5 < 0.7 < returns[-1]
