"""Measures one time-to-target workload: us and then the peer, seed by seed, with evaluation off both clocks."""

import tempfile

from comparison.processes import RunConfig, fill_cache, run_peer, run_train_command, subtract_evaluation_seconds
from comparison.target_workloads import MIN_PEER_TIMEOUT, TargetWorkload, make_target_workloads
from rlsuite.core.types import Metrics


def list_target_workloads(config: RunConfig) -> list[str]:
    """Return the names of the workloads that can run with `config`. Only `rlsuite train` evaluates."""
    return list(make_target_workloads(0)) if config.uses_ray and config.uses_peers else []


def measure_time_to_target(workload: TargetWorkload, seed: int, config: RunConfig, cache: str) -> Metrics:
    result = run_train_command(workload.experiment, workload.settings, seed, config, cache)
    target, rows = workload.get_target(), [row for row in result["rows"] if "evaluation/best_score" in row]
    row = next((row for row in rows if row["evaluation/best_score"] >= target), rows[-1])
    return {
        "score": row["evaluation/best_score"],
        "target": target,
        "train_seconds": subtract_evaluation_seconds(row),
        # The peer's process ends at the target, so our training after it does not count.
        "process_seconds": result["process_seconds"] - (result["train_seconds"] - row["train_seconds"]),
        "peak_pss": result["peak_pss"],
    }


def compare_time_to_target(name: str, config: RunConfig) -> Metrics:
    workload, runs, peer_runs = make_target_workloads(0)[name], [], []
    with tempfile.TemporaryDirectory() as cache:
        fill_cache(workload.experiment, workload.settings, config, cache)
        for seed in range(config.seed_count):
            workload = make_target_workloads(seed)[name]
            runs.append(run := measure_time_to_target(workload, seed, config, cache))
            timeout = max(workload.peer_timeout_factor * run["train_seconds"], MIN_PEER_TIMEOUT)
            peer_runs.append(run_peer(workload.peer, workload.make_peer_job(seed, timeout), config.core))
    return {"runs": runs, "peer": {"name": workload.peer.name, "runs": peer_runs}}
