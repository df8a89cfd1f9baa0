"""Runs a plan's trials in Tune, without Tune's own output."""

import tempfile

from ray import tune

from rlsuite.errors import InputError
from rlsuite.ray_runtime.private_api import disable_tune_signal_handlers
from rlsuite.ray_runtime.startup import is_connected_to_cluster
from rlsuite.runner.callbacks import ResultCallback, SignalStopper
from rlsuite.runner.options import TuneOptions
from rlsuite.runner.plan import RunPlan
from rlsuite.runner.scheduler import prepare_scheduler
from rlsuite.runner.searcher import PlanSearcher, prepare_search
from rlsuite.runner.trainable import TrialTrainable, get_trial_name, request_resources
from rlsuite.runner.trial_executor import RunContext
from rlsuite.runner.trial_process import get_trial_environment
from rlsuite.storage.ranking import rank_points

# How often a trial restarts from its checkpoint after its process or node has died. Errors are never retried.
_MAX_RESTARTS = 3


def prepare_tune_options(plan: RunPlan, tune_options: TuneOptions) -> TuneOptions:
    """Validate the caller's objects, and add a sweep's default searcher and scheduler."""
    for user_callback in tune_options.callbacks:
        if not isinstance(user_callback, tune.Callback):
            raise InputError(f"callbacks must be ray.tune.Callback instances, not {type(user_callback).__name__}")
    scheduler, search_alg = prepare_scheduler(tune_options.scheduler, plan.is_pruning), None
    if plan.options.sweep:
        points = [] if plan.resume_overrides is None else rank_points(plan.run.trials)
        search_alg = prepare_search(plan, tune_options.search_alg, points)
    elif tune_options.search_alg:
        raise InputError("search_alg needs a sweep, and this run is not one")
    return TuneOptions(search_alg, scheduler, tune_options.callbacks)


def train_in_tune(plan: RunPlan, callback: ResultCallback, tune_options: TuneOptions, rounds_values: bool) -> None:
    """`tune_options` come from `prepare_tune_options`, and `rounds_values` is that of `PlanSearcher`."""
    searcher = PlanSearcher(plan, callback, tune_options.search_alg, rounds_values)
    context = RunContext.from_plan(plan, is_connected_to_cluster())
    trainable = tune.with_parameters(TrialTrainable, context=context, environment=get_trial_environment(plan.variants))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tune_directory, disable_tune_signal_handlers():
        tune.Tuner(
            tune.with_resources(trainable, request_resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=tune_options.scheduler,
                num_samples=plan.count_pending_trials(),
                reuse_actors=True,
                trial_name_creator=get_trial_name,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=tune_directory,
                verbose=0,
                callbacks=[callback, *tune_options.callbacks],
                stop=SignalStopper(callback),
                failure_config=tune.FailureConfig(max_failures=_MAX_RESTARTS),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    searcher.close()
