"""Builds the configs of the RLlib algorithms."""

import numpy as np
import pytest
from continuous_envs import DELAYED_TARGET
from fake_envs import MaskedBandit, MaskedBanditPair

from rlsuite.algorithms import get_rllib_class
from rlsuite.learners import LEARNERS, MULTI_AGENT_ALGORITHMS

parametrize_algorithms = pytest.mark.parametrize("algo", LEARNERS)
FRAMEWORK_CASES = [(algo, framework) for algo, entry in LEARNERS.items() for framework in entry.frameworks]
parametrize_frameworks = pytest.mark.parametrize(("algo", "framework"), FRAMEWORK_CASES)
parametrize_masked_frameworks = pytest.mark.parametrize(
    ("algo", "framework"), [case for case in FRAMEWORK_CASES if case[0] != "sac"]
)


def make_config(algo, env=None, seed=0, **env_config):
    env = env or (
        MaskedBanditPair if algo in MULTI_AGENT_ALGORITHMS else DELAYED_TARGET if algo == "sac" else MaskedBandit
    )
    config = get_rllib_class(algo, "Config")().environment(env, env_config=env_config)
    if algo == "sac":
        # Its default would make 1,500 updates in each `train()`.
        config.training(num_envs=64, steps_per_update=256)
    config.stream_seed = seed
    return config


def get_flat_weights(algorithm):
    return np.concatenate([array.ravel() for array in algorithm.learner.policy.get_weights().values()])
