"""Multi-agent tasks, scored by the agents' mean return or, if competitive, by the sides' against a script."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import cast

import numpy as np

from rlsuite.core.terminal import print_table
from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import MULTI_AGENT, get_env_class, make_vector_env
from rlsuite.envs.multi_agent import MultiAgentEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.matches import MatchEvaluator
from rlsuite.problems.base import Problem, describe_truncation, print_truncation, summarize_scores
from rlsuite.problems.multi_agent.rules import RULES, TaskRules
from rlsuite.problems.multi_agent.scripted import make_scripted_policy
from rlsuite.problems.user_rules import UserRule, attach_policy

# Each copy of an mpe2 environment holds a 2 MB drawing surface.
_MAX_EXTERNAL_ENVS, _MAX_BUILTIN_ENVS = 25, 1000
# mpe2 loops over pairs of agents in Python, so 1,000 episodes of 30 agents would take over a quarter of an hour.
_MAX_REFERENCE_AGENTS = 6


class MultiAgentProblem(Problem):
    """The final score is measured in the task's original implementation, where there is one and it has few agents."""

    @property
    def rules(self) -> TaskRules:
        return RULES.get(self.env, TaskRules())

    @property
    def final_env(self) -> str:
        if not self.rules.reference_env:
            return self.env
        with make_vector_env(self.env, 1, self.env_config) as env:
            agent_count = len(cast(MultiAgentEnv, env).agents)
        return self.rules.reference_env if agent_count <= _MAX_REFERENCE_AGENTS else self.env

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.open_evaluator(self.final_env if final else self.env, seed, final) as evaluator:
            return self._score_policy(evaluator, policy, final)

    def print_report(self, metrics: Metrics) -> None:
        if matches := metrics.get("matches"):
            rows = [[cell if isinstance(cell, str) else f"{cell:.3f}" for cell in match.values()] for match in matches]
            print_table([key.replace("_", " ") for key in matches[0]], rows)
        else:
            print_table(["agent", "return"], [[agent, f"{mean:.3f}"] for agent, mean in metrics["returns"].items()])
        print()
        for name, fraction in metrics.get("shares", {}).items():
            print(f"{name.replace('_', ' ').capitalize()}: {fraction:.1%} of episodes")
        definition = "the sides' mean return against the script" if matches else "the agents' mean return"
        print(f"Score: {metrics['score']:.3f}, {definition} over {self.episode_count:,} episodes in {self.final_env}")
        print(f"Random actions score {metrics['references']['random']:.3f}.")
        print_truncation(metrics)

    @contextmanager
    def open_evaluator(self, env_name: str, seed: int, final: bool) -> Iterator[MatchEvaluator]:
        """Yield an evaluator for the validation or `final` episodes of `seed` in `env_name`, then close it."""
        episode_count = self.get_episode_count(final)
        max_envs = _MAX_BUILTIN_ENVS if env_name in MULTI_AGENT else _MAX_EXTERNAL_ENVS
        env_config = self.env_config
        if env_name != self.env:
            # The original's defaults differ from ours.
            env_config = get_env_class(self.env).settings_class.from_mapping(env_config).model_dump()
        with make_vector_env(env_name, min(episode_count, max_envs), env_config) as env:
            yield MatchEvaluator(cast(MultiAgentEnv, env), episode_count, seed, self.rules.compute_metrics)

    def _score_policy(self, evaluator: MatchEvaluator, policy: PolicyFunction, final: bool = False) -> Metrics:
        if self.rules.script:
            if isinstance(policy, UserRule):
                raise InputError(f"--baseline is not supported in {self.env}, whose sides are scored against a script")
            opponent = make_scripted_policy(self.rules.script, evaluator.env.single_action_space)
            matches = evaluator.evaluate_sides(policy, opponent, "scripted")
            return {"score": fmean(match["return"] for match in matches), "matches": matches}
        with attach_policy(policy, evaluator.env):
            results = evaluator.run_match(policy)
        return {
            **summarize_scores(results.returns.mean(1), final),
            "returns": dict(zip(evaluator.env.agents, results.returns.mean(0).tolist(), strict=True)),
            "shares": self.rules.compute_metrics(results, 0),
            **describe_truncation(evaluator.env, results.step_limit_count),
        }


class TournamentProblem(MultiAgentProblem):
    """In a competitive task, the final evaluation adds matches against random actions, itself and `load_opponent()`."""

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        episode_count: int,
        validation_episode_count: int,
        load_opponent: Callable[[], PolicyFunction] | None = None,
    ) -> None:
        super().__init__(env, env_config, episode_count, validation_episode_count)
        self._load_opponent = load_opponent

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        metrics = super().evaluate(policy, seed, final)
        if final and self.rules.script:
            with self.open_evaluator(self.env, seed, final) as evaluator:
                opponents = {"random": _make_random_opponent(evaluator), "itself": policy}
                if self._load_opponent:
                    opponents["rival"] = self._load_opponent()
                for name, opponent in opponents.items():
                    metrics["matches"] += evaluator.evaluate_sides(policy, opponent, name)
        return metrics

    def compute_references(self, seed: int) -> Metrics:
        """Random actions are scored like a validation, because the original implementations are slow."""
        if self._load_opponent:
            # References precede training, so an incompatible opponent is refused before the budget is spent.
            self._load_opponent()
        with self.open_evaluator(self.env, seed, final=False) as evaluator:
            return {"random": self._score_policy(evaluator, _make_random_opponent(evaluator))["score"]}


def _make_random_opponent(evaluator: MatchEvaluator) -> PolicyFunction:
    return make_random_policy(evaluator.env.single_action_space, np.random.default_rng([evaluator.seed, 1]))
