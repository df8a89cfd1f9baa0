"""A run from its plan to its summary, whether the driver trains or Tune does.

Modules that import Tune are imported late, so that the import overlaps Ray's start.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from rlsuite.core.seeding import RECHECK_SEED
from rlsuite.core.signals import handle_stop_signals
from rlsuite.core.terminal import log_status, show_progress_bar, show_status, strip_control_characters
from rlsuite.core.types import Metrics
from rlsuite.errors import InputError, TrainingError
from rlsuite.ray_runtime.cluster import validate_shared_storage
from rlsuite.reporting.evaluate import evaluate_policy
from rlsuite.reporting.run_summary import format_repeat_command
from rlsuite.runner.connection import connect_to_ray
from rlsuite.runner.driver import can_train_in_driver, prepare_driver, train_in_driver
from rlsuite.runner.options import RunOptions, TuneOptions
from rlsuite.runner.plan import RunPlan
from rlsuite.storage.ranking import find_best_trial
from rlsuite.storage.run_directory import SUMMARY_FILE, RunDirectory

if TYPE_CHECKING:
    from rlsuite.runner.callbacks import ResultCallback


def run_trials(plan: RunPlan, tune_options: TuneOptions, owns_process: bool) -> Metrics:
    """Train every trial. Raise `TrainingError` if one failed, and `KeyboardInterrupt` after Ctrl-C or SIGTERM."""
    rounds_values = tune_options.search_alg is None
    if has_tune_objects := plan.options.sweep or tune_options != TuneOptions():
        from rlsuite.runner.tuning import prepare_tune_options

        tune_options = prepare_tune_options(plan, tune_options)
    if plan.resume_overrides is None:
        for notice in dict.fromkeys(notice for variant in plan.variants for notice in variant.task.notices):
            print(strip_control_characters(notice), file=sys.stderr)
    with show_status("computing the references"):
        plan.prepare_references()
    # A trial's environment variables would hide the display from the window.
    window_environment = dict(os.environ)
    is_in_driver = not has_tune_objects and can_train_in_driver(plan, owns_process)
    with (
        prepare_driver(plan, owns_process) if is_in_driver else connect_to_ray(plan) as is_cluster,
        show_progress_bar() as progress,
    ):
        from rlsuite.runner.callbacks import ResultCallback

        try:
            with plan.open_run() as run:
                validate_shared_storage(run.storage, bool(is_cluster))
        except OSError as error:
            raise InputError(f"cannot write the run: {error}") from None
        callback = ResultCallback(run, progress, plan.count_pending_trials(), plan.compare_with_baselines)
        try:
            with (
                log_status(lambda: progress.tasks[0].description),
                handle_stop_signals(callback.request_stop),
                _show_live_window(run, window_environment) if plan.options.watch else nullcontext(),
            ):
                if is_in_driver:
                    train_in_driver(plan, callback)
                else:
                    from rlsuite.runner.tuning import train_in_tune

                    train_in_tune(plan, callback, tune_options, rounds_values)
        finally:
            callback.close()
    return _finish_run(plan, callback)


def _finish_run(plan: RunPlan, callback: ResultCallback) -> Metrics:
    run = plan.run
    if callback.is_stopping and not callback.errors:
        raise KeyboardInterrupt(f"continue with: rlsuite resume {shlex.quote(str(run.path))}")
    best = find_best_trial(run.trials)
    # A scheduler may have stopped even the best trial before its final evaluation.
    if best and not callback.is_stopping and (best.status == "pruned" or (best.point and best.status == "finished")):
        stored = run.read_trial(best)
        experiment = plan.experiment_class.from_config(stored.get_config({}, trust_code=True))
        with show_status("scoring the best trial on new episodes"):
            metrics = evaluate_policy(stored.directory, experiment, RECHECK_SEED, trust_code=True)
        command = format_repeat_command(run.manifest, best, experiment, RunOptions.model_fields)
        run.summary.best = {"folder": best.folder, "command": command, **metrics}
        with callback.stop_on_error():
            run.save_summary()
            run.storage.upload_files(SUMMARY_FILE)
    summary = run.get_summary_dict()
    if callback.errors:
        message = callback.errors[0].strip()
        if failed_count := sum(trial.status == "failed" for trial in run.trials):
            message += f"\n{failed_count} of {len(run.trials)} trial(s) failed in {run.path}"
        raise TrainingError(message, summary)
    plan.experiment.on_run_end(summary)
    return summary


@contextmanager
def _show_live_window(run: RunDirectory, environment: dict[str, str]) -> Iterator[None]:
    """It is a separate process, so that rendering never delays training and closing the window never ends it."""
    with subprocess.Popen(
        [sys.executable, "-m", "rlsuite", "watch", str(run.path), "--live", "--trust-code"], env=environment
    ) as window:
        try:
            yield
        finally:
            window.kill()
