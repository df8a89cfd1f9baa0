"""The lost-sales problem on a demand history, with the dynamics and costs of `LostSales-v0`.

Quantities are multiples of a unit, which is the smoothed level of demand but at least 1. A policy therefore carries
over to a level that it has not seen. The forecaster is fitted to the first `training_periods` alone.

Observation: the stock on hand after the arrival, and the orders in transit, oldest first; the forecasts of this period
    and of the next `lead_time + 1`; and the unit itself.
Action: the order in units, which is rounded to a whole quantity.
Episode end: truncated; see `part`. An episode begins with each period's forecast on hand or in transit.
"""

from typing import Annotated, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Outcome
from rlsuite.envs.inventory.forecast import MIN_SEASON_COUNT, Forecaster
from rlsuite.envs.inventory.lost_sales import CostSettings, LostSalesDynamics
from rlsuite.settings import ListOf

MAX_HISTORY_PERIODS, MAX_DEMAND = 10_000, 1e9
MAX_ORDER_UNITS = 100
_TRAINING_SHARE = 0.75
_MIN_TRAINING_PERIODS = 21
_RESAMPLED_PERIODS = 96
# The forecast of a rarely sold item can be near 0, and its error must not be magnified without limit.
_MAX_RESAMPLING_RATIO = 4

Demands = ListOf[Annotated[float, Field(ge=0, le=MAX_DEMAND)]]


def generate_weekly_demands(period_count: int, seed: int, growth: float = 0) -> list[float]:
    """Return daily Poisson demands with a weekend peak, whose mean begins at 20 and rises by the share `growth`."""
    means = np.resize([12, 12, 14, 16, 26, 40, 20], period_count) * np.linspace(1, 1 + growth, period_count)
    return np.random.default_rng(seed).poisson(means).astype(float).tolist()


class HistorySettings(CostSettings):
    history: Demands = Field(default_factory=lambda: generate_weekly_demands(728, seed=0))
    training_periods: int | None = Field(None, ge=1, description="the length of the earlier part (default: 75%)")
    season_length: int | None = Field(None, ge=1, description="periods in a cycle, or 1 for none (default: detected)")
    part: Literal["resampled", "earlier", "later"] = Field(
        "resampled", description="resampled: random spans of the earlier part, with its forecast errors drawn anew"
    )
    period_length: str | None = Field(None, description="such as `1 day`; `rlsuite solve` checks a newer file by it")
    next_period: str | None = Field(None, description="what `rlsuite solve` calls the period after the history")

    @property
    def split_period(self) -> int:
        return self.training_periods or int(_TRAINING_SHARE * len(self.history))

    @property
    def warm_up_periods(self) -> int:
        """The first periods of an episode, whose costs depend on its initial stock more than on the policy."""
        return 2 * self.lead_time

    @model_validator(mode="after")
    def _validate_history(self) -> Self:
        count, split = len(self.history), self.split_period
        if count > MAX_HISTORY_PERIODS:
            raise ValueError(f"the history has {count:,} periods, but the limit is {MAX_HISTORY_PERIODS:,}")
        if split >= count:
            raise ValueError(f"env.training_periods={split} leaves none of the {count} periods for the back-test")
        if split < (minimum := max(_MIN_TRAINING_PERIODS, 2 * self.warm_up_periods)):
            raise ValueError(
                f"the history has {count} periods, of which {split} are for training, but "
                f"lead_time={self.lead_time} needs {minimum} for training"
            )
        if split < MIN_SEASON_COUNT * (self.season_length or 1):
            raise ValueError(
                f"env.season_length={self.season_length} must fit {MIN_SEASON_COUNT} times into the {split} "
                "training periods"
            )
        if not any(self.history[:split]):
            raise ValueError(f"the history has no demand in its {split} training periods")
        return self


def compute_features(forecaster: Forecaster, demands: np.ndarray, lead_time: int) -> np.ndarray:
    """Return [period + 1, lead_time + 3]: what an observation holds besides the stock, with the unit last."""
    levels, forecasts = forecaster.compute_forecasts(demands, lead_time + 2)
    units = np.maximum(levels, 1)[:, None]
    return np.hstack([forecasts / units, units])


def build_observations(pipelines: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.concatenate([pipelines / features[:, -1:], features], axis=1, dtype=np.float32)


def convert_orders(actions: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the quantities [env] that `actions` [env, 1] stand for."""
    return np.rint(np.minimum(np.maximum(actions[:, 0], 0), MAX_ORDER_UNITS) * features[:, -1])


class DemandHistory(LostSalesDynamics):
    settings_class = HistorySettings
    settings: HistorySettings
    row_state = (*LostSalesDynamics.row_state, "first_periods")

    def build(self) -> tuple[Space, Space]:
        settings = self.settings
        split, lead_time = settings.split_period, settings.lead_time
        self._history = np.array(settings.history)
        self.forecaster = Forecaster.fit_history(self._history[:split], settings.season_length)
        self.features = compute_features(self.forecaster, self._history, lead_time)
        self._forecasts = self.features[:, :-1] * self.features[:, -1:]
        period_counts = {
            "resampled": min(_RESAMPLED_PERIODS + settings.warm_up_periods, split),
            "earlier": split,
            "later": len(self._history) - split + settings.warm_up_periods,
        }
        self.allocate_demands(period_counts[settings.part])
        self.pipelines = np.zeros((self.num_envs, lead_time))
        self.first_periods = np.zeros(self.num_envs, np.int64)
        """The index in the history at which each episode began."""
        high = np.full(2 * lead_time + 3, np.finfo(np.float32).max)
        return spaces.Box(np.zeros_like(high), high), spaces.Box(0, MAX_ORDER_UNITS, (1,))

    def restart(self, env_indices: np.ndarray) -> None:
        settings, count = self.settings, len(env_indices)
        if settings.part == "resampled":
            first_periods = self.np_random.integers(settings.split_period - self.period_count + 1, size=count)
        else:
            first_periods = np.full(count, len(self._history) - self.period_count if settings.part == "later" else 0)
        periods = first_periods[:, None] + np.arange(self.period_count)
        self.demands[env_indices] = (
            self._resample_demands(periods) if settings.part == "resampled" else self._history[periods]
        )
        self.pipelines[env_indices] = np.rint(self._forecasts[first_periods, : settings.lead_time])
        self.first_periods[env_indices], self.periods[env_indices] = first_periods, 0

    def _resample_demands(self, periods: np.ndarray) -> np.ndarray:
        """Return for each of `periods` the demand of a random training period of its phase, scaled to its forecast."""
        season_length, split = len(self.forecaster.seasonal_factors), self.settings.split_period
        phases = periods % season_length
        sources = phases + season_length * self.np_random.integers((split - 1 - phases) // season_length + 1)
        ratios = (self._forecasts[periods, 0] + 1e-9) / (self._forecasts[sources, 0] + 1e-9)
        demands = self._history[sources] * np.minimum(ratios, _MAX_RESAMPLING_RATIO)
        if (self._history[:split] % 1).any():
            return demands
        return np.floor(demands + self.np_random.random(demands.shape))

    def _get_features(self) -> np.ndarray:
        return self.features[self.first_periods + np.minimum(self.periods, self.period_count)]

    def advance(self, actions: np.ndarray) -> Outcome:
        return self.apply_orders(convert_orders(actions, self._get_features()))

    def observe(self) -> np.ndarray:
        return build_observations(self.pipelines, self._get_features())
