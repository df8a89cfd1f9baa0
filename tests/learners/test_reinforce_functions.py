import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from rlsuite.algorithms.reinforce import reinforce_loss, returns_to_go, train_policy
from rlsuite.errors import InputError


class OneHotCorridor:
    obs_dim, n_actions = 16, 2

    def __init__(self):
        self.rng = random.Random(0)

    def reset(self):
        self.position, self.flag, self.step_count = self.rng.randrange(1, 14), self.rng.randrange(2), 0
        return self.make_observation(self.position, self.flag)

    @staticmethod
    def make_observation(position, flag):
        return torch.tensor([*np.eye(15)[position], flag], dtype=torch.float32)

    def step(self, action):
        self.position, self.step_count = self.position + 2 * action - 1, self.step_count + 1
        reward = {14 * self.flag: 1, 14 - 14 * self.flag: -1}.get(self.position, -0.01)
        return self.make_observation(self.position, self.flag), reward, abs(reward) == 1 or self.step_count == 20


def test_returns_to_go_discounts_later_rewards():
    returns = returns_to_go([0, 0, 1], 0.9)
    assert (returns.dtype, returns.tolist()) == (torch.float32, pytest.approx([0.81, 0.9, 1]))
    assert returns_to_go([], 0.9).shape == (0,)


def test_reinforce_loss_differentiates_logits_only():
    logits, returns = torch.tensor([[0.0, 0], [2, 0]], requires_grad=True), torch.tensor([1.0, 0], requires_grad=True)
    loss = reinforce_loss(logits, torch.tensor([1, 0]), returns)
    loss.backward()
    assert loss.item() == pytest.approx(0.1416, abs=1e-4)
    assert returns.grad is None
    assert reinforce_loss(logits, [1, 0], [[1.0], [0.0]]).item() == pytest.approx(0.1416, abs=1e-4)
    assert logits.grad[0].tolist() == [0.125, -0.125]


def test_train_policy_solves_a_user_defined_corridor():
    policy = train_policy(OneHotCorridor(), seed=0)
    for flag in (0, 1):
        observations = torch.stack([OneHotCorridor.make_observation(position, flag) for position in range(1, 14)])
        assert policy(observations).argmax(1).tolist() == [flag] * 13
        assert policy(observations[0]).shape == (2,)


def test_train_policy_is_reproducible_with_torch_manual_seed():
    logits = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        logits.append(train_policy(OneHotCorridor(), updates=2)(torch.ones(16)).tolist())
    assert logits[0] == logits[1] != logits[2]


def test_train_policy_rejects_a_wrong_obs_dim():
    env = OneHotCorridor()
    env.obs_dim = 3
    with pytest.raises(InputError, match=r"obs_dim=3\b.* 16\b"):
        train_policy(env)


def test_rllib_classes_are_imported_lazily():
    program = "import sys, rlsuite.algorithms.reinforce; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    from rlsuite.algorithms.reinforce import REINFORCE, REINFORCEConfig

    assert REINFORCEConfig().algo_class is REINFORCE
