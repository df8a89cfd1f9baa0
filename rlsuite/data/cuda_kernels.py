"""Compiles the step of a `KernelEnv` for a GPU. This module needs the extra `cuda`."""

from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

import torch
from numba.extending import is_jitted
from numba_cuda_mlir import cuda

from rlsuite.envs.kernel_env import KernelArrays

_THREADS_PER_BLOCK = 32

type StepFunction = Callable[[int, KernelArrays], None]


def bind_step_kernel(step_env: StepFunction, tensors: KernelArrays) -> Callable[[], None]:
    """Return a function that queues one step of all environments on torch's stream, in order with torch's kernels."""
    block_count = -(-len(tensors.actions) // _THREADS_PER_BLOCK)
    stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
    return partial(build_step_kernel(step_env)[block_count, _THREADS_PER_BLOCK, stream], tensors)


@cache
def build_step_kernel(step_env: StepFunction) -> Any:
    """Return a kernel in which each thread steps one environment."""
    step_on_device = _build_device_function(step_env)

    def step_thread(arrays: KernelArrays) -> None:
        env_index = cuda.grid(1)
        if env_index < len(arrays.actions):
            step_on_device(env_index, arrays)

    return cuda.jit(step_thread)


@cache
def _build_device_function(compiled_function: Any) -> Any:
    """A kernel cannot call what Numba has compiled for the CPU, so this repeats the function and all that it calls."""
    function = compiled_function.py_func
    referenced_values = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    callees = {name: _build_device_function(value) for name, value in referenced_values.items() if is_jitted(value)}
    return cuda.jit(device=True)(FunctionType(function.__code__, function.__globals__ | callees))
