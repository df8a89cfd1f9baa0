"""The settings of `InvManagement-v0` and `-v1`, under or-gym's names. Stage 0 is the retailer."""

from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rlsuite.core.json_values import parse_text_values
from rlsuite.envs.inventory.base import MAX_LEAD_TIME
from rlsuite.settings import ListOf, Settings

MAX_QUANTITY = 30_000
"""Actions are int16, as in or-gym."""
_MAX_STOCKED_STAGES = 10
POISSON, BINOMIAL, UNIFORM, GEOMETRIC, USER_DEMANDS = range(1, 6)
"""The values of `dist`."""
_PARAMETER_NAMES = {POISSON: {"mu"}, BINOMIAL: {"n", "p"}, UNIFORM: {"low", "high"}, GEOMETRIC: {"p"}}

Costs = ListOf[Annotated[float, Field(ge=0, le=1e9)]]
Quantities = ListOf[Annotated[int, Field(ge=0, le=1_000_000)]]
Capacities = ListOf[Annotated[int, Field(ge=1, le=MAX_QUANTITY)]]
LeadTimes = ListOf[Annotated[int, Field(ge=0, le=MAX_LEAD_TIME)]]
Parameters = Annotated[dict[str, Annotated[float, Field(ge=0, le=MAX_QUANTITY)]], BeforeValidator(parse_text_values)]


class MultiEchelonSettings(Settings):
    periods: int = Field(30, ge=1, le=1000)
    I0: Quantities = Field([100, 100, 200], min_length=1, max_length=_MAX_STOCKED_STAGES, description="initial stock")
    p: float = Field(2, ge=0, le=1e9, description="the retail price")
    r: Costs = Field([1.5, 1.0, 0.75, 0.5], description="each stage's unit cost, which is its supplier's price")
    k: Costs = Field([0.10, 0.075, 0.05, 0.025], description="each stage's penalty per unit that it fails to deliver")
    h: Costs = Field([0.15, 0.10, 0.05], description="holding costs; the last stage holds nothing")
    c: Capacities = Field([100, 90, 80], description="the most that each stage's supplier ships in a period")
    L: LeadTimes = Field([3, 5, 10], description="lead times")
    backlog: bool = Field(False, description="unfilled demand and orders wait, instead of being lost")
    dist: int = Field(POISSON, ge=1, le=5, description="1 Poisson, 2 binomial, 3 uniform, 4 geometric, 5 user_D")
    dist_param: Parameters = Field({"mu": 20}, description="mu; n and p; low and high, which is excluded; or p")
    user_D: Quantities = Field([], description="each period's demand, under dist=5")
    alpha: float = Field(0.97, gt=0, le=1, description="period n's profit is multiplied by alpha ** n")
    seed_int: int = Field(0, ge=0, description="seeds the demands, together with the seed of `reset`")

    @model_validator(mode="after")
    def _validate_lengths(self) -> Self:
        for name in ("r", "k", "h", "c", "L"):
            length, expected = len(getattr(self, name)), len(self.I0) + (name in ("r", "k"))
            if length != expected:
                raise ValueError(f"env.{name} has {length} entries, but the {len(self.I0)} of env.I0 need {expected}")
        return self

    @model_validator(mode="after")
    def _validate_demand(self) -> Self:
        parameters = self.dist_param
        if self.dist == USER_DEMANDS:
            if len(self.user_D) != self.periods:
                raise ValueError(f"env.user_D has {len(self.user_D)} demands, but env.periods={self.periods}")
            if parameters != type(self).model_fields["dist_param"].default:
                raise ValueError("env.dist_param has no effect under env.dist=5: remove it")
            return self
        if any(self.user_D):
            raise ValueError(f"env.user_D has no effect under env.dist={self.dist}: set env.dist=5")
        if parameters.keys() != (names := _PARAMETER_NAMES[self.dist]):
            raise ValueError(f"env.dist={self.dist} needs env.dist_param with the keys {', '.join(sorted(names))}")
        if fractional_names := [name for name in ("n", "low", "high") if parameters.get(name, 0) % 1]:
            raise ValueError(f"env.dist_param={parameters}: {fractional_names[0]} must be an integer")
        try:
            self.sample_demands(np.random.default_rng(0), 1)
        except ValueError as error:
            raise ValueError(f"env.dist_param={parameters}: {error}") from None
        return self

    def sample_demands(self, rng: np.random.Generator, episode_count: int) -> np.ndarray:
        """Return [episode, period]."""
        parameters, shape = self.dist_param, (episode_count, self.periods)
        if self.dist == POISSON:
            return rng.poisson(parameters["mu"], shape)
        if self.dist == BINOMIAL:
            return rng.binomial(int(parameters["n"]), parameters["p"], shape)
        if self.dist == UNIFORM:
            return rng.integers(int(parameters["low"]), int(parameters["high"]), shape)
        if self.dist == GEOMETRIC:
            return rng.geometric(parameters["p"], shape)
        return np.broadcast_to(self.user_D, shape)

    def estimate_mean_demand(self) -> float:
        return float(self.sample_demands(np.random.default_rng(0), 100).mean())


class BacklogSettings(MultiEchelonSettings):
    backlog: bool = True
