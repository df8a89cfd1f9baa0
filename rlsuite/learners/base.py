"""The base class of all learners, which is also their interface to `rlsuite.algorithms`."""

import copy
import math
from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.tree import count_rows
from rlsuite.core.types import ArrayTree, PolicyState, State, TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.rollout_buffer import Decision, ExploreFunction, Rollout
from rlsuite.data.tensors import copy_to_tensors, to_arrays, to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.execution.backend import Backend, build_backend, seed_torch
from rlsuite.learners.execution.executor import Executor
from rlsuite.learners.execution.program import TensorFunction
from rlsuite.learners.extensions import create_extensions
from rlsuite.learners.settings import LearnerSettings
from rlsuite.models.builder import NetworkSpec


class Learner[SettingsType: LearnerSettings](ABC):
    """`sample` runs wherever an environment does. `update` runs in one process, which sends out its inference state."""

    uses_replay: ClassVar[bool] = False
    actor: TensorFunction
    """Maps `(observations, state, episode_start, noise)` to `(actions, state, extras)`, for exploration."""

    def __init__(
        self,
        spec: NetworkSpec,
        settings: SettingsType,
        seed: np.random.SeedSequence | int,
        framework: str = "torch",
        device: str = "cpu",
    ) -> None:
        settings.validate_spaces(spec.observation_space, spec.action_space)
        self.settings, self.framework, self.device = settings, framework, device
        self.spec = self.adapt_spec(spec)
        self.rng = np.random.default_rng(seed)
        self.policy = build_backend(self.spec, self.rng, framework, device)
        if self.policy.network.is_stateful and self.uses_replay:
            raise InputError("memory needs --algo ppo or reinforce, because replay stores no state: use frame_stack")
        self.policy.prepare_training(settings)
        # The TensorFlow backend has graphs of its own.
        self.executor = Executor(settings.execution if framework == "torch" else "eager", device, self.policy.network)
        self.modules: dict[str, Backend] = {"policy": self.policy}
        """The networks that have an optimiser."""
        self.targets: dict[str, Backend] = {}
        """Target networks, by the name of the module that they follow."""
        self.step_count = 0
        """The environment steps that `update` has received. Schedules depend on it."""
        self.update_count = 0
        self.has_initial_policy = False
        """Whether `--init-from` has replaced the initial weights."""
        self.needs_env_reset = True
        """Whether the next `sample` begins new episodes."""
        self._loss_terms: TensorBatch = {}
        self.build_components()
        if settings.precision == "bfloat16" and not any(module.uses_bfloat16 for module in self.modules.values()):
            raise InputError(
                f"precision=bfloat16 needs torch, two hidden layers, and a device ({device}) that has bfloat16; "
                "set precision=auto"
            )
        self._set_learning_rates()
        self.extensions = create_extensions(self)

    @abstractmethod
    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        """Return the user's `spec` with the `output_type` that this algorithm needs."""

    @abstractmethod
    def build_components(self) -> None:
        """Create the `actor`, the update, and any other modules, targets and buffers."""

    @abstractmethod
    def sample_batch(self, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        """Collect this sampler's part of one update, as rows."""

    @abstractmethod
    def train_on_batch(self, batch: TensorBatch) -> None:
        """Learn from all samplers' rows. `step_count` does not include them yet."""

    def sample_noise(self, observations: TensorTree) -> ArrayTree:
        """Return the `noise` of `actor`."""
        return self.policy.network.sample_noise(observations, self.rng)

    def explore_actions(
        self, observations: TensorTree, state: PolicyState, episode_start: np.ndarray | None, is_eager: bool = False
    ) -> Decision:
        """Choose actions for training. A caller whose batch size varies must ask for `is_eager`."""
        noise = to_tensors(self.sample_noise(observations), self.device)
        return self.run_actor(observations, state, episode_start, noise, is_eager)

    def run_actor(
        self,
        observations: TensorTree,
        state: PolicyState,
        episode_start: np.ndarray | None,
        noise: TensorTree,
        is_eager: bool = False,
    ) -> Decision:
        network = self.policy.network
        inputs = observations, state, to_tensors(episode_start, self.device) if network.is_stateful else None, noise
        actions, state, extras = self.actor(*inputs) if is_eager else self.executor.call(self.actor, *inputs)
        return Decision(actions, network.decode_actions(actions, observations), state, extras)

    def sample_uniform_actions(self, observations: TensorTree, *_: object) -> Decision:
        """An `ExploreFunction` that is uniform over the legal actions, for a stateless network."""
        network = self.policy.network
        distribution = network.build_distribution(self.policy.compute_outputs(observations).outputs, observations)
        actions = distribution.sample_uniform(to_tensors(network.sample_noise(observations, self.rng), self.device))
        return Decision(actions, network.decode_actions(actions, observations))

    def select_exploring_actions(
        self, observations: ArrayTree, state: PolicyState = None, episode_start: np.ndarray | None = None
    ) -> tuple[ArrayTree, PolicyState]:
        """`explore_actions` as a `PolicyFunction`."""

        def explore(stacked: ArrayTree, state: PolicyState) -> tuple[ArrayTree, PolicyState]:
            decision = self.explore_actions(to_tensors(stacked, self.device), state, episode_start, is_eager=True)
            return decision.env_actions, decision.state

        return self.policy.call_with_frames(explore, observations, state, episode_start)

    def sample(self, collector: RolloutCollector, sampler_count: int = 1) -> TensorBatch:
        self.executor.record_progress(self.update_count, self.step_count)
        for extension in self.extensions.values():
            extension.before_sample()
        if self.needs_env_reset:
            self.needs_env_reset = False
            collector.reset_all_envs(self.settings.instance_group_size)
            for extension in self.extensions.values():
                extension.on_env_reset(collector)
        batch = self.sample_batch(collector, sampler_count)
        for extension in self.extensions.values():
            batch = extension.transform_batch(batch, collector, sampler_count)
        return batch

    def collect_rollout(
        self, collector: RolloutCollector, length: int | None, explore: ExploreFunction | None = None
    ) -> Rollout:
        """Collect `length` steps, or with None whole episodes, and let the extensions see and change them."""
        explore, append_frames = explore or self.explore_actions, self.policy.network.get_frame_appender()
        rollout = Rollout(collector, explore, self.device, length, self.uses_replay, append_frames)
        for extension in self.extensions.values():
            extension.process_rollout(rollout)
        return rollout

    def update(self, batch: TensorBatch) -> None:
        """Once it has counted the steps of `batch`, it only queues work for the device and reads nothing back."""
        step_count = int(batch["active_mask"].sum()) if "active_mask" in batch else count_rows(batch)
        self.executor.record_progress(self.update_count, self.step_count)
        self._set_learning_rates()
        # Dropout samples from torch's global generator.
        with seed_torch(copy.deepcopy(self.rng)) if self.policy.has_modes else nullcontext():
            for extension in self.extensions.values():
                extension.before_update(batch)
            self.train_on_batch(batch)
        previous_step_count = self.step_count
        self.step_count += step_count
        for extension in self.extensions.values():
            extension.after_update(previous_step_count)

    def record_update(self, loss_terms: TensorBatch) -> None:
        self._loss_terms |= loss_terms
        self.update_count += 1

    def get_initial_learning_rates(self) -> dict[str, float]:
        """Return them by the name of the module."""
        return {"policy": self.settings.lr}

    def _set_learning_rates(self) -> None:
        for name, initial_lr in self.get_initial_learning_rates().items():
            self.modules[name].set_learning_rate(self.get_learning_rate(initial_lr))

    def get_learning_rate(self, initial_lr: float) -> float:
        return initial_lr / (1 + self.step_count / (self.settings.lr_halving_steps or math.inf))

    def get_metrics(self) -> dict[str, float]:
        """Return what to log about the last update. This waits for the device, so `update` does not call it."""
        return {name: float(term.mean()) for name, term in self._loss_terms.items()}

    def reset_statistics(self) -> None:  # noqa: B027 (most learners have none)
        """Discard the statistics that were measured under the policy's previous weights."""

    def is_waiting_for_compiler(self) -> bool:
        """Whether `sample` or `update` would block. A caller that polls this instead can still be stopped."""
        self.executor.record_progress(self.update_count, self.step_count)
        return self.executor.is_waiting()

    def close(self) -> None:
        self.executor.close()
        for extension in self.extensions.values():
            extension.close()

    def get_inference_state(self) -> State:
        """Return what a sampler needs."""
        return {"weights": self.policy.get_weights(), "step_count": self.step_count, "update_count": self.update_count}

    def set_inference_state(self, state: State) -> None:
        self.policy.set_weights(state["weights"])
        # The update count tells a sampler when to use compiled code. Earlier checkpoints have it elsewhere.
        self.step_count, self.update_count = state["step_count"], state.get("update_count", self.update_count)

    def get_training_state(self) -> State:
        """Return what a checkpoint needs in addition to the inference state."""
        return {
            "modules": {name: module.get_weights() for name, module in self.modules.items() if name != "policy"},
            "targets": {name: target.get_weights() for name, target in self.targets.items()},
            "optimizers": {name: module.get_optimizer_state() for name, module in self.modules.items()},
            "rng": self.rng.bit_generator.state,
            "update_count": self.update_count,
        }

    def set_training_state(self, state: State) -> None:
        for name, module in self.modules.items():
            module.set_optimizer_state(state["optimizers"][name])
        for name, weights in state["modules"].items():
            self.modules[name].set_weights(weights)
        for name, target in self.targets.items():
            target.set_weights(state["targets"][name])
        self.rng.bit_generator.state, self.update_count = state["rng"], state["update_count"]

    def get_sampling_state(self, collector: RolloutCollector) -> State:
        """Return the episodes in progress in `collector`, with all that depends on them."""
        return {
            "collector": collector.get_state(),
            "policy_state": to_arrays(collector.policy_state),
            "frames": collector.frames,
            "extensions": {name: extension.get_state() for name, extension in self.extensions.items()},
        }

    def set_sampling_state(self, collector: RolloutCollector, state: State) -> bool:
        """Continue those episodes in a new `collector`, if they fit its environment. Return whether they do."""
        self.needs_env_reset = not (
            state["extensions"].keys() == self.extensions.keys() and collector.set_state(state["collector"])
        )
        if not self.needs_env_reset:
            collector.policy_state = copy_to_tensors(state["policy_state"], self.device)
            collector.frames = state.get("frames")
            for name, extension in self.extensions.items():
                extension.on_env_reset(collector)
                extension.set_state(state["extensions"][name])
        return not self.needs_env_reset


def normalize_weights(active_mask: Tensor, dim: int | None = None) -> Tensor:
    """Return loss weights for `active_mask` whose mean along `dim` is 1, or 0 if nothing is active."""
    weights = active_mask.float()
    return weights / weights.mean(dim, keepdim=True).clamp(min=torch.finfo().tiny)
