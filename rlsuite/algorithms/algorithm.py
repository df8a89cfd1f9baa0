"""The RLlib `Algorithm` that samples in batches and passes them to a learner."""

import inspect
import json
import pickle
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.evaluation.metrics import summarize_episodes
from ray.rllib.policy.sample_batch import DEFAULT_POLICY_ID
from ray.rllib.utils import metrics

from rlsuite.algorithms import get_rllib_class
from rlsuite.algorithms.config import LearnerConfig
from rlsuite.algorithms.sampler import BatchedSampler
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree, Metrics, State
from rlsuite.data.rollout_buffer import concatenate_batches
from rlsuite.envs import make_env
from rlsuite.evaluation.inference import get_info_row
from rlsuite.learners.base import Learner
from rlsuite.ray_runtime.devices import hide_unreserved_gpus
from rlsuite.ray_runtime.private_api import is_registered_env, list_remote_samplers
from rlsuite.ray_runtime.startup import prevent_stock_ray_start
from rlsuite.settings import validate_name
from rlsuite.storage.checkpoints import STATE_FILE, read_checkpoint_state
from rlsuite.storage.files import write_atomically
from rlsuite.storage.state_file import write_state

_STEP_COUNTERS = (
    metrics.NUM_ENV_STEPS_SAMPLED,
    metrics.NUM_ENV_STEPS_TRAINED,
    metrics.NUM_AGENT_STEPS_SAMPLED,
    metrics.NUM_AGENT_STEPS_TRAINED,
)
# RLlib spends milliseconds on each result, which is as long as a whole update.
_STEPS_PER_ITERATION = 4096


class LearnerAlgorithm(Algorithm):
    algo: ClassVar[str]
    """The key in `LEARNERS`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        prevent_stock_ray_start()
        self._should_stop: Callable[[], bool] | None = None
        self._exit_stack = ExitStack()
        super().__init__(*arguments, **keywords)

    def setup(self, config: LearnerConfig) -> None:
        hide_unreserved_gpus(config["framework"])
        try:
            super().setup(config)
        except Exception:
            # The caller gets no object on which to call `stop()`.
            self.cleanup()
            raise

    def _setup_logdir(self) -> None:
        """Outside Tune, RLlib would leave an empty directory in `~/ray_results`, or fail without a writable home."""
        if self._storage:
            return super()._setup_logdir()
        self._logdir = self._exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="rlsuite-"))

    def cleanup(self) -> None:
        with self._exit_stack:
            super().cleanup()

    @classmethod
    def get_default_config(cls) -> LearnerConfig:
        return get_rllib_class(cls.algo, "Config")()

    @classmethod
    def get_default_policy_class(cls, config: LearnerConfig) -> type:
        return get_rllib_class(cls.algo, "Policy")

    @staticmethod
    def _get_env_id_and_creator(env_specifier: object, config: LearnerConfig) -> tuple[object, Callable[..., object]]:
        """Accept every value of `--env` without registration. RLlib's own `module.Class` stays RLlib's."""
        if isinstance(env_specifier, str) and not is_registered_env(env_specifier):
            module, _, name = env_specifier.rpartition(".")
            if not (module and name.isidentifier() and name[0].isupper()):
                return env_specifier, partial(make_env, env_specifier)
        return Algorithm._get_env_id_and_creator(env_specifier, config)

    @property
    def learner(self) -> Learner:
        return self.get_policy().learner

    @property
    def env_steps(self) -> int:
        return self._counters[metrics.NUM_ENV_STEPS_SAMPLED]

    @property
    def illegal_actions(self) -> int:
        return self._counters["illegal_actions"]

    def compute_single_action(
        self,
        observation: ArrayTree = None,
        state: object = None,
        *,
        policy_id: str = DEFAULT_POLICY_ID,
        full_fetch: bool = False,
        **keywords: object,
    ) -> ArrayTree:
        """RLlib's version would rescale an action that is already in the action space."""
        _validate_keywords(Algorithm.compute_single_action, keywords)
        output = self.env_runner.policy_map[policy_id].compute_single_action(observation, state, **keywords)
        return output if state or full_fetch else output[0]

    def compute_actions(
        self,
        observations: ArrayTree,
        state: object = None,
        *,
        info: ArrayTree = None,
        policy_id: str = DEFAULT_POLICY_ID,
        full_fetch: bool = False,
        explore: bool | None = None,
        **keywords: object,
    ) -> ArrayTree:
        """Return actions by ID for a dict of observations by ID, and otherwise what `TrainedPolicy.act` returns."""
        _validate_keywords(Algorithm.compute_actions, keywords)
        policy = self.env_runner.policy_map[policy_id]
        states: dict[object, list[object]] = {}
        if isinstance(observations, list):
            actions = policy.compute_actions(observations, info_batch=info, explore=explore)[0]
        elif not isinstance(observations, dict) or policy.converter.has_observation_keys(observations):
            actions = policy.compute_matching_actions(observations, info, explore)
        else:
            actions, states = {}, {key: [] for key in observations}
            for index, (key, observation) in enumerate(observations.items()):
                row_info = info[key] if isinstance(info, dict) and key in info else get_info_row(info, index)
                actions[key] = policy.compute_single_action(observation, info=row_info, explore=explore)[0]
        return (actions, states, {}) if state is not None or full_fetch else actions

    def set_budget(self, seconds: float | None, steps: int | None) -> None:
        """Call `Executor.set_budget` here and in every sampler."""
        self.env_runner_group.foreach_env_runner(lambda sampler: sampler.learner.executor.set_budget(seconds, steps))

    def train_until(self, should_stop: Callable[[], bool]) -> Metrics:
        """Run one `train()` iteration, which ends after the first update for which `should_stop()` is true."""
        self._should_stop = should_stop
        try:
            return self.train()
        finally:
            self._should_stop = None

    def training_step(self) -> Metrics:
        end_steps = self.env_steps + _STEPS_PER_ITERATION
        should_stop = self._should_stop or (lambda: self.env_steps >= end_steps)
        self._sample_and_update()
        while not should_stop():
            self._sample_and_update()
        return {DEFAULT_POLICY_ID: {"learner_stats": self.learner.get_metrics()}}

    def _sample_and_update(self) -> None:
        learner = self.learner
        if self.config.num_env_runners:
            self.env_runner_group.sync_weights(timeout_seconds=None)
            results = ray.get(
                [sampler.sample_and_count.remote() for sampler in list_remote_samplers(self.env_runner_group)]
            )
            batch = map_tree(
                lambda tensor: tensor.to(learner.device), concatenate_batches([rows for rows, _ in results])
            )
        else:
            results = [self.env_runner.sample_and_count()]
            batch = results[0][0]
        for _, counts in results:
            self._counters["illegal_actions"] += counts["illegal_actions"]
            for name in _STEP_COUNTERS:
                self._counters[name] += counts["env_steps"]
        learner.update(batch)

    def write_trial_checkpoint(self, directory: Path) -> None:
        """Store the state as plain data, with the files that RLlib's two `from_checkpoint` methods need."""
        state = {
            "counters": dict(self._counters),
            "iteration": self.iteration,
            "inference": self.learner.get_inference_state(),
            "training": self.learner.get_training_state(),
            "sampling": self.env_runner.get_sampling_state(),
        }
        write_state(directory / STATE_FILE, state)
        # From version 2.0 on, RLlib calls the stored constructor and then `restore_from_path`.
        info = {"type": "Algorithm", "checkpoint_version": "2.0", "ray_version": ray.__version__}
        write_atomically(directory / "rllib_checkpoint.json", json.dumps(info).encode())
        config = self.config.to_json_dict()
        # `resume` reads none of these pickles.
        pickles = {
            self.CLASS_AND_CTOR_ARGS_FILE_NAME: {"class": type(self), "ctor_args_and_kwargs": ((config,), {})},
            # RLlib only requires that this file exists.
            "algorithm_state.pkl": {},
            f"policies/{DEFAULT_POLICY_ID}/policy_state.pkl": self.get_policy().get_inference_checkpoint(config),
        }
        for name, content in pickles.items():
            write_atomically(directory / name, pickle.dumps(content))

    def set_trial_state(self, state: State) -> None:
        """Restore what `read_checkpoint_state` returns."""
        self._counters.update(state["counters"])
        self._iteration = state["iteration"]
        self.learner.set_inference_state(state["inference"])
        self.learner.set_training_state(state["training"])
        self.env_runner.set_sampling_state(state.get("sampling"))

    def load_checkpoint(self, checkpoint_dir: str) -> None:
        if not Path(checkpoint_dir, STATE_FILE).exists():
            return super().load_checkpoint(checkpoint_dir)
        self.set_trial_state(read_checkpoint_state(Path(checkpoint_dir)))
        make_callback("on_checkpoint_loaded", self.callbacks, kwargs={"algorithm": self})

    def restore_from_path(self, path: str | Path, *_: object, **__: object) -> None:
        self.load_checkpoint(str(path))

    def _evaluate_on_local_env_runner(self, env_runner: BatchedSampler) -> tuple[object, ...]:
        """Without evaluation workers RLlib uses the training one, which would explore."""
        was_evaluating, env_runner.is_evaluating = env_runner.is_evaluating, True
        try:
            return super()._evaluate_on_local_env_runner(env_runner)
        finally:
            env_runner.is_evaluating = was_evaluating
            env_runner.end_evaluation()

    def _evaluate_with_fixed_duration(self) -> tuple[object, ...]:
        """Give each evaluation worker a fixed episode count, since RLlib's asynchronous requests are unrepeatable."""
        samplers = list_remote_samplers(self.eval_env_runner_group)
        episode_counts = [
            len(range(index, self.config.evaluation_duration, len(samplers))) for index in range(len(samplers))
        ]
        results = ray.get(
            [sampler.run_evaluation.remote(count) for sampler, count in zip(samplers, episode_counts, strict=True)]
        )
        episodes = [episode for result in results for episode in result]
        step_count = sum(episode.episode_length for episode in episodes)
        keep_custom_metrics = self.evaluation_config.keep_per_episode_custom_metrics
        return summarize_episodes(episodes, episodes, keep_custom_metrics), step_count, step_count, []


def _validate_keywords(rllib_method: Callable[..., object], keywords: dict[str, object]) -> None:
    for name in keywords:
        validate_name("argument", name, _get_parameter_names(rllib_method))


@cache
def _get_parameter_names(function: Callable[..., object]) -> set[str]:
    return inspect.signature(function).parameters.keys() - {"self"}
