"""Measures one speed workload: each of our variants and then each peer, seed by seed."""

import importlib.util
import tempfile

from peers.protocol import WARM_UP_SECONDS

from comparison.processes import (
    RunConfig,
    fill_cache,
    run_learner,
    run_peer,
    run_train_command,
    subtract_evaluation_seconds,
)
from comparison.speed_workloads import SpeedWorkload, get_peer_env_forms, make_speed_workloads
from rlsuite.core.types import FlatConfig, Metrics

# A trial writes a progress row about every 0.5 s, and the first takes longer where TensorFlow traces.
FIRST_ROW_SECONDS = {"torch": 0.5, "tf2": 3}


def get_framework(workload: SpeedWorkload) -> str:
    return workload.settings.get("framework", "torch")


def list_speed_workloads(config: RunConfig) -> list[str]:
    """Return the names of the workloads that can run with `config`."""
    has_tensorflow = config.device == "cpu" and importlib.util.find_spec("tensorflow") is not None
    return [
        name
        for name, workload in make_speed_workloads(0).items()
        if (config.device == "cuda" or not workload.needs_gpu) and (has_tensorflow or get_framework(workload) != "tf2")
    ]


def summarize_run(result: Metrics) -> Metrics:
    return {
        "steps_per_second": result["env_steps"] / result["train_seconds"],
        "startup_seconds": result["training_timestamp"] - result["start_timestamp"],
        "warm_up_seconds": result["steady_state_timestamp"] - result["start_timestamp"],
        "process_seconds": result["process_seconds"],
        "peak_pss": result["peak_pss"],
    }


def extract_steady_state(rows: list[Metrics]) -> Metrics:
    """Return what `SteadyStateTimer` would, from progress rows. The first row stands for its compilation rounds."""
    steady_rows = [row for row in rows if row["train_seconds"] >= rows[0]["train_seconds"] + WARM_UP_SECONDS]
    if len(steady_rows) < 2:
        raise SystemExit(f"the trial wrote {len(steady_rows)} progress rows after its warm-up; increase --seconds")
    first, last = steady_rows[0], steady_rows[-1]
    return {
        "env_steps": last["env_steps"] - first["env_steps"],
        "train_seconds": subtract_evaluation_seconds(last) - subtract_evaluation_seconds(first),
        "training_timestamp": first["timestamp"] - first["train_seconds"],
        "steady_state_timestamp": first["timestamp"],
    }


def build_settings(workload: SpeedWorkload, env_form: str, precision: str) -> FlatConfig:
    return workload.settings | workload.env_forms[env_form] | {"precision": precision}


def measure_variant(workload: SpeedWorkload, variant: Metrics, seed: int, config: RunConfig, cache: str) -> Metrics:
    settings = build_settings(workload, variant["env_form"], variant["precision"])
    if not config.uses_ray:
        return summarize_run(run_learner(workload.experiment, settings, seed, config, cache))
    settings["time"] = FIRST_ROW_SECONDS[get_framework(workload)] + WARM_UP_SECONDS + config.seconds
    result = run_train_command(workload.experiment, settings, seed, config, cache)
    return summarize_run(result | extract_steady_state(result["rows"]))


def compile_variants(workload: SpeedWorkload, config: RunConfig, cache: str) -> list[Metrics]:
    """Fill the empty directory `cache`, and return our variants: each environment form in each supported precision."""
    variants = []
    for precision in ("float32", "bfloat16"):
        results = [
            fill_cache(workload.experiment, build_settings(workload, env_form, precision), config, cache)
            for env_form in workload.env_forms
        ]
        # The forms share their networks, so only the first of them meets a cold cache.
        cold_seconds = results[0]["steady_state_timestamp"] - results[0]["training_timestamp"]
        variants += [
            {"env_form": env_form, "precision": precision, "cold_cache_seconds": cold_seconds, "runs": []}
            for env_form in workload.env_forms
        ]
        if not results[0]["supports_bfloat16"] or get_framework(workload) != "torch":
            break
    return variants


def compare_speed(name: str, config: RunConfig) -> Metrics:
    workload = make_speed_workloads(0)[name]
    peers = {
        peer: {"name": peer.name, "env_forms": get_peer_env_forms(peer, workload), "runs": []}
        for peer in workload.peer_jobs
        if config.uses_peers and (peer.venv or config.uses_ray)
    }
    with tempfile.TemporaryDirectory() as cache:
        variants = compile_variants(workload, config, cache)
        for seed in range(config.seed_count):
            workload = make_speed_workloads(seed)[name]
            for variant in variants:
                variant["runs"].append(measure_variant(workload, variant, seed, config, cache))
            for peer, record in peers.items():
                job = workload.peer_jobs[peer] | {"seed": seed, "time": config.seconds}
                record["runs"].append(summarize_run(run_peer(peer, job, config.core, f"{cache}/{peer.name}")))
    return {"variants": variants, "peers": list(peers.values())}
