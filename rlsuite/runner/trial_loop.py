"""One trial's training: its budget, validations, stored policies and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rlsuite.core.types import Metrics, Weights
from rlsuite.experiment import Experiment
from rlsuite.policy import TrainedPolicy, describe_policy
from rlsuite.runner.game_selector import create_selector
from rlsuite.runner.initial_policy import load_initial_policy
from rlsuite.runner.trial_metrics import build_animation, build_scalars
from rlsuite.storage.checkpoints import CheckpointManager, read_checkpoint_state
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import TrialProgress
from rlsuite.storage.remote import RemoteStorage
from rlsuite.storage.trial_directory import read_manifest

_REPORT_INTERVAL_SECONDS = 0.5
_COMPILER_POLL_SECONDS = 0.1
_CHECKPOINT_INTERVAL_SECONDS = 20
_ANIMATION_INTERVAL_SECONDS = 60
# A new best is checkpointed at once, unless saving would then take over this fraction of the time.
_MAX_SAVING_FRACTION = 0.02
# Under a time budget, validation gets the first fraction of the elapsed time plus the second of the budget.
_VALIDATION_FRACTION, _VALIDATION_CREDIT = 0.2, 0.05
# How far a time budget is extended for an off-policy learner that is still collecting `learning_starts` steps.
_FIRST_UPDATE_TIMEOUT_SECONDS = 60
# Such a weight is one update from overflowing, and must not replace the last good policy or checkpoint.
_MAX_WEIGHT = 1e15


class TrialLoop:
    def __init__(
        self,
        experiment: Experiment,
        storage: RemoteStorage,
        name: str,
        bound: float | None,
        is_ranked: bool,
        run_path: Path,
    ) -> None:
        """Begin from the latest checkpoint in the directory `name` of `storage`, if there is one.

        Training stops at the score `bound`. A trial that `is_ranked` among others must end with a validation score.
        `run_path` is the run's directory on the driver.
        """
        self._experiment, self._storage, self._name, self._is_ranked = experiment, storage, name, is_ranked
        self._bound = math.inf if bound is None else bound
        self._checkpoints = CheckpointManager(storage, name)
        self._algorithm, self._progress = experiment.build_config().build_algo(), TrialProgress()
        if latest := self._checkpoints.find_latest():
            self._algorithm.set_trial_state(read_checkpoint_state(latest[0]))
            self._progress = latest[1]
        self._learner, directory = self._algorithm.learner, storage.local_path / name
        if experiment.init_from and not latest and (manifest := read_manifest(directory)):
            load_initial_policy(self._learner, directory / manifest.inputs["init_from"])
        record = describe_policy(self._learner.spec, experiment.task.env, experiment.task.env_config)
        PolicyDirectory(directory).write_record(record, run_path / name)
        self._selector = create_selector(experiment, TrainedPolicy(directory, record))
        self._selector.submitted_steps = self._progress.evaluated_at
        self._weights = self._learner.policy.get_weights()
        self._saved_at = self._animated_at = self._progress.train_seconds
        self._saving_seconds, self._saved_steps = 0.02, self._progress.env_steps
        self._has_unsaved_work = self._is_checkpoint_due = self._has_improved = self._is_budget_spent = False
        self._rllib_result: Metrics = {}
        self._first_result = {"resumed_from": self._progress.env_steps}
        self._results = self._generate_results()

    def run_step(self) -> Metrics:
        """Work for about half a second, and return a result in Tune's format."""
        # After an exception the learner's state must not be saved.
        self._has_unsaved_work, self._report_at = False, time.perf_counter() + _REPORT_INTERVAL_SECONDS
        result, self._first_result = next(self._results) | self._first_result, {}
        self._has_unsaved_work = self._saved_steps != self._progress.env_steps
        return result

    def close(self) -> None:
        try:
            self._selector.cancel_evaluation()
            if self._has_unsaved_work:
                self._save_checkpoint()
        finally:
            self._algorithm.cleanup()

    def _generate_results(self) -> Iterator[Metrics]:
        progress, selector = self._progress, self._selector
        self._start_time = time.perf_counter() - progress.train_seconds
        time_budget = self._experiment.time_budget
        self._algorithm.set_budget(time_budget and time_budget - progress.train_seconds, self._experiment.steps)
        if not progress.env_steps and (self._experiment.task.evaluate_every or self._experiment.init_from):
            selector.submit_weights(self._weights, 0)
            if self._experiment.init_from:
                # Without its score, a short run would replace the loaded policy by a worse one.
                yield from self._await_validation(lambda: math.inf)
        yield from self._await_validation(self._get_validation_allowance)
        is_done = self._is_done()
        while not is_done:
            yield from self._await_compiler()
            try:
                self._rllib_result = self._algorithm.train_until(self._is_report_due)
            finally:
                # Diverged weights explain whatever else went wrong.
                self._weights = self._get_validated_weights()
            yield from self._await_validation(self._get_validation_allowance)
            if not (is_done := self._is_done()):
                yield self._build_training_result(self._is_checkpoint_due) | self._get_score_fields()

        self._is_budget_spent = True
        self._learner.executor.close()
        # With no earlier score and no other trial, a validation would have nothing to select.
        if selector.best_score is None and not self._is_ranked:
            selector.cancel_evaluation()
        elif selector.submitted_steps != progress.env_steps:
            selector.submit_weights(self._weights, progress.env_steps)
        yield from self._await_validation(lambda: math.inf)
        result, test = self._build_training_result(is_checkpoint_due=True), selector.start_test()
        while (metrics := test.run_for(_REPORT_INTERVAL_SECONDS)) is None:
            yield result | {"activity": test.progress.format_status("final evaluation")}
            result = self._build_result()
        illegal_actions = self._algorithm.illegal_actions + metrics.get("illegal_actions", 0)
        summary = result["summary"] | metrics | {"illegal_actions": illegal_actions, "status": "finished"}
        yield result | self._get_score_fields() | {"done": True, "summary": summary}

    def _build_result(self) -> Metrics:
        """Return a result that no scheduler prunes, because it has no score."""
        progress, best_score, experiment = self._progress, self._selector.best_score, self._experiment
        spent = {"env_steps": progress.env_steps, "train_seconds": progress.train_seconds}
        summary = spent | {
            "status": "running",
            "score": best_score,
            "validation_score": best_score,
            "illegal_actions": self._algorithm.illegal_actions,
            "has_updated": self._learner.update_count > 0,
        }
        fraction = max(
            progress.train_seconds / (experiment.time_budget or math.inf),
            progress.env_steps / (experiment.steps or math.inf),
        )
        return spent | {
            "done": False,
            "summary": summary,
            "timesteps_total": progress.env_steps,
            # ASHA stops a trial that reaches its maximum, before the final evaluation.
            "progress": min(fraction, 0.99),
            "validation_score": math.nan,
            "score": math.nan,
        }

    def _get_score_fields(self) -> dict[str, float]:
        """Tune sees validation scores only, so that no searcher or scheduler can select on the test episodes."""
        best_score = self._selector.best_score
        return {} if best_score is None else {"validation_score": best_score, "score": best_score}

    def _build_training_result(self, is_checkpoint_due: bool) -> Metrics:
        """Store the policies and any checkpoint, and return a result with the scalars."""
        result = self._build_result() | build_scalars(self._progress, self._learner, self._weights, self._rllib_result)
        result["evaluation/best_score"] = self._get_score_fields().get("score", math.nan)
        result["train/illegal_actions"] = self._algorithm.illegal_actions
        if is_checkpoint_due:
            self._save_checkpoint()
        else:
            self._selector.save_policies(self._weights)
        if self._is_budget_spent or self._progress.train_seconds - self._animated_at >= _ANIMATION_INTERVAL_SECONDS:
            self._animated_at = self._progress.train_seconds
            result |= build_animation(self._experiment.task, self._learner.policy.select_greedy_actions)
        return result | {"is_checkpointed": is_checkpoint_due}

    def _save_checkpoint(self) -> None:
        progress, start = self._progress, time.perf_counter()
        if progress.evaluated_at == progress.env_steps and progress.score == self._selector.best_score:
            progress.best_checkpoint_steps = progress.env_steps
        self._selector.save_policies(self._weights)
        self._storage.upload_files(f"{self._name}/policy")
        self._checkpoints.save_checkpoint(self._algorithm.write_trial_checkpoint, progress)
        self._saved_at, self._saving_seconds = progress.train_seconds, time.perf_counter() - start
        self._saved_steps, self._is_checkpoint_due = progress.env_steps, False

    def _is_report_due(self) -> bool:
        progress, selector, max_interval = self._progress, self._selector, self._experiment.task.evaluate_every
        progress.env_steps = self._algorithm.env_steps
        # The intervals start short and double, because a policy changes fastest at first.
        interval = min(max(selector.submitted_steps, max_interval / 16), max_interval)
        if interval and not selector.pending and progress.env_steps - selector.submitted_steps >= interval:
            selector.submit_weights(self._get_validated_weights(), progress.env_steps)
        self._continue_validation(self._get_validation_allowance())
        is_done = self._is_done()
        timeout = self._saving_seconds / _MAX_SAVING_FRACTION if self._has_improved else math.inf
        self._is_checkpoint_due = progress.train_seconds - self._saved_at >= min(timeout, _CHECKPOINT_INTERVAL_SECONDS)
        self._has_improved = False
        is_report_due = is_done or self._is_checkpoint_due or time.perf_counter() >= self._report_at
        return is_report_due or self._learner.is_waiting_for_compiler()

    def _await_compiler(self) -> Iterator[Metrics]:
        while self._learner.is_waiting_for_compiler():
            time.sleep(_COMPILER_POLL_SECONDS)
            if time.perf_counter() >= self._report_at:
                yield self._build_result() | {"activity": "waiting for the compiler"}

    def _is_done(self) -> bool:
        progress, best_score = self._progress, self._selector.best_score
        progress.train_seconds = time.perf_counter() - self._start_time
        if progress.env_steps >= (self._experiment.steps or math.inf):
            return True
        if best_score is not None and best_score >= self._bound:
            return True
        overtime = progress.train_seconds - (self._experiment.time_budget or math.inf)
        return progress.env_steps > 0 and overtime >= (
            0 if self._learner.update_count else _FIRST_UPDATE_TIMEOUT_SECONDS
        )

    def _get_validation_allowance(self) -> float:
        """Return the seconds that validation may take now. Without a time budget no clock may affect the result."""
        if not (time_budget := self._experiment.time_budget):
            return math.inf
        elapsed = min(time.perf_counter() - self._start_time, time_budget)
        return _VALIDATION_FRACTION * elapsed + _VALIDATION_CREDIT * time_budget - self._progress.evaluation_seconds

    def _await_validation(self, get_allowance: Callable[[], float]) -> Iterator[Metrics]:
        """Continue a pending validation while it has an allowance, and yield its progress when a report is due."""
        while (pending := self._selector.pending) and (allowance := get_allowance()) > 0:
            if time.perf_counter() < self._report_at:
                self._continue_validation(allowance)
            else:
                yield self._build_result() | {"activity": pending.progress.format_status("validation")}

    def _continue_validation(self, allowance: float) -> None:
        progress, selector, start = self._progress, self._selector, time.perf_counter()
        if not selector.pending or allowance <= 0:
            return
        previous_best = selector.best_score
        if (score := selector.run_for(min(allowance, self._report_at - start))) is not None:
            progress.score, progress.evaluated_at = score, selector.submitted_steps
            self._has_improved = previous_best is None or score > previous_best
        # The last validation, like the final evaluation, comes after the budget.
        if not self._is_budget_spent:
            progress.evaluation_seconds += time.perf_counter() - start

    def _get_validated_weights(self) -> Weights:
        weights = self._learner.policy.get_weights()
        for name in self._learner.policy.parameter_names:
            if not (magnitude := np.abs(weights[name]).max()) < _MAX_WEIGHT:
                raise FloatingPointError(
                    f"parameter {name} diverged at env_steps={self._algorithm.env_steps} (max abs value "
                    f"{magnitude:.0e}, limit {_MAX_WEIGHT:.0e}); reduce lr={self._learner.settings.lr:g}"
                )
        return weights
