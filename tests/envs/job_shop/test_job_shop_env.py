import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from job_shop_helpers import ENV_CONFIGS, make_instance

from rlsuite.core.spaces import sample_random_actions
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.job_shop.env import FixedJobShop
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.job_shop.problem import JobShopProblem


def make_env(*jobs, releases=None):
    env = FixedJobShop(1, make_instance(*jobs, releases=releases).shop)
    return env, env.reset(seed=0)[0]


@given(ENV_CONFIGS, st.integers(0, 2**32))
def test_random_episodes_give_feasible_schedules_and_valid_observations(env_config, seed):
    problem = JobShopProblem("JobShop-v0", env_config, episode_count=3)
    rng, space = np.random.default_rng(seed), problem.make_env(final=True)

    def select_actions(observations):
        assert observations in space.observation_space
        return sample_random_actions(space.single_action_space, observations, rng)

    # The final evaluation checks each schedule, and a validation trusts the environment's makespan.
    metrics = problem.evaluate(make_rule_policy(select_actions), seed, final=True)
    rng = np.random.default_rng(seed)
    assert problem.evaluate(make_rule_policy(select_actions), seed, final=False)["score"] == pytest.approx(
        metrics["score"]
    )
    assert metrics["illegal_actions"] == 0


def test_return_is_first_bound_minus_makespan_in_mean_durations():
    env = make_vector_env("JobShop-v0", 4, {"jobs": 6, "machines": 4})
    env.reset(seed=3)
    bounds, units = env.shops["bound"].copy(), env.shops["mean_duration"].copy()
    results = run_episodes(env, make_random_policy(env.single_action_space, np.random.default_rng(0)), seed=3)
    np.testing.assert_allclose(results.returns, (bounds - results.final_info["makespan"]) / units)
    assert (results.returns < 0).any()


@pytest.mark.parametrize(("release", "expected_count"), [(4, 2), (5, 1)])
def test_job_is_candidate_only_if_it_arrives_before_another_could_end(release, expected_count):
    _, observations = make_env([{0: 5}], [{0: 1}], releases=[0, release])
    assert observations["action_mask"].sum() == expected_count


def test_machine_waits_for_selected_job():
    env, _ = make_env([{0: 5}], [{0: 1}, {1: 9}], releases=[0, 2])
    _, _, terminated, _, info = env.step([1])
    assert (terminated[0], info["makespan"][0]) == (True, 12)
    assert env.get_schedule(0) == ([[3], [2, 3]], [[0], [0, 1]])


def test_illegal_action_takes_first_candidate():
    env, observations = make_env([{0: 2}], [{0: 3}], [{1: 1}])
    assert observations["action_mask"].tolist() == [[1, 1, 0]]
    assert env.step([2])[4]["illegal_action"].tolist() == [True]
    assert env.get_schedule(0)[0] == [[0], [2], [0]]


def test_waiting_job_moves_to_machine_on_which_it_ends_first():
    env, _ = make_env([{0: 5}], [{0: 2, 1: 3}])
    env.step([0])
    assert env.get_schedule(0) == ([[0], [0]], [[0], [1]])


def test_candidates_beyond_limit_are_those_with_least_work():
    env = make_vector_env("JobShop-v0", 1, {"jobs": 9, "machines": 1, "candidates": 2})
    durations = np.sort(env.reset(seed=0) and env.get_shop(0).option_durations)
    run_episodes(env, make_rule_policy(lambda _: np.zeros(1, int)), seed=0)
    assert env.get_shop(0).option_durations[env.list_dispatches(0)[0][0]] == durations[-1]


@given(st.integers(0, 2**32), st.sampled_from([0, 0.5]))
def test_observations_reveal_no_duration_before_its_operation_ends(seed, alternative_probability):
    env_config = {"jobs": 8, "machines": 4, "duration_noise": 0.3, "alternative_probability": alternative_probability}
    env, rng = make_vector_env("JobShop-v0", 2, env_config), np.random.default_rng(seed)
    env.reset(seed=seed)
    env.restart_in_groups(2)
    operation = rng.choice(np.flatnonzero(env.operations["rank"][0] < 0))
    env.operations["noise_factor"][1, operation] *= 3
    observations, terminated = env.observe(), np.zeros(2, bool)
    while not terminated.any():
        record = env.operations[0, operation]
        if record["rank"] >= 0 and record["end"] <= env.shops["time"].max():
            break
        for array in (observations["action_mask"], *observations["state"].values()):
            np.testing.assert_array_equal(array[0], array[1])
        action = sample_random_actions(env.single_action_space, observations, rng)[0]
        observations, _, terminated, _, _ = env.step([action, action])


def test_noise_has_stated_mean_and_standard_deviation():
    env = make_vector_env("JobShop-v0", 1, {"jobs": 500, "machines": 20, "duration_noise": 0.3})
    env.reset(seed=0)
    ratios = env.get_shop(0, with_noise=True).option_durations / env.get_shop(0).option_durations
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.3), abs=0.01)


def test_irregular_settings_take_effect():
    probabilities = dict.fromkeys(["skip_probability", "revisit_probability", "alternative_probability"], 0.3)
    env = make_vector_env("JobShop-v0", 1, probabilities | {"release_spread": 0.5})
    env.reset(seed=0)
    shop = env.get_shop(0)
    routes = np.split(shop.option_machines[shop.option_offsets[:-1]], shop.job_offsets[1:-1])
    assert 170 < shop.operation_count < 250 < len(shop.option_machines)
    assert any(len(set(route)) < len(route) for route in routes)
    assert 100 < shop.releases.max() < 400


@pytest.mark.parametrize(
    ("env_config", "message"),
    [({"jobs": "9,3"}, "jobs=9,3"), ({"machines": 0}, "machines"), ({"jobs": 5001, "machines": 20}, "100,000")],
)
def test_invalid_size_is_rejected(env_config, message):
    with pytest.raises(InputError, match=message):
        make_vector_env("JobShop-v0", 1, env_config)
