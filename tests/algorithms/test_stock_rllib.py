"""Our models and environments under RLlib's own PPO and sampler."""

import numpy as np
import pytest
import torch
from fake_envs import MaskedBandit

from rlsuite.core.spaces import MASKED
from rlsuite.problems.knapsack.options import WORKED_EXAMPLE


def make_stock_ppo_config(env, model, env_config=None):
    from ray.rllib.algorithms.ppo import PPOConfig

    return (
        PPOConfig()
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .environment(env, env_config=env_config or {})
        .framework("tf2" if model.endswith("_tf") else "torch", eager_tracing=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        .training(model={"custom_model": model}, train_batch_size=512, minibatch_size=128, num_epochs=4, lr=3e-3)
        .debugging(seed=0)
    )


@pytest.mark.parametrize("model", ["kp_mask", "kp_mask_tf"])
def test_stock_ppo_learns_and_never_samples_masked_action(build_algorithm, model):
    algorithm = build_algorithm(make_stock_ppo_config(MaskedBandit, model))
    policy = algorithm.get_policy()
    observations = np.tile(
        np.concatenate(list(MaskedBandit.make_observation(0).values())).astype(np.float32), (10_000, 1)
    )
    assert set(policy.compute_actions(observations)[0]) == {1, 2, 3}
    returns = [algorithm.train()["env_runners"]["episode_reward_mean"] for _ in range(6)]
    assert returns[0] < 0.45 < 0.7 < returns[-1]
    assert 0 not in policy.compute_actions(observations)[0]


@pytest.mark.parametrize("model", ["kp_mask", "item_scorer"])
def test_stock_ppo_improves_on_worked_example(build_algorithm, model):
    algorithm = build_algorithm(make_stock_ppo_config("Knapsack-v0", model, WORKED_EXAMPLE))
    returns = [algorithm.train()["env_runners"]["episode_reward_mean"] for _ in range(6)]
    assert returns[-1] > returns[0] + 3


def test_rllib_kl_term_is_finite_for_very_low_logits(ray_session):
    from ray.rllib.models.catalog import MODEL_DEFAULTS
    from ray.rllib.models.torch.torch_action_dist import TorchCategorical

    from rlsuite.models.catalog import TorchMaskModel

    class IdentityNetwork(torch.nn.Module):
        def forward(self, logits, with_values):
            return logits, None, None

    model = TorchMaskModel(MaskedBandit.observation_space, MaskedBandit.action_space, 4, MODEL_DEFAULTS, "model")
    model.network = IdentityNetwork()
    old, new = torch.tensor([[0, -85, MASKED]]), torch.tensor([[0, -110, MASKED]], requires_grad=True)
    before, after = (TorchCategorical(model.forward({"obs": logits}, [], None)[0], model) for logits in (old, new))
    divergence = before.kl(after).sum()
    divergence.backward()
    assert divergence.isfinite()
    assert new.grad.isfinite().all()
