"""RLlib's `from_checkpoint` methods open RLlib's own checkpoints, a run's, and those of format 1."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from algorithm_helpers import make_config, parametrize_frameworks
from ray import cloudpickle
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.policy.policy import Policy

from rlsuite.learners import MULTI_AGENT_ALGORITHMS


class EpisodeCallbacks(RLlibCallback):
    def on_episode_end(self, **_):
        pass

    def on_train_result(self, *, result, **_):
        result["has_callback"] = True


def assert_states_equal(actual, expected):
    np.testing.assert_equal(actual.learner.get_inference_state(), expected.learner.get_inference_state())
    np.testing.assert_equal(actual.learner.get_training_state(), expected.learner.get_training_state())
    assert (actual.env_steps, actual.iteration) == (expected.env_steps, expected.iteration)


@parametrize_frameworks
def test_rllib_checkpoint_restores_learner_state(build_algorithm, algo, framework, tmp_path):
    algorithm = build_algorithm(make_config(algo).framework(framework))
    algorithm.train()
    algorithm.save(str(tmp_path))
    restored = Algorithm.from_checkpoint(str(tmp_path))
    assert_states_equal(restored, algorithm)
    assert restored.train()["num_env_steps_sampled"] > algorithm.env_steps
    restored.stop()


@parametrize_frameworks
def test_plain_checkpoint_restores_settings_and_continues_training_exactly(build_algorithm, algo, framework, tmp_path):
    envs = dict.fromkeys(MULTI_AGENT_ALGORITHMS, "simple_spread") | {"sac": None}
    config = make_config(algo, envs.get(algo, "Corridor-v0")).framework(framework)
    config.training(gamma=0.5, model={"fcnet_hiddens": [8]}, **({"lambda_": 0.5} if algo == "ppo" else {}))
    algorithm = build_algorithm(config)
    algorithm.train()
    algorithm.write_trial_checkpoint(tmp_path)

    policy = Policy.from_checkpoint(str(tmp_path))["default_policy"]
    np.testing.assert_equal(policy.get_weights(), algorithm.get_policy().get_weights())
    restored = Algorithm.from_checkpoint(str(tmp_path))
    assert type(restored) is type(algorithm)
    assert restored.learner.settings == policy.learner.settings == algorithm.learner.settings
    assert_states_equal(restored, algorithm)
    saved_steps = algorithm.env_steps
    assert restored.train()["num_env_steps_sampled"] == algorithm.train()["num_env_steps_sampled"] > saved_steps
    assert_states_equal(restored, algorithm)
    restored.stop()


def test_restoring_plain_checkpoint_calls_on_checkpoint_loaded(build_algorithm, tmp_path):
    class LoadCallbacks(RLlibCallback):
        def on_checkpoint_loaded(self, *, algorithm, **_):
            algorithm.is_loaded = True

    algorithm = build_algorithm(make_config("ppo", "Corridor-v0").callbacks(LoadCallbacks))
    algorithm.write_trial_checkpoint(tmp_path)
    algorithm.restore(str(tmp_path))
    assert algorithm.is_loaded


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce", "maddpg"])
@pytest.mark.parametrize("has_ignored_settings", [False, True])
def test_format_1_checkpoint_loads_through_rllib(ray_session, tmp_path, algo, has_ignored_settings):
    shutil.unpack_archive(Path(__file__).parents[1] / "format_1.zip", tmp_path)
    (checkpoint,) = (tmp_path / algo).glob("trials/*/checkpoint_*")
    state = pickle.loads((state_path := checkpoint / "algorithm_state.pkl").read_bytes())
    if has_ignored_settings:
        state["config"] |= {"clip_rewards": True, "gama": 1, "callbacks_class": EpisodeCallbacks}
        state["config"]["model"] |= {"fcnet_hiddens": [3], "use_lstm": True}
        state_path.write_bytes(cloudpickle.dumps(state))
    algorithm = Algorithm.from_checkpoint(str(checkpoint))
    policy = Policy.from_checkpoint(str(checkpoint))["default_policy"]
    np.testing.assert_equal(algorithm.get_policy().get_weights(), policy.get_weights())
    step_count = algorithm.env_steps
    assert algorithm.train_until(lambda: True).get("has_callback", False) == has_ignored_settings
    assert algorithm.env_steps > step_count > 0
    algorithm.stop()
