"""Discounted sums over time: returns, advantages and n-step transitions."""

import torch
from torch import Tensor

from rlsuite.core.tree import count_rows, map_tree
from rlsuite.core.types import State, TensorBatch
from rlsuite.data.rollout_buffer import take_rows
from rlsuite.data.tensors import copy_to_tensors, to_arrays


def compute_discounted_sums(terms: Tensor, done: Tensor, decay: Tensor | float) -> Tensor:
    """For [time, env] tensors, return each term plus the decayed later ones of its episode, as float64."""
    sums, decays = terms.to(torch.float64, copy=True), decay * (~done).double()
    # Each round doubles the `span` of steps that a sum covers, so there are few kernels even in a long episode.
    span = 1
    while span < len(sums):
        sums[:-span].add_(decays[:-span] * sums[span:])
        decays[:-span] = decays[:-span] * decays[span:]
        span *= 2
    return sums


def compute_gae(
    rewards: Tensor, values: Tensor, next_values: Tensor, done: Tensor, gamma: float, lambda_: float
) -> Tensor:
    """Return generalised advantage estimates (Schulman et al. 2016). `next_values` is 0 after a termination."""
    return compute_discounted_sums(rewards + gamma * next_values - values, done, gamma * lambda_)


def compute_turn_advantages(
    rewards: Tensor, values: Tensor, next_values: Tensor, done: Tensor, waiting: Tensor, gamma: float, lambda_: float
) -> tuple[Tensor, Tensor]:
    """Return `compute_gae` over each agent's own decisions, and where it is known. Tensors are [time, env, agent].

    `values` is 0 unless the agent acts in that step, and `next_values` unless it is to act in the next. What it earns
    while `waiting` belongs to its last decision, undiscounted. If it still waits when the rollout ends, the outcome of
    that decision is unknown.
    """
    is_complete = (waiting & ~done).flip(0).cumprod(0).flip(0) == 0
    errors = (rewards + gamma * next_values - values) * is_complete
    decays = torch.full_like(errors, gamma * lambda_).masked_fill_(waiting, 1)
    return compute_discounted_sums(errors, done, decays), is_complete


def subtract_group_mean(values: Tensor, group_size: int) -> Tensor:
    """Subtract from `values` [..., env] the mean over each block of `group_size` consecutive environments."""
    groups = values.unflatten(-1, (-1, group_size))
    return (groups - groups.mean(-1, keepdim=True)).flatten(-2)


class NStepWindow:
    """Turns consecutive steps into transitions of `length` steps, or fewer where an episode ends before that.

    All of its state is in tensors, so that `append_steps` can be compiled.
    """

    def __init__(self, length: int, gamma: float, device: str = "cpu") -> None:
        self._length, self._device = length, device
        self._ring: TensorBatch = {}
        self._step_count = torch.zeros((), dtype=torch.int64, device=device)
        self._discounts = gamma ** torch.arange(length + 1, dtype=torch.float64, device=device)

    @property
    def is_allocated(self) -> bool:
        return bool(self._ring) or self._length == 1

    def allocate_ring(self, steps: TensorBatch) -> None:
        """Call this once, with columns like those that `append_steps` will get."""
        slot_count = self._length - 1 + count_rows(steps)
        self._ring = map_tree(lambda tensor: tensor.new_zeros(slot_count, *tensor.shape[1:]), steps)

    def append_steps(self, steps: TensorBatch) -> TensorBatch:
        """Return, as [time * env, ...], the transitions that begin `length - 1` steps before each of `steps`.

        `steps` has [time, env, ...] columns: `rewards`, possibly with an agent axis, `terminated`, `done`,
        `next_observations`, and any others, which come from a transition's first step. The result has `discounts` in
        place of `terminated`. The transitions that would begin before the first call are all zeros.
        """
        if self._length == 1:
            rows = map_tree(lambda tensor: tensor.flatten(0, 1), steps)
            return _build_transitions(rows, rows["rewards"], self._discounts[1], rows)
        (slot_count, env_count), time_count = self._ring["done"].shape, count_rows(steps)
        times = self._step_count + torch.arange(time_count, device=self._device)
        # [offset, time]: the slot of each step of each transition. The last offset is that of the new steps.
        slots = (times + torch.arange(1 - self._length, 1, device=self._device)[:, None]) % slot_count
        new_slots = slots[-1]
        map_tree(lambda ring, tensor: ring.index_copy_(0, new_slots, tensor), self._ring, steps)
        self._step_count.add_(time_count)

        done, rewards = (take_rows(self._ring[name], slots.flatten()) for name in ("done", "rewards"))
        done, rewards = done.view(self._length, -1).long(), rewards.view(self._length, -1, *rewards.shape[2:])
        is_included = done.cumsum(0) == done
        weights, counts = is_included * self._discounts[:-1, None], is_included.sum(0)
        rewards = (rewards * weights.view(*weights.shape, *[1] * (rewards.ndim - 2))).sum(0)

        last_slots = (slots[0, :, None] + counts.view(time_count, -1) - 1) % slot_count
        last_indices = (last_slots * env_count + torch.arange(env_count, device=self._device)).flatten()
        last = {name: self._ring[name] for name in ("terminated", "next_observations")}
        first = take_rows({name: ring for name, ring in self._ring.items() if name not in last}, slots[0])
        first, last = map_tree(lambda tensor: tensor.flatten(0, 1), (first, last))
        return _build_transitions(first, rewards, self._discounts[counts], take_rows(last, last_indices))

    def get_state(self) -> State:
        return {"ring": to_arrays(self._ring), "step_count": int(self._step_count)}

    def set_state(self, state: State, time_count: int) -> None:
        """`time_count` is that of the calls to come. The stored ring may have been sized for another."""
        self._step_count.fill_(state["step_count"])
        if stored := copy_to_tensors(state["ring"], self._device):
            self.allocate_ring(map_tree(lambda ring: ring[:1].expand(time_count, *ring.shape[1:]), stored))
            times = self._step_count + torch.arange(1 - self._length, 0, device=self._device)
            slots, rows = times % count_rows(self._ring), take_rows(stored, times % count_rows(stored))
            map_tree(lambda ring, tensor: ring.index_copy_(0, slots, tensor), self._ring, rows)


def _build_transitions(first: TensorBatch, rewards: Tensor, discounts: Tensor, last: TensorBatch) -> TensorBatch:
    return {name: column for name, column in first.items() if name != "terminated"} | {
        "rewards": rewards.float(),
        # Only a termination stops bootstrapping. A truncation bootstraps from the final observation.
        "discounts": (discounts * ~last["terminated"]).float(),
        "next_observations": last["next_observations"],
    }
