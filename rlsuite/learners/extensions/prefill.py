"""`prefill`: begins replay with one random step from each of the environment's prefill states."""

import math

from rlsuite.core.types import TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.returns import NStepWindow
from rlsuite.data.rollout_buffer import concatenate_batches
from rlsuite.learners.dqn import DQNLearner
from rlsuite.learners.extensions import Extension
from rlsuite.learners.off_policy import drop_padding

_MAX_BATCH_SIZE = 256


class Prefill(Extension[DQNLearner]):
    def transform_batch(self, batch: TensorBatch, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        learner, batches = self.learner, []
        count = 0 if learner.step_count else math.ceil(learner.settings.prefill / sampler_count)
        for start in range(0, count, _MAX_BATCH_SIZE):
            with collector.env.with_num_envs(min(_MAX_BATCH_SIZE, count - start)) as env:
                prefill_collector = RolloutCollector(env, int(learner.rng.integers(2**63)))
                prefill_collector.reset_with(env.reset_to_prefill_states)
                rollout = learner.collect_rollout(prefill_collector, 1, learner.sample_uniform_actions)
            append_steps = learner.bind_window(NStepWindow(1, learner.settings.gamma, learner.device))
            batches.append(drop_padding(append_steps(learner.get_step_columns(rollout))))
        return concatenate_batches([*batches, batch])
