import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.inventory.forecast import Forecaster
from rlsuite.envs.inventory.history import generate_weekly_demands
from rlsuite.errors import InputError


def test_order_arrives_after_the_lead_time():
    env = make_env("LostSales-v0", lead_time=2, penalty=9, periods=4)
    env.reset(seed=0)
    env.batch.demands[0] = [1, 2, 3, 9]
    results = [env.step(order) for order in (7, 4, 1, 0)]
    assert [result[0].tolist() for result in results] == [[0, 7], [7, 4], [8, 1], [1, 0]]
    assert [result[1] for result in results] == [-9, -18, -4, -9]
    assert [result[2:4] for result in results] == [(False, False)] * 3 + [(False, True)]


@given(lead_time=st.integers(1, 6), orders=st.lists(st.integers(0, 15), max_size=30), seed=st.integers(0, 2**32))
def test_every_ordered_unit_is_sold_held_or_in_transit(lead_time, orders, seed):
    env = make_env("LostSales-v0", lead_time=lead_time)
    (observation, _), sold = env.reset(seed=seed), 0
    for order in orders:
        observation, *_, info = env.step(order)
        sold += info["filled"]
    assert observation.shape == (lead_time,)
    assert observation.sum() + sold == sum(orders)


@pytest.mark.parametrize("name", ["LostSales-v0", "DemandHistory-v0", "Newsvendor-v0", "InvManagement-v0"])
def test_group_shares_its_demands(name):
    env = make_vector_env(name, 4)
    env.restart_in_groups(2)
    assert (env.demands[0] == env.demands[1]).all()
    assert (env.demands[0] != env.demands[2]).any()


def test_forecast_follows_weekdays_closed_days_and_trend():
    means = np.resize([10, 10, 10, 20, 40, 30, 0], 365) * np.linspace(1, 3, 365)
    demands = np.random.default_rng(0).poisson(means[:358]).astype(float)
    forecaster = Forecaster.fit_history(demands)
    assert len(forecaster.seasonal_factors) == 7
    np.testing.assert_allclose(forecaster.compute_forecasts(demands, 7)[1][-1], means[358:], rtol=0.1)


def test_no_cycle_is_found_in_stationary_demand():
    assert len(Forecaster.fit_history(np.random.default_rng(0).poisson(5, 300).astype(float)).seasonal_factors) == 1


@pytest.mark.parametrize(("part", "same_step_count"), [("resampled", 60), ("earlier", 60), ("later", 8)])
def test_later_demand_is_unseen_until_it_occurs(part, same_step_count):
    history, trajectories = generate_weekly_demands(80, seed=1), []
    for demands in (history, history[:60] + [500.5] * 20):
        env = make_env("DemandHistory-v0", history=demands, part=part)
        first_observation, _ = env.reset(seed=0)
        trajectories.append([first_observation, [env.step([1])[:2] for _ in range(same_step_count)]])
    np.testing.assert_equal(*trajectories)


@given(
    history=st.lists(st.sampled_from([0, 0, 0, 1, 2.5, 1e9]), min_size=30, max_size=60).filter(lambda x: any(x[:21]))
)
def test_any_history_gives_valid_observations(history):
    env = make_env("DemandHistory-v0", history=history, lead_time=2)
    env.reset(seed=0)
    assert all(env.step([1])[0] in env.observation_space for _ in range(20))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"history": [1] * 20}, "needs 21 for training"),
        ({"history": [0] * 99}, "no demand"),
        ({"training_periods": 728}, "leaves none"),
        ({"season_length": 365}, "must fit 3 times"),
    ],
)
def test_unusable_history_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        make_vector_env("DemandHistory-v0", 1, config)
