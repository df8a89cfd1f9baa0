"""Keeps a trial's best policy, chosen by greedy evaluations on the validation episodes."""

import math
from collections.abc import Callable
from functools import partial

from rlsuite.core.seeding import TEST_SEED, VALIDATION_SEED
from rlsuite.core.types import Metrics, PolicyFunction, Weights
from rlsuite.evaluation.suspendable import SuspendableEvaluation
from rlsuite.experiment import Experiment
from rlsuite.policy import TrainedPolicy
from rlsuite.storage.policies import PolicyDirectory


class PolicySelector:
    """It validates a copy of the weights in `snapshot`, so training can continue between two time slices."""

    def __init__(self, experiment: Experiment, snapshot: TrainedPolicy) -> None:
        self._experiment, self._snapshot = experiment, snapshot
        self._directory = PolicyDirectory(snapshot.trial_directory)
        self.pending: SuspendableEvaluation | None = None
        self.submitted_steps = 0
        """The environment steps of the weights that were submitted last."""
        self._unsaved_best: Weights | None = None
        # The stored best policy may be newer than the checkpoint.
        self.best_score, seed = self._directory.read_validation()
        if self.best_score is not None and seed != VALIDATION_SEED:
            # It was scored on other episodes, so its score is not comparable.
            self.best_score = None
            self.submit_weights(self._directory.read_weights("best"), 0)
            self.run_for(math.inf)

    def submit_weights(self, weights: Weights, env_steps: int) -> None:
        """Begin to validate `weights`, instead of any pending evaluation."""
        self._candidate, self.submitted_steps = weights, env_steps
        self._start_evaluation(weights, partial(self.validate_policy, seed=VALIDATION_SEED))

    def validate_policy(self, policy: PolicyFunction, seed: int) -> Metrics:
        return self._experiment.evaluate(policy, seed, False)

    def accept_candidate(self, metrics: Metrics, weights: Weights) -> bool:
        """Return whether the validated `weights` become the best policy."""
        # Of two that reach the highest possible score, the later one usually has the wider margin.
        return self.best_score is None or metrics["score"] >= self.best_score

    def start_test(self) -> SuspendableEvaluation:
        """Return the final evaluation: of the file that the user gets, on episodes that selected nothing."""
        weights = self._directory.read_weights("best")
        return self._start_evaluation(weights, lambda policy: self._experiment.evaluate(policy, TEST_SEED, True))

    def _start_evaluation(
        self, weights: Weights, evaluate: Callable[[PolicyFunction], Metrics]
    ) -> SuspendableEvaluation:
        self.cancel_evaluation()
        self._snapshot.backend.set_weights(weights)
        self.pending = SuspendableEvaluation(evaluate, self._snapshot.select_actions)
        return self.pending

    def run_for(self, seconds: float) -> float | None:
        """Continue the pending validation, and return its score if it has ended."""
        assert self.pending
        if (metrics := self.pending.run_for(seconds)) is None:
            return None
        self.pending, score = None, metrics["score"]
        if not math.isfinite(score):
            raise FloatingPointError(f"the validation score is {score}; check the environment's rewards")
        if self.accept_candidate(metrics, self._candidate):
            self.best_score, self._unsaved_best = score, self._candidate
        return score

    def cancel_evaluation(self) -> None:
        if self.pending:
            self.pending.close()
            self.pending = None

    def save_policies(self, weights: Weights) -> None:
        """Store `weights` as the last policy, and as the best one too until a validation has ended."""
        self._directory.write_weights("last", weights)
        if self.best_score is None:
            self._directory.write_weights("best", weights)
        elif self._unsaved_best:
            self._directory.write_validated_weights(self._unsaved_best, self.best_score, VALIDATION_SEED)
            self._unsaved_best = None
