"""Which trials a run has, and which of them are still to train. All are validated before Ray starts."""

import itertools
import json
import math
import re
import sys
import typing
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rlsuite.core.json_values import as_json
from rlsuite.core.registry import get_importing_path
from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.envs import make_renderable_env
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment
from rlsuite.problems.comparison import BaselineResults
from rlsuite.ray_runtime.private_api import is_registered_env
from rlsuite.runner.config_file import ConfigFile
from rlsuite.runner.initial_policy import print_transfer_notice, validate_initial_policy
from rlsuite.runner.options import RunOptions
from rlsuite.runner.search_space import SearchSpace, get_search_space, list_extreme_values
from rlsuite.storage.inputs import copy_inputs
from rlsuite.storage.records import TrialConfig, TrialRecord
from rlsuite.storage.run_directory import (
    TRIALS_DIRECTORY,
    RunDirectory,
    find_trial_directory,
    validate_output_directory,
)
from rlsuite.storage.trial_directory import MANIFEST_FILE, list_policy_code, read_run_id, validate_code
from rlsuite.storage.trust import list_trial_code, record_trust

MAX_TRIALS = 1000
_FIXED_FLAGS = ("seed", "init_from", "baselines")
_UNSTORED_OPTIONS = ("out", "trust_code")


class PendingTrial(NamedTuple):
    record: TrialRecord
    config: TrialConfig
    bound: float | None
    """The score at which training stops."""


class TrialSpec(NamedTuple):
    """A trial's config, and the arguments of its `TrialLoop`."""

    config: TrialConfig
    name: str
    bound: float | None
    is_ranked: bool


class RunPlan:
    run: RunDirectory

    def __init__(self, experiment_class: type[Experiment], settings: FlatConfig) -> None:
        """`settings` are the user's, for the run and for its trials."""
        self.experiment_class, self._settings = experiment_class, settings
        self.options = RunOptions.from_mapping(
            {key: settings[key] for key in RunOptions.model_fields if key in settings}
        )
        self.overrides = {name: value for name, value in settings.items() if name not in RunOptions.model_fields}
        # The grid's first point may hold a required flag.
        required = [name for name, field in experiment_class.model_fields.items() if field.is_required()]
        first_point = {name: values[0] for name, values in self.options.grid.items() if name in required}
        self.experiment = experiment_class.parse_settings(first_point | self.overrides, RunOptions.model_fields)
        """The run as a whole."""
        self.variants: list[Experiment] = []
        """An example of every kind of trial to come."""
        self.extreme_variants: list[Experiment] = []
        """In a new sweep, one for each choice and bound of the search space."""
        self.queue: deque[PendingTrial] = deque()
        self.resume_overrides: FlatConfig | None = None
        """What a resume changes, or None in a new run."""
        self.is_pruning = self.options.sweep
        self.references: dict[str, Metrics] = {}
        self._baselines: dict[str, BaselineResults] = {}
        """These two are by `get_problem_key`."""
        self.is_class_importable = False
        """Whether a worker may execute the experiment's file. A script that calls `train` need not have a guard."""
        self.grid_points: list[FlatConfig] = []
        """In a new run without a sweep, the values of each of the `variants`."""

    @property
    def search_space(self) -> SearchSpace:
        return get_search_space(self.experiment, self.overrides)

    @property
    def point_count(self) -> int:
        return len(self.run.trials) // self.options.seeds

    @property
    def remaining_sample_count(self) -> int:
        return self.options.samples - self.point_count if self.options.sweep else 0

    def count_pending_trials(self) -> int:
        return len(self.queue) + self.remaining_sample_count * self.options.seeds

    def count_planned_trials(self) -> int:
        """Return the trials to train. Unlike `count_pending_trials`, this also holds before `open_run`."""
        return max(self.count_pending_trials(), len(self.grid_points) * self.options.seeds)

    def pop_trial(self) -> tuple[TrialRecord, TrialSpec]:
        record, config, bound = self.queue.popleft()
        return record, TrialSpec(config, record.folder, bound, self.options.sweep or len(self.run.trials) > 1)

    def create_variant(self, point: FlatConfig) -> Experiment:
        settings = {key: value for key, value in self.overrides.items() if key not in self.experiment.run_settings}
        settings |= (self.resume_overrides or {}) | point
        try:
            return self.experiment_class.from_settings(settings)
        except InputError as error:
            _refuse_tune_env(error)
            raise

    def get_problem_key(self, settings: FlatConfig) -> str:
        """Trials with the same key have the same references."""
        return json.dumps({name: value for name, value in settings.items() if self.experiment.affects_evaluation(name)})

    def prepare_references(self) -> None:
        """Compute what the known trials are compared with, so that a faulty baseline shows before Ray starts."""
        if self.resume_overrides is None:
            for variant in self.variants:
                self.compute_references(variant)
        for trial, variant in zip(self.queue, self.variants, strict=False):
            if variant.baselines:
                self.compute_references(variant, trial.config)

    def compute_references(self, variant: Experiment, config: TrialConfig | None = None) -> Metrics:
        """A resumed trial's `config` names the user's input files, where its `variant` has the run's copies."""
        if (key := self.get_problem_key((config or variant.to_config()).settings)) not in self.references:
            with variant.spread_envs():
                self.references[key] = variant.references(TEST_SEED)
            self._baselines[key] = variant.play_baselines(TEST_SEED, self.references[key])
        elif key not in self._baselines:
            # A run stores only their means, and the user may have edited a rule since.
            self._baselines[key] = variant.play_baselines(TEST_SEED)
        return self.references[key] | self._baselines[key].references

    def compare_with_baselines(self, record: TrialRecord, metrics: Metrics) -> Metrics:
        """Return the fields for `record` from the `metrics` of its final evaluation."""
        baselines = self._baselines.get(self.get_problem_key(record.settings), BaselineResults({}))
        return baselines.compare_policy(metrics) | {"references": record.references | baselines.references}

    @contextmanager
    def open_run(self) -> Iterator[RunDirectory]:
        """Create the run directory, or record a resume. If the block raises, nothing has changed."""
        if is_new := self.resume_overrides is None:
            config = self.variants[0].to_config()
            # The validated values have their types, and absolute paths. A grid's are those of one point only.
            validated = {name: config.settings[name] for name in self.overrides if name in config.settings}
            validated = {name: value for name, value in validated.items() if name not in self.options.grid}
            stored = {key: value for key, value in (self._settings | validated).items() if key not in _UNSTORED_OPTIONS}
            name, input_paths = self.experiment.get_name(), self.experiment.get_input_paths()
            self.run = RunDirectory.create(self.options.out, name, config, as_json(stored), input_paths)
            if path := self.run.manifest.inputs.get("init_from"):
                # The source may go on training, or be deleted, before a sweep's last point begins.
                self.overrides["init_from"] = self.run.path / path
            self.run.acquire_lock()
        try:
            self.run.set_storage(self.options.storage)
            yield self.run
            self.run.reserve_space(self.count_planned_trials())
        except (InputError, OSError):
            if is_new:
                self.run.storage.remove_directory("")
            raise
        self.run.save_manifest(self.resume_overrides)
        self.run.save_moves()
        record_trust(self.list_code(), str(self.run.manifest.run_id))
        for record, config, _ in self.queue:
            record.status, record.settings = "waiting", config.settings
            self.run.write_trial_manifest(record, config)
        for point, variant in zip(self.grid_points, self.variants, strict=False):
            self.add_point(point, variant)
        self.run.summary.best = None
        self.run.save_summary()
        self.run.storage.upload_files()

    def list_code(self) -> set[str]:
        """Return the names of all external code that the trials use."""
        configs = (variant.to_config() for variant in (*self.variants, *self.extreme_variants))
        return {name for config in configs for name in list_trial_code(config.experiment, config.settings, config.task)}

    def add_point(self, point: FlatConfig, variant: Experiment) -> list[TrialRecord]:
        """Queue one trial of `variant` per seed."""
        references, prefix = self.compute_references(variant), f"point-{self.point_count}-" if point else ""
        # All trials begin from the policy that the run copied when it was created.
        inputs = {name: path for name, path in self.run.manifest.inputs.items() if name == "init_from"}
        input_paths = variant.model_copy(update={"init_from": None}).get_input_paths()
        inputs, first_seed = inputs | copy_inputs(self.run.path, input_paths), self.experiment.seed
        for seed in range(first_seed, first_seed + self.options.seeds):
            config = variant.model_copy(update={"seed": seed}).to_config()
            record = TrialRecord(
                seed=seed,
                folder=f"{TRIALS_DIRECTORY}/{prefix}seed-{seed}",
                point={name: config.settings.get(name, value) for name, value in point.items()},
                settings=config.settings,
                inputs=inputs,
                has_updated=False,
                references=references,
            )
            self.run.trials.append(record)
            self.run.write_trial_manifest(record, config)
            for path in (MANIFEST_FILE, *inputs.values()) if "init_from" in inputs else ():
                # A worker on another node reads these before the trial's first upload.
                self.run.storage.upload_files(f"{record.folder}/{path}")
            self.queue.append(PendingTrial(record, config, references.get("bound")))
        return self.run.trials[-self.options.seeds :]

    def close(self) -> None:
        if hasattr(self, "run"):
            self.run.release_lock()


def plan_new_run(experiment_class: type[Experiment], settings: FlatConfig) -> RunPlan:
    """`settings` may have the path of a `config` file, whose entries they override."""
    if path := get_importing_path():
        raise InputError(f'{path} trains when it is imported: put that call under `if __name__ == "__main__":`')
    settings = experiment_class.normalize_settings(settings)
    if "config" in experiment_class.model_fields or (config_path := settings.pop("config", None)) is None:
        return _build_plan(experiment_class, settings)
    fields = experiment_class.model_fields | RunOptions.model_fields
    path_names = [
        name for name, field in fields.items() if Path in (field.annotation, *typing.get_args(field.annotation))
    ]
    config_file = ConfigFile(config_path, [*path_names, "storage"])
    with config_file.locate_errors():
        return _build_plan(experiment_class, config_file.merge_settings(settings))


def _build_plan(experiment_class: type[Experiment], settings: FlatConfig) -> RunPlan:
    plan = RunPlan(experiment_class, experiment_class.expand_run_settings(settings))
    options, grid = plan.options, plan.options.grid
    validate_output_directory(options.out)
    if fixed_names := [
        name for name in grid if name in (*RunOptions.model_fields, *experiment_class.run_settings, *_FIXED_FLAGS)
    ]:
        raise InputError(f"--grid cannot vary {fixed_names[0]}; for several seeds, use --seeds")
    point_count = options.samples if options.sweep else math.prod(map(len, grid.values()))
    if (trial_count := point_count * options.seeds) > MAX_TRIALS:
        raise InputError(f"that makes {trial_count:,} trials, and a run takes {MAX_TRIALS:,} at most")
    if initial_directory := plan.experiment.init_from and find_trial_directory(plan.experiment.init_from):
        names = [name for name in list_policy_code(initial_directory) if name not in plan.overrides.values()]
        validate_code(names, read_run_id(initial_directory), options.trust_code)
    if options.sweep:
        for name, dimension in plan.search_space.items():
            values = list_extreme_values(name, dimension)
            plan.extreme_variants += [plan.create_variant({name: value}) for value in values]
    else:
        plan.grid_points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    plan.variants = [plan.create_variant(point) for point in plan.grid_points or [{}]]
    if initial_directory:
        for variant in (*plan.variants, *plan.extreme_variants):
            validate_initial_policy(variant, initial_directory)
        print_transfer_notice(initial_directory, {variant.algo for variant in plan.variants})
    if options.watch:
        from rlsuite.reporting.viewing.window import validate_display

        for variant in plan.variants:
            make_renderable_env(variant.task.env, variant.task.env_config).close()
        validate_display()
    return plan


def _refuse_tune_env(error: InputError) -> None:
    """Replace `error` if the unknown environment that it names is in Tune's registry."""
    match = re.match(r"unknown environment '(.+?)'", str(error))
    if match and "ray.tune" in sys.modules and is_registered_env(match[1]):
        raise InputError(
            f"{match[1]!r} is registered with tune.register_env only, but evaluation runs without Ray: give the class "
            "or the creator function itself, as in Task(make_env) or --env file.py:make_env"
        ) from None
