import csv
import json
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from job_shop_helpers import draw_instance, make_instance

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.problems.job_shop import dispatching
from rlsuite.problems.job_shop.instance import compute_makespan
from rlsuite.problems.job_shop.problem import JobShopProblem
from rlsuite.problems.job_shop.solving import JobsSolver, JobsSolverSettings
from rlsuite.reporting.export import export_onnx
from rlsuite.reporting.solve import solve_input

(SHIPPED_POLICY,) = JobsSolver.shipped_policies
ORDERS = """job,step,machine,duration,release
=1+1,20,$drill$,0.2,
=1+1,10,saw,0.1,
<b>,1,saw,1.5,0.5
"""


@pytest.fixture(scope="module")
def policy():
    return rlsuite.load_policy(SHIPPED_POLICY)


def print_results(policy, as_json=False, **flags):
    JobsSolver(JobsSolverSettings.from_mapping(flags)).print_results([policy], as_json)


def test_shipped_policy_is_small_and_beats_every_rule(policy):
    assert sum(path.stat().st_size for path in SHIPPED_POLICY.rglob("*")) < 10**6
    problem = JobShopProblem("JobShop-v0", {"jobs": 30, "machines": 20}, episode_count=10, solver_time=0)
    best_rule_score = max(score for name, score in problem.compute_references(TEST_SEED).items() if name != "details")
    assert problem.evaluate(policy.select_actions, TEST_SEED, final=True)["score"] > 0.94 * best_rule_score


@settings(max_examples=25)
@given(draw_instance(), st.sampled_from([1, 5]), st.sampled_from(["0.001", "7", "1e12"]))
def test_schedule_is_feasible_and_independent_of_unit(policy, instance, rollout_count, unit):
    schedule = JobShopProblem.solve_instance(instance, policy.compute_logits, rollout_count)
    JobShopProblem.check_solution(instance, schedule)
    jobs = ([{m: time * Decimal(unit) for m, time in operation.items()} for operation in job] for job in instance.jobs)
    scaled = make_instance(*jobs, releases=[release * Decimal(unit) for release in instance.releases])
    scaled_schedule = JobShopProblem.solve_instance(scaled, policy.compute_logits, rollout_count)
    assert compute_makespan(scaled, scaled_schedule) == compute_makespan(instance, schedule) * Decimal(unit)


@pytest.mark.parametrize("batch_operations", [1000, 10**6])
def test_more_rollouts_shorten_makespan(policy, monkeypatch, batch_operations):
    monkeypatch.setattr(dispatching, "_MAX_BATCH_OPERATIONS", batch_operations)
    instances = JobShopProblem("JobShop-v0", {"jobs": 10, "machines": 10}, 4).generate_instances(0, final=True)
    greedy, sampled = (
        np.array(
            [
                JobShopProblem.score_solution(shop, JobShopProblem.solve_instance(shop, policy.compute_logits, count))
                for shop in instances
            ]
        )
        for count in (1, 32)
    )
    assert (sampled >= greedy).all() and sampled.sum() > greedy.sum()


def test_cli_writes_json_csv_and_chart_with_names_as_text(run_cli, tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    flags = ["--jobs", "orders.csv", "--json", "--schedule", "plan.csv", "--gantt", "plan.svg"]
    record = json.loads(run_cli("solve", "job_shop", *flags).stdout)
    assert (record["makespan"], record["optimum"], record["jobs"]) == (2, 2, ["=1+1", "<b>"])
    assert (record["start_times"], record["machines"]) == ([[0.1, 0], [0.5]], [["$drill$", "saw"], ["saw"]])
    assert list(csv.reader((tmp_path / "plan.csv").read_text().splitlines()))[:3] == [
        ["job", "step", "machine", "start", "end", "duration"],
        ["'=1+1", "10", "saw", "0", "0.1", "0.1"],
        ["'=1+1", "20", "$drill$", "0.1", "0.3", "0.2"],
    ]
    assert {"=1+1", "<b>", "$drill$"} <= set(ElementTree.parse(tmp_path / "plan.svg").getroot().itertext())


def test_solver_result_is_separate_from_policy_score_and_is_written(tmp_path, capsys):
    class FirstCandidatePolicy:
        def compute_logits(self, observations):
            return observations["action_mask"].astype(float)

    # Johnson's rule takes the second job first, for a makespan of 7.
    (path := tmp_path / "shop.txt").write_text("2 2\n0 5 1 1\n0 1 1 5\n")
    print_results(FirstCandidatePolicy(), as_json=True, jobs=[path], solver_time=60, schedule=tmp_path / "plan.csv")
    record = json.loads(capsys.readouterr().out)
    assert [record[key] for key in ("makespan", "solver_makespan", "optimum")] == [11, 7, 7]
    assert (record["start_times"], record["best"]["start_times"]) == ([[0, 5], [5, 6]], [[1, 6], [0, 1]])
    assert "0,2,1,6,7,1" in (tmp_path / "plan.csv").read_text()
    print_results(FirstCandidatePolicy(), jobs=[path], optimum=False)
    output = " ".join(capsys.readouterr().out.split())
    assert "policy, one rollout 11 57.1%" in output and "Best schedule: SPT." in output and "CP-SAT" not in output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"schedule": "shop.txt"}, "would overwrite"),
        ({"gantt": "chart.doc"}, "must end in"),
        ({"schedule": "plan.xlsx"}, "writes CSV"),
        ({"jobs": ["shop.txt"] * 2, "gantt": "chart.png"}, "--jobs has 2 files"),
        ({"capacity": 3}, "--capacity does not apply to --jobs"),
        ({"items": ["shop.txt"]}, "different problems"),
        ({"rollouts": 10_000}, "try --rollouts 5000"),
    ],
)
def test_invalid_flags_are_refused(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.txt").write_text("1 1\n" + "0 1 " * 1000)
    with pytest.raises(InputError, match=message):
        solve_input("job_shop", {"jobs": ["shop.txt"], **flags}, as_json=False)


def test_export_and_act_agree_at_any_size(policy, tmp_path):
    export_onnx(SHIPPED_POLICY, tmp_path / "policy.onnx", "best")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    observations, _ = make_vector_env("JobShop-v0", 50, {"jobs": 40, "machines": 5}).reset(seed=0)
    inputs = {f"state.{key}": array for key, array in observations["state"].items()}
    (actions,) = session.run(None, inputs | {"action_mask": observations["action_mask"]})
    assert len(set(actions)) > 3
    np.testing.assert_array_equal(actions, policy.act(observations))
