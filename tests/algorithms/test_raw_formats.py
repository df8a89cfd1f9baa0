"""The environment's own actions, keys and `info` through RLlib's interface."""

import numpy as np
from algorithm_helpers import make_config
from fake_envs import MixedBandit
from learner_helpers import randomize_weights
from ray.rllib.policy.policy import Policy

from rlsuite.runner.trial_metrics import build_scalars
from rlsuite.storage.records import TrialProgress


def test_restored_policy_returns_same_raw_action_and_info_is_logged(build_algorithm, tmp_path):
    algorithm = build_algorithm(make_config("ppo", MixedBandit).training(train_batch_size=128))
    result, learner = algorithm.train_until(lambda: True), algorithm.learner
    scalars = build_scalars(TrialProgress(train_seconds=1), learner, learner.policy.get_weights(), result)
    assert 0.3 < scalars["episode/hit"] < 0.7

    # Larger weights would saturate the continuous action, which then could not show a wrong order of keys.
    randomize_weights(learner.policy, 0.1)
    observation, info = MixedBandit().reset(seed=0)
    action = algorithm.compute_single_action(observation, info=info)
    assert action in MixedBandit.action_space
    algorithm.save(str(tmp_path / "rllib"))
    (tmp_path / "plain").mkdir()
    algorithm.write_trial_checkpoint(tmp_path / "plain")
    for name in ("rllib", "plain"):
        policy = Policy.from_checkpoint(str(tmp_path / name))["default_policy"]
        np.testing.assert_equal(policy.compute_single_action(observation, info=info)[0], action)
