"""Tunes a peer for a time-to-target comparison, on held-out seeds: scripts/run scripts/tune_peers.py COMPARISON"""

import argparse

from benchmark_utils import print_header, print_row
from comparison.processes import run_peer
from comparison.tables import format_time_to_target
from comparison.target_workloads import make_target_workloads

from rlsuite.core.types import FlatConfig, Metrics

# Each candidate overrides some of the peer's settings. Many are values that improved rlsuite's learners.
RLSUITE_VALUES = {
    "gamma": 0.8,
    "tau": 0.05,
    "lr_actor": 0.003,
    "lr_critic": 0.005,
    "O_U_noise": False,
    "expl_noise": 0.3,
}
AGILERL_DEFAULTS = {
    "gamma": 0.95,
    "tau": 0.01,
    "lr_actor": 1e-3,
    "lr_critic": 0.01,
    "O_U_noise": True,
    "expl_noise": 0.1,
}
SEARCHES: dict[str, FlatConfig] = {
    "knapsack with the item scorer": {
        "timeout": 3,
        "seeds": [100, 101, 102],
        "candidates": [
            {"n_steps": steps, "batch_size": batch, "n_epochs": epochs, "learning_rate": lr, "ent_coef": entropy}
            | {"gae_lambda": decay}
            for steps, batch, epochs, lr, entropy, decay in (
                (8, 256, 2, 5e-3, 0.05, 0.9),
                (8, 256, 2, 5e-3, 0.05, 1),
                (8, 512, 2, 0.015, 0.05, 0.95),
                (4, 256, 2, 0.015, 0.05, 0.9),
                (8, 256, 4, 0.015, 0.05, 0.8),
                (16, 256, 2, 5e-3, 0.01, 0.95),
                (32, 512, 4, 3e-3, 0.03, 0.95),
                (32, 512, 2, 0.01, 0.1, 0.95),
            )
        ],
    },
    "knapsack with an MLP": {
        "timeout": 10,
        "seeds": [100, 101],
        "candidates": [
            {"n_steps": steps, "batch_size": batch, "n_epochs": epochs, "learning_rate": lr, "ent_coef": entropy}
            for steps, batch, epochs, lr, entropy in (
                (32, 512, 4, 3e-3, 0.03),
                (32, 512, 4, 3e-3, 0.06),
                (32, 512, 4, 6e-3, 0.03),
                (32, 512, 4, 1e-3, 0.01),
                (16, 512, 2, 5e-3, 0.03),
                (64, 512, 4, 3e-3, 0.03),
            )
        ],
    },
    "spread": {
        "timeout": 100,
        "seeds": [100],
        "candidates": [
            {**AGILERL_DEFAULTS, "batch_size": 256, "learn_step": 16},
            {**RLSUITE_VALUES, "batch_size": 128, "learn_step": 16},
            {**RLSUITE_VALUES, "batch_size": 256, "learn_step": 48},
            {**RLSUITE_VALUES, "batch_size": 256, "learn_step": 16, "lr_actor": 5e-4},
            {**RLSUITE_VALUES, "batch_size": 512, "learn_step": 32, "lr_actor": 1e-3, "gamma": 0.9},
            {**RLSUITE_VALUES, "batch_size": 256, "learn_step": 8, "lr_actor": 2e-4, "lr_critic": 0.002},
        ],
    },
    "MAPPO": {
        "timeout": 40,
        "seeds": [100],
        "candidates": [
            {"lr": 3e-3, "on_policy_minibatch_size": 800, "entropy_coef": 0.003},
            {"lr": 3e-3, "on_policy_n_minibatch_iters": 6, "lmbda": 0.8, "gamma": 0.9, "entropy_coef": 0.003},
            {"lr": 8e-3, "on_policy_minibatch_size": 800, "on_policy_n_minibatch_iters": 1, "entropy_coef": 0.003},
            {"lr": 8e-3},
            {"lr": 0.02},
            {"lr": 0.04, "entropy_coef": 0.005},
        ],
    },
    "VM packing": {
        "timeout": 40,
        "seeds": [100],
        "candidates": [
            {"n_steps": steps, "batch_size": batch, "n_epochs": epochs, "learning_rate": lr, **horizon}
            for steps, batch, epochs, lr in ((32, 512, 4, 1e-3), (72, 1152, 2, 3e-3), (72, 512, 4, 3e-4))
            for horizon in ({"gamma": 0.99, "ent_coef": 0}, {"gamma": 0.9, "ent_coef": 0.01})
        ],
    },
    "CartPole": {
        "timeout": 60,
        "seeds": [100, 101],
        "candidates": [
            {"n_steps": steps, "batch_size": batch, "n_epochs": epochs, "learning_rate": lr, "gae_lambda": decay}
            for steps, batch, epochs, lr, decay in (
                (32, 256, 20, 1e-3, 0.8),
                (32, 256, 4, 3e-3, 0.95),
                (32, 256, 8, 2e-3, 0.8),
                (64, 512, 4, 5e-3, 0.95),
                (128, 256, 4, 2e-3, 0.95),
            )
        ],
    },
    "MiniGrid": {
        "timeout": 15,
        "job": {"episodes": 5},
        "seeds": [100, 101, 102],
        "candidates": [
            {"n_steps": 64, "batch_size": 256, "n_epochs": epochs, "learning_rate": lr, **others}
            for epochs, lr, others in (
                (4, 1e-3, {"ent_coef": 0, "gamma": 0.99}),
                (4, 2e-3, {"n_steps": 32, "ent_coef": 0, "gamma": 0.99}),
                (4, 2e-3, {"ent_coef": 0.02, "gamma": 0.97}),
                (2, 3e-3, {"ent_coef": 0.02, "gamma": 0.97, "gae_lambda": 0.6, "vf_coef": 2}),
                (4, 3e-3, {"ent_coef": 0.02, "gamma": 0.97, "gae_lambda": 0.8, "vf_coef": 2}),
            )
        ],
    },
    "Snake": {
        "timeout": 4,
        "seeds": [100, 101, 102],
        "candidates": [
            {
                "learning_rate": lr,
                "target_update_interval": interval,
                "exploration_fraction": fraction,
                "train_freq": train_freq,
            }
            for lr in (1e-3, 3e-3)
            for interval, fraction, train_freq in ((1000, 2e-4, 4), (300, 5e-5, 4), (300, 2e-5, 2))
        ],
    },
}


def run_candidate(comparison: str, candidate: FlatConfig, seed: int) -> Metrics:
    search = SEARCHES[comparison]
    workload = next(workload for name, workload in make_target_workloads(seed).items() if name.startswith(comparison))
    job = workload.make_peer_job(seed, search["timeout"]) | search.get("job", {})
    return run_peer(workload.peer, job | {"settings": job["settings"] | candidate})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", choices=SEARCHES)
    comparison = parser.parse_args().comparison
    print_header("Settings", "Training by seed, s")
    for candidate in SEARCHES[comparison]["candidates"]:
        results = [run_candidate(comparison, candidate, seed) for seed in SEARCHES[comparison]["seeds"]]
        print_row([candidate, ", ".join(map(format_time_to_target, results))])


if __name__ == "__main__":
    main()
