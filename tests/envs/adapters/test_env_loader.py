"""Third-party environments by name or file: loading, step limits and closing."""

from functools import partial

import numpy as np
import pytest
from fake_envs import StepCounter
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from user_env_files import write_user_env

from rlsuite.core.spaces import get_observation_state
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes

ZERO_POLICY = make_rule_policy(lambda observations: np.zeros(len(observations), int))


def test_annotation_may_name_type_checking_import(tmp_path):
    name = write_user_env(tmp_path, "def __init__(self, config: OnlyForMypy) -> None: self.offset = config['offset']")
    assert make_vector_env(name, 1, {"offset": 3}).reset(seed=0)[0].sum() == 7


def test_async_vector_env_imports_user_file_in_subprocesses(tmp_path):
    module_body = """
        class Vector(gymnasium.vector.AsyncVectorEnv):
            def __init__(self, num_envs):
                super().__init__([Env] * num_envs)
    """
    with make_vector_env(write_user_env(tmp_path, module_body=module_body).replace(":Env", ":Vector"), 2) as env:
        results = run_episodes(env, make_rule_policy(lambda observations: observations.argmin(1)), seed=0)
    assert results.returns.tolist() == [10, 10]


def test_mask_is_read_from_info():
    observations, _ = make_vector_env("Taxi-v3", 2).reset(seed=0)
    assert (observations["state"].sum(1).tolist(), observations["action_mask"].all()) == ([1, 1], False)


def test_vector_entry_point_is_preferred():
    assert isinstance(make_vector_env("CartPole-v1", 2), VectorEnvAdapter)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_transitions_exclude_autoreset_steps(mode):
    creators = [partial(StepCounter, 2), partial(StepCounter, 3)]
    collector = RolloutCollector(VectorEnvAdapter(2, lambda _: SyncVectorEnv(creators, autoreset_mode=mode)), 0)
    for step in collector.collect_steps(ZERO_POLICY, 14):
        assert (step.next_observations == step.observations + 1)[step.active_mask].all()
        assert (step.rewards == 1)[step.active_mask].all()
    episodes = collector.pop_episode_stats()
    assert (set(episodes["length"]), episodes["return"].tolist()) == ({2, 3}, episodes["length"].tolist())


def test_default_step_limit_truncates_endless_episode():
    assert run_episodes(SerialVectorEnv(1, partial(StepCounter, 10**9)), ZERO_POLICY, 0).lengths.tolist() == [10_000]


@pytest.mark.parametrize("name", ["mpe2.simple_push_v3", "or_gym:PortfolioOpt-v0", "CartPole-v1"])
def test_max_episode_steps_applies_to_every_adapter(name):
    with make_vector_env(name, 2, {"max_episode_steps": "3"}) as env:
        results = run_episodes(env, make_rule_policy(lambda _: env.action_space.sample()), seed=0)
    assert results.lengths.tolist() == [3, 3]


def test_created_envs_are_closed_if_later_constructor_raises():
    created_envs = []

    class LimitedEnv(StepCounter):
        def __init__(self):
            if len(created_envs) == 2:
                raise ConnectionError
            created_envs.append(self)

        def close(self):
            self.is_closed = True

    with pytest.raises(ConnectionError):
        SerialVectorEnv(3, LimitedEnv)
    assert [env.is_closed for env in created_envs] == [True, True]


def test_or_gym_envs_share_instance_and_preserve_global_rng():
    rng_state = np.random.get_state()[1].copy()
    first, second = (get_observation_state(make_env("or_gym:Knapsack-v0").reset(seed=seed)[0]) for seed in (1, 2))
    assert np.array_equal(first, second)
    assert np.array_equal(np.random.get_state()[1], rng_state)


def test_or_gymnasium_settings_are_refused_by_name():
    with pytest.raises(InputError, match=r"env\.lead_time would have no effect"):
        make_vector_env("or_gymnasium:Newsvendor-v0", 1, {"lead_time": 2})
