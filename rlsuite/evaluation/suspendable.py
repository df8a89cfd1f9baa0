"""An evaluation that runs in time slices, so that a trial can train, report and stop while it is in progress."""

import time
from collections.abc import Callable

import numpy as np
from greenlet import getcurrent, greenlet

from rlsuite.core.progress import EvaluationProgress, track_progress
from rlsuite.core.types import ArrayTree, Metrics, PolicyFunction, PolicyState


class SuspendableEvaluation:
    """Runs `evaluate(policy)`, and suspends it inside `policy`.

    It uses a greenlet and not a thread, because users' environments may need the main thread.
    """

    def __init__(self, evaluate: Callable[[PolicyFunction], Metrics], policy: PolicyFunction) -> None:
        self.progress = EvaluationProgress()
        self._evaluate, self._policy, self._deadline = evaluate, policy, 0.0
        self._coroutine = greenlet(self._run_evaluation)

    def run_for(self, seconds: float) -> Metrics | None:
        """Continue for about `seconds`, and for one step at least. Return the metrics if the evaluation has ended."""
        self._deadline = time.perf_counter() + seconds
        self._coroutine.parent = getcurrent()
        return self._coroutine.switch()

    def close(self) -> None:
        """Unwind the evaluation, which closes its environments."""
        self._coroutine.throw()

    def _run_evaluation(self) -> Metrics:
        with track_progress(self.progress):
            return self._evaluate(self._select_actions)

    def _select_actions(
        self, observations: ArrayTree, state: PolicyState, episode_start: np.ndarray
    ) -> tuple[ArrayTree, PolicyState]:
        if time.perf_counter() >= self._deadline:
            self._coroutine.parent.switch(None)
        return self._policy(observations, state, episode_start)
