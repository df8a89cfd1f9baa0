"""What a problem gives the HTML report: the meaning of its score, its references and a picture."""

from numbers import Real
from typing import Literal, NamedTuple

from rlsuite.core.types import Metrics

type ReferenceKind = Literal["optimum", "bound", "solver", "rule", "random"]


class ProblemDescription(NamedTuple):
    title: str = ""
    """By default, the report shows the environment's name."""
    metric: str = "mean return"
    samples: str = "episodes"
    is_cost: bool = False
    """Whether the score is minus the `metric`."""
    has_natural_zero: bool = False
    """Whether a difference means anything as a percentage. That of two returns does not."""

    @property
    def sign(self) -> int:
        """The factor from a score to the metric."""
        return -1 if self.is_cost else 1


class Reference(NamedTuple):
    name: str
    score: float
    kind: ReferenceKind
    comparison: Metrics | None = None
    """The result of `compare_scores(policy_scores, reference_scores)`, if they were paired."""


class CaptionedImage(NamedTuple):
    content: bytes
    image_format: Literal["svg", "png"]
    caption: str


_KNOWN_REFERENCES: dict[str, tuple[str, ReferenceKind]] = {
    "optimum": ("optimum", "optimum"),
    "bound": ("upper bound", "bound"),
    "offline_bound": ("offline bound", "bound"),
    "perfect_information": ("perfect-information bound", "bound"),
    "full_board": ("full board", "bound"),
    "hamiltonian_cycle": ("a Hamiltonian cycle", "solver"),
    "random": ("random actions", "random"),
}


def list_stored_references(metrics: Metrics) -> list[Reference]:
    """Return each score in `metrics["references"]`. One with an unknown key is a rule."""
    stored, comparisons = metrics["references"], metrics.get("comparisons", {})
    scores = {key: value["baseline_score"] for key, value in comparisons.items() if "baseline_score" in value}
    scores |= {key: value for key, value in stored.items() if isinstance(value, Real) and not isinstance(value, bool)}
    known_references = dict(_KNOWN_REFERENCES)
    if stored.get("optimum_proven") is False:
        known_references["optimum"] = ("the solver's best solution", "solver")
    elif scores.get("bound") == scores.get("optimum"):
        scores.pop("bound", None)
    references = []
    for key, score in scores.items():
        rule: tuple[str, ReferenceKind] = key.replace("_", " "), "rule"
        name, kind = known_references.get(key, rule)
        references.append(Reference(name, score, kind, comparisons.get(key)))
    return references
