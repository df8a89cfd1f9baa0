"""What all inventory problems share: a policy is scored beside tuned rules, on the same demand."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.seeding import TEST_SEED, VALIDATION_SEED
from rlsuite.core.terminal import print_table
from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.data.collector import TransitionBatch
from rlsuite.envs import get_env_class, make_vector_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.base import Problem, compute_standard_error, summarize_scores
from rlsuite.problems.comparison import compare_scores, format_verdict
from rlsuite.problems.inventory.rules import Rule, tune_rule
from rlsuite.problems.presentation import CaptionedImage, Reference
from rlsuite.problems.user_rules import attach_policy

type Totals = dict[str, np.ndarray]
"""`score`, and the `info` entries per period, each as [sample]."""

_INFO_KEYS = ("demand", "filled", "stock")
_tuned_parameters: dict[str, dict[str, np.ndarray]] = {}
"""By problem, because the references and each trial's final evaluation need the same rules."""


class InventoryProblem(Problem, ABC):
    """The score is minus the cost per period if the description has `is_cost`, and else an episode's profit."""

    tuning_episode_count: ClassVar[int]
    """The rules are tuned on this many episodes, or on `episode_count` if that is less."""

    @cached_property
    def settings(self) -> Any:
        return get_env_class(self.env).settings_class.from_mapping(self.env_config, "environment setting")

    @abstractmethod
    def make_rules(self) -> dict[str, Rule]: ...

    @property
    def warm_up_periods(self) -> int:
        """The first periods of each episode, which are not scored."""
        return 0

    def get_tuning_config(self) -> EnvConfig:
        return self.env_config

    def count_blocks(self, final: bool) -> int:
        """Return the number of consecutive samples into which an episode is divided."""
        return 1

    def describe_episodes(self) -> str:
        return f"{self.episode_count:,} demand sequences"

    def compute_limits(self, seed: int) -> dict[str, float]:
        """Return the scores that no policy can exceed on average, by their key in the references."""
        return {}

    def compute_exact_score(self, policy: PolicyFunction) -> float | None:
        """Return the expected score, where that can be computed."""
        return None

    def get_stock_and_orders(self, step: TransitionBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return both as [env, stage], for the plot of an episode."""
        return step.info["stock"][:, None], step.info["order"][:, None]

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        if not final and (exact_score := self.compute_exact_score(policy)) is not None:
            return {"score": exact_score}
        totals = self._simulate_policy(policy, seed, final)
        if not final:
            return summarize_scores(totals["score"], final)
        leads = {
            name: compare_scores(totals["score"].tolist(), self._simulate_policy(rule, seed, final)["score"].tolist())
            for name, rule in self.make_baseline_policies().items()
        }
        return summarize_scores(totals["score"], final) | self._summarize_totals(totals, policy) | {"leads": leads}

    def compute_references(self, seed: int) -> Metrics:
        details = {
            name: self._summarize_totals(self._simulate_policy(rule, seed, final=True), rule)
            | {"parameters": self.tune_rules()[name].tolist()}
            for name, rule in self.make_baseline_policies().items()
        }
        scores = {name: metrics["score"] for name, metrics in details.items()}
        return scores | self.compute_limits(seed) | {"details": details}

    def make_baseline_policies(self) -> dict[str, PolicyFunction]:
        parameters = self.tune_rules()
        return {name: rule.make_policy(parameters[name][None]) for name, rule in self.make_rules().items()}

    def tune_rules(self) -> dict[str, np.ndarray]:
        """Return each rule's parameters, tuned on other demand than that of the final evaluation."""
        key = json.dumps([self.env, self.env_config, self.episode_count], sort_keys=True)
        if key not in _tuned_parameters:
            parameters: dict[str, np.ndarray] = {}
            for name, rule in self.make_rules().items():
                initial = None
                if name == "capped_base_stock":
                    # With the widest caps it is base-stock, so it cannot end up behind that.
                    levels = parameters["base_stock"]
                    initial = np.array([*levels, *(high for _, high in rule.bounds[len(levels) :])])
                parameters[name] = tune_rule(rule, partial(self._score_candidates, rule), initial)
            _tuned_parameters[key] = parameters
        return _tuned_parameters[key]

    def _score_candidates(self, rule: Rule, candidates: np.ndarray) -> np.ndarray:
        episode_count = min(self.tuning_episode_count, self.episode_count)
        with make_vector_env(self.env, episode_count * len(candidates), self.get_tuning_config()) as env:

            def restart_envs() -> None:
                env.np_random = np.random.default_rng(VALIDATION_SEED)
                env.restart_in_groups(len(candidates))

            policy = rule.make_policy(np.tile(candidates, (episode_count, 1)))
            totals = self._simulate_episodes(env, policy, VALIDATION_SEED, info_keys=(), restart_envs=restart_envs)
        return totals["score"].reshape(episode_count, -1).mean(0)

    def _simulate_policy(self, policy: PolicyFunction, seed: int, final: bool) -> Totals:
        with self.make_env(final) as env, attach_policy(policy, env):
            return self._simulate_episodes(env, policy, seed, self.count_blocks(final))

    def _simulate_episodes(
        self,
        env: Any,
        policy: PolicyFunction,
        seed: int,
        block_count: int = 1,
        info_keys: tuple[str, ...] = _INFO_KEYS,
        restart_envs: Callable[[], None] | None = None,
    ) -> Totals:
        scored_count = env.period_count - self.warm_up_periods
        sums = np.zeros((1 + len(info_keys), block_count, env.num_envs))
        periods = iter(range(-self.warm_up_periods, scored_count))

        def add_step(step: TransitionBatch) -> None:
            if (period := next(periods)) >= 0:
                sums[:, period * block_count // scored_count] += [step.rewards, *map(step.info.get, info_keys)]

        run_episodes(env, policy, seed, restart_envs=restart_envs, on_step=add_step)
        # Blocks may differ in length by a period. With one divisor for all, their mean is still the overall mean.
        scores, *means = sums.reshape(len(sums), -1) * block_count / scored_count
        scores = scores if self.description.is_cost else scores * scored_count
        return {"score": scores, **dict(zip(info_keys, means, strict=True))}

    def _summarize_totals(self, totals: Totals, policy: PolicyFunction) -> Metrics:
        demand = totals["demand"].sum()
        return {
            "score": float(totals["score"].mean()),
            "error": compute_standard_error(totals["score"]),
            "fill_rate": float(totals["filled"].sum() / demand) if demand else 1.0,
            "mean_stock": float(totals["stock"].mean()),
            "exact_score": self.compute_exact_score(policy),
        }

    def print_report(self, metrics: Metrics) -> None:
        references, leads = metrics["references"], metrics["leads"]
        headers = [self.describe_episodes(), self.description.metric, "fill rate", "mean stock"]
        rows = [["policy", *self._format_cells(metrics), "", ""]]
        for name, details in references["details"].items():
            parameters = " ".join(format_number(value, 3) for value in details["parameters"])
            rows.append([name.replace("_", " "), *self._format_cells(details), _format_lead(leads[name]), parameters])
        print_table([*headers, "policy's lead (95% interval)", "tuned parameters"], rows)
        best_name = max(references["details"], key=references.get)
        print(f"\n{format_verdict(f'the best rule, {best_name.replace("_", " ")}', leads[best_name])}")
        self.print_limits(metrics)

    def list_references(self, metrics: Metrics) -> list[Reference]:
        comparisons = metrics["leads"] | metrics.get("comparisons", {})
        if (exact_score := metrics["exact_score"]) is not None and "optimum" in metrics["references"]:
            # A simulated score may exceed the exact optimum by chance.
            difference = min(exact_score - metrics["references"]["optimum"], 0)
            comparisons["optimum"] = {"difference": difference, "interval": None, "is_exact": True}
        return super().list_references(metrics | {"comparisons": comparisons})

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.inventory.episode_plot import render_episode

        caption = "The policy's stock and orders in the first scored periods of one test episode."
        return CaptionedImage(render_episode(self, policy, TEST_SEED, "svg"), "svg", caption)

    def print_limits(self, metrics: Metrics) -> None:
        """Print how far the policy is from the results of `compute_limits`."""

    def _format_cells(self, metrics: Metrics) -> list[str]:
        value = abs(metrics["score"]) if self.description.is_cost else metrics["score"]
        return [format_number(value), f"{metrics['fill_rate']:.1%}", format_number(metrics["mean_stock"], 3)]

    def make_plot_env(self) -> BatchedEnv:
        return make_vector_env(self.env, 1, self.env_config)


def _format_lead(comparison: Metrics) -> str:
    lead = format_number(comparison["difference"], 3)
    if not (interval := comparison["interval"]):
        return lead
    return f"{lead} ({format_number(interval[0], 3)} to {format_number(interval[1], 3)})"
