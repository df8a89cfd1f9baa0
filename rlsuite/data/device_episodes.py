"""Whole episodes of a `KernelEnv` on the learner's device, with no transfer between their first and last steps."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple, cast

import torch
from torch import Tensor

from rlsuite.core.types import TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.tensors import to_tensors
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.kernel_env import KernelEnv


class DeviceEpisodes(NamedTuple):
    """Tensors are [time, env, ...]."""

    columns: TensorBatch
    """`observations`, and what the policy returned."""
    rewards: Tensor


def can_run_on_device(env: BatchedEnv, device: str) -> bool:
    """On a GPU this needs the extra `cuda`. Without it, the environment steps on the CPU as all others do."""
    return isinstance(env, KernelEnv) and (device == "cpu" or find_spec("numba_cuda_mlir") is not None)


def collect_device_episodes(
    collector: RolloutCollector, act: Callable[[TensorTree, int], TensorBatch], device: str
) -> DeviceEpisodes:
    """Run the episodes that have just begun. `act(observations, time)` returns `actions` and any other columns."""
    env = cast(KernelEnv, collector.env)
    arrays, length = env.get_arrays(), env.episode_length
    tensors = env.arrays_class(*(to_tensors(array, device) for array in arrays))
    step_envs: Callable[[], None] = partial(type(env).step_all_envs, arrays)
    if device != "cpu":
        from rlsuite.data.cuda_kernels import bind_step_kernel

        step_envs = bind_step_kernel(type(env).step_env, tensors)
    masks, features, rewards = (
        tensor.new_empty(length, *tensor.shape) for tensor in (tensors.action_mask, tensors.features, tensors.rewards)
    )
    decisions = []
    for time in range(length):
        observations = {
            "action_mask": masks[time].copy_(tensors.action_mask),
            "state": features[time].copy_(tensors.features),
        }
        decisions.append(act(observations, time))
        tensors.actions.copy_(decisions[-1]["actions"])
        step_envs()
        rewards[time].copy_(tensors.rewards)
    collector.record_whole_episodes(rewards.sum(0).numpy(force=True), length)
    columns = {name: torch.stack([decision[name] for decision in decisions]) for name in decisions[0]}
    return DeviceEpisodes(columns | {"observations": {"action_mask": masks, "state": features}}, rewards)
