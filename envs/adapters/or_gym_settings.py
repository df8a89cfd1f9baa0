"""Constructs or-gym's environments so that their settings take effect. Two families drop or overwrite them."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from rlsuite.core.types import EnvConfig
from rlsuite.errors import InputError
from rlsuite.settings import ListOf, Settings

_MARKET_LINK = (1, 0)
Amounts = ListOf[NonNegativeFloat]
Fractions = ListOf[Annotated[float, Field(ge=0, le=1)]]


class NetworkSettings(Settings):
    num_periods: int = Field(30, ge=1, le=1000)
    backlog: bool | None = Field(None, description="default: true in v0, and false in v1")
    alpha: float = Field(1, gt=0, le=1, description="period n's profit is multiplied by alpha ** n")
    user_D: Amounts | None = Field(None, description="each period's demand, instead of a Poisson one")

    @model_validator(mode="after")
    def _validate_demands(self) -> Self:
        # or-gym takes demands that are all 0 for none.
        if self.user_D is not None and (len(self.user_D) != self.num_periods or not any(self.user_D)):
            raise ValueError(f"env.user_D must have num_periods={self.num_periods} demands that are not all 0")
        return self


class PortfolioSettings(Settings):
    """None keeps or-gym's value. Tables have one row per asset, and one column per period."""

    num_assets: int | None = Field(None, ge=1, le=1000)
    step_limit: int | None = Field(None, ge=1, le=10_000)
    initial_cash: float | None = Field(None, ge=0)
    buy_cost: Fractions | None = None
    sell_cost: Fractions | None = None
    asset_price_means: list[Amounts] | None = None
    asset_price_var: NonNegativeFloat | list[Amounts] = Field(0.45, description="or-gym uses it as the prices' std")


def construct_env(name: str, env_class: type, env_config: EnvConfig) -> Any:
    """Return or-gym's environment `name`, whose class is `env_class`."""
    if name.startswith("NetworkManagement-"):
        return _construct_network(env_class, env_config)
    if name.startswith("PortfolioOpt-"):
        return _construct_portfolio(env_class, PortfolioSettings.from_mapping(env_config, "environment setting"))
    config = {key: np.array(value) if isinstance(value, list) else value for key, value in env_config.items()}
    return env_class(env_config=config)


def _construct_network(env_class: type, env_config: EnvConfig) -> Any:
    if seed_names := env_config.keys() & {"seed", "seed_int"}:
        raise InputError(f"env.{min(seed_names)} would have no effect, because each reset is seeded: use --seed")
    settings = NetworkSettings.from_mapping(env_config, "environment setting")
    config = settings.model_dump(include={"num_periods", "alpha"})
    env = env_class(env_config=config | ({"user_D": {_MARKET_LINK: settings.user_D}} if settings.user_D else {}))
    # v1's constructor overwrites this.
    if settings.backlog is not None:
        env.backlog = settings.backlog
    return env


def _construct_portfolio(env_class: type, settings: PortfolioSettings) -> Any:
    env = env_class()
    means = settings.asset_price_means or env.asset_price_means.tolist()
    asset_count, period_count = settings.num_assets or len(means), settings.step_limit or len(means[0])
    stds = settings.asset_price_var
    tables = {
        "asset_price_means": means,
        "asset_price_var": stds if isinstance(stds, list) else np.full((asset_count, period_count), stds),
    }
    for name, table in tables.items():
        if len(table) < asset_count or min(map(len, table)) < period_count:
            raise InputError(f"env.{name} needs num_assets={asset_count} rows of step_limit={period_count} numbers")
        setattr(env, name, np.array([row[:period_count] for row in table[:asset_count]]))
    for name in ("buy_cost", "sell_cost"):
        costs = getattr(settings, name) or getattr(env, name)[:asset_count]
        if len(costs) != asset_count:
            raise InputError(f"env.{name} has {len(costs)} entries, but there are {asset_count} assets")
        setattr(env, name, np.array(costs))
    env.num_assets, env.step_limit = asset_count, period_count
    if settings.initial_cash is not None:
        env.initial_cash = settings.initial_cash
    env.action_space = type(env.action_space)(env.action_space.low[0], env.action_space.high[0], (asset_count,))
    return env
