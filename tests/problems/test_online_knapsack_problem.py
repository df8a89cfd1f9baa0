import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.envs import make_vector_env
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.comparison import print_comparisons
from rlsuite.problems.knapsack.online import (
    OnlineKnapsackProblem,
    choose_episode_count,
    make_threshold_rule,
    tune_threshold,
)

# Only one item fits, so the best rule waits for the one that is worth 9.
TWO_ITEMS = {"item_weights": [1, 1], "item_values": [1, 9], "item_limits": [1, 1], "max_weight": 1, "step_limit": 20}


@settings(max_examples=10)
@given(items=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6), seed=st.integers(0, 99))
def test_tuned_threshold_has_the_best_return_in_the_environment(items, seed):
    weights, values = map(list, zip(*items, strict=True))
    env_config = {"item_weights": weights, "item_values": values, "max_weight": 12, "step_limit": 8}
    env, states = make_vector_env("Knapsack-v3", 20, env_config | {"end_when_full": False}), []
    run_episodes(env, make_threshold_rule(0), seed, on_step=lambda step: states.append(step.observations["state"]))
    ratios = [tune_threshold(np.array(states), 12), *(value / weight for weight, value in items if weight)]
    returns = [run_episodes(env, make_threshold_rule(ratio), seed).returns.sum() for ratio in ratios]
    assert returns[0] == max(returns)


def test_search_refines_a_threshold_between_grid_points():
    # Each episode offers the values 1 to 500 in rising order, and three items fit.
    states = np.float32([[[0, 0, 1, value]] for value in range(1, 501)])
    assert tune_threshold(states, 3) == 498


def test_users_experiment_reports_the_rule_even_without_a_mask():
    class OwnKnapsack(Experiment):
        def define(self):
            return Task("Knapsack-v3", TWO_ITEMS | {"mask": False})

    assert OwnKnapsack.from_settings({}).references(0)["tuned_threshold"] == 9


def test_comparison_prints_for_a_run_whose_stored_references_lack_the_rule(capsys):
    metrics = OnlineKnapsackProblem("Knapsack-v3", TWO_ITEMS).evaluate(make_threshold_rule(0), 0, final=True)
    print_comparisons(metrics | {"references": {"random": 5}})
    assert "Policy minus tuned_threshold (9): -" in capsys.readouterr().out


def test_large_knapsacks_get_fewer_episodes():
    env_configs = [{}, {"N": 2000}, {"step_limit": 1000}, {"N": 100_000}]
    assert list(map(choose_episode_count, env_configs)) == [10_000, 1000, 500, 100]
