"""The policy's lead over one reference, in words and figures."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rlsuite.core.number_format import format_number
from rlsuite.problems.intervals import format_interval
from rlsuite.problems.presentation import Reference, ReferenceKind
from rlsuite.reporting.page.best_trial import BestTrial
from rlsuite.reporting.page.score_format import ScoreFormatter

type Verdict = Literal["ahead", "behind", "undecided"]

LIMIT_KINDS: tuple[ReferenceKind, ...] = ("optimum", "bound")


class Method(NamedTuple):
    """The policy or a reference, as text."""

    name: str
    value: str
    difference: str
    """For the policy, the name of the metric."""
    interval: str
    samples: str


class Lead:
    def __init__(
        self, reference: Reference, best: BestTrial, score_interval: Sequence[float] | None, formatter: ScoreFormatter
    ) -> None:
        self.reference, self._best, self._formatter = reference, best, formatter
        self._comparison, self._is_limit = reference.comparison or {}, reference.kind in LIMIT_KINDS
        self.difference = self._comparison.get("difference", best.metrics["score"] - reference.score)
        low, high = self._comparison.get("interval") or [self.difference] * 2
        if not self._comparison and score_interval:
            # This understates the noise, because the reference has some too. So such a lead never "beats".
            low, high = (bound - reference.score for bound in score_interval)
        self.verdict: Verdict = "ahead" if low > 0 else "behind" if high < 0 else "undecided"
        self.is_limit_reached = self._is_limit and self.difference >= 0

    def write_clause(self) -> str:
        """Return the words that follow "The policy"."""
        name, percentage = self.reference.name, self._format_percentage()
        amount = percentage or format_number(abs(self.difference), 3)
        if self._is_limit:
            return f"reaches the {name}" if self.is_limit_reached else f"is {amount} from the {name}"
        if self.reference.kind == "rule":
            rule_count = sum(other.kind == "rule" for other in self._best.references)
            name = f"the best rule ({name})" if rule_count > 1 else f"the rule “{name}”"
        if self.verdict == "undecided":
            return f"is within the noise of {name}" if self.difference else f"ties with {name}"
        if not (percentage or self._comparison):
            scores = map(self._formatter.format_score, (self._best.metrics["score"], self.reference.score))
            return "scores {}, against {} for {}".format(*scores, name)
        if self.verdict == "behind":
            return f"is {amount} behind {name}"
        return f"beats {name} by {amount}" if self._comparison else f"is {amount} ahead of {name}"

    def describe_method(self) -> Method:
        """A gap to a limit is positive, and so is a lead in the policy's favour."""
        label, sign = ("the policy's gap", -1) if self._is_limit else ("the policy's lead", 1)

        def format_difference(value: float) -> str:
            return format_number(value, 3, signed=bool(value) and not self._is_limit)

        difference = f"{label}: {format_difference(sign * self.difference)}"
        if percentage := self._format_percentage():
            difference += f" ({percentage})"
        bounds = sorted(sign * bound for bound in self._comparison.get("interval") or ())
        interval = format_interval(bounds, format_difference) if bounds else ""
        value = self._formatter.format_score(self.reference.score)
        return Method(self.reference.name, value, difference, interval, self._describe_samples())

    def _describe_samples(self) -> str:
        policy_score = self.reference.score + self.difference
        value = self._formatter.format_score(policy_score)
        if self._comparison.get("is_exact"):
            return f"from the policy's exact expectation, {value}"
        if not self._comparison.get("interval"):
            return ""
        samples = f"{self._comparison['episodes']:,} paired {self._best.description.samples}"
        # A solver may have had some of the instances only.
        is_subset = not math.isclose(policy_score, self._best.metrics["score"], rel_tol=1e-6, abs_tol=1e-9)
        return f"{samples}, on which the policy has {value}" if is_subset else samples

    def _format_percentage(self) -> str | None:
        description = self._best.description
        value = description.sign * self.reference.score
        if not (description.has_natural_zero and value > 0 and self.difference):
            return None
        percentage = 100 * abs(self.difference) / value
        return f"{format_number(percentage, 2 if percentage < 99 else 3)}%"
