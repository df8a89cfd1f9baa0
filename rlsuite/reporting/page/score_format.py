"""Scores as values of a problem's metric. A cost is stored negated, and shown as it is."""

from collections.abc import Sequence

from rlsuite.core.number_format import make_number_formatter
from rlsuite.problems.presentation import ProblemDescription


class ScoreFormatter:
    def __init__(self, description: ProblemDescription, scores: Sequence[float]) -> None:
        """All results have the decimals that tell `scores` apart."""
        self._sign, self._format_value = description.sign, make_number_formatter(scores)

    def format_score(self, score: float) -> str:
        return self._format_value(self._sign * score)

    def format_range(self, interval: Sequence[float]) -> str:
        return "{} to {}".format(*map(self._format_value, sorted(self._sign * score for score in interval)))
