"""The default problem: the mean return in any single-agent environment, beside that of random legal actions."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import ClassVar

import numpy as np

from rlsuite.core.number_format import format_number, make_number_formatter
from rlsuite.core.registry import load_object
from rlsuite.core.spaces import Space
from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import is_renderable, make_vector_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.evaluation.episodes import EpisodeResults, run_episodes
from rlsuite.problems import ENV_PROBLEMS
from rlsuite.problems.intervals import compute_score_interval, format_interval
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, Reference, list_stored_references
from rlsuite.problems.user_rules import attach_policy

EPISODE_SCORES = "episode_scores"
"""The key of a final evaluation's list of scores, in which `--baseline` pairs episodes. It is not stored."""

type PolicyFactory = Callable[[Space], PolicyFunction]
"""Builds a policy for an action space."""


class Problem:
    """Scores policies in the environment `env`. A subclass overrides the metrics, the baselines or the report.

    The final evaluation has `episode_count` episodes. A validation has `validation_episode_count`, by default as many,
    and stops them after `validation_max_steps`, so that a policy that survives long cannot use up the training budget.
    """

    baselines: ClassVar[Mapping[str, PolicyFactory]] = {
        "random": lambda action_space: make_random_policy(action_space, np.random.default_rng(0))
    }
    """What the policy is compared with, by its key in the references."""
    description = ProblemDescription()

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        episode_count: int = 100,
        validation_episode_count: int | None = None,
        validation_max_steps: int | None = None,
    ) -> None:
        self.env, self.env_config = env, env_config
        self.episode_count = episode_count
        self.validation_episode_count = validation_episode_count or episode_count
        self.validation_max_steps = validation_max_steps

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        """Score `policy` on the episodes of `seed`: a validation, or with `final` the metrics for the summary."""
        with self.make_env(final) as env:
            results = self.run_policy(env, policy, seed, final)
            truncation = describe_truncation(env, results.step_limit_count)
        return {
            **summarize_scores(results.returns, final),
            "error": compute_standard_error(results.returns),
            **self.summarize_episodes(results),
            **truncation,
        }

    def summarize_episodes(self, results: EpisodeResults) -> Metrics:
        """Return the metrics that `evaluate` reports in addition to the score."""
        return {}

    def compute_references(self, seed: int) -> Metrics:
        """Return each baseline's score on the final episodes of `seed`."""
        policies = self.make_baseline_policies()
        return {name: self.evaluate(policy, seed, final=True)["score"] for name, policy in policies.items()}

    def print_report(self, metrics: Metrics) -> None:
        """Print the `metrics` of a final evaluation, with the references under `metrics["references"]`."""
        interval = compute_score_interval({"episode_count": self.episode_count} | metrics)
        references = {name: float(score) for name, score in metrics["references"].items() if isinstance(score, Real)}
        format_score = make_number_formatter([metrics["score"], *(interval or ())])
        # An experiment that overrides `evaluate` or `references` has other keys.
        if "error" in metrics:
            suffix = f" ({format_interval(interval, format_score)})" if interval else ""
            print(f"Mean return: {format_score(metrics['score'])}{suffix} over {self.episode_count:,} greedy episodes")
        else:
            print(f"Score: {format_number(metrics['score'], 6)}")
        for name, score in references.items():
            print(f"{'Random legal actions' if name == 'random' else name}: {format_number(score, 6)}")
        print_truncation(metrics)

    def list_references(self, metrics: Metrics) -> list[Reference]:
        """Return what the HTML report compares the `metrics` of a final evaluation with."""
        return list_stored_references(metrics)

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        """Return what `policy` does, for the HTML report. An unfinished trial's `metrics` lack the final ones."""
        from rlsuite.problems.episode_picture import render_frames, render_returns

        if is_renderable(self.env, self.env_config):
            # Third-party rendering often needs packages that are missing.
            with suppress(Exception):
                return render_frames(self.env, self.env_config, policy)
        return render_returns(self.env, self.env_config, {"policy": policy, **self.make_baseline_policies()})

    def get_episode_count(self, final: bool) -> int:
        return self.episode_count if final else self.validation_episode_count

    def make_env(self, final: bool) -> BatchedEnv:
        """Return a batch with one environment per episode. The caller closes it."""
        return make_vector_env(self.env, self.get_episode_count(final), self.env_config)

    def make_baseline_policies(self) -> dict[str, PolicyFunction]:
        with make_vector_env(self.env, 1, self.env_config) as env:
            return {name: make_policy(env.single_action_space) for name, make_policy in self.baselines.items()}

    def run_policy(self, env: BatchedEnv, policy: PolicyFunction, seed: int, final: bool) -> EpisodeResults:
        """Run one episode in each environment of `env`, under the validation's step limit unless `final`."""
        with attach_policy(policy, env):
            return run_episodes(env, policy, seed, max_steps=None if final else self.validation_max_steps)


def find_problem_class(env: str) -> type[Problem]:
    """Return the problem that scores the single-agent environment `env` by default."""
    return load_object(ENV_PROBLEMS[env]) if env in ENV_PROBLEMS else Problem


def summarize_scores(scores: np.ndarray, final: bool) -> Metrics:
    """Return the mean of `scores` [episode] as `score`, and in a `final` evaluation the scores themselves."""
    return {"score": float(scores.mean())} | ({EPISODE_SCORES: scores.astype(float).tolist()} if final else {})


def compute_standard_error(samples: np.ndarray) -> float:
    """Return the standard error of the mean of `samples` [episode]."""
    return float(samples.std() / len(samples) ** 0.5)


def describe_truncation(env: BatchedEnv, truncated_count: int) -> Metrics:
    """Return the metrics that say that rlsuite's step limit truncated episodes, since that changes the score."""
    if not truncated_count:
        return {}
    return {"truncated_episodes": truncated_count, "max_episode_steps": env.step_limit}


def print_truncation(metrics: Metrics) -> None:
    if notice := format_truncation(metrics):
        print(notice)


def format_truncation(metrics: Metrics) -> str | None:
    if not (truncated_count := metrics.get("truncated_episodes")):
        return None
    return (
        f"{truncated_count:,} episodes were truncated at the limit of {metrics['max_episode_steps']:,} steps, so "
        "later rewards are not in the score. Set another limit with --set env.max_episode_steps=N."
    )
