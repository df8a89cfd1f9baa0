"""The plan that continues a stored run."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from pydantic import Field

from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, find_experiment
from rlsuite.experiment.options import PREFIXES
from rlsuite.learners.settings import ADJUSTABLE_SETTINGS
from rlsuite.models import AGENT_OPTIONS
from rlsuite.runner.plan import PendingTrial, RunPlan
from rlsuite.settings import Settings, validate_name
from rlsuite.storage.checkpoints import CheckpointManager
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import TrialProgress, TrialRecord
from rlsuite.storage.relocation import apply_moves
from rlsuite.storage.remote import RemoteStorage, StorageError, split_uri
from rlsuite.storage.run_directory import SUMMARY_FILE, RunDirectory
from rlsuite.storage.trial_directory import find_named_moves, list_policy_code, resolve_inputs, validate_code
from rlsuite.storage.trust import list_external_code, list_trial_code

_CHANGEABLE_SETTINGS = ("workers", "env_processes", "threads", "gpus", *ADJUSTABLE_SETTINGS)


class _ExtraBudget(Settings):
    time: float | None = Field(None, gt=0)
    steps: int | None = Field(None, ge=1)

    def __bool__(self) -> bool:
        return bool(self.time or self.steps)


def plan_resumed_run(location: str | os.PathLike[str], settings: FlatConfig, trust_code: bool = False) -> RunPlan:
    try:
        run = RunDirectory(_download_run(str(location)) if "://" in str(location) else location)
        run.acquire_lock()
        try:
            return _build_plan(run, dict(settings), trust_code)
        except BaseException:
            run.release_lock()
            raise
    except StorageError as error:
        raise InputError(str(error)) from None


def _build_plan(run: RunDirectory, overrides: FlatConfig, trust_code: bool) -> RunPlan:
    placement = {name: overrides.pop(name, None) for name in ("address", "storage")}
    if placement["storage"] == "none":
        run.storage, placement["storage"] = RemoteStorage(run.path), None
    run.validate_storage_history()
    budget = _ExtraBudget.from_mapping({name: overrides.pop(name, None) for name in _ExtraBudget.model_fields})
    overrides = Experiment.normalize_settings(overrides)
    configs = [run.read_trial(trial).manifest.config for trial in run.trials]
    moves, moved_names = find_named_moves(configs, overrides)
    overrides = {name: value for name, value in overrides.items() if name not in moved_names}
    run.set_moves(moves)
    manifest = run.manifest
    settings = resolve_inputs(manifest.given, manifest.inputs, run.path)
    names = list_trial_code(manifest.experiment, settings) + list_policy_code(settings.get("init_from"))
    validate_code(names, manifest.run_id, trust_code, moves.values())
    plan = RunPlan(
        find_experiment(manifest.experiment, manifest.settings.get("framework")),
        settings | placement | {"watch": False},
    )
    plan.run, plan.is_pruning = run, plan.is_pruning and not budget
    if searched_names := overrides.keys() & (plan.search_space if plan.options.sweep else plan.options.grid):
        raise InputError(f"{searched_names.pop()} is being searched, so it cannot be set for every trial")
    plan.resume_overrides = overrides | (budget.model_dump() if budget else {})
    for trial in run.trials:
        plan.references[plan.get_problem_key(trial.settings)] = trial.references
        if not manifest.run_id:
            # Format 1 ranked by test scores.
            trial.validation_score, _ = PolicyDirectory(run.path / trial.folder).read_validation()
        if trial.status != "pruned" and (budget or trial.status != "finished"):
            _queue_trial(plan, trial, overrides, budget, trust_code)
    if not plan.count_pending_trials():
        raise InputError(f"the run in {run.path} is finished: give --time or --steps to train it further")
    plan.variants = plan.variants or [plan.create_variant({})]
    return plan


def _queue_trial(
    plan: RunPlan, trial: TrialRecord, overrides: FlatConfig, budget: _ExtraBudget, trust_code: bool
) -> None:
    for name in overrides:
        learner_names = plan.experiment.get_learner_setting_names(trial.settings["algo"])
        if not name.startswith(PREFIXES):
            validate_name("setting", name, [*trial.settings, *plan.experiment_class.model_fields, *learner_names])
        if name not in _CHANGEABLE_SETTINGS:
            changeable_names = ", ".join(key for key in _CHANGEABLE_SETTINGS if key in trial.settings)
            raise InputError(f"{name} cannot change in a run that has begun. These can: {changeable_names}")
    if trial.status != "finished":
        plan.run.download_trial(trial)
    stored, latest = plan.run.read_trial(trial), CheckpointManager(plan.run.storage, trial.folder).find_latest()
    if trial.status == "finished" and not latest:
        raise InputError(f"{stored.directory} has no checkpoint to continue from")
    if trial.env_steps and not latest:
        print(f"{strip_control_characters(trial.folder)} has no checkpoint, so it starts again.", file=sys.stderr)
    if budget:
        progress = latest[1] if latest else TrialProgress()
        overrides = overrides | {
            "time": budget.time and progress.train_seconds + budget.time,
            "steps": budget.steps and progress.env_steps + budget.steps,
        }
    named_files = plan.run.moves.values()
    variant = plan.experiment_class.from_config(stored.get_config(overrides, trust_code, named_files))
    if (policy := PolicyDirectory(stored.directory)).has_record():
        # The stored options are complete, so no later change of a default can alter the network.
        record = apply_moves(policy.read_record(), plan.run.moves)
        options = {name: value for name, value in record.options.items() if name not in AGENT_OPTIONS}
        validate_code(list_external_code(model_options=options), plan.run.manifest.run_id, trust_code, named_files)
        variant = variant.with_task(replace(variant.task, model=record.model, model_options=options))
    config = variant.to_config()
    # The settings go on naming the user's files, and not the run's copies.
    config.settings.update({name: trial.settings[name] for name in trial.inputs})
    plan.variants.append(variant)
    # A trial that has reached its bound is resumed only by an explicit request for more training.
    plan.queue.append(
        PendingTrial(trial, config, None if trial.status == "finished" else trial.references.get("bound"))
    )


def _download_run(uri: str) -> Path:
    parts = split_uri(uri)
    path = Path("runs", Path(unquote(parts.path)).name or parts.hostname or "run")
    storage = RemoteStorage(path, parts.geturl())
    if not storage.list_files(SUMMARY_FILE):
        raise InputError(f"{uri} is not a run directory: it has no {SUMMARY_FILE}")
    if path.exists():
        raise InputError(f"{uri} would be downloaded to {path}, which exists: resume that, or move it away")
    try:
        storage.download_files()
    except BaseException:
        # An incomplete copy could not be resumed, and would block the next attempt.
        shutil.rmtree(path, ignore_errors=True)
        raise
    return path
