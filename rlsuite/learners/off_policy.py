"""The base class of off-policy learners: n-step transitions, replay, the update schedule and TD targets."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial, reduce

import torch
from torch import Tensor

from rlsuite.core.tree import count_rows, select_rows
from rlsuite.core.types import State, TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.replay_buffer import FramesByPath, ReplayBuffer, gather_transitions
from rlsuite.data.returns import NStepWindow
from rlsuite.data.rollout_buffer import Rollout
from rlsuite.learners.base import Learner
from rlsuite.learners.execution.program import TensorFunction
from rlsuite.learners.settings import OffPolicySettings


def compute_td_targets(rewards: Tensor, discounts: Tensor, ensemble_next_values: Iterable[Tensor]) -> Tensor:
    """Return `rewards + discounts * next_value`, with the minimum over an ensemble (Fujimoto et al. 2018)."""
    return torch.addcmul(rewards, discounts, reduce(torch.minimum, ensemble_next_values))


def _append_steps(
    window: NStepWindow, convert_steps: TensorFunction, reward_scale: Tensor | float, steps: TensorBatch
) -> TensorBatch:
    steps = convert_steps(steps)
    return window.append_steps(steps | {"rewards": steps["rewards"] * reward_scale})


def _train_on_rows(
    update: TensorFunction, columns: TensorBatch, frames: FramesByPath, indices: Tensor, *noise: TensorTree
) -> TensorBatch:
    return update(gather_transitions(columns, frames, indices), *noise)


class OffPolicyLearner[SettingsType: OffPolicySettings](Learner[SettingsType]):
    uses_replay = True
    convert_steps: TensorFunction = dict
    """Maps the result of `get_step_columns` to the columns that replay stores."""

    def build_components(self) -> None:
        self.replay = ReplayBuffer(self.settings.replay_capacity, self.device, self.policy.network.frame_count)
        self._replayed_updates: dict[TensorFunction, TensorFunction] = {}
        self._reset_window()

    def _reset_window(self) -> None:
        self._window = NStepWindow(self.settings.n_step, self.settings.gamma, self.device)
        self._append_steps = self.bind_window(self._window)

    def bind_window(self, window: NStepWindow) -> TensorFunction:
        """Return the function from `get_step_columns` to the transitions that `window` completes."""
        return partial(_append_steps, window, self.convert_steps, self.policy.make_constant(self.settings.reward_scale))

    @abstractmethod
    def train_on_transitions(self, batch: TensorBatch | None = None) -> None:
        """Make one gradient update through `run_update`."""

    def run_update(self, update: TensorFunction, batch: TensorBatch | None, *noise: TensorTree) -> None:
        """Call `update(batch, *noise)`. Without a `batch`, the compiled function gathers one from replay itself."""
        if batch is not None:
            return self.record_update(self.executor.call(update, batch, *noise))
        if update not in self._replayed_updates:
            self._replayed_updates[update] = partial(_train_on_rows, update, self.replay.columns, self.replay.frames)
        indices = self.replay.sample_indices(self.settings.train_batch_size, self.rng)
        self.record_update(self.executor.call(self._replayed_updates[update], indices, *noise))

    def get_step_columns(self, rollout: Rollout) -> TensorBatch:
        names = "observations", "actions", "rewards", "terminated", "done", "active_mask", "next_observations"
        return {name: getattr(rollout, name) for name in names}

    def sample_batch(self, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        while True:
            steps = self.get_step_columns(self.collect_rollout(collector, self.settings.rollout_length))
            if not self._window.is_allocated:
                self._window.allocate_ring(self.convert_steps(steps))
            transitions = drop_padding(self.executor.call(self._append_steps, steps))
            # The first steps complete no transition.
            if count_rows(transitions):
                return transitions

    def train_on_batch(self, batch: TensorBatch) -> None:
        self.replay.add_batch({name: column for name, column in batch.items() if name != "done"})
        step_count = self.step_count + count_rows(batch)
        pending_count = self.count_scheduled_updates(step_count)
        for extension in self.extensions.values():
            pending_count = extension.count_pending_updates(batch, pending_count)
        for _ in range(pending_count if step_count >= self.settings.learning_starts else 0):
            self.train_on_transitions()

    def count_scheduled_updates(self, step_count: int) -> int:
        """Return how many updates become due between `self.step_count` and `step_count` environment steps."""
        return step_count // self.settings.steps_per_update - self.step_count // self.settings.steps_per_update

    def get_metrics(self) -> dict[str, float]:
        return super().get_metrics() | {"replay_size": len(self.replay)}

    def get_training_state(self) -> State:
        return super().get_training_state() | {"replay": self.replay.get_state()}

    def set_training_state(self, state: State) -> None:
        super().set_training_state(state)
        self.replay.set_state(state["replay"])

    def get_sampling_state(self, collector: RolloutCollector) -> State:
        return super().get_sampling_state(collector) | {"window": self._window.get_state()}

    def set_sampling_state(self, collector: RolloutCollector, state: State) -> bool:
        self._reset_window()
        if is_restored := super().set_sampling_state(collector, state):
            self._window.set_state(state["window"], self.settings.rollout_length)
        return is_restored


def drop_padding(transitions: TensorBatch) -> TensorBatch:
    """Return the rows of `transitions` where `active_mask` is true, without that column."""
    columns = dict(transitions)
    active_mask = columns.pop("active_mask")
    return columns if active_mask.all() else select_rows(columns, active_mask)
