"""Shared by the benchmarks: running trials, measuring processes, and printing Markdown tables."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import rlsuite
from rlsuite.core.types import Metrics

try:
    import psutil
except ImportError:
    # It is a development dependency, and `scripts/benchmark --no-ray` runs without those.
    psutil = None

PROJECT_ROOT = Path(__file__).resolve().parents[1]
RLSUITE_COMMAND = [sys.executable, "-m", "rlsuite"]


@contextlib.contextmanager
def train_run(experiment: str, **settings: object) -> Iterator[Metrics]:
    """Yield the summary of a run in a temporary directory. Standard output is kept for the tables."""
    with tempfile.TemporaryDirectory() as run_directory:
        with contextlib.redirect_stdout(None):
            summary = rlsuite.train(experiment, out=run_directory, **settings)
        yield summary


def train_trials(experiment: str, **settings: object) -> list[Metrics]:
    """Train in a temporary run directory, and return the summary's trials. Seeds run in parallel, one per core."""
    with train_run(experiment, **settings) as summary:
        return summary["trials"]


def read_trials(run_directory: str | Path) -> list[Metrics]:
    return json.loads(Path(run_directory, "summary.json").read_text())["trials"]


def measure_command(
    command: Sequence[str | Path], sample_memory: bool = False, **popen_options: Any
) -> tuple[float, float]:
    """Return the wall-clock seconds of `command`, and the peak PSS of its process tree in GB.

    The PSS is 0 without psutil, and unless `sample_memory` is set, because sampling slows the command slightly.
    """
    start_time, peak_pss = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "stderr": stderr, **popen_options})
        while sample_memory and psutil and process.poll() is None:
            peak_pss = max(peak_pss, measure_pss(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
        if process.wait():
            stderr.seek(0)
            sys.exit(f"{command} exited with status {process.returncode}:\n{stderr.read()}")
    return time.perf_counter() - start_time, peak_pss


def measure_pss(pid: int) -> float:
    """Return the PSS of process `pid` and its descendants in GB, or 0 if one of them exits during the measurement."""
    try:
        root = psutil.Process(pid)
        return sum(process.memory_full_info().pss for process in [root, *root.children(recursive=True)]) / 1e9
    except psutil.Error:
        return 0


def join_formatted(values: Iterable[float], format_spec: str) -> str:
    return ", ".join(format(value, format_spec) for value in values)


def format_header(*column_names: str) -> list[str]:
    """Return the two header lines of a Markdown table."""
    return [format_row(column_names), format_row(["---"] * len(column_names))]


def format_row(cells: Iterable[object]) -> str:
    """Return one line of a Markdown table, with floats at 3 significant digits."""
    return " | ".join(["", *(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), ""]).strip()


def print_header(*column_names: str) -> None:
    print("", *format_header(*column_names), sep="\n", flush=True)


def print_row(cells: Iterable[object]) -> None:
    print(format_row(cells), flush=True)
