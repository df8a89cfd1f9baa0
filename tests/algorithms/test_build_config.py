"""`Experiment.build_config` returns the RLlib config that a trial trains with."""

from pathlib import Path

import pytest
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from rlsuite.experiment import find_experiment, list_experiment_names
from rlsuite.learners import LEARNERS

REQUIRED_SETTINGS = {"custom_env": {"env": "CartPole-v1"}}


@pytest.mark.parametrize("name", list_experiment_names())
def test_config_matches_task_and_flags(name):
    settings = {"lr": 0.0123, "seed": 7, "workers": 2, "threads": 3, **REQUIRED_SETTINGS.get(name, {})}
    experiment = find_experiment(name).parse_settings(settings)
    config, task = experiment.build_config(), experiment.task
    assert isinstance(config, AlgorithmConfig)
    config.validate()
    assert config.algo_class.__name__ == LEARNERS[experiment.algo].rllib_name
    assert (config.env, config.env_config) == (task.env, task.training_env_config)
    assert (config.model["custom_model"], config.model["custom_model_config"]) == (task.model, task.model_options)
    assert {setting: getattr(config, setting) for setting in task.learner} == task.learner
    assert (config.lr, config.stream_seed, config.num_env_runners, config.num_cpus_for_main_process) == (
        0.0123,
        7,
        2,
        3,
    )


def test_config_accepts_overrides_and_trains(build_algorithm):
    experiment = find_experiment("corridor_reinforce").parse_settings({})
    algorithm = build_algorithm(experiment.build_config().training(gamma=0.9))
    assert algorithm.learner.settings.model_dump() == experiment.task.learner | {"gamma": 0.9}
    assert algorithm.train()["num_env_steps_sampled"] >= 4096
    assert algorithm.learner.update_count > 0


def test_algorithm_outside_tune_leaves_no_log_directory(build_algorithm):
    algorithm = build_algorithm(find_experiment("corridor_reinforce").from_settings({}).build_config())
    assert Path(algorithm.logdir).is_dir()
    algorithm.stop()
    assert not Path(algorithm.logdir).exists()
