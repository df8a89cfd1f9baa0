"""Scores VM packing runs in the real or-gym: scripts/run scripts/benchmark_vm_packing.py RUN..."""

import argparse
from pathlib import Path

import numpy as np
from benchmark_utils import print_header, print_row, read_trials

import rlsuite
from rlsuite.core.process import prepare_process
from rlsuite.core.types import PolicyFunction
from rlsuite.data.collector import TransitionBatch
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.vm_packing.env import FAILURE_REWARD, ON
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.base import compute_standard_error
from rlsuite.problems.vm_packing import select_best_fit, select_first_fit

# This seed's demands were used for no training, selection or tuning.
HELD_OUT_SEED = 2020
EPISODE_COUNT, EPISODE_STEPS = 1000, 72


def evaluate_in_or_gym(policy: PolicyFunction) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three arrays [episode]: the return, whether every VM was placed, and the number of machines used."""
    placement_counts, machine_counts = np.zeros((2, EPISODE_COUNT))

    def record_step(step: TransitionBatch) -> None:
        placement_counts[step.active_mask & (step.rewards > FAILURE_REWARD)] += 1
        machine_counts[step.active_mask] = step.next_observations["state"][step.active_mask, :-1, ON].sum(1)

    with make_vector_env("or_gym:VMPacking-v0", EPISODE_COUNT) as env:
        results = run_episodes(env, policy, HELD_OUT_SEED, on_step=record_step)
    return results.returns, placement_counts == EPISODE_STEPS, machine_counts


def load_trial_policy(trial_directory: Path, is_masked: bool) -> PolicyFunction:
    """or-gym runs with its mask for every policy, so an unmasked policy receives the state alone."""
    act = rlsuite.load_policy(trial_directory).act
    return make_rule_policy(lambda observations: act(observations if is_masked else observations["state"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="vm_packing_mask runs, or one of --compare")
    run_directories = parser.parse_args().runs
    prepare_process(threads=1)
    policies = {"best fit": make_rule_policy(select_best_fit), "first fit": make_rule_policy(select_first_fit)}
    for directory in run_directories:
        for trial in read_trials(directory):
            is_masked = trial["settings"]["mask"]
            name = f"{directory.name}, {'masked' if is_masked else 'unmasked'}, seed {trial['seed']}"
            policies[name] = load_trial_policy(directory / trial["folder"], is_masked)
    results = {name: evaluate_in_or_gym(policy) for name, policy in policies.items()}
    print_header("Policy", "Return", "Lead over best fit", "Completed", "Machines")
    for name, (returns, is_completed, machine_counts) in results.items():
        leads = returns - results["best fit"][0]
        lead = f"{leads.mean():.1f} ± {compute_standard_error(leads):.1f}"
        print_row([name, f"{returns.mean():.1f}", lead, f"{is_completed.mean():.1%}", f"{machine_counts.mean():.2f}"])


if __name__ == "__main__":
    main()
