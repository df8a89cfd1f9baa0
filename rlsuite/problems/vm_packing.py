"""VM packing, scored beside first fit and best fit on the same demand sequences."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from rlsuite.core.terminal import print_table
from rlsuite.core.types import ArrayTree, Metrics, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.vm_packing.env import MEMORY, ON
from rlsuite.evaluation.episodes import EpisodeResults, run_episodes
from rlsuite.problems.base import PolicyFactory, Problem, compute_standard_error, summarize_scores
from rlsuite.problems.intervals import compute_interval
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, Reference

_HEADERS = ["return", "completed", "machines"]


def select_first_fit(observations: ArrayTree) -> np.ndarray:
    """Return [env]: the first machine on which the VM fits, preferring those that are on."""
    return (observations["action_mask"] * (1 + observations["state"][:, :-1, ON])).argmax(1)


def select_best_fit(observations: ArrayTree) -> np.ndarray:
    """Return [env]: of the machines on which the VM fits, the one with the least free memory."""
    return np.where(observations["action_mask"], observations["state"][:, :-1, MEMORY], -1).argmax(1)


class VMPackingProblem(Problem):
    baselines: ClassVar[Mapping[str, PolicyFactory]] = {
        "first_fit": lambda _: make_rule_policy(select_first_fit),
        "best_fit": lambda _: make_rule_policy(select_best_fit),
    }
    description = ProblemDescription(
        "VM packing", "cost of unused capacity", "demand sequences", is_cost=True, has_natural_zero=True
    )

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.make_env(final) as env:
            results = self.run_policy(env, policy, seed, final)
        metrics = _summarize_results(results, final)
        if final:
            leads = results.returns - self._run_baseline(make_rule_policy(select_best_fit), seed).returns
            metrics |= {"lead": float(leads.mean()), "lead_error": compute_standard_error(leads)}
        return metrics

    def compute_references(self, seed: int) -> Metrics:
        policies = self.make_baseline_policies()
        details = {name: _summarize_results(self._run_baseline(policy, seed)) for name, policy in policies.items()}
        return {name: metrics["score"] for name, metrics in details.items()} | {"details": details}

    def print_report(self, metrics: Metrics) -> None:
        metrics_by_policy = {"policy": metrics, **metrics["references"]["details"]}
        rows = [[name.replace("_", " "), *_format_cells(values)] for name, values in metrics_by_policy.items()]
        print_table([f"{self.episode_count:,} demand sequences", *_HEADERS], rows)
        print(f"\nLead over best fit: {metrics['lead']:.1f} ± {metrics['lead_error']:.1f} (paired standard error)")
        if metrics["completed"] < 1:
            print(
                "A crash costs 1,000 but ends all later costs, so it beats poor legal play: read the completed share."
            )

    def list_references(self, metrics: Metrics) -> list[Reference]:
        lead, count = metrics["lead"], self.episode_count
        interval = compute_interval(lead, metrics["lead_error"] * count**0.5, count) if count > 1 else None
        comparisons = {"best_fit": {"difference": lead, "interval": interval, "episodes": count}}
        return super().list_references(metrics | {"comparisons": comparisons | metrics.get("comparisons", {})})

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.vm_packing_picture import render_loads

        best_fit = make_rule_policy(select_best_fit), self.env_config | {"mask": True}
        return render_loads(self.env, {"policy": (policy, self.env_config), "best fit": best_fit})

    def _run_baseline(self, policy: PolicyFunction, seed: int) -> EpisodeResults:
        """The heuristics read the mask, even when the trained policy has none."""
        with make_vector_env(self.env, self.episode_count, self.env_config | {"mask": True}) as env:
            return run_episodes(env, policy, seed)


def print_mask_ablation(trials: Sequence[Metrics], plot_path: Path) -> None:
    """Print one row for each of the summary's `trials`, and the location of their curves."""
    rows = [
        [trial["settings"]["mask"], trial["seed"], *_format_cells(trial), f"{trial['illegal_actions']:,}"]
        for trial in trials
    ]
    print_table(["mask", "seed", *_HEADERS, "illegal actions"], rows)
    print(f"\nCurves, with first fit and best fit: {plot_path}\n")


def _summarize_results(results: EpisodeResults, final: bool = False) -> Metrics:
    return {
        **summarize_scores(results.returns, final),
        "completed": float(results.final_info["completed"].mean()),
        "machines": float(results.final_info["machines"].mean()),
        "illegal_actions": results.illegal_action_count,
    }


def _format_cells(metrics: Metrics) -> list[str]:
    return [f"{metrics['score']:.1f}", f"{metrics['completed']:.1%}", f"{metrics['machines']:.2f}"]
