from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.batched import DEFAULT_MAX_EPISODE_STEPS
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.errors import InputError
from rlsuite.problems.instances import InfeasibleSolutionError
from rlsuite.problems.knapsack.options import WORKED_EXAMPLE
from rlsuite.problems.knapsack.problem import FixedKnapsackProblem, KnapsackProblem
from rlsuite.reporting.solve import solve_input

BINARY = Instance([Decimal("0.1"), Decimal("0.2")], [Decimal(1), Decimal(5)], Decimal("0.3"))
BOUNDED, UNBOUNDED = replace(BINARY, variant="bounded", limits=[2, 1]), replace(BINARY, variant="unbounded")


def compute_uniform_logits(observations):
    return np.where(observations["action_mask"], 0.0, -np.inf)


@pytest.mark.parametrize(
    ("instance", "counts", "value"), [(BINARY, [1, 1], 6), (BOUNDED, [2, 0], 2), (UNBOUNDED, [3, 0], 3)]
)
def test_feasible_packing_is_scored_exactly(instance, counts, value):
    # In floating point, 0.1 + 0.2 and 3 * 0.1 both exceed 0.3.
    assert KnapsackProblem.score_solution(instance, counts) == value


@pytest.mark.parametrize(
    ("instance", "counts", "message"),
    [
        (BINARY, [1], "1 counts for 2 items"),
        (BINARY, [2, 0], "2 copies of item 0"),
        (BOUNDED, [3, 0], "3 copies of item 0"),
        (UNBOUNDED, [-1, 2], "-1 copies of item 0"),
        (UNBOUNDED, [0, 1.5], "1.5 copies of item 1"),
        (UNBOUNDED, [2, 1], "weight 0.4 exceeds the capacity 0.3"),
        (replace(BINARY, capacity=Decimal("0.2" + "9" * 35)), [1, 1], "exceeds the capacity"),
    ],
)
def test_infeasible_packing_is_rejected(instance, counts, message):
    with pytest.raises(InfeasibleSolutionError, match=message):
        KnapsackProblem.check_solution(instance, counts)


def test_report_checks_packing_before_printing(capsys):
    problem = FixedKnapsackProblem("Knapsack-v0", WORKED_EXAMPLE, solver_time=5)
    metrics = {"counts": [0, 0, 0, 0, 4], "references": problem.compute_references(seed=0), "illegal_actions": 0}
    with pytest.raises(InfeasibleSolutionError):
        problem.print_report(metrics)
    assert capsys.readouterr().out == ""


def test_illegal_action_is_counted_and_not_packed():
    problem = FixedKnapsackProblem("Knapsack-v0", WORKED_EXAMPLE | {"mask": False}, solver_time=0)
    metrics = problem.evaluate(make_rule_policy(lambda _: np.array([1])), seed=0, final=True)
    assert metrics == {"score": 4, "episode_scores": [4], "counts": [0, 1, 0, 0, 0], "illegal_actions": 1}


def test_packing_is_not_truncated_by_default_step_limit():
    item_count = DEFAULT_MAX_EPISODE_STEPS + 1
    instance = Instance([Decimal(1)] * item_count, [Decimal(1)] * item_count, Decimal(item_count))
    assert sum(KnapsackProblem.solve_instance(instance, compute_uniform_logits)) == item_count


def test_solve_requires_an_input_flag(tmp_path):
    with pytest.raises(InputError, match=r"--items.* is required"):
        solve_input("run", {"rollouts": "2"}, as_json=False)
