"""Opens, steps and closes one trial's `TrialLoop`, in the driver or in a Tune worker."""

import errno
import math
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from rlsuite.core import user_modules
from rlsuite.core.types import Metrics
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, find_experiment
from rlsuite.runner.plan import MAX_TRIALS, RunPlan, TrialSpec
from rlsuite.storage.remote import RemoteStorage, StorageError

METRIC = "validation_score"
"""What searchers and schedulers maximise. It is NaN before the first validation and during an evaluation."""


class RunContext(NamedTuple):
    """What all trials of a run share."""

    experiment: type[Experiment] | str
    """The class, or its spec if that names a file, which has another path on another node."""
    run_path: Path
    storage_location: str | None
    trial_count: int
    """How many trials share a node's CPUs. On a cluster that is unknown, and so is taken to be many."""

    @classmethod
    def from_plan(cls, plan: RunPlan, is_cluster: bool = False) -> Self:
        experiment_class, spec = plan.experiment_class, plan.experiment_class.get_spec()
        is_importable = plan.is_class_importable or experiment_class.__module__.startswith(user_modules.__name__)
        experiment = spec if is_importable and ":" in spec else experiment_class
        trial_count = MAX_TRIALS if is_cluster else max(plan.count_pending_trials(), 1)
        return cls(experiment, plan.run.path, plan.run.storage.location, trial_count)


class TrialExecutor:
    def __init__(self, context: RunContext, spec: TrialSpec) -> None:
        # The driver of a run under Tune does not import torch to train.
        from rlsuite.runner.trial_loop import TrialLoop

        with ExitStack() as stack:
            storage = RemoteStorage(context.run_path)
            if context.storage_location:
                local_path = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                storage = RemoteStorage(local_path, context.storage_location)
                storage.download_files(spec.name)
            source = context.experiment
            experiment = (find_experiment(source) if isinstance(source, str) else source).from_config(spec.config)
            stack.enter_context(experiment.spread_envs(context.trial_count))
            self._loop = TrialLoop(experiment, storage, spec.name, spec.bound, spec.is_ranked, context.run_path)
            stack.callback(self._loop.close)
            self._resources = stack.pop_all()

    def run_step(self) -> Metrics:
        return self._loop.run_step()

    def close(self) -> None:
        """Save any work since the last checkpoint."""
        try:
            self._resources.close()
        except OSError as error:
            # The previous checkpoint is still there, and the driver's own writes report the fault.
            if not _is_write_error(error):
                raise


def build_error_result(error: BaseException) -> Metrics:
    """Return the last result of a trial that raised `error`."""
    if _is_write_error(error):
        return {"done": True, METRIC: math.nan, "write_error": getattr(error, "strerror", None) or str(error)}
    # An `InputError` with a cause stands for an exception in the user's code, whose traceback helps.
    is_explained = isinstance(error, InputError) and error.__cause__ is None
    failure = str(error) if is_explained else "".join(traceback.format_exception(error))
    return {"done": True, METRIC: math.nan, "failure": failure}


def _is_write_error(error: BaseException) -> bool:
    """A full disk or an unreachable storage interrupts the run, and is no fault of the trial."""
    is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_disk_full or isinstance(error, StorageError)
