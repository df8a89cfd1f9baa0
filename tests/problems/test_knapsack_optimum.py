import itertools
import json
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.envs.knapsack.instance import Instance
from rlsuite.envs.knapsack.settings import KnapsackSettings
from rlsuite.problems.instances import format_gap
from rlsuite.problems.knapsack import solver
from rlsuite.problems.knapsack.problem import KnapsackProblem
from rlsuite.problems.knapsack.solver import find_optimum

VARIANTS = ["binary", "bounded", "unbounded"]
# Long enough that no result depends on the machine's speed.
TIME_LIMIT = 600


def make_instance(items, capacity, variant="binary", limits=None):
    weights, values = ([Decimal(amount) for amount in column] for column in zip(*items, strict=True))
    return Instance(weights, values, Decimal(capacity), variant, limits)


NEAR_EQUAL_INSTANCE = make_instance(
    [
        (30000004, 20000003),
        (40000007, 40000018),
        (20000000, 30000011),
        (20000019, 30000004),
        (30000012, 20000018),
        (40000008, 30000008),
        (30000004, 20000018),
        (40000001, 40000008),
        (30000000, 30000016),
        (10000018, 30000012),
        (20000007, 30000005),
        (10000014, 30000006),
    ],
    120000076,
)


def enumerate_optimum(instance):
    packings = [(Fraction(0), Fraction(0))]
    capacity = Fraction(instance.capacity)
    for weight, value, limit in zip(instance.weights, instance.values, instance.compute_max_copies(), strict=True):
        options = [(Fraction(weight) * count, Fraction(value) * count) for count in range(limit + 1)]
        packings = [(w + dw, v + dv) for w, v in packings for dw, dv in options if w + dw <= capacity]
    return max(value for _, value in packings)


def tabulate_optimum(instance):
    """The textbook dynamic program over integer capacities, one copy at a time."""
    table = np.zeros(int(instance.capacity) + 1, np.int64)
    for weight, value, limit in zip(instance.weights, instance.values, instance.compute_max_copies(), strict=True):
        for _ in range(limit):
            table[int(weight) :] = np.maximum(table[int(weight) :], table[: -int(weight)] + int(value))
    return int(table[-1])


def assert_feasible(instance, optimum):
    assert all(0 <= count <= limit for count, limit in zip(optimum.counts, instance.compute_max_copies(), strict=True))
    assert instance.compute_weight(optimum.counts) <= instance.capacity
    assert instance.compute_value(optimum.counts) == optimum.value


def assert_proves(instance, expected):
    optimum = find_optimum(instance, TIME_LIMIT)
    assert_feasible(instance, optimum)
    assert (optimum.value, optimum.bound, optimum.proven) == (expected, expected, True)


@st.composite
def generate_near_equal_instances(draw):
    """Amounts are small multiples of a scale plus noise, with up to 40 digits."""
    rng, variant = random.Random(draw(st.integers(0, 2**32))), draw(st.sampled_from(VARIANTS))
    scale, exponent = draw(st.sampled_from([(1, 0), (10**7, 0), (10**8, -2), (2**53, 0), (10**38, -10), (10**38, -60)]))
    item_count, noise = rng.randint(1, 10 if variant == "binary" else 5), rng.choice([0, 2, 20])

    def draw_amount(low, high):
        return f"{rng.randint(low, high) * scale + rng.randint(0, noise)}e{exponent}"

    # A zero weight is invalid in the unbounded variant, and a tiny one makes enumeration infeasible.
    min_weight = 1 if variant == "unbounded" else 0
    items = [(draw_amount(min_weight, 4), draw_amount(0, 4)) for _ in range(item_count)]
    limits = [rng.randint(0, 4) for _ in items] if variant == "bounded" else None
    return make_instance(items, draw_amount(0, 12), variant, limits)


@st.composite
def generate_correlated_instances(draw):
    """Small integer weights, and limits on both sides of `MIN_RELAXED_LIMIT`."""
    rng, variant = random.Random(draw(st.integers(0, 2**32))), draw(st.sampled_from(VARIANTS))
    offset, noise, max_limit = rng.choice([-4, 0, 5]), rng.choice([0, 1, 10]), rng.choice([3, 25, 100])
    weights = [rng.randint(5, 60) for _ in range(rng.randint(2, 40 if variant == "binary" else 8))]
    items = [(weight, weight + offset + rng.randint(0, noise)) for weight in weights]
    limits = [rng.randint(1, max_limit) for _ in items] if variant == "bounded" else None
    return make_instance(items, rng.randint(1, sum(weights) * (1 if variant == "binary" else 12)), variant, limits)


def test_near_equal_items_have_the_true_optimum():
    assert_proves(NEAR_EQUAL_INSTANCE, 190000056)


@settings(max_examples=300)
@given(generate_near_equal_instances())
def test_optimum_equals_enumeration(instance):
    assert_proves(instance, enumerate_optimum(instance))


@settings(max_examples=300)
@given(generate_correlated_instances(), st.sampled_from([1, solver.MIN_PAIRING_STATES]))
def test_optimum_equals_tabulation(instance, min_pairing_states):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "MIN_PAIRING_STATES", min_pairing_states)
        assert_proves(instance, tabulate_optimum(instance))


@settings(max_examples=200)
@given(generate_correlated_instances(), st.integers(0, 30))
def test_search_stopped_by_deadline_brackets_optimum(instance, time_limit):
    with pytest.MonkeyPatch.context() as patch:
        # Each reading advances this clock by 1, so the search stops after a fixed number of steps.
        patch.setattr(solver, "time", type("Clock", (), {"monotonic": itertools.count().__next__}))
        optimum = find_optimum(instance, time_limit)
    assert_feasible(instance, optimum)
    greedy_value = instance.compute_value(instance.pack_by_ratio())
    assert greedy_value <= optimum.value <= tabulate_optimum(instance) <= optimum.bound


@pytest.mark.parametrize("limit_name", ["MAX_INT64_STATES", "MAX_HISTORY_NODES"])
def test_search_stopped_by_memory_limit_is_unproven(monkeypatch, limit_name):
    monkeypatch.setattr(solver, limit_name, 1)
    optimum = find_optimum(NEAR_EQUAL_INSTANCE, TIME_LIMIT)
    assert_feasible(NEAR_EQUAL_INSTANCE, optimum)
    assert optimum.value <= 190000056 <= optimum.bound
    assert not optimum.proven


def test_zero_time_limit_returns_greedy_and_dantzig_bound():
    optimum = find_optimum(make_instance([(6, 7), (5, 5), (5, 5)], 10), 0)
    assert (optimum.value, optimum.bound, optimum.proven) == (7, 11, False)


@pytest.mark.parametrize(("variant", "limits"), [("unbounded", None), ("bounded", [10**18] * 3)])
def test_huge_counts_are_proven(variant, limits):
    # Only the third item can use an odd capacity completely, and it loses as much as it gains.
    assert_proves(make_instance([(6, 6), (10, 10), (15, 14)], 10**18 + 1, variant, limits), 10**18)


@pytest.mark.parametrize("offset", [-100, 100])
def test_correlated_items_with_huge_limits_are_proven(offset):
    rng = random.Random(0)
    weights = [rng.randint(101, 1100) for _ in range(200)]
    limits = [rng.randint(1, 10**18) for _ in weights]
    instance = make_instance([(weight, weight + offset) for weight in weights], 3 * 10**22 + 7, "bounded", limits)
    optimum = find_optimum(instance, TIME_LIMIT)
    assert_feasible(instance, optimum)
    assert optimum.proven


@pytest.mark.parametrize("variant", VARIANTS)
def test_default_random_instances_are_proven_without_output(variant, capfd):
    instance = KnapsackSettings(seed=0).make_instance(variant)
    assert_proves(instance, tabulate_optimum(instance))
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("instance_class", ["uncorrelated", "weak", "strong"])
def test_generated_instances_are_proven_and_can_stop_training(instance_class):
    problem = KnapsackProblem("FreshKnapsack-v0", {"sizes": 25, "classes": instance_class}, episode_count=10)
    for instance in problem.generate_instances(seed=0, final=True):
        references = KnapsackProblem.compute_instance_references(instance, TIME_LIMIT)
        assert references["optimum_proven"]
        assert float(instance.compute_value(find_optimum(instance, TIME_LIMIT).counts)) == references["bound"]


def capture_report(capsys, instance, counts, references):
    KnapsackProblem.print_solution(instance, counts, json.loads(json.dumps(references)))
    return {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}


def test_miss_below_float_resolution_has_nonzero_gap(capsys):
    instance = make_instance([(1, 10**20), (1, 10**20 + 1)], 1)
    references = KnapsackProblem.compute_instance_references(instance, TIME_LIMIT)
    assert references["bound"] >= 10**20 + 1
    assert {f"Optimum: {10**20 + 1}", "Gap: 1e-18%"} <= capture_report(capsys, instance, [1, 0], references)
    assert "Gap: 0%" in capture_report(capsys, instance, [0, 1], references)


def test_bound_equal_only_as_float_is_unproven(capsys):
    instance = make_instance([(6, 7), (5, 5), (5, 5), (0, 10**20)], 10)
    references = KnapsackProblem.compute_instance_references(instance, 0)
    assert references["optimum_proven"] is False
    assert references["bound"] > references["optimum"]
    expected = f"Optimum: not proven in time; the solver found {10**20 + 7}, and the bound is {10**20 + 11}"
    assert expected in capture_report(capsys, instance, [1, 0, 0, 1], references)


def test_stored_references_without_details_are_recomputed(capsys, monkeypatch):
    monkeypatch.setattr("rlsuite.problems.knapsack.problem._RECOMPUTE_TIME_LIMIT", TIME_LIMIT)
    stored = {"optimum": 190000046.0, "optimum_proven": True, "bound": 190000046.0, "ratio_greedy": 1.0}
    assert "Optimum: 190000056" in capture_report(capsys, NEAR_EQUAL_INSTANCE, [0] * 12, stored)


@pytest.mark.parametrize(("score", "optimum", "expected"), [(0, 0, "0%"), (0.3, 0.3, "0%"), (10.0, 11.0, "9.09%")])
def test_gap_accepts_floats(score, optimum, expected):
    assert format_gap(score, optimum) == expected
