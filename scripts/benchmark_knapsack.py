"""The measurements on the two knapsack pages: scripts/run scripts/benchmark_knapsack.py PART [PATH...]"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from benchmark_utils import join_formatted, print_header, print_row, train_trials

import rlsuite
from rlsuite.core.process import prepare_process
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.envs.knapsack.settings import KnapsackSettings
from rlsuite.problems.knapsack.problem import KnapsackProblem
from rlsuite.problems.knapsack.solver import find_optimum

SEEDS = range(3)
RANDOM_INSTANCE_SEEDS = range(5)
MAX_TRAINING_STEPS = 1_000_000
SOLVER_TIME = 1
# This seed's instances were used for no training, selection or tuning.
HELD_OUT_SEED = 2020
TEST_SETS = {
    "KP50": (100, {"sizes": 50, "capacity_share": 0.5}),
    "KP100": (200, {"sizes": 100, "capacity_share": 0.5}),
    "KP200": (50, {"sizes": 200, "capacity_share": 0.25}),
}


def pack_with_solver(instance: Instance) -> list[int]:
    return find_optimum(instance, SOLVER_TIME).counts


def measure_method(pack: Callable[[Instance], list[int]], instances: list[Instance]) -> tuple[list[float], float]:
    """Return the checked value of each packing, and the mean time per instance in milliseconds."""
    start_time = time.perf_counter()
    solutions = list(map(pack, instances))
    milliseconds = 1000 * (time.perf_counter() - start_time) / len(instances)
    return list(map(float, map(KnapsackProblem.score_solution, instances, solutions, strict=True))), milliseconds


def benchmark_references() -> None:
    """The instances are those of `scripts/benchmark --table target knapsack`."""
    print_header("Instance", "Optimum", "Solver, ms", "Ratio greedy")
    for seed in RANDOM_INSTANCE_SEEDS:
        instance = KnapsackSettings(seed=seed).make_instance("binary")
        (optimum,), milliseconds = measure_method(pack_with_solver, [instance])
        print_row([seed, f"{optimum:,.0f}", milliseconds, f"{instance.compute_value(instance.pack_by_ratio()):,}"])


def benchmark_files(*paths: Path) -> None:
    print_header("File", "Solver", "Ratio greedy", "Packed, by seed", "Steps of training")
    for path in paths:
        trials = [train_trials("knapsack_mask", items=path, steps=MAX_TRAINING_STEPS, seed=seed)[0] for seed in SEEDS]
        references = trials[0]["references"]
        optimum = f"{references['optimum']:,.0f}{'' if references['optimum_proven'] else ' (unproven)'}"
        cells = [join_formatted((trial[key] for trial in trials), ",.0f") for key in ("score", "env_steps")]
        print_row([path.name, optimum, f"{references['ratio_greedy']:,.0f}", *cells])


def benchmark_gaps(*run_directories: Path) -> None:
    methods = {"solver": pack_with_solver, "ratio greedy": Instance.pack_by_ratio}
    for rollout_count in (1, 100):
        for directory in run_directories:
            compute_logits = rlsuite.load_policy(directory).compute_logits
            methods[f"{directory.name}, {rollout_count} rollouts"] = partial(
                KnapsackProblem.solve_instance, compute_logits=compute_logits, rollout_count=rollout_count
            )
    print_header("Instances", *methods)
    for name, (instance_count, env_config) in TEST_SETS.items():
        problem = KnapsackProblem("FreshKnapsack-v0", env_config, instance_count)
        instances = problem.generate_instances(HELD_OUT_SEED, final=True)
        # The first call loads compiled code.
        list(methods.values())[-1](instances[0])
        values, times = zip(*(measure_method(pack, instances) for pack in methods.values()), strict=True)
        # Should the solver time out, the gap is relative to the best packing that any method found.
        gaps = 1 - np.mean(values, axis=1) / np.max(values, axis=0).mean()
        cells = [f"{gap:.4%}, {milliseconds:.3g} ms" for gap, milliseconds in zip(gaps, times, strict=True)]
        print_row([f"{name} ({instance_count})", *cells])


def main() -> None:
    parts = {"references": benchmark_references, "files": benchmark_files, "gaps": benchmark_gaps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="items files, or knapsack_general runs")
    arguments = parser.parse_args()
    prepare_process(threads=1)
    parts[arguments.part](*arguments.paths)


if __name__ == "__main__":
    main()
