"""The options of a whole run, as opposed to those of one trial."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from rlsuite.settings import Settings


class RunOptions(Settings):
    out: Path | None = Field(None, description="the run directory (default: a new one under runs/)")
    seeds: int = Field(1, ge=1, le=1000, description="how many seeds to train")
    sweep: bool = Field(False, description="search the experiment's space with Optuna, and prune with ASHA")
    samples: int = Field(16, ge=1, description="points in the sweep, each with the whole budget")
    grid: dict[str, Annotated[list[object], Field(min_length=1)]] = Field(default_factory=dict)
    address: str | None = Field(None, description="join the Ray cluster at HOST:PORT, or auto")
    storage: str | None = Field(None, description="a path or URI that all nodes share, for a copy of the run directory")
    watch: bool = Field(False, description="show episodes and the score curve in a window during training")
    trust_code: bool = Field(False, description="import a model that --init-from names and you have not trained with")

    @model_validator(mode="after")
    def _validate_search(self) -> Self:
        if self.sweep and self.grid:
            raise ValueError("--sweep and --grid both choose the points: drop one")
        if "samples" in self.model_fields_set and not self.sweep:
            raise ValueError("--samples is the size of a sweep: add --sweep")
        return self


class TuneOptions(NamedTuple):
    """The caller's Tune objects. They are not stored with the run."""

    search_alg: Any = None
    scheduler: Any = None
    callbacks: tuple[Any, ...] = ()
