import json
from dataclasses import replace
from decimal import Decimal

import pytest
from experiment_helpers import build_learner, train_learner
from hypothesis import given
from hypothesis import strategies as st
from learner_helpers import save_policy

import rlsuite
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.errors import InputError
from rlsuite.experiments.knapsack_general import KnapsackGeneral
from rlsuite.problems.knapsack.problem import KnapsackProblem
from rlsuite.problems.knapsack.solver import find_optimum

solve_instance = KnapsackProblem.solve_instance
ITEM_LISTS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=25)


@pytest.fixture(scope="module")
def trial_directory(tmp_path_factory):
    directory, experiment = tmp_path_factory.mktemp("general"), KnapsackGeneral.from_settings({})
    learner, collector = build_learner(experiment)
    train_learner(learner, collector, 100_000)
    save_policy(directory, learner.spec, learner.policy.get_weights(), experiment.task.env, experiment.task.env_config)
    return directory


@pytest.fixture(scope="module")
def compute_logits(trial_directory):
    return rlsuite.load_policy(trial_directory).compute_logits


def make_instance(items, capacity):
    return Instance([Decimal(weight) for weight, _ in items], [Decimal(value) for _, value in items], Decimal(capacity))


@given(ITEM_LISTS, st.integers(0, 120), st.sampled_from([1, 6]), st.randoms(), st.sampled_from(["0.001", "7", "1e12"]))
def test_value_is_invariant_to_item_order_and_units(compute_logits, items, capacity, rollout_count, rng, unit):
    instance = make_instance(items, capacity)
    counts = solve_instance(instance, compute_logits, rollout_count)
    assert instance.compute_weight(counts) <= capacity
    rng.shuffle(items)
    weight_scale, value_scale = Decimal(unit), Decimal("0.3")
    scaled_items = [(weight * weight_scale, value * value_scale) for weight, value in items]
    scaled_instance = make_instance(scaled_items, capacity * weight_scale)
    scaled_counts = solve_instance(scaled_instance, compute_logits, rollout_count)
    assert scaled_instance.compute_value(scaled_counts) == instance.compute_value(counts) * value_scale


@given(ITEM_LISTS.map(lambda items: items[:6]), st.integers(0, 60))
def test_exhaustive_beam_finds_optimum(compute_logits, items, capacity):
    instance = make_instance(items, capacity)
    assert instance.compute_value(solve_instance(instance, compute_logits, 65)) == find_optimum(instance, 5).value


def test_bounded_instance_packs_multiple_copies(compute_logits):
    instance = replace(make_instance([(1, 5), (9, 1)], 4), variant="bounded", limits=[3, 1])
    assert solve_instance(instance, compute_logits) == [3, 0]


@given(st.integers(1, 40), st.integers(0, 45))
def test_bundles_represent_every_count(compute_logits, limit, capacity):
    instance = replace(make_instance([(1, 5), (1, 0)], capacity), variant="bounded", limits=[limit, 1])
    assert solve_instance(instance, compute_logits, 65) == [min(limit, capacity), 0]


def test_sizes_above_limits_are_rejected(compute_logits):
    with pytest.raises(InputError, match="limit is 100,000"):
        solve_instance(replace(make_instance([(1, 1)] * 4000, 10**9), variant="unbounded"), compute_logits)
    with pytest.raises(InputError, match="try --rollouts 5000"):
        solve_instance(make_instance([(1, 1)] * 200, 9), compute_logits, 5001)


def test_cli_prints_json_line_or_packing_per_file(trial_directory, run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("name,weight,value\nbig,6,7\nleft,5,5\nright,5,5\n")
    (tmp_path / "b.kp").write_text("1 3\n9 11\n")
    flags = ["--items", "a.csv", "b.kp", "--capacity", "10", "--rollouts", "8"]
    first, second = map(json.loads, run_cli("solve", trial_directory, *flags, "--json").stdout.splitlines())
    assert [first[key] for key in ("value", "weight", "counts", "optimum")] == [10, 10, [0, 1, 1], 10]
    assert (second["counts"], second["optimum"]) == ([0], 0)
    output = run_cli("solve", trial_directory, *flags, "--no-optimum").stdout
    assert "right" in output
    assert "Optimum" not in output


def test_missing_file_fails_before_any_output(trial_directory, run_cli, tmp_path):
    (tmp_path / "a.kp").write_text("1 3\n9 1\n")
    result = run_cli("solve", trial_directory, "--items", "a.kp", "missing.kp")
    assert (result.returncode, result.stdout) == (2, "")
    assert "missing.kp" in result.stderr
