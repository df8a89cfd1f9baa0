"""The measurements in docs/problems/bin-packing.md: each environment with default settings, beside its rules."""

import argparse
import contextlib
import sys

from benchmark_utils import print_header, print_row, train_trials
from scipy import stats

from rlsuite.core.types import Metrics

EXPERIMENTS = {f"BinPacking-v{version}": "bin_packing" for version in range(6)} | {"Knapsack-v3": "custom_env"}


def format_cells(trial: Metrics) -> list[str]:
    comparisons, references = trial["comparisons"], trial["references"]
    best_rule = max(comparisons, key=references.get)
    comparison = comparisons[best_rule]
    error = compute_error(comparison)
    result = "ahead" if comparison["difference"] > 0 else "behind"
    return [
        f"{trial['score']:.2f}",
        ", ".join(f"{name} {references[name]:.2f}" for name in comparisons),
        f"{references['offline_bound']:.2f}" if "offline_bound" in references else "",
        f"{comparison['difference']:+.2f} ± {error:.2f}",
        result if abs(comparison["difference"]) > 2 * error else "within 2 errors",
        f"{trial['env_steps']:,}",
    ]


def compute_error(comparison: Metrics) -> float:
    """Return the paired standard error behind the 95% interval of `comparison`."""
    low, high = comparison["interval"]
    return (high - low) / (2 * stats.t.ppf(0.975, comparison["episodes"] - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", choices=list(EXPERIMENTS), metavar="ENV", help="default: all seven")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    print_header("Environment", "Seed", "Policy", "Rules", "Bound", "Lead over the better rule", "Result", "Steps")
    for env in arguments.envs or EXPERIMENTS:
        # A single trial trains in this process, without starting Ray.
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            with contextlib.redirect_stdout(sys.stderr):
                (trial,) = train_trials(EXPERIMENTS[env], env=env, seed=seed)
            print_row([env, seed, *format_cells(trial)])


if __name__ == "__main__":
    main()
