"""The measurements in docs/problems/job-shop.md: scripts/run scripts/benchmark_job_shop.py PART RUN...

`gaps` and `solver` need --instances: a directory of JSPLIB's files, with an index.csv of name, size and best_known.
"""

import argparse
import csv
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from benchmark_utils import RLSUITE_COMMAND, join_formatted, measure_command, print_header, print_row

import rlsuite
from rlsuite.core.process import prepare_process
from rlsuite.core.seeding import TEST_SEED
from rlsuite.envs.job_shop.dispatch import RULES
from rlsuite.envs.job_shop.instance import JobShopSettings
from rlsuite.problems.comparison import compare_scores
from rlsuite.problems.job_shop.cp_sat import solve_shop
from rlsuite.problems.job_shop.dispatching import schedule_by_rule
from rlsuite.problems.job_shop.instance import Instance, Schedule, build_schedule, list_dispatches
from rlsuite.problems.job_shop.jobs_file import read_jobs
from rlsuite.problems.job_shop.problem import JobShopProblem

SOLVER_SECONDS = 10
NOISY_INSTANCE_COUNT = 20

type Method = Callable[[Instance], Schedule]


def make_policy_method(run: Path, rollout_count: int) -> Method:
    compute_logits = rlsuite.load_policy(run).compute_logits
    return partial(JobShopProblem.solve_instance, compute_logits=compute_logits, rollout_count=rollout_count)


def get_makespan(instance: Instance, schedule: Schedule) -> float:
    return -float(JobShopProblem.score_solution(instance, schedule))


def print_gaps(directory: Path, methods: dict[str, Method], prefixes: tuple[str, ...]) -> None:
    """Print each method's mean gap in percent, for each of Taillard's shapes, for all of them, and for Lawrence's."""
    groups = defaultdict(list)
    for row in csv.DictReader((directory / "index.csv").read_text().splitlines()):
        if row["name"].startswith(prefixes):
            group = row["size"] if row["name"].startswith("ta") else "Lawrence"
            groups[group].append((read_jobs(directory / row["name"]), float(row["best_known"])))
    shapes = [group for group in groups if group != "Lawrence"]
    columns = [*shapes, "Taillard", *groups.keys() - shapes]
    print_header("Method", *columns, f"Seconds at {shapes[-1]}")
    for name, solve in methods.items():
        gaps, seconds = {}, {}
        for group, entries in groups.items():
            start = time.perf_counter()
            gaps[group] = fmean(100 * (get_makespan(shop, solve(shop)) / best - 1) for shop, best in entries)
            seconds[group] = (time.perf_counter() - start) / len(entries)
        gaps["Taillard"] = fmean(gaps[shape] for shape in shapes)
        print_row([name, *(f"{gaps[column]:.1f}" for column in columns), f"{seconds[shapes[-1]]:.2g}"])


def measure_gaps(runs: list[Path], directory: Path) -> None:
    methods: dict[str, Method] = {rule: partial(schedule_by_rule, rule=rule) for rule in RULES}
    for count in (1, 128):
        methods |= {f"{run.name}, {count}": make_policy_method(run, count) for run in runs}
    print_gaps(directory, methods, ("ta", "la"))


def measure_solver(runs: list[Path], directory: Path) -> None:
    methods: dict[str, Method] = {"CP-SAT alone": lambda shop: solve_shop(shop, SOLVER_SECONDS).schedule}
    print_gaps(directory, methods | {f"{run.name}, 1": make_policy_method(run, 1) for run in runs}, ("ta",))


def measure_noise(runs: list[Path], _directory: Path) -> None:
    """The nominal shops do not depend on the noise, so one plan of CP-SAT serves every level."""
    plans = JobShopProblem("JobShop-v0", {}, NOISY_INSTANCE_COUNT).generate_instances(TEST_SEED, final=True)
    orders = [list_dispatches(plan, solve_shop(plan, SOLVER_SECONDS).schedule) for plan in plans]
    print_header("Noise", "Policy, by run", "Best rule", "Its excess", "CP-SAT's order", "Its excess")
    for noise in (0, 0.1, 0.17, 0.3):
        problem = JobShopProblem("JobShop-v0", {"duration_noise": noise}, NOISY_INSTANCE_COUNT, solver_time=0)
        pairs = zip(problem.generate_instances(TEST_SEED, final=True), orders, strict=True)
        solver_makespans = [get_makespan(shop, build_schedule(shop, order)) for shop, order in pairs]
        details = problem.compute_references(TEST_SEED)["details"]
        rule = min(RULES, key=lambda name: fmean(details[name]))
        policies = [rlsuite.load_policy(run).select_actions for run in runs]
        results = [problem.evaluate(policy, TEST_SEED, final=True)["makespans"] for policy in policies]
        cells = [noise, join_formatted(map(fmean, results), ".0f")]
        for label, makespans in ((f"{rule}: ", details[rule]), ("", solver_makespans)):
            intervals = (compare_scores(makespans, result)["interval"] for result in results)
            excesses = ", ".join(f"{(low + high) / 2:.0f} ± {(high - low) / 2:.0f}" for low, high in intervals)
            cells += [f"{label}{fmean(makespans):.0f}", excesses]
        print_row(cells)


def measure_scaling(runs: list[Path], _directory: Path) -> None:
    solve, rng = make_policy_method(runs[0], 1), np.random.default_rng(0)
    solve(Instance.from_shop(JobShopSettings().sample_shop(rng)))
    print_header("Shop", "One rollout, s", "Per operation, µs", "`solve --no-optimum`, s", "PSS, GB")
    for job_count in (100, 1000, 5000):
        instance = Instance.from_shop(JobShopSettings(jobs=job_count, machines=20).sample_shop(rng))
        start = time.perf_counter()
        solve(instance)
        seconds = time.perf_counter() - start
        with tempfile.NamedTemporaryFile("w") as file:
            print("job,machine,duration", file=file)
            for job, operations in enumerate(instance.jobs):
                file.writelines(
                    f"{job},{machine},{time}\n" for options in operations for machine, time in options.items()
                )
            file.flush()
            command = [*RLSUITE_COMMAND, "solve", runs[0], "--jobs", file.name, "--no-optimum"]
            usage = measure_command(command, sample_memory=True)
        print_row([f"{job_count:,}x20", seconds, 1e6 * seconds / instance.operation_count, *usage])


def main() -> None:
    parts = {"gaps": measure_gaps, "solver": measure_solver, "noise": measure_noise, "scaling": measure_scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--instances", type=Path)
    arguments = parser.parse_args()
    if arguments.part in ("gaps", "solver") and not arguments.instances:
        parser.error(f"{arguments.part} needs --instances")
    # The policy uses one core, so the solver gets the same one.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    prepare_process(threads=1)
    parts[arguments.part](arguments.runs, arguments.instances)


if __name__ == "__main__":
    main()
