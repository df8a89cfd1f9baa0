"""The typed records of format 2. They hold plain data and registry names, never our module paths."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from rlsuite.core.space_json import SpaceDescription
from rlsuite.core.types import EnvConfig, FlatConfig, Metrics
from rlsuite.models import ModelOptions, OutputType

FORMAT = 2


def _validate_relative_path(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"the path {path!r} is outside the run")
    return path


RelativePath = Annotated[str, AfterValidator(_validate_relative_path)]
type PolicyVersion = Literal["best", "last"]
type PreprocessorDescription = tuple[Any, SpaceDescription, bool]
"""An agent's name or number, its raw observation space, and whether its mask is separate from the observation."""


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


@dataclass(frozen=True)
class Task:
    """What an experiment trains: the arguments of an RLlib config's `environment()` and `training()`."""

    env: str
    """Any value of `--env`. In `Experiment.define`, also a class or function at the top level of a file."""
    env_config: EnvConfig = field(default_factory=dict)
    model: str = "mlp"
    """RLlib's `custom_model`."""
    evaluate_every: int = 200_000
    """The most environment steps between validations, or 0 for none. Seconds would make runs unrepeatable."""
    training_only: EnvConfig = field(default_factory=dict)
    """Additions to `env_config` that evaluation and the stored policy do not see, such as a curriculum."""
    learner: FlatConfig = field(default_factory=dict)
    """The algorithm's training settings."""
    model_options: ModelOptions = field(default_factory=dict)
    """RLlib's `custom_model_config`."""
    evaluation: FlatConfig = field(default_factory=dict)
    """What `define` derived for `create_problem`, so that workers and later commands need not derive it again."""
    notices: list[str] = field(default_factory=list)
    """Lines that are printed before training, such as what `define` has chosen."""
    timed_settings: list[str] = field(default_factory=list)
    """The settings that `define` derived from the step time of a slow environment, whose copies then get more CPUs."""

    @property
    def training_env_config(self) -> EnvConfig:
        return self.env_config | self.training_only


class TrialConfig(Record):
    """One validated trial. It is Tune's config, the stored settings and the input of the RLlib config."""

    model_config = ConfigDict(frozen=True)

    experiment: str
    """The name of a built-in experiment, or the spec of a user's."""
    settings: FlatConfig
    """Every flag and learner setting. `Task.learner` is left empty, so that each value occurs once."""
    task: Task | None
    """None in format 1, which did not store it."""

    def to_tune_config(self) -> FlatConfig:
        """Searchers, schedulers and loggers expect hyperparameters at the top level."""
        return {**self.settings, **self.model_dump(exclude={"settings"})}

    @classmethod
    def from_tune_config(cls, config: FlatConfig) -> "TrialConfig":
        settings = {name: value for name, value in config.items() if name not in cls.model_fields}
        return cls(experiment=config["experiment"], settings=settings, task=config["task"])


class TrialManifest(Record):
    """A trial's `settings.json`, which makes its directory complete without the run."""

    run_id: str | None
    config: TrialConfig
    inputs: dict[str, RelativePath] = {}
    """The copies of input files, by setting."""
    references: Metrics | None = None


class TrialRecord(Record):
    """An entry of the summary's `trials`. Its extra fields are the metrics of the final evaluation."""

    model_config = ConfigDict(extra="allow")

    seed: int
    folder: RelativePath
    status: Literal["waiting", "running", "finished", "pruned", "interrupted", "failed"] = "waiting"
    point: FlatConfig = {}
    settings: FlatConfig
    inputs: dict[str, RelativePath] = {}
    env_steps: int = 0
    train_seconds: float = 0
    score: float | None = None
    validation_score: float | None = None
    has_updated: bool = True
    illegal_actions: int = 0
    references: Metrics = {}

    @property
    def point_name(self) -> str:
        """What the directory names of one point's seeds have in common."""
        return self.folder.rpartition("seed-")[0]

    @property
    def reference_scores(self) -> dict[str, float]:
        """The references that are scores, without a `bound` that equals the optimum."""
        scores = {name: value for name, value in self.references.items() if type(value) in (int, float)}
        return {name: value for name, value in scores.items() if name != "bound" or value != scores.get("optimum")}

    def update_fields(self, values: Metrics) -> None:
        for name, value in values.items():
            setattr(self, name, value)


class RunSummary(Record):
    """`summary.json`"""

    experiment: str
    trials: list[TrialRecord] = []
    best: Metrics | None = None
    """After a search, the best trial's `folder` and `command`, and its metrics on new episodes."""


class ResumeRecord(Record):
    at: str
    changes: FlatConfig


class RunManifest(Record):
    """`run.json`"""

    experiment: str
    """As in `TrialConfig`."""
    run_id: str | None = None
    command: list[str]
    given: FlatConfig
    """The user's own settings."""
    settings: FlatConfig
    inputs: dict[str, RelativePath] = {}
    storage: str | None = None
    resumes: list[ResumeRecord] = []
    versions: dict[str, str | None]


class PolicyRecord(Record):
    """`policy.json`: the network with every option resolved, and the environment that it acts in."""

    model: str
    options: ModelOptions
    head: OutputType
    env: str
    env_config: EnvConfig
    forms: list[PreprocessorDescription]
    observation_space: SpaceDescription
    action_space: SpaceDescription
    raw_action_spaces: dict[str, SpaceDescription] = {}
    """The environment's own action spaces by agent, where they differ from the network's."""


class TrialProgress(Record):
    """A checkpoint's `trial.json`"""

    env_steps: int = 0
    train_seconds: float = 0
    evaluation_seconds: float = 0
    evaluated_at: int = 0
    """The environment steps of the weights that `score` belongs to."""
    score: float | None = None
    record: float | None = None
    """The highest score of a training episode."""
    best_checkpoint_steps: int = 0
