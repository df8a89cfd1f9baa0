"""The Tune scheduler of a run: ASHA in a sweep, or the user's."""

import math

from ray.tune import schedulers
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import TrialScheduler

from rlsuite.core.types import Metrics
from rlsuite.errors import InputError
from rlsuite.ray_runtime.private_api import get_scheduler_mode
from rlsuite.runner.trainable import validate_objective
from rlsuite.runner.trial_executor import METRIC

_UNSUPPORTED_SCHEDULERS = {
    schedulers.PopulationBasedTraining: "a trial's config cannot change",
    schedulers.PopulationBasedTrainingReplay: "a trial's config cannot change",
    schedulers.ResourceChangingScheduler: "a trial's resources cannot change",
    schedulers.HyperBandForBOHB: "search_alg gets no intermediate results; use HyperBandScheduler",
}


def prepare_scheduler(scheduler: TrialScheduler | None, is_pruning: bool) -> TrialScheduler | None:
    """Validate the user's `scheduler`. Without one, use ASHA if `is_pruning`."""
    if scheduler is None:
        if not is_pruning:
            return None
        # Trials are stopped at a quarter and at half of their budget, unless they are in the better half.
        scheduler = schedulers.ASHAScheduler("progress", grace_period=0.25, max_t=0.999, reduction_factor=2)
    if not isinstance(scheduler, TrialScheduler):
        raise InputError(f"scheduler must be a ray.tune.schedulers.TrialScheduler, not {type(scheduler).__name__}")
    for scheduler_class, reason in _UNSUPPORTED_SCHEDULERS.items():
        if isinstance(scheduler, scheduler_class):
            raise InputError(f"scheduler {type(scheduler).__name__} is not supported: {reason}")
    validate_objective("scheduler", scheduler.metric, get_scheduler_mode(scheduler))
    # In two calls, so that a scheduler with only a metric or only a mode keeps it and gets the other.
    scheduler.set_search_properties(METRIC, None)
    scheduler.set_search_properties(None, "max")
    return ScoredResultScheduler(scheduler)


class ScoredResultScheduler(TrialScheduler):
    """Passes only the results that have a validation score to `scheduler`.

    Given a NaN, ASHA would skip a rung, and the median rule would stop the trial. A pause during an evaluation would
    also restart that evaluation.
    """

    def __init__(self, scheduler: TrialScheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def on_trial_result(self, tune_controller: TuneController, trial: Trial, result: Metrics) -> str:
        if math.isnan(result[METRIC]):
            return self.CONTINUE
        return self._scheduler.on_trial_result(tune_controller, trial, result)

    def on_trial_add(self, tune_controller: TuneController, trial: Trial) -> None:
        self._scheduler.on_trial_add(tune_controller, trial)

    def on_trial_error(self, tune_controller: TuneController, trial: Trial) -> None:
        self._scheduler.on_trial_error(tune_controller, trial)

    def on_trial_complete(self, tune_controller: TuneController, trial: Trial, result: Metrics) -> None:
        self._scheduler.on_trial_complete(tune_controller, trial, result)

    def on_trial_remove(self, tune_controller: TuneController, trial: Trial) -> None:
        self._scheduler.on_trial_remove(tune_controller, trial)

    def choose_trial_to_run(self, tune_controller: TuneController) -> Trial | None:
        return self._scheduler.choose_trial_to_run(tune_controller)

    def debug_string(self) -> str:
        return self._scheduler.debug_string()
