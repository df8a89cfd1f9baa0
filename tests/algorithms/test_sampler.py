"""Samplers close their environments, and see only the GPUs that they reserved."""

import os
import uuid
from unittest import mock

import gymnasium
import numpy as np
import pytest
from algorithm_helpers import make_config

from rlsuite.algorithms import MaskedPPOConfig
from rlsuite.envs.batched import BatchedEnv


def make_tracked_env_class(directory):
    """The class is local so that it is pickled by value. Each open instance has a file in `directory`."""

    class TrackedEnv(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)

        def __init__(self, config=None):
            self.path = directory / uuid.uuid4().hex
            self.path.touch()

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return np.zeros(1, np.float32), {}

        def step(self, action):
            return np.zeros(1, np.float32), self.np_random.random(), True, False, {}

        def close(self):
            self.path.unlink(missing_ok=True)

    return TrackedEnv


def count_files(directory):
    return len(list(directory.iterdir()))


def test_evaluate_and_stop_close_local_environments(build_algorithm, tmp_path):
    algorithm = build_algorithm(
        make_config("ppo", make_tracked_env_class(tmp_path)).training(num_envs=4, train_batch_size=8)
    )
    algorithm.train_until(lambda: True)
    open_count = count_files(tmp_path)
    algorithm.evaluate()
    assert count_files(tmp_path) == open_count >= 4
    algorithm.stop()
    assert count_files(tmp_path) == 0


def test_failed_build_closes_its_environment(build_algorithm, tmp_path):
    with pytest.raises(ValueError, match="legal_item_scorer"):
        build_algorithm(
            make_config("ppo", make_tracked_env_class(tmp_path)).training(model={"custom_model": "legal_item_scorer"})
        )
    assert count_files(tmp_path) == 0


def test_set_state_closes_replaced_vector_env(build_algorithm, monkeypatch):
    sampler, closed_envs = build_algorithm(make_config("ppo", "Corridor-v0")).env_runner, []
    monkeypatch.setattr(BatchedEnv, "close", lambda env: closed_envs.append(env))
    sampler.sample_and_count()
    replaced_env = sampler.get_collector().env
    sampler.set_state(sampler.get_state())
    assert replaced_env in closed_envs
    assert sampler.get_collector().env not in closed_envs


def test_remote_tensorflow_sampler_hides_gpus_and_closes_environments(build_algorithm, tmp_path):
    """One test covers GPUs, evaluation and closing, because each TensorFlow worker takes seconds to start."""

    def get_visible_gpus(_):
        return os.environ.get("CUDA_VISIBLE_DEVICES")

    def build_algorithms(_):
        """Build them inside a worker process, as a Tune trial does."""
        results = []
        for framework, gpu_ids in ("torch", []), ("tf2", [0]), ("tf2", []):
            os.environ["CUDA_VISIBLE_DEVICES"] = "0"
            with mock.patch("ray.get_gpu_ids", return_value=gpu_ids):
                MaskedPPOConfig().environment("Corridor-v0").framework(framework).build_algo().stop()
            results.append(get_visible_gpus(None))
        return results

    driver_gpus = get_visible_gpus(None)
    config = make_config("ppo", make_tracked_env_class(tmp_path)).framework("tf2")
    config.training(num_envs=4, train_batch_size=8).evaluation(evaluation_num_env_runners=1, evaluation_duration=3)
    algorithm = build_algorithm(config)
    group = algorithm.eval_env_runner_group
    assert group.foreach_env_runner(get_visible_gpus) == [driver_gpus, ""]
    assert group.foreach_env_runner(build_algorithms, local_env_runner=False) == [["0", "0", ""]]

    # This opens the training environments in the remote sampler too.
    group.foreach_env_runner(lambda sampler: sampler.sample_and_count())
    first, second = (algorithm.evaluate()["env_runners"]["hist_stats"]["episode_reward"] for _ in range(2))
    assert first == second
    assert len(set(first)) == 3
    algorithm.stop()
    assert count_files(tmp_path) == 0
