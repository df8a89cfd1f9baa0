"""Rollouts as [time, env] tensors on the learner's device, and the training batches that are made of them.

A row of a training batch is one step. For a stateful network it is one environment's whole sequence: the columns are
then [env, time, ...], and `initial_state` and `episode_start` are among them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.frames import FrameAppender
from rlsuite.core.tree import map_tree, select_rows
from rlsuite.core.types import ArrayTree, PolicyState, TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector, TransitionBatch
from rlsuite.data.tensors import to_tensors


class Decision(NamedTuple):
    """One step of an exploring policy. Tensors are [env, ...]."""

    actions: TensorTree
    """As the distribution sampled them."""
    env_actions: ArrayTree
    state: PolicyState = None
    extras: TensorBatch | None = None
    """Whatever else the learner needs of this step, such as values."""


type ExploreFunction = Callable[[TensorTree, PolicyState, np.ndarray], Decision]
"""A `PolicyFunction` whose observations are tensors."""


class Rollout:
    """Its tensors are [time, env, ...]. Each is assembled on first use."""

    def __init__(
        self,
        collector: RolloutCollector,
        explore: ExploreFunction,
        device: str,
        length: int | None,
        is_replayed: bool,
        append_frames: FrameAppender | None = None,
    ) -> None:
        """Collect `length` steps, or with None the rest of every environment's current episode.

        Unless it `is_replayed`, it keeps only the next observations that values bootstrap from: those of the last
        step, and of steps with a truncation. The environment can then reuse memory that is still in the CPU's cache.
        With `append_frames`, all observations are stacked.
        """
        self._device, self._initial_state = device, collector.policy_state
        self._observations: list[TensorTree] = []
        self._episode_starts: list[np.ndarray] = []
        self._decisions: list[Decision] = []

        def act(
            observations: ArrayTree, state: PolicyState, episode_start: np.ndarray
        ) -> tuple[ArrayTree, PolicyState]:
            if append_frames:
                observations = collector.frames = append_frames(collector.frames, observations, episode_start)
            self._observations.append(tensors := to_tensors(observations, device))
            self._episode_starts.append(episode_start)
            self._decisions.append(decision := explore(tensors, state, episode_start))
            return decision.env_actions, decision.state

        self.steps: list[TransitionBatch] = []
        for step in collector.collect_steps(act, length) if length else collector.finish_episodes(act):
            self.steps.append(step)
            if not (is_replayed or len(self.steps) == length or np.count_nonzero(step.truncated)):
                step.observations = step.next_observations = None
            elif append_frames:
                step.next_observations = append_frames(collector.frames, step.next_observations)
        self.rewards = self._stack_arrays(lambda step: step.rewards, np.float64)

    @cached_property
    def observations(self) -> TensorTree:
        return _stack_tensors(self._observations)

    @cached_property
    def next_observations(self) -> TensorTree:
        """Where an episode ended, its final observation."""
        return _stack_tensors([to_tensors(step.next_observations, self._device) for step in self.steps])

    @cached_property
    def actions(self) -> TensorTree:
        return _stack_tensors([decision.actions for decision in self._decisions])

    def get_extra(self, key: str) -> Tensor:
        return torch.stack([decision.extras[key] for decision in self._decisions])  # type: ignore[index]

    @cached_property
    def terminated(self) -> Tensor:
        return self._stack_arrays(lambda step: step.terminated)

    @cached_property
    def done(self) -> Tensor:
        return self._stack_arrays(lambda step: step.done)

    @cached_property
    def active_mask(self) -> Tensor:
        """False for padding: the steps of an environment that was not in an episode."""
        return self._stack_arrays(lambda step: step.active_mask)

    def get_info(self, key: str) -> Tensor:
        return self._stack_arrays(lambda step: step.info[key])

    def get_next_inputs(self, time: int, env_indices: np.ndarray | None = None) -> tuple[TensorTree, PolicyState]:
        """Return the observations and the policy's state after step `time`, before any reset, as [env, ...]."""
        observations, state = self.steps[time].next_observations, self._decisions[time].state
        if env_indices is not None:
            observations = select_rows(observations, env_indices)
            state = take_rows(state, to_tensors(env_indices, self._device))
        return to_tensors(observations, self._device), state

    def build_batch(self, columns: TensorBatch, drop_padding: bool = False) -> TensorBatch:
        """Return a training batch of the observations, the actions, `active_mask` and `columns` [time, env, ...].

        Keeping the padding keeps the shapes constant. Sequences always keep it.
        """
        batch = {"observations": self.observations, "actions": self.actions, "active_mask": self.active_mask, **columns}
        if (final_state := self._decisions[-1].state) is not None:
            batch["episode_start"] = to_tensors(np.array(self._episode_starts), self._device)
            # Before the first step every episode starts, so any state will do.
            state = final_state if self._initial_state is None else self._initial_state
            return map_tree(lambda tensor: tensor.transpose(0, 1), batch) | {"initial_state": state}
        batch = map_tree(lambda tensor: tensor.flatten(0, 1), batch)
        return take_rows(batch, batch["active_mask"].nonzero()[:, 0]) if drop_padding else batch

    def _stack_arrays(self, get_array: Callable[[TransitionBatch], np.ndarray], dtype: type | None = None) -> Tensor:
        return to_tensors(np.array([get_array(step) for step in self.steps], dtype), self._device)


def take_rows(batch: TensorTree, indices: Tensor) -> TensorTree:
    return map_tree(lambda tensor: tensor.index_select(0, indices), batch)


def concatenate_batches(batches: Sequence[TensorBatch]) -> TensorBatch:
    """Concatenate rows. Shorter sequences are padded with zeros, which `active_mask` then excludes."""
    if len(batches) == 1:
        return batches[0]
    if "initial_state" in batches[0]:
        length = max(batch["active_mask"].shape[1] for batch in batches)
        batches = [_pad_sequences(batch, length) for batch in batches]
    return map_tree(lambda *tensors: torch.cat(tensors), *batches)


def _pad_sequences(batch: TensorBatch, length: int) -> TensorBatch:
    def pad_time(tensor: Tensor) -> Tensor:
        return torch.cat([tensor, tensor.new_zeros(len(tensor), length - tensor.shape[1], *tensor.shape[2:])], dim=1)

    return {name: column if name == "initial_state" else map_tree(pad_time, column) for name, column in batch.items()}


def _stack_tensors(trees: list[TensorTree]) -> TensorTree:
    if not isinstance(first := trees[0], Tensor):
        return {key: _stack_tensors([tree[key] for tree in trees]) for key in first}
    # An off-policy learner often collects a single step, and need not copy it.
    return torch.stack(trees) if len(trees) > 1 else first.unsqueeze(0)
