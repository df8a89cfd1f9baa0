"""Slow environments. A patched clock gives the check its step time, so no test depends on the machine's speed."""

import itertools
import json
from types import SimpleNamespace

import agent_envs
import fake_envs
import pytest
from continuous_envs import IMAGE_BANDIT

import rlsuite
from rlsuite.errors import InputError
from rlsuite.evaluation import checker
from rlsuite.experiment import find_experiment

ENV = f"{fake_envs.__file__}:MaskedBandit"


@pytest.fixture
def set_step_time(monkeypatch):
    def patch_clock(seconds):
        clock = SimpleNamespace(perf_counter=itertools.count(0, 4 * seconds).__next__, monotonic=checker.time.monotonic)
        monkeypatch.setattr(checker, "time", clock)
        monkeypatch.setattr(checker, "_statistics_cache", {})

    return patch_clock


def define_task(**settings):
    return find_experiment("custom_env").from_settings({"env": ENV, **settings}).task


@pytest.mark.parametrize(("seconds", "batch_size"), [(1e-5, 2048), (1e-3, 512), (0.01, 64), (1, 32)])
def test_batch_size_follows_the_steps_that_fit_the_budget(seconds, batch_size, set_step_time):
    set_step_time(seconds)
    task = define_task(time=30)
    assert task.learner["train_batch_size"] == batch_size
    assert bool(task.timed_settings) == (seconds > 1e-5)


@pytest.mark.parametrize(
    ("env", "seconds", "gamma"),
    [("MixedTeam", 60, 0.5), ("MixedTeam", 400, 0.75), ("MixedTeam", 1000, 0.95), ("TurnRecall", 60, 0.95)],
)
def test_team_with_dense_rewards_gets_a_horizon_that_fits_the_budget(env, seconds, gamma, set_step_time):
    set_step_time(0.01)
    assert define_task(env=f"{agent_envs.__file__}:{env}", algo="mappo", time=seconds).learner["gamma"] == gamma


def test_team_whose_episode_outlasts_a_validations_share_keeps_its_last_policy(set_step_time, tmp_path):
    set_step_time(0.01)
    env = f"{agent_envs.__file__}:LateWorker"
    (trial,) = rlsuite.train("custom_env", env=env, steps=100, env_processes=1, episodes=2, out=tmp_path)["trials"]
    assert (trial["validation_score"], trial["score"]) == (None, 4)


def test_evaluations_allow_for_episodes_that_reach_the_time_limit(set_step_time):
    set_step_time(0.01)
    experiment = find_experiment("custom_env").from_settings({"env": ENV, "time": 60, "env.max_episode_steps": 100})
    assert (experiment.scoring_problem.episode_count, experiment.scoring_problem.validation_episode_count) == (10, 2)


def test_given_settings_are_kept_and_not_reported_as_chosen(set_step_time):
    set_step_time(0.01)
    task = define_task(time=30, train_batch_size=96, group_size=8)
    assert (task.learner["train_batch_size"], task.learner["num_envs"]) == (96, 8)
    assert "minibatch_size=32" in task.notices[-1]
    assert "train_batch_size" not in task.notices[-1]


@pytest.mark.parametrize(
    ("seconds", "settings", "expected"),
    [(1e-3, {}, (1, 1, "auto")), (0.04, {}, (1, 4, "eager")), (0.04, {"steps_per_update": 3}, (3, 1, "eager"))],
)
def test_sac_makes_more_updates_per_step_in_a_slower_simulator(seconds, settings, expected, set_step_time):
    set_step_time(seconds)
    learner = define_task(env=IMAGE_BANDIT, algo="sac", model="mlp", **settings).learner
    assert (learner["steps_per_update"], learner["updates_per_step"], learner["execution"]) == expected


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce"])
def test_few_steps_suffice_to_learn_in_two_processes(algo, set_step_time, tmp_path, capsys):
    set_step_time(0.01)
    summary = rlsuite.train("custom_env", env=ENV, algo=algo, steps=400, env_processes=2, out=tmp_path / "run")
    assert summary["trials"][0]["score"] == 1
    assert summary["trials"][0]["env_steps"] < 500
    assert "a step takes 10 ms" in capsys.readouterr().err
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["num_envs"] <= 8


@pytest.mark.parametrize(
    ("settings", "message"), [({"env": "CartPole-v1"}, "vectorized"), ({"workers": 1}, "drop one")]
)
def test_env_processes_is_refused_where_it_has_no_effect(settings, message):
    with pytest.raises(InputError, match=message):
        define_task(env_processes=2, **settings)
