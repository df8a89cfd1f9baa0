"""The measurements in docs/how-to/sac.md: SAC with default settings, beside random actions and a simple rule."""

import argparse
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import NamedTuple

from benchmark_utils import PROJECT_ROOT, print_header, print_row, train_trials

from rlsuite.core.process import count_cpus


class Workload(NamedTuple):
    steps: int
    target: float
    rule: str
    """A function in `baseline_rules.py`."""


WORKLOADS = {
    "Pendulum-v1": Workload(20_000, -170, "swing_up_and_balance"),
    "MountainCarContinuous-v0": Workload(60_000, 90, "push_with_velocity"),
}


def measure_run(env: str, seed: int) -> list[object]:
    """Train on one core, and return the row for the test episodes."""
    steps, target, rule = WORKLOADS[env]
    baseline = f"{PROJECT_ROOT}/scripts/baseline_rules.py:{rule}"
    (trial,) = train_trials("custom_env", env=env, algo="sac", steps=steps, seed=seed, baseline=baseline)
    references = [f"{trial['references'][name]:.1f}" for name in (rule, "random")]
    usage = f"{trial['env_steps']:,}", f"{trial['train_seconds']:.0f}"
    return [env, seed, *usage, f"{trial['score']:.1f} ± {trial['error']:.2g}", target, *references]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "filters", nargs="*", metavar="TEXT", help="run only the environments that contain one of these"
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs in each environment (default: %(default)s)")
    parser.add_argument("--first-seed", type=int, default=0, help="seeds from 100 were tuned on (default: %(default)s)")
    arguments = parser.parse_args()
    envs = [env for env in WORKLOADS if any(text in env for text in arguments.filters or [""])]
    if not envs:
        parser.error(f"no environment matches {arguments.filters}: choose from {', '.join(WORKLOADS)}")
    print_header("Environment", "Seed", "Steps", "Training, s", "Mean return", "Target", "Rule", "Random actions")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with ProcessPoolExecutor(count_cpus(), max_tasks_per_child=1) as pool:
        for future in as_completed([pool.submit(measure_run, env, seed) for seed in seeds for env in envs]):
            print_row(future.result())


if __name__ == "__main__":
    main()
