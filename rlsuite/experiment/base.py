"""The base class of experiments, which turns flat settings into a `Task` and a `TrialConfig`."""

import importlib
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, field_validator
from pydantic.alias_generators import to_snake

from rlsuite.core.code_specs import find_spec, get_source_path, make_specs_absolute
from rlsuite.core.json_values import as_json
from rlsuite.core.process import count_cpus
from rlsuite.core.registry import load_object, resolve_specs_in
from rlsuite.core.types import FlatConfig, Metrics, PolicyFunction
from rlsuite.envs.adapters.sharded import spread_envs
from rlsuite.errors import InputError
from rlsuite.experiment.options import FIELDS_BY_PREFIX, MAPPING_FIELDS, TrialOptions
from rlsuite.experiment.validation import validate_task
from rlsuite.learners import LEARNERS, MULTI_AGENT_ALGORITHMS
from rlsuite.learners.settings import LearnerSettings
from rlsuite.models import (
    AGENT_OPTIONS,
    FRAMEWORK_OPTION,
    GENERAL_MODELS,
    SOURCE_OPTION,
    ModelOptions,
    is_external_model,
    resolve_model_name,
)
from rlsuite.models.external import load_model_class
from rlsuite.problems.base import Problem, find_problem_class
from rlsuite.problems.baseline_settings import split_baseline_setting
from rlsuite.problems.comparison import BaselineResults, play_baselines
from rlsuite.settings import validate_name
from rlsuite.storage.initial_task import adopt_network
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import Task, TrialConfig
from rlsuite.storage.run_directory import find_trial_directory

# These are stored only if they are set.
_OPTIONAL_FLAGS = ("init_from", "baselines", "memory", "frame_stack", "env_processes")


class Experiment(TrialOptions, ABC):
    """The definition of one trial. Each field with a description is a flag, and the docstring is the help."""

    algorithms: ClassVar[tuple[str, ...]] = ("ppo",)
    """The choices for `--algo`, the default first."""
    models: ClassVar[tuple[str, ...]] = GENERAL_MODELS
    """The built-in choices for `--model`. Except under MADDPG, a user's own class is always a choice."""
    default_time: ClassVar[float] = 60
    space: ClassVar[dict[str, Any]] = {"lr": (1e-4, 1e-2)}
    """What `--sweep` searches: Tune domains, pairs for `tune.loguniform`, or lists for `tune.choice`."""
    training_settings: ClassVar[tuple[str, ...]] = ()
    """The experiment's own flags and `env.KEY` settings that have no meaning in an evaluation."""
    run_settings: ClassVar[tuple[str, ...]] = ()
    """The experiment's own flags that describe a whole run and no single trial."""

    _task: Task | None = PrivateAttr(None)

    @abstractmethod
    def define(self) -> Task:
        """Return the task, with the user's `env_config` applied. `task` applies the other overrides."""

    def create_problem(self) -> Problem:
        """Return what scores the policy. This also runs in workers, so it may depend on `task` and the flags only."""
        return self.build_default_problem(self.task.evaluation)

    def build_default_problem(self, options: FlatConfig) -> Problem:
        """Return the problem that suits the task's environment, with these arguments."""
        env, env_config = self.task.env, self.task.env_config
        if self.algo not in MULTI_AGENT_ALGORITHMS:
            return find_problem_class(env)(env, env_config, **options)
        from rlsuite.problems.multi_agent.game import create_agents_problem

        options = ({"is_contest": False} if self.algo == "maddpg" else {}) | options
        return create_agents_problem(env, env_config, self.baselines, **options)

    @cached_property
    def scoring_problem(self) -> Problem:
        with resolve_specs_in(self.get_source_directory()):
            return self.create_problem()

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        """Score `policy` on the episodes of `seed`: a validation, or with `final` the metrics for the summary."""
        return self.scoring_problem.evaluate(policy, seed, final)

    def references(self, seed: int) -> Metrics:
        """Return the baselines' scores on the final episodes of `seed`. Training stops at the score `bound`."""
        # The problem's baselines are not comparable with the score of another `evaluate`.
        return self.scoring_problem.compute_references(seed) if type(self).evaluate is Experiment.evaluate else {}

    def play_baselines(self, seed: int, reference_names: Collection[str] = ()) -> BaselineResults:
        """Score the functions of `--baseline` on the final episodes of `seed`."""
        # A rule may read its environment's attributes.
        with spread_envs(1):
            return play_baselines(self.baselines, lambda rule: self.evaluate(rule, seed, final=True), reference_names)

    def spread_envs(self, trial_count: int = 1) -> AbstractContextManager[None]:
        """Return a block whose environments use the CPUs that are free while `trial_count` trials run."""
        is_automatic = self.task.timed_settings and not self.workers
        return spread_envs(self.env_processes or (max(count_cpus() // trial_count, 1) if is_automatic else 1))

    def report(self, metrics: Metrics) -> None:
        """Print the final `metrics`, which include the `references`."""
        self.scoring_problem.print_report(metrics)

    @classmethod
    def expand_run_settings(cls, settings: FlatConfig) -> FlatConfig:
        """Return the user's `settings` with any `grid` or `seeds` that the experiment's `run_settings` imply."""
        return settings

    def on_run_end(self, summary: Metrics) -> None:
        """Called with the summary that `rlsuite.train` returns, to compare the trials of a run."""

    def build_config(self) -> Any:
        """Return the RLlib `AlgorithmConfig` that trains this trial. This imports RLlib, but does not start Ray."""
        task = self.task
        config = (
            load_object(f"rlsuite.algorithms:{LEARNERS[self.algo].rllib_name}Config")()
            .environment(task.env, env_config=task.training_env_config)
            .framework(self.framework)
            .debugging(log_level="ERROR")
            .resources(num_gpus=self.gpus, num_cpus_for_main_process=self.threads)
            .env_runners(num_env_runners=self.workers)
            .training(model={"custom_model": task.model, "custom_model_config": task.model_options}, **task.learner)
        )
        config.stream_seed = self.seed
        return config

    @classmethod
    def get_name(cls) -> str:
        return to_snake(cls.__name__)

    @classmethod
    def get_spec(cls) -> str:
        """Return what `find_experiment` takes. A class that no other process can import has only its name."""
        return (None if cls._is_builtin() else find_spec(cls)) or cls.get_name()

    @classmethod
    def _is_builtin(cls) -> bool:
        """This goes by the file, which may be running as `__main__`."""
        path = get_source_path(cls)
        return path is not None and path.resolve().parent == Path(__file__).parent.with_name("experiments").resolve()

    @classmethod
    def get_source_directory(cls) -> Path:
        """Return the directory that specs in the class's own code are relative to."""
        path = get_source_path(cls)
        return path.parent if path else Path()

    @classmethod
    def normalize_settings(cls, settings: Mapping[str, object]) -> FlatConfig:
        """Return the user's `settings` in the form that a run stores, which is independent of the working directory."""
        values = dict(settings) if "baseline" in cls.model_fields else split_baseline_setting(settings)
        if callable(values.get("env")):
            values["env"] = _get_env_spec(values["env"])
        return make_specs_absolute(values)

    @field_validator("algo", mode="before")
    @classmethod
    def _validate_algo(cls, algo: object) -> str:
        if algo and algo not in cls.algorithms:
            raise InputError(
                f"{cls.get_name()} does not support --algo {algo}: choose from {', '.join(cls.algorithms)}"
            )
        return str(algo or cls.algorithms[0])

    @classmethod
    def get_learner_setting_names(cls, algo: object) -> list[str]:
        return list(LEARNERS[cls._validate_algo(algo)].load_settings_class().model_fields)

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> Self:
        """Validate flat `settings`, and take one step in the environment, to show errors before Ray starts."""
        experiment = cls.parse_settings(settings)
        validate_task(experiment.task, experiment)
        return experiment

    @classmethod
    def parse_settings(cls, settings: Mapping[str, object], suggested_names: Collection[str] = ()) -> Self:
        """Sort flat `settings` into flags, `env.KEY` settings and the learner's, without calling `define`.

        The error for a misspelled name may also offer one of `suggested_names`.
        """
        with resolve_specs_in(cls.get_source_directory()):
            defaults = {name: make_specs_absolute(field.default) for name, field in cls.model_fields.items()}
        resolved_defaults = {
            name: value
            for name, value in defaults.items()
            if isinstance(value, str | list | tuple) and value != cls.model_fields[name].default
        }
        settings = resolved_defaults | cls.normalize_settings(settings)
        learner_names = cls.get_learner_setting_names(settings.get("algo"))
        values: FlatConfig = {name: {} for name in MAPPING_FIELDS} | settings
        for name in MAPPING_FIELDS:
            if not isinstance(values[name], Mapping):
                raise InputError(f"setting {name}={values[name]!r} must be a mapping")
        for name in settings:
            prefix, separator, key = name.partition(".")
            if field_name := FIELDS_BY_PREFIX.get(prefix + separator):
                values[field_name] = {**values[field_name], key: values.pop(name)}
            elif name not in cls.model_fields:
                validate_name("setting", name, [*cls.model_fields, *learner_names, *suggested_names])
                values["learner"] = {**values["learner"], name: values.pop(name)}
        return cls.from_mapping(values)

    @classmethod
    def from_config(cls, config: TrialConfig) -> Self:
        """Rebuild a validated trial. Its task is the stored one, whatever `define` would return today."""
        experiment = cls.parse_settings(config.settings)
        if config.task is None:
            return experiment
        learner = experiment._get_settings_class().from_mapping(experiment.learner).model_dump()
        return experiment.with_task(replace(config.task, learner=learner))

    def to_config(self) -> TrialConfig:
        excluded_names = (*MAPPING_FIELDS, *self.run_settings)
        flags = {name: getattr(self, name) for name in type(self).model_fields if name not in excluded_names}
        flags |= {name: value.expanduser().absolute() for name, value in flags.items() if isinstance(value, Path)}
        flags = {name: value for name, value in flags.items() if value or name not in _OPTIONAL_FLAGS}
        flags |= {"time": self.time_budget, "model": self.task.model}
        env_settings = {f"env.{name}": value for name, value in self.env_config.items()}
        source = {name: value for name, value in self.task.model_options.items() if name == SOURCE_OPTION}
        model_settings = {f"model.{name}": value for name, value in (self.model_options | source).items()}
        settings = as_json(flags | self.task.learner | env_settings | model_settings)
        task = Task(**as_json(vars(self.task) | {"learner": {}}))
        return TrialConfig(experiment=self.get_spec(), settings=settings, task=task)

    def get_input_paths(self) -> dict[str, Path]:
        """Return the flags that name a file or the initial policy, of which a run keeps copies."""
        paths = {name: value.expanduser() for name, value in self if isinstance(value, Path)}
        paths = {name: path for name, path in paths.items() if path.is_file()}
        return paths | ({"init_from": find_trial_directory(self.init_from)} if self.init_from else {})

    def with_task(self, task: Task) -> Self:
        experiment = self.model_copy()
        experiment._task = task
        vars(experiment).pop("scoring_problem", None)
        return experiment

    def for_evaluation(self, overrides: Collection[str]) -> Self:
        """Return a copy whose evaluations also follow those `overrides` that `define` gives to training only."""
        for name in overrides:
            if not self.affects_evaluation(name):
                raise InputError(f"{name} is a setting of training, so it changes nothing in an evaluation")
        env_overrides = {key: value for key, value in self.task.training_only.items() if f"env.{key}" in overrides}
        return self.with_task(replace(self.task, env_config=self.task.env_config | env_overrides))

    @classmethod
    def affects_evaluation(cls, name: str) -> bool:
        """Whether setting `name` can change the score of a given policy."""
        if name in (*cls.run_settings, *cls.training_settings):
            return False
        if name == "baselines":
            return True
        return name.startswith("env.") or (name in cls.model_fields and name not in TrialOptions.model_fields)

    @property
    def time_budget(self) -> float | None:
        return self.time or (None if self.steps else self.default_time)

    @property
    def task(self) -> Task:
        """The result of `define`, with the user's overrides and every learner setting."""
        if self._task is None:
            self._validate_options()
            task = self._define_task()
            model = resolve_model_name(self.framework, self.model or task.model)
            self._task = replace(
                task,
                model=model,
                model_options=self._merge_model_options(task, model),
                learner=self._get_settings_class().from_mapping(task.learner | self.learner).model_dump(),
            )
        return self._task

    def _define_task(self) -> Task:
        """Return the result of `define` with absolute specs, and with the network of `init_from`."""
        record = PolicyDirectory(find_trial_directory(self.init_from)).read_record() if self.init_from else None
        experiment = self
        if record:
            # `define` may choose other settings for another network.
            flags = {name: record.options.get(name) for name in ("memory", "frame_stack")}
            experiment = self.model_copy(update=flags | {"model": record.model.removesuffix("_tf")})
        with resolve_specs_in(self.get_source_directory()):
            if not isinstance(task := experiment.define(), Task):
                raise InputError(f"{type(self).__name__}.define must return a Task, not {task!r:.100}")
            task = Task(**make_specs_absolute(vars(task) | {"env": _get_env_spec(task.env)}))
        if record is None:
            return task
        return adopt_network(task, record, self.model, self._get_model_overrides(), self.learner)

    def _get_model_overrides(self) -> FlatConfig:
        """Return the model options that the user has set."""
        flags = {name: value for name in ("hidden", "memory", "frame_stack") if (value := getattr(self, name))}
        if conflicts := flags.keys() & self.model_options.keys():
            raise InputError(f"{min(conflicts)} and model.{min(conflicts)} set the same value: drop one")
        if names := AGENT_OPTIONS.keys() & self.model_options.keys():
            raise InputError(f"model.{min(names)} follows from the setting {AGENT_OPTIONS[min(names)]}: set that")
        return flags | self.model_options

    def _merge_model_options(self, task: Task, model: str) -> ModelOptions:
        """Return the options of `model`, which is the user's choice or else that of `task`."""
        options = self._get_model_overrides()
        if not is_external_model(model):
            return task.model_options | options
        # The options that `define` chose for another model mean nothing to a user's class.
        options = (task.model_options if model == resolve_model_name(self.framework, task.model) else {}) | options
        options |= {FRAMEWORK_OPTION: "tf2"} if self.framework == "tf2" else {}
        model_class = load_model_class(model, options)
        source = None if ":" in model else find_spec(model_class)
        return options | ({SOURCE_OPTION: source} if source else {})

    def _get_settings_class(self) -> type[LearnerSettings]:
        return LEARNERS[self.algo].load_settings_class()

    def _validate_options(self) -> None:
        if self.framework not in LEARNERS[self.algo].frameworks:
            raise InputError(f"--algo {self.algo} does not support --framework {self.framework}")
        if self.workers and (self.env_processes or 1) > 1:
            raise InputError("--workers and --env-processes both spread the environments: drop one")
        if self.gpus and self.framework == "tf2":
            raise InputError("--gpus needs --framework torch")
        if self.framework == "tf2" and not importlib.util.find_spec("tf_keras"):
            raise InputError("--framework tf2 needs TensorFlow: pip install tensorflow tf-keras")
        accepts_external = self.model and is_external_model(self.model) and self.algo != "maddpg"
        if self.model and not accepts_external and resolve_model_name("torch", self.model) not in self.models:
            # Stored settings always name the model, also one that the task has and `models` omits.
            if self.model == self.model_copy(update={"model": None})._define_task().model:
                return
            choices = ", ".join(self.models)
            raise InputError(f"{self.get_name()} does not support --model {self.model}: choose from {choices}")


def _get_env_spec(env: object) -> str:
    if (spec := env if isinstance(env, str) else callable(env) and find_spec(env)) in (None, False):
        raise InputError(
            f"the environment {env!r:.100} must be a name, or a class or function at the top level of a file, "
            "which workers and later commands can import"
        )
    return str(spec)
