import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from learner_helpers import make_learner, train_and_score

from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.evaluation.checker import check_env


class CombinationLock(gymnasium.Env):
    """In each position one action advances, and the other returns to the start. The end pays 1."""

    observation_space, action_space = spaces.Discrete(15), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.position = self.step_count = 0
        return 0, {}

    def step(self, action):
        self.position = self.position + 1 if action == (self.position % 3 > 0) else 0
        self.step_count += 1
        return self.position, float(self.position == 14), self.position == 14, self.step_count == 30, {}


@pytest.mark.parametrize(("bonus", "expected"), [(0, 0), (0.5, 1)])
def test_rare_reward_is_found_with_the_bonus_only(bonus, expected):
    settings = {"num_envs": 16, "train_batch_size": 256, "minibatch_size": 128, "lr": 0.003, "novelty_bonus": bonus}
    assert train_and_score(*make_learner(CombinationLock, "ppo", **settings), 25) == expected


def test_bonus_ends_after_enough_rewards():
    learner, collector = make_learner(CombinationLock, "ppo", novelty_bonus=0.5)
    learner.sample(collector)
    rollout = learner.collect_rollout(collector, 8)
    assert rollout.rewards.std() > 0
    assert abs(rollout.rewards.mean()) < 0.01
    learner.extensions["novelty_bonus"].reward_count = 100
    np.testing.assert_equal(learner.collect_rollout(collector, 8).rewards.numpy(), 0)


@pytest.mark.parametrize(
    ("create_env", "expected"), [(CombinationLock, True), (lambda: gymnasium.make("Taxi-v3"), False)]
)
def test_check_recognizes_sparse_rewards_among_repeating_states(create_env, expected):
    assert check_env(vectorize_env(create_env, 4)).is_exploration_hard == expected
