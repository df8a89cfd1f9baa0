"""Student's confidence interval of a mean."""

import math
from collections.abc import Callable, Sequence

from rlsuite.core.types import Metrics

CONFIDENCE = 0.95


def compute_interval(mean: float, std: float, sample_count: int) -> list[float]:
    """`std` is that of the samples, without Bessel's correction. `sample_count` must be at least 2."""
    # Its import takes longer than a short evaluation.
    from scipy.special import stdtrit

    half_width = float(stdtrit(sample_count - 1, (1 + CONFIDENCE) / 2)) * std / math.sqrt(sample_count - 1)
    return [mean - half_width, mean + half_width]


def compute_score_interval(metrics: Metrics) -> list[float] | None:
    """Return the interval of a final evaluation's score, or None if its episodes are unknown or all alike."""
    score, episode_count = metrics["score"], metrics.get("episode_count", 0)
    std = metrics.get("episode_std", (metrics.get("error") or 0) * math.sqrt(episode_count))
    # Equal scores may have a standard deviation from rounding alone.
    if episode_count < 2 or math.isclose(score + std, score, rel_tol=1e-12):
        return None
    return compute_interval(score, std, episode_count)


def format_interval(interval: Sequence[float], format_bound: Callable[[float], str]) -> str:
    return f"{CONFIDENCE:.0%} interval {format_bound(interval[0])} to {format_bound(interval[1])}"
