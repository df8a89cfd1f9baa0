"""A run's trials, grouped by their searched values and ranked. Test scores rank nothing."""

import math
from statistics import fmean
from typing import NamedTuple

from rlsuite.core.json_values import format_value
from rlsuite.core.types import FlatConfig
from rlsuite.storage.records import TrialRecord


class SearchPoint(NamedTuple):
    """The seeds that share one combination of searched values."""

    values: FlatConfig
    trials: list[TrialRecord]

    @property
    def label(self) -> str:
        return " ".join(f"{name}={format_value(value)}" for name, value in self.values.items())

    @property
    def scores(self) -> list[float]:
        return [trial.score for trial in self.trials if trial.score is not None and trial.status != "failed"]

    @property
    def validation_score(self) -> float:
        """The mean over the seeds that have one, or minus infinity."""
        scores = [trial.validation_score for trial in self.trials if trial.status != "failed"]
        return fmean([score for score in scores if score is not None] or [-math.inf])


def rank_points(trials: list[TrialRecord]) -> list[SearchPoint]:
    """Return finished points first, then by validation score, then by fewest steps."""
    points: dict[str, SearchPoint] = {}
    for trial in trials:
        points.setdefault(trial.point_name, SearchPoint(trial.point, [])).trials.append(trial)

    def get_rank_key(point: SearchPoint) -> tuple[bool, float, int]:
        is_finished = all(trial.status == "finished" for trial in point.trials)
        return is_finished, point.validation_score, -sum(trial.env_steps for trial in point.trials)

    return sorted(points.values(), key=get_rank_key, reverse=True)


def find_best_trial(trials: list[TrialRecord]) -> TrialRecord | None:
    """Return the best seed of the best point that has a policy."""

    def get_rank_key(trial: TrialRecord) -> tuple[bool, float]:
        return trial.status == "finished", -math.inf if trial.validation_score is None else trial.validation_score

    for point in rank_points(trials):
        if candidates := [trial for trial in point.trials if trial.score is not None or trial.env_steps]:
            return max(candidates, key=get_rank_key)
    return None
