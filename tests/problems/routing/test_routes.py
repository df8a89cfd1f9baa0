import csv
import itertools
import json
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiments.routing import Routing
from rlsuite.problems.instances import InfeasibleSolutionError
from rlsuite.problems.routing import heuristics
from rlsuite.problems.routing.instance import Instance
from rlsuite.problems.routing.problem import ENVS, RoutingProblem
from rlsuite.problems.routing.pyvrp_solver import solve_with_pyvrp
from rlsuite.problems.routing.solving import NodesSolver
from rlsuite.reporting.export import export_onnx
from rlsuite.reporting.solve import solve_input


@pytest.fixture(scope="module")
def policies():
    return dict(zip(ENVS, map(rlsuite.load_policy, NodesSolver.shipped_policies), strict=True))


def make_instance(points, demands=(), capacity=0, metric="euclidean"):
    depot, demands = demands.index(0) if demands else None, [Decimal(str(demand)) for demand in demands]
    names = list(map(str, range(len(points))))
    return Instance(metric, np.array(points, float), names, depot, demands, Decimal(str(capacity)))


@st.composite
def draw_instance(draw):
    """A small grid gives duplicates and collinear nodes."""
    points = draw(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=2, max_size=14))
    metric, demands = draw(st.sampled_from(["euclidean", "EUC_2D", "GEO", "great_circle", "EXPLICIT"])), []
    if draw(st.booleans()):
        demands = [draw(st.sampled_from([0, 0.1, 0.2, 0.3])) for _ in points[1:]]
        demands.insert(draw(st.integers(0, len(demands))), 0)
    if metric == "EXPLICIT":
        points = np.abs(np.array(points)[:, None] - points).sum(2)
    return make_instance(points, demands, 0.3 if demands else 0, metric)


@given(draw_instance(), st.sampled_from([1, 20]))
def test_every_method_is_feasible(policies, instance, rollout_count):
    policy = policies["tsp" if instance.depot is None else "cvrp"]
    solutions = [construct_routes(instance) for construct_routes in heuristics.list_heuristics(instance).values()]
    for routes in (*solutions, RoutingProblem.solve_instance(instance, policy.compute_logits, rollout_count)):
        assert RoutingProblem.compute_checked_length(instance, routes) >= 0


@settings(max_examples=15)
@given(draw_instance())
def test_solver_is_feasible_and_no_worse_than_its_start(instance):
    _, construct_routes = heuristics.list_heuristics(instance).popitem()
    length = RoutingProblem.compute_checked_length(instance, solve_with_pyvrp(instance, 0.01))
    assert length <= instance.compute_length(construct_routes(instance)) * (1 + 1e-4)


def test_solver_finds_the_shortest_tour_in_small_units():
    instance = make_instance(np.random.default_rng(0).random((7, 2)) / 1000)
    optimum = min(instance.compute_length([[0, *order]]) for order in itertools.permutations(range(1, 7)))
    assert instance.compute_length(solve_with_pyvrp(instance, 0.2)) == pytest.approx(optimum)


def test_references_exist_for_a_single_node():
    problem = RoutingProblem(ENVS["tsp"], {"nodes": 1}, 1, solver_time=0.01)
    assert list(problem.compute_references(TEST_SEED)["details"].values()) == [[0], [0], [0]]


@pytest.mark.parametrize("value", ["abc", "0"])
def test_invalid_group_size_is_refused_by_name(value):
    with pytest.raises(InputError, match=f"group_size='{value}'"):
        Routing(learner={"group_size": value}).define()


def test_heuristics_on_worked_examples():
    line = make_instance([[0, 0], [1, 0], [-2, 0], [5, 0], [-11, 0]])
    assert heuristics.route_by_nearest_neighbor(line) == [[0, 1, 2, 3, 4]]
    assert line.compute_length(heuristics.route_by_farthest_insertion(line)) == 32
    # The two far customers save most together, and 0.1 + 0.2 fits 0.3 exactly.
    vehicles = make_instance([[1, 0], [0, 0], [9, 0], [10, 0]], [0.1, 0, 0.2, 0.1], 0.3)
    assert heuristics.route_by_nearest_neighbor(vehicles) == [[0, 2], [3]]
    assert sorted(map(sorted, heuristics.route_by_parallel_savings(vehicles))) == [[0], [2, 3]]


@pytest.mark.parametrize(
    ("routes", "message"),
    [
        ([[1], [2]], "node 3 0 times"),
        ([[1], [2], [3], [1]], "node 1 2 times"),
        ([[0, 1], [2], [3]], "node 0 1 times"),
        ([[1], [2], [3], [-1]], "does not exist"),
        ([[1], [2, 3]], "carries 11, above the capacity of 10"),
        ([[1], [2], [3], []], "empty"),
    ],
)
def test_check_names_the_violation(routes, message):
    with pytest.raises(InfeasibleSolutionError, match=message):
        RoutingProblem.check_solution(make_instance(np.eye(4, 2), [0, 4, 5, 6], 10), routes)


@pytest.mark.parametrize("problem", ENVS)
def test_shipped_policy_with_rollouts_beats_the_heuristics(policies, problem):
    instances = RoutingProblem(ENVS[problem], {"nodes": 60}, 6).generate_instances(TEST_SEED, final=True)
    greedy, sampled = (
        [
            instance.compute_length(RoutingProblem.solve_instance(instance, policies[problem].compute_logits, count))
            for instance in instances
        ]
        for count in (1, 50)
    )
    assert np.less_equal(sampled, np.add(greedy, 1e-9)).all()
    for construct_routes in heuristics.list_heuristics(instances[0]).values():
        assert sum(sampled) < 0.99 * sum(instance.compute_length(construct_routes(instance)) for instance in instances)


def test_cli_writes_json_csv_and_plot_with_names_as_text(run_cli, tmp_path):
    (tmp_path / "stops.csv").write_text("name,x,y,demand\n=1+1,3,4,2\n<b>,0,0,0\n$a$,0,-1,2\n")
    flags = ["--capacity", 3, "--solver-time", 0.2, "--json", "--routes", "routes.csv", "--plot", "routes.svg"]
    record = json.loads(run_cli("solve", "routing", "--nodes", "stops.csv", *flags).stdout)
    assert (record["length"], record["routes"], record["depot"]) == (12, [[0], [2]], 1)
    assert list(record["references"])[:2] == ["nearest neighbour", "parallel savings"]
    assert list(csv.reader((tmp_path / "routes.csv").read_text().splitlines()))[1] == [
        "1",
        "1",
        "'=1+1",
        "0",
        "2",
        "3.0",
        "4.0",
        "5.0",
    ]
    assert {"=1+1", "<b>", "$a$"} <= set(ElementTree.parse(tmp_path / "routes.svg").getroot().itertext())


def test_each_file_gets_the_policy_for_its_problem(tmp_path, capsys):
    (tour := tmp_path / "square.csv").write_text("name,x,y\nA,0,0\nC,1,1\nB,0,1\nB,1,0\n")
    (vehicles := tmp_path / "pair.vrp").write_text(
        "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EUC_2D\nCAPACITY: 5\nNODE_COORD_SECTION\n1 0 0\n2 0 7\n"
        "DEMAND_SECTION\n1 0\n2 5\nDEPOT_SECTION\n1\n-1\n"
    )
    flags = {"nodes": [tour, vehicles], "optimum": False}
    solve_input("routing", flags, as_json=False)
    output = " ".join(capsys.readouterr().out.split())
    assert "A > B (node 2) > C > B (node 3)" in output or "A > B (node 3) > C > B (node 2)" in output
    assert "1 (load 5, length 14): 2" in output and "policy, one rollout 14 1 0%" in output and "PyVRP" not in output
    with pytest.raises(InputError, match=r"pair\.vrp: this is a CVRP"):
        solve_input(str(NodesSolver.shipped_policies[0]), flags, as_json=False)
    assert not capsys.readouterr().out


def test_report_compares_with_each_method_and_draws_routes(policies, capsys):
    problem = RoutingProblem(ENVS["tsp"], {"nodes": 20}, 5, solver_time=0.05, solver_instance_count=2)
    policy = policies["tsp"].select_actions
    metrics = problem.evaluate(policy, TEST_SEED, final=True) | {"references": problem.compute_references(TEST_SEED)}
    assert metrics["score"] == pytest.approx(problem.evaluate(policy, TEST_SEED, final=False)["score"])
    assert [reference.comparison["episodes"] for reference in problem.list_references(metrics)] == [5, 5, 2]
    problem.print_report(metrics)
    assert "the best rule, farthest insertion" in capsys.readouterr().out
    assert b"farthest insertion" in problem.render_image(policy, metrics).content


def test_export_and_act_agree(policies, tmp_path):
    export_onnx(NodesSolver.shipped_policies[1], tmp_path / "policy.onnx", "best")
    env = make_vector_env(ENVS["cvrp"], 50)
    env.reset(seed=0)
    observations = [env.step([0] * 50)[0] for _ in range(4)][-1]
    (actions,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, observations)
    assert len(set(actions)) > 2
    np.testing.assert_array_equal(actions, policies["cvrp"].act(observations))
