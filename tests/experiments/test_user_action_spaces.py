"""The factored and continuous action spaces of users' environments."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from learner_helpers import make_learner

from rlsuite.core.spaces import decode_scores
from rlsuite.models.distributions import ActionCodec, DiagonalGaussian, MaskedCategorical
from rlsuite.models.tf_models import TFCategorical, TFGaussian


class TargetBandit(gymnasium.Env):
    """One step, whose reward is the negative distance from the action to `target`."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, action_space, target, mask=None):
        self.action_space, self.target, self.info = action_space, target, {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), self.info

    def step(self, action):
        assert action in self.action_space
        assert not self.info or (action[0], action[1]) != (1, 2)
        return np.ones(1, np.float32), -np.abs(action - self.target).sum(), True, False, self.info


@pytest.mark.parametrize("framework", ["torch", "tf2"])
@pytest.mark.parametrize(
    ("create_env", "optimal_action"),
    [
        (partial(TargetBandit, spaces.MultiDiscrete([2, 3]), [1, 2], mask=[1, 1, 1, 1, 0]), [1, 1]),
        (partial(TargetBandit, spaces.Box(0, 10, (2,)), [7, 20]), [7, 10]),
        (partial(TargetBandit, spaces.Box(0, 10, (1,), np.int16), [3]), [3]),
    ],
)
def test_ppo_learns_factored_and_continuous_actions(create_env, optimal_action, framework):
    learner, collector = make_learner(create_env, "ppo", framework, train_batch_size=256, entropy_coeff=0, lr=0.003)
    for _ in range(25):
        learner.update(learner.sample(collector))
    actions, _ = learner.policy.select_greedy_actions(collector.observations)
    assert actions[0] == pytest.approx(optimal_action, abs=0.5)


@pytest.mark.parametrize(
    ("gaussian_class", "categorical_class", "to_tensor"),
    [(DiagonalGaussian, MaskedCategorical, torch.as_tensor), (TFGaussian, TFCategorical, tf.constant)],
    ids=["torch", "tf2"],
)
def test_log_probs_and_entropies_equal_torch_distributions(gaussian_class, categorical_class, to_tensor):
    outputs = np.random.default_rng(0).standard_normal((5, 4), np.float32)
    samples, choices = outputs[::-1, 1:3].copy(), np.array([[0, 2], [0, 0], [0, 1], [0, 1], [0, 2]])
    normal = torch.distributions.Normal(torch.tensor(outputs[:, :2]), torch.tensor(outputs[:, 2:]).exp())
    gaussian = gaussian_class(to_tensor(outputs[:, :2]), to_tensor(outputs[:, 2:]))
    np.testing.assert_allclose(
        [term.numpy() for term in gaussian.compute_log_prob_and_entropy(to_tensor(samples))],
        [normal.log_prob(torch.tensor(samples)).sum(1).numpy(), normal.entropy().sum(1).numpy()],
        rtol=1e-4,
    )
    # The first factor has one choice, so it adds 0 to both terms.
    second_factor = torch.distributions.Categorical(logits=torch.tensor(outputs[:, 1:]))
    factored = categorical_class(to_tensor(outputs), None, [slice(0, 1), slice(1, 4)])
    np.testing.assert_allclose(
        [term.numpy() for term in factored.compute_log_prob_and_entropy(to_tensor(choices))],
        [second_factor.log_prob(torch.tensor(choices[:, 1])).numpy(), second_factor.entropy().numpy()],
        rtol=1e-4,
    )


@given(st.sampled_from([np.float16, np.float32, np.float64, np.int32, np.int64]), st.integers(-100, 100))
def test_dtype_limits_as_action_bounds_count_as_infinite(dtype, output):
    limits = np.finfo(dtype) if np.issubdtype(dtype, np.floating) else np.iinfo(dtype)
    space, outputs = spaces.Box(limits.min, limits.max, (1,), dtype), np.float32([[output]])
    assert decode_scores(space, outputs) == output
    assert ActionCodec(space).decode_actions(torch.from_numpy(outputs)) == output
