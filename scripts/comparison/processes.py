"""Runs one side of a comparison as a new process, and measures it from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmark_utils import PROJECT_ROOT, RLSUITE_COMMAND, measure_command, read_trials

from rlsuite.core.json_values import format_value
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.storage.files import read_progress

# The thresholds that `prepare_process` gives our own processes.
PEER_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}


class Peer(NamedTuple):
    name: str
    script: str
    venv: str | None
    """None for a peer that needs Ray, and so runs in our own virtual environment."""


SB3 = Peer("SB3", "sb3.py", ".venv-peers")
MASKABLE_PPO = SB3._replace(name="MaskablePPO")
RECURRENT_PPO = SB3._replace(name="RecurrentPPO")
AGILERL = Peer("AgileRL", "agilerl_maddpg.py", ".venv-peers")
SBX = Peer("SBX", "sbx_algorithms.py", ".venv-peers-sbx")
REJAX = Peer("Rejax", "rejax_ppo.py", ".venv-peers-rejax")
BENCHMARL = Peer("BenchMARL", "benchmarl_algorithms.py", ".venv-peers-benchmarl")
BATCHED_BENCHMARL = BENCHMARL._replace(name="BenchMARL on a batched mpe2")
STOCK_RLLIB = Peer("stock RLlib", "stock_rllib.py", None)


class RunConfig(NamedTuple):
    """What all runs of one benchmark share."""

    seed_count: int
    seconds: float
    device: str
    core: int | None
    """The CPU that every process is pinned to. XLA ignores thread settings, so only affinity limits it."""
    uses_ray: bool
    uses_peers: bool


def measure_process(
    command: Sequence[str | Path], core: int | None, environment: dict[str, str], **popen_options: Any
) -> Metrics:
    """Return `start_timestamp`, `process_seconds` and `peak_pss`. Descendants inherit the affinity to `core`."""
    pin_process = None if core is None else partial(os.sched_setaffinity, 0, {core})
    start_timestamp = time.time()
    seconds, peak_pss = measure_command(
        command, sample_memory=True, preexec_fn=pin_process, env=os.environ | environment, **popen_options
    )
    return {"start_timestamp": start_timestamp, "process_seconds": seconds, "peak_pss": peak_pss}


def run_job(command: Sequence[str | Path], job: FlatConfig, core: int | None, environment: dict[str, str]) -> Metrics:
    """Run a script that follows `peers/protocol.py`, and return its result with that of `measure_process`."""
    with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as stdout:
        json.dump(job, stdin)
        stdin.seek(0)
        costs = measure_process(command, core, environment, stdin=stdin, stdout=stdout)
        stdout.seek(0)
        return next(json.loads(line) for line in stdout if line.startswith("{")) | costs


def run_peer(peer: Peer, job: FlatConfig, core: int | None = None, cache_directory: str | None = None) -> Metrics:
    """Run `job` in the script of `peer`. A JAX peer keeps its compiled functions in `cache_directory`."""
    python = PROJECT_ROOT / peer.venv / "bin/python" if peer.venv else Path(sys.executable)
    if not python.exists() and subprocess.run([PROJECT_ROOT / "scripts/setup-peers"]).returncode:
        sys.exit(f"scripts/setup-peers failed to create {peer.venv}; --no-peers runs without it")
    environment = dict(PEER_ENVIRONMENT)
    if cache_directory:
        environment |= {"JAX_COMPILATION_CACHE_DIR": cache_directory, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    return run_job([python, PROJECT_ROOT / "scripts/peers" / peer.script], job, core, environment)


def run_learner(experiment: str, settings: FlatConfig, seed: int, config: RunConfig, cache_directory: str) -> Metrics:
    """Time our learner without Ray, for `config.seconds` of steady state."""
    job = {"experiment": experiment, "settings": settings, "seed": seed}
    job |= {"time": config.seconds, "device": config.device}
    command = [sys.executable, PROJECT_ROOT / "scripts/benchmark_learner.py"]
    return run_job(command, job, config.core, {"RLSUITE_CACHE_DIR": cache_directory})


def fill_cache(experiment: str, settings: FlatConfig, config: RunConfig, cache_directory: str) -> Metrics:
    """Run our learner until it is in steady state, which leaves its compiled functions in `cache_directory`."""
    return run_learner(experiment, settings, 0, config._replace(seconds=0), cache_directory)


def run_train_command(
    experiment: str, settings: FlatConfig, seed: int, config: RunConfig, cache_directory: str
) -> Metrics:
    """Run `rlsuite train`. Return its trial with the result of `measure_process`, and the `rows` of its progress."""
    settings = {**settings, "seed": seed} | ({"gpus": 1} if config.device == "cuda" else {})
    assignments = [f"{name}={format_value(value)}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as run_directory:
        command = [*RLSUITE_COMMAND, "train", experiment, "--out", run_directory, "--set", *assignments]
        costs = measure_process(command, config.core, {"RLSUITE_CACHE_DIR": cache_directory})
        (trial,) = read_trials(run_directory)
        return {**trial, **costs, "rows": read_progress(Path(run_directory, trial["folder"]))}


def subtract_evaluation_seconds(row: Metrics) -> float:
    """Return the `train_seconds` of a progress row without evaluation, which no peer's clock includes either."""
    return row["train_seconds"] * (1 - row["train/evaluation_share"])
