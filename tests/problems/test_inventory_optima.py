import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.inventory.lost_sales import LostSalesSettings
from rlsuite.envs.inventory.newsvendor import NewsvendorSettings
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.inventory.lost_sales import LostSalesProblem
from rlsuite.problems.inventory.markov_chain import compute_optimal_cost, compute_policy_cost
from rlsuite.problems.inventory.newsvendor import compute_optimal_orders
from rlsuite.problems.inventory.profit_bound import compute_profit_bounds


# The optimal costs that Zipkin (2008) reports, which have two decimals.
@pytest.mark.parametrize(("penalty", "lead_time", "expected"), [(4, 1, 4.04), (4, 2, 4.40), (9, 3, 6.53), (9, 4, 6.84)])
def test_value_iteration_gives_the_published_optimum(penalty, lead_time, expected):
    cost = compute_optimal_cost(LostSalesSettings(penalty=penalty, lead_time=lead_time))
    assert cost == pytest.approx(expected, abs=0.005)


def test_large_instance_has_no_optimum():
    assert compute_optimal_cost(LostSalesSettings(lead_time=100)) is None


@pytest.mark.parametrize(("lead_time", "distribution"), [(1, "poisson"), (3, "poisson"), (2, "geometric")])
def test_markov_chain_agrees_with_the_environment(lead_time, distribution):
    config = {"lead_time": lead_time, "distribution": distribution, "periods": 500}

    def select_orders(states):
        # The weights make the order depend on each column in another way.
        return np.clip(6 * lead_time + 4 - states @ np.linspace(0.7, 1.2, lead_time), 0, 8).astype(int)

    costs = []
    env = make_vector_env("LostSales-v0", 400, config)
    run_episodes(env, make_rule_policy(select_orders), 0, on_step=lambda step: costs.append(-step.rewards))
    exact_cost = compute_policy_cost(LostSalesSettings(**config), select_orders)
    assert exact_cost == pytest.approx(np.mean(costs[20:]), rel=0.015)
    assert exact_cost > compute_optimal_cost(LostSalesSettings(**config))


def test_policy_whose_stock_grows_has_no_exact_cost():
    assert compute_policy_cost(LostSalesSettings(), lambda states: np.full(len(states), 6)) is None


def test_tuned_rules_reach_the_best_costs_of_their_families():
    problem = LostSalesProblem("LostSales-v0", {"lead_time": 2, "periods": 200}, episode_count=100)
    details = problem.compute_references(0)["details"]
    costs = [-details[name]["exact_score"] for name in ("base_stock", "capped_base_stock")]
    assert costs == pytest.approx([6.316, 6.119], abs=0.02)
    constant = details["constant_order"]
    assert constant["fill_rate"] == pytest.approx(constant["parameters"][0] / 5, abs=0.01)
    # The cost is the stock, plus 9 for each unit of the mean demand of 5 that is not filled.
    assert -constant["score"] == pytest.approx(constant["mean_stock"] + 45 * (1 - constant["fill_rate"]), rel=0.02)


@pytest.mark.parametrize("backlog", [False, True])
def test_profit_bound_equals_the_best_of_all_order_sequences(backlog):
    config = {"I0": [1, 1], "c": [2, 2], "L": [1, 0], "h": [0.3, 0.1], "r": [1, 0.7, 0.4], "k": [0.5, 0.2, 0.1]}
    config |= {"periods": 4, "dist": 5, "user_D": [2, 2, 0, 3], "backlog": backlog}
    sequences = np.array(list(itertools.product(range(3), repeat=8))).reshape(-1, 4, 2)
    env = make_vector_env("InvManagement-v1", len(sequences), config)
    env.reset(seed=0)
    profits = sum(env.step(sequences[:, period])[1] for period in range(4))
    assert compute_profit_bounds(env.settings, env.demands[:1]) == pytest.approx([profits.max()])


@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**32), lead_times=st.lists(st.integers(0, 9), min_size=3, max_size=3), backlog=st.booleans()
)
def test_no_policy_exceeds_the_profit_bound(seed, lead_times, backlog):
    env = make_vector_env("InvManagement-v1", 2, {"periods": 8, "L": lead_times, "c": [25] * 3, "backlog": backlog})
    returns = run_episodes(env, make_random_policy(env.single_action_space, np.random.default_rng(seed)), seed).returns
    assert (returns <= compute_profit_bounds(env.settings, env.demands) + 1e-6).all()


@pytest.mark.parametrize("purchase_cost", ["or_gym", "per_unit"])
def test_optimal_newsvendor_order_maximises_the_expected_profit(purchase_cost):
    price, cost, holding_cost, penalty, mean = parameters = [30, 4, 2, 5, 12]
    orders, demands = np.arange(0, 30, 0.01)[:, None], np.arange(80)
    expired, lost = np.maximum(orders - demands, 0), np.maximum(demands - orders, 0)
    purchases = cost * orders * (expired if purchase_cost == "or_gym" else 1)
    profits = price * (orders - expired) - purchases - holding_cost * expired - penalty * lost
    expected = orders[(profits @ stats.poisson.pmf(demands, mean)).argmax()]
    actual = compute_optimal_orders(NewsvendorSettings(purchase_cost=purchase_cost), np.array([parameters]))
    assert actual == pytest.approx(expected, abs=0.01)
