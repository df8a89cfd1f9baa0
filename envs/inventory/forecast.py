"""Demand forecasts from a history: Holt's level and trend, times a fixed seasonal pattern."""

import itertools
import math
from typing import NamedTuple, Self

import numpy as np

MIN_SEASON_COUNT = 3
_MAX_DETECTED_SEASON_LENGTH = 53
_INITIAL_PERIODS = 14
_RATES = np.array(list(itertools.product([0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6], [0, 0.005, 0.02, 0.1])))
"""Candidates for the level's smoothing rate, and for the share of its correction that the trend gets."""


class Forecaster(NamedTuple):
    seasonal_factors: np.ndarray
    """[season_length], with mean 1. The first belongs to the history's first period."""
    rates: np.ndarray
    initial_level: float

    @classmethod
    def fit_history(cls, demands: np.ndarray, season_length: int | None = None) -> Self:
        """Without a `season_length`, the Bayesian information criterion selects one, which may be 1."""
        factors = _fit_seasonal_factors(demands, season_length)
        initial_level = float(demands[: math.ceil(_INITIAL_PERIODS / len(factors)) * len(factors)].mean())
        levels, trends = _smooth_history(demands, factors, _RATES, initial_level)
        errors = demands[:, None] - (levels + trends)[:-1] * np.resize(factors, len(demands))[:, None]
        return cls(factors, _RATES[np.square(errors).sum(0).argmin()], initial_level)

    def compute_forecasts(self, demands: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Return levels [period] and forecasts [period, horizon], for each period of `demands` and the next one.

        Row `t` depends on the demands before `t` only, and its first forecast is that of period `t`.
        """
        levels, trends = _smooth_history(demands, self.seasonal_factors, self.rates[None], self.initial_level)
        offsets = np.arange(horizon)
        factors = self.seasonal_factors.take(np.arange(len(levels))[:, None] + offsets, mode="wrap")
        return levels[:, 0], np.maximum(levels + trends * (offsets + 1), 0) * factors


def _fit_seasonal_factors(demands: np.ndarray, season_length: int | None) -> np.ndarray:
    # Its import would slow down every command.
    from scipy.ndimage import gaussian_filter1d

    count = len(demands)
    max_length = min(count // MIN_SEASON_COUNT, _MAX_DETECTED_SEASON_LENGTH)
    baseline = gaussian_filter1d(demands, max(max_length, season_length or 0) / 2)
    candidates = []
    for length in [season_length] if season_length else range(1, max_length + 1):
        phases = np.arange(count) % length
        factors = np.bincount(phases, demands) / np.maximum(np.bincount(phases, baseline), 1e-12)
        # Dividing by the baseline's root evens out the variance of counts, and the floor makes exact fits tie.
        squared_errors = np.square(demands - baseline * factors[phases]) / np.maximum(baseline, 1e-12)
        criterion = count * math.log(max(squared_errors.mean(), 1e-9)) + length * math.log(count)
        candidates.append((criterion, factors / factors.mean()))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _smooth_history(
    demands: np.ndarray, factors: np.ndarray, rates: np.ndarray, initial_level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels and the trends [period + 1, candidate] before each period, for `rates` [candidate, 2]."""
    levels, trends = np.zeros((2, len(demands) + 1, len(rates)))
    levels[0] = initial_level
    # Weighting an error by its factor, instead of dividing by that, lets a closed day leave the level unchanged.
    gains = rates[:, 0] / np.square(factors).mean()
    for period, (demand, factor) in enumerate(zip(demands, itertools.cycle(factors), strict=False)):
        predicted = levels[period] + trends[period]
        correction = gains * factor * (demand - predicted * factor)
        levels[period + 1] = np.maximum(predicted + correction, 0)
        trends[period + 1] = trends[period] + rates[:, 1] * (levels[period + 1] - predicted)
    return levels, trends
