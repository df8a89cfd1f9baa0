"""Turns trials' results into the summary, the curves and the progress bar, and stops the run when asked."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ray import tune
from ray.tune.experiment import Trial
from rich.progress import Progress

from rlsuite.core.number_format import format_number
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import Metrics
from rlsuite.errors import InputError
from rlsuite.storage.files import PROGRESS_FILE
from rlsuite.storage.metrics_writer import EVENTS_PATTERN, MetricsWriter
from rlsuite.storage.records import TrialRecord
from rlsuite.storage.run_directory import SUMMARY_FILE, RunDirectory
from rlsuite.storage.trial_directory import MANIFEST_FILE


class NotPickled:
    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles these with its own state, but open files and a terminal cannot be pickled.
        return object, ()


class ResultCallback(NotPickled, tune.Callback):
    def __init__(
        self,
        run: RunDirectory,
        progress: Progress,
        trial_count: int,
        finalize_metrics: Callable[[TrialRecord, Metrics], Metrics] = lambda _, metrics: metrics,
    ) -> None:
        """`finalize_metrics` maps the results of a trial's final evaluation to the fields of its record."""
        self._run, self._progress, self._finalize_metrics = run, progress, finalize_metrics
        self._bar = progress.add_task("starting", total=trial_count)
        self.records: dict[str, TrialRecord] = {}
        """The summary's entries, by trial id."""
        self.is_stopping = False
        self.errors: list[str] = []
        self._fractions: dict[str, float] = {}
        self._writers: dict[str, MetricsWriter] = {}

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Metrics, **_: object) -> None:
        self.record_result(trial.trial_id, result)

    def record_result(self, trial_id: str, result: Metrics) -> None:
        record = self.records[trial_id]
        with self.stop_on_error():
            if "write_error" in result:
                raise OSError(result["write_error"])
            if "failure" in result:
                return self._record_failure(record, result["failure"])
            # These describe an earlier attempt, or an earlier best policy.
            for name in ("failure", "comparisons"):
                (record.model_extra or {}).pop(name, None)
            if result["summary"]["status"] == "finished":
                result["summary"] = self._finalize_metrics(record, result["summary"])
            record.update_fields(result["summary"])
            self._write_metrics(trial_id, record, result)
            self._run.save_summary()
            if result.get("is_checkpointed"):
                self._run.storage.download_files(f"{record.folder}/policy")
                self._upload_results(record)
            score = "no score yet" if record.score is None else f"score {format_number(record.score, 6)}"
            activity = result.get("activity") or f"{score} after {record.env_steps:,} steps"
            self._progress.update(
                self._bar, description=strip_control_characters(f"{record.folder.rpartition('/')[2]}: {activity}")
            )
            self.set_fraction(trial_id, result["progress"])

    def _write_metrics(self, trial_id: str, record: TrialRecord, result: Metrics) -> None:
        if "resumed_from" in result:
            hyperparameters = record.point and record.point | {"seed": record.seed}
            self._writers[trial_id] = MetricsWriter(
                self._run.path / record.folder, result["resumed_from"], hyperparameters
            )
        if scalars := {name: value for name, value in result.items() if "/" in name and not name.startswith("config/")}:
            scalars |= {f"reference/{name}": value for name, value in record.reference_scores.items()}
            self._writers[trial_id].add_scalars(record.env_steps, record.train_seconds, scalars)
        # The user's callbacks get this same dict next, and a JSON or CSV logger would write the GIF as text.
        if animation := result.pop("animation", None):
            self._writers[trial_id].add_animation(record.env_steps, animation)

    def on_trial_save(self, iteration: int, trials: list[Trial], trial: Trial, **_: object) -> None:
        """Tune saves a trial only to pause it. `SignalStopper` must not wait for a paused trial's next result."""
        if (record := self.records[trial.trial_id]).status == "running":
            record.status = "waiting"

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **_: object) -> None:
        if (record := self.records[trial.trial_id]).status in ("waiting", "running"):
            record.status = "interrupted" if self.is_stopping else "pruned"
        self.set_fraction(trial.trial_id, 1)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: object) -> None:
        with self.stop_on_error():
            self._record_failure(self.records[trial.trial_id], str(trial.get_error()))

    def set_fraction(self, trial_id: str, fraction: float) -> None:
        self._fractions[trial_id] = fraction
        self._progress.update(self._bar, completed=sum(self._fractions.values()))

    def _record_failure(self, record: TrialRecord, failure: str) -> None:
        self.errors.append(failure)
        record.update_fields({"status": "failed", "failure": failure.strip().rpartition("\n")[2]})
        self._run.save_summary()

    def _upload_results(self, record: TrialRecord) -> None:
        for pattern in (PROGRESS_FILE, EVENTS_PATTERN, "inputs", MANIFEST_FILE):
            for path in (self._run.path / record.folder).glob(pattern):
                self._run.storage.upload_files(f"{record.folder}/{path.name}")
        # A restarted trial replaces its event file, and TensorBoard would draw both.
        self._run.storage.remove_stale_files(record.folder, EVENTS_PATTERN)
        self._run.storage.upload_files(SUMMARY_FILE)

    def request_stop(self) -> None:
        """Let every trial end its step and save. A second request does not wait."""
        if self.is_stopping:
            raise KeyboardInterrupt
        self.is_stopping = True

    @contextmanager
    def stop_on_error(self) -> Iterator[None]:
        """Stop the run in order after a failed write or an invalid point, so that every trial can save."""
        try:
            yield
        except InputError as error:
            self.errors.append(str(error))
            self.is_stopping = True
        except OSError as error:
            command = shlex.join(["rlsuite", "resume", str(self._run.path)])
            self.errors.append(
                f"cannot write the run: {error.strerror or error}; fix that, then continue with: {command}"
            )
            self.is_stopping = True

    def close(self) -> None:
        for record in self._run.trials:
            if record.status in ("waiting", "running"):
                record.status = "interrupted"
        with self.stop_on_error():
            self._run.release_space()
            self._run.save_summary()
            for record in self.records.values():
                self._run.download_trial(record)
                self._upload_results(record)


class SignalStopper(NotPickled, tune.Stopper):
    """Stops each trial between two steps, where it can save."""

    def __init__(self, callback: ResultCallback) -> None:
        self._callback = callback

    def __call__(self, trial_id: str, result: Metrics) -> bool:
        return self._callback.is_stopping

    def stop_all(self) -> bool:
        records = self._callback.records.values()
        return self._callback.is_stopping and all(record.status != "running" for record in records)
