"""Keeps a game's best policy. A score against weak opponents saturates, so it also plays its predecessors."""

import math
from statistics import fmean

from rlsuite.core.types import Metrics, PolicyFunction, Weights
from rlsuite.experiment import Experiment
from rlsuite.learners import MULTI_AGENT_ALGORITHMS
from rlsuite.policy import TrainedPolicy
from rlsuite.problems.multi_agent.game import GameProblem
from rlsuite.runner.policy_selector import PolicySelector
from rlsuite.storage.policies import PolicyDirectory

_POOL_SIZE = 2


class GameSelector(PolicySelector):
    """A candidate replaces the best policy, unless its results against the fixed opponents and the pool are worse.

    They must be worse by more than a standard error. The best policy's own results were selected for being high, and
    the rare losses that later training removes seldom show in a validation.
    """

    def __init__(self, experiment: Experiment, problem: GameProblem, snapshot: TrainedPolicy) -> None:
        directory = PolicyDirectory(snapshot.trial_directory)
        self._problem, self._opponent = problem, TrainedPolicy(snapshot.trial_directory, directory.read_record())
        self._pool: list[Weights] = []
        """The latest policies that were the best, beginning with the current one."""
        self._best_total: float | None = None
        super().__init__(experiment, snapshot)
        if self.best_score is not None and not self._pool:
            # A resumed trial must defend the stored policy, whose results against the user's opponents are not stored.
            self.submit_weights(directory.read_weights("best"), 0)
            self.run_for(math.inf)

    def validate_policy(self, policy: PolicyFunction, seed: int) -> Metrics:
        metrics, pool_results = super().validate_policy(policy, seed), []
        for weights in self._pool:
            self._opponent.backend.set_weights(weights)
            pool_results.append(self._problem.compare_policies(policy, self._opponent.select_actions, seed))
        return metrics | {"pool_results": pool_results}

    def accept_candidate(self, metrics: Metrics, weights: Weights) -> bool:
        matches, pool_results = metrics.get("matches"), metrics["pool_results"]
        # An experiment that overrides `evaluate` may have no matches.
        fixed_total, opponent_count = metrics["score"], 1
        if matches:
            opponent_count = len({match["against"] for match in matches})
            fixed_total = opponent_count * fmean(match["win"] - match["loss"] for match in matches)
        # An outcome's variance is at most 1, and each opponent is played from two seats or more.
        standard_error = math.sqrt((opponent_count + len(pool_results)) / self._problem.validation_episode_count)
        if self._best_total is not None and fixed_total + sum(pool_results) < self._best_total - standard_error:
            return False
        self._pool = [weights, *self._pool][:_POOL_SIZE]
        # Over all seats, a policy draws level with itself.
        self._best_total = fixed_total + sum(pool_results[: _POOL_SIZE - 1])
        return True


def create_selector(experiment: Experiment, snapshot: TrainedPolicy) -> PolicySelector:
    if experiment.algo in MULTI_AGENT_ALGORITHMS and isinstance(problem := experiment.scoring_problem, GameProblem):
        return GameSelector(experiment, problem, snapshot)
    return PolicySelector(experiment, snapshot)
