"""One trial's scalars, for TensorBoard and as `progress.csv`."""

import csv
import io
import math
import time
import uuid
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2
from tensorboard.summary.writer.record_writer import RecordWriter

from rlsuite.core.json_values import format_value
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import FlatConfig
from rlsuite.storage.files import PROGRESS_FILE, ProgressRow, read_progress, write_atomically

EVENTS_PATTERN = "events.out.tfevents.*"


class MetricsWriter:
    """It writes synchronously. A writer thread would hang on a full disk, and lose its queue when killed."""

    def __init__(self, trial_directory: Path, env_steps: int, hyperparameters: FlatConfig) -> None:
        """Continue from `env_steps`, and drop whatever the trial logged after that checkpoint."""
        self._directory = trial_directory
        rows = [row for row in read_progress(trial_directory) if 0 < row["env_steps"] <= env_steps]
        self._columns = list(dict.fromkeys(name for row in rows for name in row))
        self._rewrite_table(rows)
        self._last_steps = rows[-1]["env_steps"] if rows else -1
        previous_paths = list(trial_directory.glob(EVENTS_PATTERN))
        # A running TensorBoard switches only to a file whose name sorts later.
        self._events_path = trial_directory / f"events.out.tfevents.{time.time_ns()}"
        self._write_events(Event(wall_time=time.time(), file_version="brain.Event:2"), *map(_make_event, rows))
        for path in previous_paths:
            path.unlink()
        if hyperparameters:
            self._write_hyperparameters(hyperparameters)

    def add_scalars(self, env_steps: int, train_seconds: float, scalars: dict[str, float]) -> None:
        if env_steps <= self._last_steps:
            return
        self._last_steps = env_steps
        row = {"env_steps": env_steps, "train_seconds": round(train_seconds, 3), "timestamp": time.time()}
        row |= {name: float(value) for name, value in scalars.items() if math.isfinite(value)}
        self._write_events(_make_event(row))
        # Some scalars appear late, such as those of episodes once the first has ended.
        if new_columns := [name for name in row if name not in self._columns]:
            self._columns += new_columns
            self._rewrite_table(read_progress(self._directory))
        with (self._directory / PROGRESS_FILE).open("a", newline="") as file:
            csv.DictWriter(file, self._columns).writerow(row)

    def add_animation(self, env_steps: int, gif: bytes) -> None:
        value = Summary.Value(tag="episode/animation", image=Summary.Image(encoded_image_string=gif))
        self._write_events(Event(wall_time=time.time(), step=env_steps, summary=Summary(value=[value])))

    def _write_hyperparameters(self, hyperparameters: FlatConfig) -> None:
        values = {
            name: value if isinstance(value, int | float) else format_value(value)
            for name, value in hyperparameters.items()
        }
        # TensorBoard averages trials that share an id, and run directories may share a name too.
        trial_id = f"{self._directory.parents[1].name}/{self._directory.name} {uuid.uuid4().hex[:8]}"
        summary = summary_v2.hparams_pb(values, strip_control_characters(trial_id))
        self._write_events(Event(wall_time=time.time(), summary=summary))

    def _write_events(self, *events: Event) -> None:
        with self._events_path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())

    def _rewrite_table(self, rows: list[ProgressRow]) -> None:
        writer = csv.DictWriter(text := io.StringIO(), self._columns)
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self._directory / PROGRESS_FILE, text.getvalue().encode())


def _make_event(row: ProgressRow) -> Event:
    values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if "/" in name]
    return Event(wall_time=row["timestamp"], step=int(row["env_steps"]), summary=Summary(value=values))
