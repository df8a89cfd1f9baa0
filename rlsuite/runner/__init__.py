"""Runs an experiment and keeps its run directory. It knows no experiment or environment by name."""

import os
from collections.abc import Iterable

from rlsuite.core.types import Metrics
from rlsuite.experiment import Experiment, find_experiment
from rlsuite.runner.options import TuneOptions
from rlsuite.runner.plan import RunPlan, plan_new_run
from rlsuite.runner.resume_plan import plan_resumed_run


def train(
    name: str | os.PathLike[str] | type[Experiment],
    *,
    search_alg: object = None,
    scheduler: object = None,
    callbacks: Iterable[object] = (),
    **settings: object,
) -> Metrics:
    """Train an experiment, given by `name`, by its file or as a class, and return its summary.

    `settings` are its flags and whatever `--set` takes. `search_alg`, `scheduler` and `callbacks` are Tune's. A
    `search_alg` implies `sweep=True`.
    """
    settings = {"sweep": True, **settings} if search_alg else settings
    plan = plan_new_run(
        name if isinstance(name, type) else find_experiment(os.fspath(name), settings.get("framework")), settings
    )
    return execute_plan(plan, TuneOptions(search_alg, scheduler, tuple(callbacks)))


def resume(
    run: str | os.PathLike[str],
    *,
    trust_code: bool = False,
    search_alg: object = None,
    scheduler: object = None,
    callbacks: Iterable[object] = (),
    **settings: object,
) -> Metrics:
    """Continue `run`, for `time` or `steps` more if `settings` has them, and return its summary."""
    plan = plan_resumed_run(run, settings, trust_code)
    return execute_plan(plan, TuneOptions(search_alg, scheduler, tuple(callbacks)))


def execute_plan(plan: RunPlan, tune_options: TuneOptions | None = None, owns_process: bool = False) -> Metrics:
    """`owns_process` permits process-wide changes that cannot be undone, as in a command."""
    # Ray is imported only once the settings are known to be valid.
    from rlsuite.runner.orchestration import run_trials

    try:
        return run_trials(plan, tune_options or TuneOptions(), owns_process)
    finally:
        plan.close()
