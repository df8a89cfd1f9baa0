"""Trains a single local trial in this process. That needs no running Ray, and a debugger has the terminal."""

import gc
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING
from unittest import mock

from rlsuite.core.process import pause_garbage_collection, prepare_process, prepare_process_temporarily
from rlsuite.core.signals import defer_stop_signals
from rlsuite.ray_runtime.cluster import validate_resources
from rlsuite.ray_runtime.logs import suppress_ray_logs
from rlsuite.ray_runtime.startup import defer_ray_start, get_cluster_address, is_connected_to_cluster
from rlsuite.runner.plan import RunPlan
from rlsuite.runner.trial_executor import RunContext, TrialExecutor, build_error_result
from rlsuite.runner.trial_process import SKIP_TENSORFLOW_VARIABLE, get_trial_environment, import_rllib

if TYPE_CHECKING:
    from rlsuite.runner.callbacks import ResultCallback

# A trial changes process-wide settings and restores them, so the trials of several threads take turns.
_driver_lock = threading.RLock()


def can_train_in_driver(plan: RunPlan, owns_process: bool) -> bool:
    trial = plan.variants[0]
    if plan.count_planned_trials() > 1 or trial.workers:
        return False
    # The set-up of TensorFlow, of CUDA and of torch's thread pool cannot be undone.
    if not owns_process and (trial.framework != "torch" or trial.gpus or trial.threads > 1):
        return False
    return not (get_cluster_address(plan.options.address) or is_connected_to_cluster())


@contextmanager
def prepare_driver(plan: RunPlan, owns_process: bool) -> Iterator[None]:
    """Make this process equivalent to a Tune worker during this block."""
    trial = plan.variants[0]
    with _driver_lock, mock.patch.dict(os.environ), suppress_ray_logs(), ExitStack() as stack:
        environment = get_trial_environment([trial])
        # Native modules can abort if their import is interrupted.
        with defer_stop_signals(), pause_garbage_collection():
            if not owns_process and _may_use_tensorflow():
                # RLlib imports TensorFlow at its own import or never, and disables eager mode if it is the first to.
                del environment[SKIP_TENSORFLOW_VARIABLE]
                os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
                importlib.import_module("tensorflow")
            os.environ.update(environment)
            import_rllib()
            if owns_process:
                # No later collection scans the modules' objects, including those at the exit.
                gc.freeze()
        validate_resources(dict(trial))
        stack.enter_context(prepare_process_temporarily(trial.threads))
        if owns_process:
            prepare_process(trial.threads)
        stack.enter_context(defer_ray_start())
        yield


def _may_use_tensorflow() -> bool:
    """Whether the caller has imported it, or has selected Keras 2 as `start_ray` does."""
    is_selected = "TF_USE_LEGACY_KERAS" in os.environ and importlib.util.find_spec("tensorflow") is not None
    return SKIP_TENSORFLOW_VARIABLE not in os.environ and ("tensorflow" in sys.modules or is_selected)


def train_in_driver(plan: RunPlan, callback: ResultCallback) -> None:
    record, spec = plan.pop_trial()
    callback.records[spec.name] = record
    try:
        executor = TrialExecutor(RunContext.from_plan(plan), spec)
        try:
            is_done = False
            while not (is_done or callback.is_stopping):
                callback.record_result(spec.name, result := executor.run_step())
                is_done = result["done"]
        except BaseException:
            # Closing may fail as a consequence, and must not hide the cause.
            with suppress(Exception):
                executor.close()
            raise
        with callback.stop_on_error():
            executor.close()
    # An environment's `sys.exit` is a crash too.
    except (Exception, SystemExit) as error:
        # A signal to the process group also ends an environment's subprocesses. The last checkpoint is still there.
        if not callback.is_stopping:
            callback.record_result(spec.name, build_error_result(error))
    callback.set_fraction(spec.name, 1)
