"""`restart_steps`: reinitialises the policy periodically, to leave a local optimum."""

import numpy as np

from rlsuite.core.types import State
from rlsuite.learners.execution.backend import build_backend
from rlsuite.learners.extensions import Extension
from rlsuite.learners.ppo import PPOLearner

# Every new network is the uniform policy, so noise makes the attempts differ.
_WEIGHT_NOISE_STD = 0.1


class Restarts(Extension[PPOLearner]):
    _sampled_attempt = 0

    def _get_attempt(self, step_count: int) -> int:
        return step_count // (self.learner.settings.restart_steps or 1)

    def before_sample(self) -> None:
        if (attempt := self._get_attempt(self.learner.step_count)) != self._sampled_attempt:
            self._sampled_attempt, self.learner.needs_env_reset = attempt, True

    def after_update(self, previous_step_count: int) -> None:
        learner = self.learner
        if self._get_attempt(learner.step_count) == self._get_attempt(previous_step_count):
            return
        initial = build_backend(learner.spec, learner.rng)
        initial.prepare_training(learner.settings)
        weights = initial.get_weights()
        for name in initial.parameter_names:
            weights[name] += _WEIGHT_NOISE_STD * learner.rng.standard_normal(weights[name].shape, np.float32)
        learner.policy.set_weights(weights)
        learner.policy.set_optimizer_state(initial.get_optimizer_state())
        learner.reset_statistics()

    def get_state(self) -> State:
        return {"attempt": self._sampled_attempt}

    def set_state(self, state: State) -> None:
        self._sampled_attempt = state["attempt"]
