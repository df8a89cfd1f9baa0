"""The corridor, scored exactly: one episode from every (start, flag) pair."""

from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.envs.corridor import Corridor, count_initial_states
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.base import Problem, summarize_scores
from rlsuite.problems.presentation import ProblemDescription
from rlsuite.problems.user_rules import attach_policy


class CorridorProblem(Problem):
    description = ProblemDescription("Corridor", "share solved", "initial states", has_natural_zero=True)

    def __init__(self, env: str, env_config: EnvConfig) -> None:
        super().__init__(env, env_config, episode_count=count_initial_states(env_config["length"]))

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with Corridor(self.episode_count, self.env_config) as env, attach_policy(policy, env):
            results = run_episodes(env, policy, seed, restart_envs=env.reset_to_all_initial_states)
        return summarize_scores(results.final_info["solved"], final)

    def compute_references(self, seed: int) -> Metrics:
        """In a long corridor, some starts are more than `max_steps` from the rewarded end."""
        position_count = self.env_config["length"] - 2
        return {"bound": min(self.env_config["max_steps"], position_count) / position_count}

    def print_report(self, metrics: Metrics) -> None:
        score, bound = metrics["score"], metrics["references"]["bound"]
        print(f"Solved {score:.1%} of all (start, flag) pairs; {bound:.1%} can be.")
