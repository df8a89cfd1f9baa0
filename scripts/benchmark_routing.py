"""The measurements in docs/problems/routing.md: scripts/run scripts/benchmark_routing.py PART [RUN...]

`files` needs --instances: a directory of TSPLIB's or CVRPLIB's files, with an index.csv of name and best_known.
`tune-rl4co` and `rl4co` need scripts/setup-peers. Each RUN must have been trained for --problem.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np
from benchmark_utils import PROJECT_ROOT, RLSUITE_COMMAND, measure_command, print_header, print_row

import rlsuite
from rlsuite.core.process import prepare_process
from rlsuite.core.seeding import TEST_SEED, VALIDATION_SEED
from rlsuite.core.types import ArrayTree
from rlsuite.envs.routing.features import VEHICLE_FEATURE_COUNT
from rlsuite.problems.routing.heuristics import list_heuristics
from rlsuite.problems.routing.instance import Instance, Routes
from rlsuite.problems.routing.nodes_file import NodesSettings, read_nodes
from rlsuite.problems.routing.problem import ENVS, RoutingProblem
from rlsuite.problems.routing.pyvrp_solver import solve_with_pyvrp

SOLVER_SECONDS = 1
RL4CO_CANDIDATES = {
    "standard": {"width": 128, "layers": 6, "heads": 8, "nodes": 50, "batch": 8, "starts": 50, "lr": 1e-4},
    "medium": {"width": 64, "layers": 3, "heads": 4, "nodes": 50, "batch": 8, "starts": 20, "lr": 1e-3},
    "medium, faster": {"width": 64, "layers": 3, "heads": 4, "nodes": 50, "batch": 8, "starts": 20, "lr": 3e-3},
    "small": {"width": 32, "layers": 2, "heads": 2, "nodes": 50, "batch": 16, "starts": 16, "lr": 2e-3},
    "small, faster": {"width": 32, "layers": 2, "heads": 2, "nodes": 50, "batch": 16, "starts": 16, "lr": 6e-3},
    "small, 100 nodes": {"width": 32, "layers": 2, "heads": 2, "nodes": 100, "batch": 8, "starts": 16, "lr": 2e-3},
}

type Method = Callable[[Instance], Routes]


def generate_instances(problem: str, count: int, seed: int = TEST_SEED, nodes: int = 100) -> list[Instance]:
    return RoutingProblem(ENVS[problem], {"nodes": nodes}, count).generate_instances(seed, final=True)


def prefer_nearest(observations: ArrayTree) -> np.ndarray:
    """A rule in the policy's environment: the shortest edge, and a new route only if no node fits."""
    features = observations["state"]
    scores = -100 * features[:, :, 0]
    if features.shape[2] == VEHICLE_FEATURE_COUNT:
        scores[:, -2:] = -1000, -1100
    return np.where(observations["action_mask"], scores, -np.inf)


def list_methods(arguments: argparse.Namespace, instance: Instance) -> dict[str, Method]:
    methods: dict[str, Method] = {}
    if arguments.references:
        methods[f"PyVRP, {SOLVER_SECONDS} s"] = partial(solve_with_pyvrp, seconds=SOLVER_SECONDS)
        methods |= list_heuristics(instance)
        for count in arguments.rollouts:
            options = {"compute_logits": prefer_nearest, "rollout_count": count}
            methods[f"nearest candidate, {count}"] = partial(RoutingProblem.solve_instance, **options)
    for rollout_count in arguments.rollouts:
        for run in arguments.runs:
            policy = rlsuite.load_policy(run)
            options = {"compute_logits": policy.compute_logits, "neighbors": policy.env_config["neighbors"]}
            solve = partial(RoutingProblem.solve_instance, **options)
            solve(generate_instances(arguments.problem, 1, nodes=2)[0])
            methods[f"{run.name}, {rollout_count}"] = partial(solve, rollout_count=rollout_count)
    return methods


def measure_method(solve: Method, instances: Sequence[Instance]) -> tuple[np.ndarray, float]:
    """Return the checked lengths, and the mean seconds per instance."""
    start_time = time.perf_counter()
    solutions = list(map(solve, instances))
    seconds = (time.perf_counter() - start_time) / len(instances)
    return np.array(list(map(RoutingProblem.compute_checked_length, instances, solutions))), seconds


def measure_uniform(arguments: argparse.Namespace) -> None:
    instances = generate_instances(arguments.problem, arguments.count, nodes=arguments.nodes)
    print_header("Method", "Mean length", "Seconds")
    for name, solve in list_methods(arguments, instances[0]).items():
        lengths, seconds = measure_method(solve, instances)
        print_row([name, f"{lengths.mean():.4f}", seconds])


def measure_files(arguments: argparse.Namespace) -> None:
    """Print the mean gaps in percent, apart for files whose distances are not Euclidean."""
    directory, suffix = arguments.instances, ".tsp" if arguments.problem == "tsp" else ".vrp"
    rows = list(csv.DictReader((directory / "index.csv").read_text().splitlines()))
    instances = [read_nodes(directory / (row["name"] + suffix), NodesSettings()) for row in rows]
    is_euclidean = np.array([instance.metric in ("EUC_2D", "CEIL_2D") for instance in instances])
    print_header("Method", "All", f"Euclidean ({is_euclidean.sum()})", "Others", "Worst", "Seconds")
    for name, solve in list_methods(arguments, instances[0]).items():
        lengths, seconds = measure_method(solve, instances)
        gaps = 100 * (lengths / [float(row["best_known"]) for row in rows] - 1)
        means = (f"{part.mean():.2f}" for part in (gaps, gaps[is_euclidean], gaps[~is_euclidean]))
        print_row([name, *means, f"{gaps.max():.1f} ({rows[gaps.argmax()]['name']})", seconds])


def measure_command_time(arguments: argparse.Namespace) -> None:
    print_header("Nodes", "`solve --no-optimum`, s", "PSS, GB")
    for node_count in (100, 1000, 10_000):
        (instance,) = generate_instances(arguments.problem, 1, nodes=node_count)
        columns, flags = [*instance.data.T], ["--no-optimum"]
        if instance.depot is not None:
            columns, flags = [*columns, instance.demands], [*flags, "--capacity", str(instance.capacity)]
        with tempfile.NamedTemporaryFile("w") as file:
            csv.writer(file).writerows([["x", "y", "demand"][: len(columns)], *zip(*columns, strict=True)])
            file.flush()
            command = [*RLSUITE_COMMAND, "solve", "routing", "--nodes", file.name, *flags]
            print_row([f"{node_count:,}", *measure_command(command, sample_memory=True)])


def measure_rl4co(arguments: argparse.Namespace, is_tuning: bool) -> None:
    instances = generate_instances(arguments.problem, *((10, VALIDATION_SEED) if is_tuning else (arguments.count,)))
    records = [{"points": instance.data.tolist()} for instance in instances]
    for record, instance in zip(records, instances, strict=True):
        if instance.demands:
            record["loads"] = [float(demand / instance.capacity) for demand in instance.demands]
    command = [PROJECT_ROOT / ".venv-peers-rl4co/bin/python", PROJECT_ROOT / "scripts/peers/rl4co_pomo.py"]
    print_header("RL4CO", "Mean length, 1 start", "100 starts", "Training instances")
    for name in arguments.candidates or (RL4CO_CANDIDATES if is_tuning else ["medium"]):
        job = RL4CO_CANDIDATES[name] | {key: vars(arguments)[key] for key in ("problem", "seconds", "seed")}
        job_text = json.dumps(job | {"instances": records})
        result = json.loads(
            subprocess.run(command, input=job_text, stdout=subprocess.PIPE, text=True, check=True).stdout
        )
        lengths = [map(score_actions, instances, sequences) for sequences in result["actions"].values()]
        print_row([name, *(f"{fmean(entry):.4f}" for entry in lengths), result["instance_count"]])


def score_actions(instance: Instance, actions: list[int]) -> float:
    """With vehicles, action 0 returns to the depot."""
    routes = [list(route) for is_route, route in groupby(actions, lambda node: node != instance.depot) if is_route]
    return RoutingProblem.compute_checked_length(instance, routes)


def main() -> None:
    parts = {
        "uniform": measure_uniform,
        "files": measure_files,
        "command": measure_command_time,
        "tune-rl4co": partial(measure_rl4co, is_tuning=True),
        "rl4co": partial(measure_rl4co, is_tuning=False),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("runs", type=Path, nargs="*")
    parser.add_argument("--problem", choices=ENVS, default="tsp")
    parser.add_argument("--instances", type=Path)
    parser.add_argument("--count", type=int, default=100, help="of uniform instances")
    parser.add_argument("--nodes", type=int, default=100, help="in each of them")
    parser.add_argument("--rollouts", type=int, nargs="+", default=[1, 100])
    parser.add_argument("--references", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--candidates", choices=RL4CO_CANDIDATES, nargs="+", help="RL4CO's settings")
    parser.add_argument("--seconds", type=float, default=600, help="of RL4CO's training")
    parser.add_argument("--seed", type=int, default=0, help="of RL4CO's training")
    arguments = parser.parse_args()
    if arguments.part == "files" and not arguments.instances:
        parser.error("files needs --instances")
    prepare_process(threads=1)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
