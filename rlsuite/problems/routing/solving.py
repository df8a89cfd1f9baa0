"""`rlsuite solve --nodes`."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from rlsuite.core.amounts import format_amount
from rlsuite.core.csv_output import render_csv
from rlsuite.core.number_format import format_number, make_number_formatter
from rlsuite.core.terminal import print_table, strip_control_characters
from rlsuite.core.types import Metrics
from rlsuite.envs.routing.instance import Layout
from rlsuite.errors import InputError
from rlsuite.problems.instances import format_gap
from rlsuite.problems.routing.heuristics import list_heuristics
from rlsuite.problems.routing.instance import Instance, Routes
from rlsuite.problems.routing.nodes_file import NodesSettings
from rlsuite.problems.routing.problem import ENVS, SOLVER, RoutingProblem
from rlsuite.problems.routing.pyvrp_solver import MAX_SOLVER_NODES, solve_with_pyvrp
from rlsuite.problems.solving import (
    IMAGE_SUFFIXES,
    InstanceSolver,
    InstanceSolverSettings,
    SolvingPolicy,
    validate_output_paths,
)
from rlsuite.storage.files import write_output

_POLICY = "policy"
_COORDINATE_NAMES = {"EXPLICIT": (), **dict.fromkeys(["GEO", "great_circle"], ("latitude", "longitude"))}


class MethodResult(NamedTuple):
    routes: Routes
    length: float
    seconds: float


class NodesSolverSettings(NodesSettings, InstanceSolverSettings):
    nodes: list[Path] = Field(description="stops to route: TSPLIB or CVRPLIB files, or tables")
    routes: Path | None = Field(None, description="write the best routes of --nodes as this CSV file")
    plot: Path | None = Field(
        None, description=f"draw them beside the policy's in this file: {', '.join(IMAGE_SUFFIXES)}"
    )

    @model_validator(mode="after")
    def _validate_outputs(self) -> Self:
        validate_output_paths("--nodes", self.nodes, ("--routes", self.routes), ("--plot", self.plot))
        return self


class NodesSolver(InstanceSolver[Instance, Routes, NodesSolverSettings]):
    """Its references are the `results` by method, the policy's first, and the `best` method."""

    problem, settings_class = RoutingProblem, NodesSolverSettings
    experiment_name, policy_envs = "routing", tuple(ENVS.values())
    shipped_policies = tuple(Path(__file__).with_name("pretrained") / name for name in ENVS)

    def get_paths(self) -> list[Path]:
        return self.settings.nodes

    def select_policy(self, instance: Instance, policies: Sequence[SolvingPolicy]) -> SolvingPolicy:
        problem_name = "tsp" if instance.depot is None else "cvrp"
        for policy in policies:
            if policy.env == ENVS[problem_name]:
                return policy
        raise InputError(
            f"this is a {problem_name.upper()}, for which the policy was not trained: use `rlsuite solve routing`, "
            f"or a run of `rlsuite train routing --problem {problem_name}`"
        )

    def solve_instance(self, instance: Instance, policy: SolvingPolicy) -> Routes:
        solve = partial(
            RoutingProblem.solve_instance,
            compute_logits=policy.compute_logits,
            neighbors=policy.env_config.get("neighbors"),
        )
        solve(_make_trivial_instance(instance))
        self._policy_result = _time_method(partial(solve, rollout_count=self.settings.rollouts), instance)
        return self._policy_result.routes

    def compute_references(self, instance: Instance, solution: Routes, solver_time: float | None) -> Metrics:
        results = {_POLICY: self._policy_result}
        for name, construct_routes in list_heuristics(instance).items():
            construct_routes(_make_trivial_instance(instance))
            results[name] = _time_method(construct_routes, instance)
        if solver_time and instance.node_count <= MAX_SOLVER_NODES:
            import_module("pyvrp")
            results[SOLVER] = _time_method(partial(solve_with_pyvrp, seconds=solver_time), instance)
        # Equal routes in another order may have a sum that differs by rounding.
        best = min(results, key=lambda name: float(f"{results[name].length:.12g}"))
        return {"results": results, "best": best}

    def describe_solution(self, instance: Instance, solution: Routes, references: Metrics) -> Metrics:
        results, best = references["results"], references["best"]
        methods = {name: {"length": length, "seconds": seconds} for name, (_, length, seconds) in results.items()}
        return {
            **results[_POLICY]._asdict(),
            "depot": instance.depot,
            "names": instance.names,
            "references": {name: entry for name, entry in methods.items() if name != _POLICY},
            "best": {"method": best, "length": results[best].length, "routes": results[best].routes},
            "ignored_columns": instance.ignored_columns,
        }

    def print_solution(self, instance: Instance, solution: Routes, references: Metrics) -> None:
        results: dict[str, MethodResult] = references["results"]
        best, unit = references["best"], " (km)" if instance.metric == "great_circle" else ""
        if instance.depot is None:
            print(f"Nodes: {instance.node_count:,}")
        else:
            summary = f"Customers: {len(instance.customers):,}   Capacity: {format_amount(instance.capacity)}"
            print(strip_control_characters(f"{summary}   Depot: {instance.names[instance.depot]}"))
        if instance.ignored_columns:
            print(strip_control_characters(f"Ignored columns: {', '.join(instance.ignored_columns)}"))
        print("\nThe policy's routes:" if instance.depot is not None else "\nThe policy's tour:")
        _print_routes(instance, solution)
        format_length = make_number_formatter(result.length for result in results.values())
        rows = [
            [
                *(self._get_label(name), format_length(length), len(routes)),
                *(format_gap(-length, -results[best].length), format_number(round(seconds, 4), 2)),
            ]
            for name, (routes, length, seconds) in results.items()
        ]
        print()
        print_table(["method", f"length{unit}", "routes", "above the best", "seconds"], rows)
        if self.settings.optimum and instance.node_count > MAX_SOLVER_NODES:
            print(f"\n{SOLVER} takes {MAX_SOLVER_NODES:,} nodes at most.")
        print(f"\nBest routes: {best}.")
        if self.settings.routes and best != _POLICY:
            print("--routes gets those, not the policy's routes above.")
        if not (self.settings.routes or self.settings.plot):
            print("Write them with --routes FILE.csv, or draw them with --plot FILE.png.")

    def write_outputs(self, path: Path, instance: Instance, solution: Routes, references: Metrics) -> None:
        results, best = references["results"], references["best"]
        if self.settings.routes:
            write_output(self.settings.routes, _render_routes_csv(instance, results[best].routes))
        if plot_path := self.settings.plot:
            from rlsuite.problems.routing.plot import render_routes

            solutions = {self._get_label(name): results[name].routes for name in (_POLICY, best)}
            write_output(plot_path, render_routes(instance, solutions, plot_path.suffix[1:].lower()))

    def _get_label(self, method: str) -> str:
        return self.get_policy_label() if method == _POLICY else method


def _print_routes(instance: Instance, routes: Routes) -> None:
    """A name that several nodes share is followed by the node's index, as in `--routes`."""
    name_counts = Counter(instance.names)
    labels = [name if name_counts[name] == 1 else f"{name} (node {node})" for node, name in enumerate(instance.names)]
    for number, route in enumerate(routes, 1):
        line = " > ".join(labels[node] for node in route)
        if instance.depot is not None:
            load, length = format_amount(instance.compute_load(route)), format_number(instance.compute_length([route]))
            line = f"{number} (load {load}, length {length}): {line}"
        print(strip_control_characters(line))


def _make_trivial_instance(instance: Instance) -> Instance:
    """Solving it first keeps imports and compilation out of a method's time."""
    points, demands, capacity = instance.layout
    return Instance.from_layout(Layout(points[:1], demands[:1], capacity))


def _time_method(solve: Callable[[Instance], Routes], instance: Instance) -> MethodResult:
    start_time = time.perf_counter()
    routes = solve(instance)
    seconds = time.perf_counter() - start_time
    return MethodResult(routes, RoutingProblem.compute_checked_length(instance, routes), seconds)


def _render_routes_csv(instance: Instance, routes: Routes) -> bytes:
    """Return a row for each stop, route by route, with its distance from the previous one."""
    rows, coordinate_names = [], _COORDINATE_NAMES.get(instance.metric, ("x", "y"))
    for number, route in enumerate(routes, 1):
        origins = [route[-1] if instance.depot is None else instance.depot, *route[:-1]]
        distances = instance.compute_distances(origins, route).tolist()
        for position, (node, distance) in enumerate(zip(route, distances, strict=True), 1):
            row = {"route": number, "position": position, "name": instance.names[node], "node": node}
            if instance.depot is not None:
                row["demand"] = format_amount(instance.demands[node])
            coordinates = dict(zip(coordinate_names, instance.data[node, :2].tolist(), strict=False))
            rows.append(row | coordinates | {"distance": distance})
    return render_csv(rows)
