from functools import cache

import numpy as np
import pytest
from bin_packing_strategies import env_configs
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.problems.bin_packing.bound import compute_min_bin_counts
from rlsuite.problems.bin_packing.plot import record_packing
from rlsuite.problems.bin_packing.problem import BinPackingProblem
from rlsuite.problems.bin_packing.rules import select_best_fit, select_sum_of_squares
from rlsuite.problems.comparison import BaselineResults


def compute_sum_of_squares(counts, level, size):
    """Return the sum after an item of `size` joins a bin at `level`."""
    return sum((count - (index == level) + (index == level + size)) ** 2 for index, count in enumerate(counts) if index)


@cache
def count_optimal_bins(sizes, free_spaces, capacity):
    """Search all placements of `sizes`, given the open bins' `free_spaces`."""
    if not sizes:
        return len(free_spaces)
    options = [
        (*free_spaces[:index], free_space - sizes[0], *free_spaces[index + 1 :])
        for index, free_space in enumerate((*free_spaces, capacity))
        if free_space >= sizes[0]
    ]
    return min(count_optimal_bins(sizes[1:], tuple(sorted(option)), capacity) for option in options)


@settings(max_examples=25)
@given(env_config=env_configs(), seed=st.integers(0, 2**32))
def test_rules_match_their_definitions(env_config, seed):
    env = make_vector_env("BinPacking-v0", 2, env_config)
    policy = make_random_policy(env.single_action_space, np.random.default_rng(seed))
    for step in RolloutCollector(env, seed).finish_episodes(policy):
        *counts, size, _ = step.observations["state"][1].astype(int).tolist()
        levels = np.flatnonzero(step.observations["action_mask"][1]).tolist()
        assert select_best_fit(step.observations)[1] == max(levels)
        sums = {level: compute_sum_of_squares(counts, level, size) for level in reversed(levels)}
        assert select_sum_of_squares(step.observations)[1] == min(sums, key=sums.get)


@settings(max_examples=25)
@given(env_config=env_configs(max_step_limit=9), seed=st.integers(0, 2**32))
def test_bound_is_at_most_the_optimum_and_within_one_bin(env_config, seed):
    env, capacity = make_vector_env("BinPacking-v0", 3, env_config), env_config["bin_capacity"]
    env.reset(seed=seed)
    optima = [count_optimal_bins(tuple(sizes), (), capacity) for sizes in env.items.tolist()]
    assert set(optima - compute_min_bin_counts(env.items, capacity)) <= {0, 1}


def test_bound_counts_space_that_no_item_can_fill():
    # A bin of 9 holds four items of size 2, so their total size of 18 does not fit in two.
    assert compute_min_bin_counts(np.array([[2] * 9, [3] * 9]), 9).tolist() == [3, 3]


def test_rules_and_bound_are_scored_on_the_policys_items(capsys):
    problem = BinPackingProblem("BinPacking-v4", {}, episode_count=50)
    references = problem.compute_references(3)
    metrics = problem.evaluate(make_rule_policy(select_best_fit), 3, final=True)
    assert metrics["score"] == references["best_fit"] < references["sum_of_squares"] < references["offline_bound"] < 0
    assert metrics["comparisons"]["best_fit"]["interval"] == [0, 0]
    assert metrics["comparisons"]["sum_of_squares"]["interval"][1] < 0
    bound_bins = references["details"]["offline_bound"]["bins"]
    assert 9 * (metrics["bins"] - bound_bins) == pytest.approx(references["offline_bound"] - metrics["score"])

    comparisons = BaselineResults({"own": [0] * 50}).compare_policy(metrics)["comparisons"]
    assert list(comparisons) == ["best_fit", "sum_of_squares", "own"]
    problem.print_report(metrics | {"references": references})
    assert f"{references['offline_bound']:.2f}" in capsys.readouterr().out


def test_recorded_packing_has_each_bins_items():
    env_config = {"item_sizes": [2], "item_probs": [1], "step_limit": 6}
    assert record_packing("BinPacking-v0", env_config, make_rule_policy(select_best_fit), 0) == [[2] * 4, [2] * 2]
