"""Bin packing, scored beside best fit, sum of squares and an offline bound on the same items."""

from collections.abc import Mapping
from typing import ClassVar, cast

from rlsuite.core.terminal import print_table
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.bin_packing.env import BinPacking
from rlsuite.evaluation.episodes import EpisodeResults
from rlsuite.problems.base import PolicyFactory
from rlsuite.problems.bin_packing.bound import compute_min_bin_counts
from rlsuite.problems.bin_packing.rules import RULES
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription
from rlsuite.problems.rule_problem import RuleProblem

# Under the key `bound`, training would stop whenever the validation episodes happen to be easier than the final ones.
BOUND = "offline_bound"


class BinPackingProblem(RuleProblem):
    baselines: ClassVar[Mapping[str, PolicyFactory]] = {}
    description = ProblemDescription(
        "Bin packing", "cost of free space", "item sequences", is_cost=True, has_natural_zero=True
    )

    def make_rules(self) -> dict[str, PolicyFunction]:
        return {name: make_rule_policy(select_actions) for name, select_actions in RULES.items()}

    def summarize_episodes(self, results: EpisodeResults) -> Metrics:
        means = {name: float(values.mean()) for name, values in results.final_info.items()}
        return means | {"illegal_actions": results.illegal_action_count}

    def compute_references(self, seed: int) -> Metrics:
        details = {name: self.summarize_episodes(results) for name, results in self.run_rules(seed).items()}
        with cast(BinPacking, self.make_env(final=True)) as env:
            env.reset(seed=seed)
            items, capacity = env.items[:, :-1], env.settings.bin_capacity
        bin_counts = compute_min_bin_counts(items, capacity)
        details[BOUND] = {"bins": float(bin_counts.mean()), "completed": 1.0}
        bound = float((items.sum(1) - capacity * bin_counts).mean())
        return super().compute_references(seed) | {BOUND: bound, "details": details}

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.bin_packing.plot import render_packings

        content = render_packings(self.env, self.env_config, policy)
        return CaptionedImage(content, "png", "The bins after one test episode.")

    def print_report(self, metrics: Metrics) -> None:
        references = metrics["references"]
        # An experiment that overrides `evaluate` or `references` has other keys.
        if "details" not in references or "bins" not in metrics:
            return super().print_report(metrics)
        rows = {name: details | {"score": references[name]} for name, details in references["details"].items()}
        print_table(
            [f"{self.episode_count:,} item sequences", "return", "bins", "completed"],
            [
                [name.replace("_", " "), f"{row['score']:.2f}", f"{row['bins']:.2f}", f"{row['completed']:.1%}"]
                for name, row in ({"policy": metrics} | rows).items()
            ],
        )
        print("\nThe return is minus the free space in all bins. The bound knows every item in advance.")
        if metrics["completed"] < 1:
            print("An illegal action ends the episode and all later costs: read the completed share.")
