import os

import fake_envs
import gymnasium
import numpy as np
import pytest
from fake_envs import BrightSideWithSwitch, MaskedBanditPair, StepCounter

from rlsuite.core.worker_pool import WorkerError
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.envs.adapters.sharded import spread_envs


def collect_steps(create_env, process_count):
    with spread_envs(process_count), vectorize_env(create_env, 6) as env:
        collector = RolloutCollector(env, seed=3)
        policy = make_random_policy(env.single_action_space, np.random.default_rng(0))
        steps = list(collector.collect_steps(policy, 7))
        collector.reset_all_envs(group_size=2)
        steps += collector.collect_steps(policy, 3)
        return [(step.observations, step.rewards, step.done, step.next_observations, step.info) for step in steps]


@pytest.mark.parametrize(
    "create_env",
    [lambda: BrightSideWithSwitch(3), fake_envs.CueRecall, MaskedBanditPair, lambda: gymnasium.make("Taxi-v3")],
)
def test_steps_equal_those_of_one_process(create_env):
    np.testing.assert_equal(collect_steps(create_env, 2), collect_steps(create_env, 1))


def make_env_with_step(function):
    env = StepCounter()
    env.step = lambda action: (np.float32([0]), 0.0, True, False, {"result": function()})
    return env


def test_copies_run_in_other_processes_that_later_batches_reuse():
    process_ids = []
    for _ in range(2):
        with spread_envs(2), vectorize_env(lambda: make_env_with_step(os.getpid), 4) as env:
            collector = RolloutCollector(env, seed=0)
            list(collector.collect_steps(lambda *_: (np.zeros(4, int), None), 1))
            process_ids.append(collector.pop_episode_stats()["result"].tolist())
    assert process_ids[0] == process_ids[1]
    assert len({*process_ids[0], os.getpid()}) == 3


@pytest.mark.parametrize(
    ("function", "message"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: os._exit(3), "process has ended")]
)
def test_failure_in_a_process_is_raised_and_later_batches_work(function, message):
    with spread_envs(2):
        with vectorize_env(lambda: make_env_with_step(function), 2) as env, pytest.raises(WorkerError, match=message):
            env.reset(seed=0)
            env.step([0, 0])
        with make_vector_env(f"{fake_envs.__file__}:StepCounter", 2, {"reward": 4}) as env:
            env.reset(seed=0)
            assert env.step([0, 0])[1].tolist() == [4, 4]
