"""The flags that every experiment has."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from rlsuite.core.types import EnvConfig, FlatConfig
from rlsuite.models import ModelOptions
from rlsuite.models.options import MAX_FRAME_COUNT, MemoryType
from rlsuite.problems.baseline_settings import BaselineSpecs
from rlsuite.settings import Settings, Sizes

FIELDS_BY_PREFIX = {"env.": "env_config", "model.": "model_options"}
PREFIXES = tuple(FIELDS_BY_PREFIX)
"""Only the environment or the model knows the names and types of the settings that begin with one of these."""
MAPPING_FIELDS = (*FIELDS_BY_PREFIX.values(), "learner")


class TrialOptions(Settings):
    """The flags of every trial."""

    time: float | None = Field(None, gt=0, description="seconds of training, without start-up or the final evaluation")
    steps: int | None = Field(None, ge=1, description="environment steps of training")
    seed: int = Field(0, ge=0, lt=2**62, description="the first seed")
    algo: str = Field("", validate_default=True, description="the algorithm")
    framework: Literal["torch", "tf2"] = Field("torch", description="the framework that trains")
    model: str | None = Field(None, description="the network: a name, or file.py:Class (default: the experiment's own)")
    hidden: Sizes | None = Field(None, min_length=1, description="its hidden layers, such as 64,64")
    memory: MemoryType | None = Field(None, description="a recurrent core after the encoder, for PPO and REINFORCE")
    frame_stack: int | None = Field(None, ge=1, le=MAX_FRAME_COUNT, description="how many states the network sees")
    workers: int = Field(0, ge=0, description="remote samplers per trial, one CPU each")
    env_processes: int | None = Field(
        None,
        ge=1,
        le=256,
        description="processes that step the environment's copies (default: free CPUs if it is slow)",
    )
    threads: int = Field(1, ge=1, description="CPUs for each trial's learner")
    gpus: float = Field(0, ge=0, le=1, description="the fraction of a GPU for each trial's learner")
    init_from: Path | None = Field(None, description="start from the best policy of this run or trial directory")
    baselines: BaselineSpecs = Field(default_factory=list)
    """The functions of `--baseline`."""
    env_config: EnvConfig = Field(default_factory=dict)
    """The user's `env.KEY` settings."""
    model_options: ModelOptions = Field(default_factory=dict)
    """The user's `model.KEY` settings."""
    learner: FlatConfig = Field(default_factory=dict)
    """The user's settings for the algorithm."""
