"""The one `RolloutWorker` of all our algorithms. It steps a whole batch of environments per call to the network."""

import copy
import math
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from ray.rllib.env.env_context import EnvContext
from ray.rllib.evaluation.metrics import RolloutMetrics
from ray.rllib.evaluation.rollout_worker import RolloutWorker
from ray.rllib.policy.sample_batch import SampleBatch

from rlsuite.core.json_values import as_json
from rlsuite.core.process import prepare_process, skip_interpreter_teardown
from rlsuite.core.seeding import Purpose, derive_seed
from rlsuite.core.types import State, TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.tensors import to_arrays
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.envs.adapters.sharded import get_process_count
from rlsuite.envs.batched import SingleEnv
from rlsuite.evaluation.inference import describe_preprocessors, describe_raw_actions
from rlsuite.learners.base import Learner
from rlsuite.ray_runtime.devices import hide_unreserved_gpus


class BatchedSampler(RolloutWorker):
    def __init__(self, *, env_creator: Callable[[EnvContext], Any], **arguments: Any) -> None:
        hide_unreserved_gpus(arguments["config"]["framework"])
        self._create_env = env_creator
        self._collectors: dict[Purpose, RolloutCollector] = {}
        with ExitStack() as on_error:

            def create_probe_env(context: EnvContext) -> SingleEnv:
                """RLlib only reads its spaces, and closes it in `stop`. Several agents appear as one, in dicts."""
                env = vectorize_env(lambda: env_creator(context), 1)
                on_error.callback(env.close)
                return SingleEnv(env)

            super().__init__(env_creator=create_probe_env, **arguments)
            on_error.pop_all()
        preprocessors = self.env.batch.preprocessors
        self.get_policy().set_preprocessors(describe_preprocessors(preprocessors), describe_raw_actions(preprocessors))
        if self.worker_index:
            prepare_process(threads=1)
            skip_interpreter_teardown()
        self.is_evaluating = self.config.in_evaluation

    @property
    def learner(self) -> Learner:
        return self.get_policy().learner

    def get_collector(self, purpose: Purpose = "environment") -> RolloutCollector:
        """Return the collector for training, or for "validation", and create it on first use."""
        if purpose not in self._collectors:
            is_training = purpose == "environment"
            env_count = self.config.num_envs if is_training else 1
            # The creator may be sent to other processes, which should import neither this sampler nor RLlib.
            create_env = self._create_env
            context = dict(self.env_context) if get_process_count() > 1 else self.env_context
            env = vectorize_env(lambda: create_env(copy.deepcopy(context)), env_count)
            seed = derive_seed(self.get_policy().seed, purpose, self.worker_index)
            try:
                # The step count keeps a sampler that starts from a checkpoint from repeating its first episodes.
                self._collectors[purpose] = RolloutCollector(
                    env, seed + self.learner.step_count if is_training else seed
                )
            except Exception:
                env.close()
                raise
        return self._collectors[purpose]

    def _close_collector(self, purpose: Purpose) -> None:
        if collector := self._collectors.pop(purpose, None):
            collector.env.close()

    def sample(self) -> SampleBatch:
        """Return one update's rows in training, and one whole episode in evaluation, as RLlib expects."""
        if not self.is_evaluating:
            return SampleBatch(to_arrays(self.sample_and_count()[0]))
        (collector := self.get_collector("validation")).reset_finished_envs()
        explores = self.config.in_evaluation and self.config.explore
        policy = self.learner.select_exploring_actions if explores else self.learner.policy.select_greedy_actions
        return SampleBatch(rewards=np.concatenate([step.rewards for step in collector.finish_episodes(policy)]))

    def sample_and_count(self) -> tuple[TensorBatch, Counter[str]]:
        """Return one update's rows and their step counts. Making a `SampleBatch` would take as long as a step."""
        (collector := self.get_collector()).counts.clear()
        return self.learner.sample(collector, max(self.num_workers, 1)), collector.counts.copy()

    def get_metrics(self) -> list[RolloutMetrics]:
        collector = self._collectors.get("validation") or self._collectors.get("environment")
        stats = collector.pop_episode_stats() if collector else {}
        rows = zip(*(array.tolist() for array in stats.values()), strict=True)
        episodes = (
            {name: value for name, value in zip(stats, row, strict=True) if not math.isnan(value)} for row in rows
        )
        return [
            RolloutMetrics(episode.pop("length"), episode.pop("return"), custom_metrics=episode) for episode in episodes
        ]

    def run_evaluation(self, episode_count: int) -> list[RolloutMetrics]:
        try:
            for _ in range(episode_count):
                self.sample()
            return self.get_metrics()
        finally:
            self.end_evaluation()

    def end_evaluation(self) -> None:
        """Drop the evaluation's collector, so that the next evaluation runs the same episodes."""
        self._close_collector("validation")

    def stop(self) -> None:
        # Each of these runs even if another environment's `close` raises.
        with ExitStack() as stack:
            stack.callback(super().stop)
            stack.callback(self.learner.close)
            stack.callback(self.end_evaluation)
            self._close_collector("environment")

    def get_sampling_state(self) -> State | None:
        """Return the episodes in progress if the environment is built in, so that a resumed run continues exactly."""
        collector = self._collectors.get("environment")
        if collector is None or not collector.env.is_builtin or self.learner.needs_env_reset:
            return None
        return {"env_config": dict(self.env_context), **self.learner.get_sampling_state(collector)}

    def set_sampling_state(self, state: State | None) -> None:
        is_training_sampler = not self.worker_index and not self.config.in_evaluation
        if state and is_training_sampler and as_json(state["env_config"]) == as_json(dict(self.env_context)):
            self._close_collector("environment")
            self.learner.set_sampling_state(self.get_collector(), state)

    def get_state(self) -> State:
        return super().get_state() | {"sampling": copy.deepcopy(self.get_sampling_state())}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.set_sampling_state(state.get("sampling"))
