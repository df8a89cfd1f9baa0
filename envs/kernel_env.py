"""Environments whose whole episodes can run on the learner's device."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import BatchedEnv

type KernelArrays = Any
"""A `NamedTuple` of [env, ...] arrays, among them `actions`, `rewards`, `action_mask` and `features`."""


class KernelEnv(BatchedEnv):
    """One Numba function steps one environment in place, so the same code serves a CPU loop and a CUDA kernel.

    That function may allocate nothing. Every episode has `episode_length` steps, so no step reads a result back.
    """

    arrays_class: ClassVar[Any]
    """The class of `KernelArrays`, whose fields are attributes of the environment."""
    step_env: ClassVar[Callable[[int, KernelArrays], None]]
    """It applies `actions[env_index]`, and writes that environment's reward and observation."""
    step_all_envs: ClassVar[Callable[[KernelArrays], None]]
    """The CPU's loop over `step_env`."""

    @property
    @abstractmethod
    def episode_length(self) -> int: ...

    def get_arrays(self) -> KernelArrays:
        return self.arrays_class(*(getattr(self, name) for name in self.arrays_class._fields))

    def observe(self) -> ArrayTree:
        arrays = self.get_arrays()
        return {"action_mask": np.array(arrays.action_mask), "state": np.array(arrays.features)}
