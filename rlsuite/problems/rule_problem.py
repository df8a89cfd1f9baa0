"""A problem whose final score is compared with those of classical rules, episode by episode."""

from abc import ABC, abstractmethod
from functools import cached_property

from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.envs import make_vector_env
from rlsuite.evaluation.episodes import EpisodeResults, run_episodes
from rlsuite.problems.base import EPISODE_SCORES, Problem
from rlsuite.problems.comparison import compare_scores


class RuleProblem(Problem, ABC):
    """The environment must have the setting `mask`, because rules read the mask even if the policy has none."""

    @abstractmethod
    def make_rules(self) -> dict[str, PolicyFunction]:
        """Return the rules by their key in the references. None may be tuned on an evaluation's episodes."""

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        metrics = super().evaluate(policy, seed, final)
        if final:
            # A run that was stored before its problem had a rule lacks that reference, hence `baseline_score`.
            metrics["comparisons"] = {
                name: compare_scores(metrics[EPISODE_SCORES], results.returns.tolist())
                | {"baseline_score": float(results.returns.mean())}
                for name, results in self.run_rules(seed).items()
            }
        return metrics

    def compute_references(self, seed: int) -> Metrics:
        rule_scores = {name: float(results.returns.mean()) for name, results in self.run_rules(seed).items()}
        return super().compute_references(seed) | rule_scores

    def run_rules(self, seed: int) -> dict[str, EpisodeResults]:
        """Return each rule's results on the final episodes of `seed`."""
        if seed not in self._results_by_seed:
            with make_vector_env(self.env, self.episode_count, self.env_config | {"mask": True}) as env:
                results = {name: run_episodes(env, rule, seed) for name, rule in self.make_rules().items()}
            self._results_by_seed[seed] = results
        return self._results_by_seed[seed]

    @cached_property
    def _results_by_seed(self) -> dict[int, dict[str, EpisodeResults]]:
        return {}
