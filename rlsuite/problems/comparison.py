"""Compares a policy with the user's `--baseline` rules, episode by episode."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.errors import InputError
from rlsuite.problems.base import EPISODE_SCORES
from rlsuite.problems.intervals import compute_interval, format_interval
from rlsuite.problems.user_rules import UserRule

# Training and the reports read these keys of the references, whichever problem has them.
_RESERVED_NAMES = ("bound", "details", "optimum", "optimum_proven", "random")


class BaselineResults(NamedTuple):
    episode_scores: dict[str, list[float]]
    """By the function's name."""

    @property
    def references(self) -> dict[str, float]:
        return {name: fmean(scores) for name, scores in self.episode_scores.items()}

    def compare_policy(self, metrics: Metrics) -> Metrics:
        """Return a final evaluation's `metrics` on the same episodes, with statistics for its episode scores."""
        metrics = dict(metrics)
        policy_scores = metrics.pop(EPISODE_SCORES, None)
        if policy_scores is None:
            return metrics
        metrics |= {"episode_count": len(policy_scores), "episode_std": float(np.std(policy_scores))}
        if not self.episode_scores:
            return metrics
        comparisons = {name: compare_scores(policy_scores, scores) for name, scores in self.episode_scores.items()}
        return metrics | {"comparisons": metrics.get("comparisons", {}) | comparisons}


def play_baselines(
    specs: Sequence[str], evaluate: Callable[[PolicyFunction], Metrics], reference_names: Collection[str] = ()
) -> BaselineResults:
    """Run the final evaluation `evaluate` with each function. None may have one of the other `reference_names`."""
    rules, episode_scores = [UserRule(spec) for spec in specs], {}
    for index, rule in enumerate(rules):
        if rule.name in (*_RESERVED_NAMES, *reference_names):
            raise InputError(f"--baseline {rule.name} has the name of a built-in reference: rename the function")
        if rule.name in [other.name for other in rules[:index]]:
            raise InputError(f"--baseline has two functions called {rule.name}: drop or rename one")
    for rule in rules:
        metrics = evaluate(rule)
        scores = metrics.get(EPISODE_SCORES)
        if not scores or not math.isclose(fmean(scores), metrics["score"], rel_tol=1e-6, abs_tol=1e-9):
            raise InputError(
                f"--baseline {rule.name} needs a score for each episode: this experiment's evaluate must return "
                f"the list {EPISODE_SCORES!r}, whose mean is its score"
            )
        episode_scores[rule.name] = scores
    return BaselineResults(episode_scores)


def compare_scores(policy_scores: Sequence[float], rule_scores: Sequence[float]) -> Metrics:
    """Return the mean paired difference, and Student's interval for it. A single episode has no interval."""
    differences = np.subtract(policy_scores, rule_scores)
    # Equal rewards in another order may have a sum that differs by rounding.
    differences[np.isclose(policy_scores, rule_scores, rtol=1e-12, atol=0)] = 0
    mean, interval = float(differences.mean()), None
    if len(differences) > 1:
        interval = compute_interval(mean, float(differences.std()), len(differences))
    beats_baseline = (interval[0] if interval else mean) > 0
    return {"difference": mean, "interval": interval, "episodes": len(differences), "beats_baseline": beats_baseline}


def format_difference(comparison: Metrics) -> str:
    format_signed = partial(format_number, signed=True)
    difference = format_signed(comparison["difference"])
    if not (interval := comparison["interval"]):
        return f"{difference} on one episode"
    return f"{difference} ({format_interval(interval, format_signed)}, {comparison['episodes']:,} paired episodes)"


def format_verdict(name: str, comparison: Metrics) -> str:
    if comparison["beats_baseline"]:
        return f"The policy beats {name}."
    low, high = comparison["interval"] or [comparison["difference"]] * 2
    if high < 0:
        reason = "it is worse"
    else:
        reason = "their scores are equal" if low == high else "the difference is within the noise"
    return f"The policy does not beat {name}: {reason}."


def print_comparisons(metrics: Metrics) -> None:
    for name, comparison in metrics.get("comparisons", {}).items():
        score = format_number(metrics["references"].get(name, comparison.get("baseline_score")), 6)
        print(strip_control_characters(f"Policy minus {name} ({score}): {format_difference(comparison)}"))
        print(strip_control_characters(format_verdict(name, comparison)))
