"""Process-wide settings for speed and a clean exit. In a caller's process, only those that can be restored apply."""

import atexit
import ctypes
import gc
import os
import platform
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process(threads: int) -> None:
    """Apply every setting permanently. This is for our own processes only."""
    _configure_torch(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh and paged in again, which costs more than computing it.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


@contextmanager
def prepare_process_temporarily(threads: int) -> Iterator[None]:
    """Compute as a new prepared process would during this block, and then restore the settings and random states."""
    import torch

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(torch.set_flush_denormal, is_flushing_denormals())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        # This also enables gradients.
        stack.enter_context(torch.inference_mode(False))
        torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        _configure_torch(threads)
        yield


def _configure_torch(threads: int) -> None:
    import torch

    torch.set_num_threads(threads)
    # Tiny probabilities and Adam's squares fall into the denormal range, where arithmetic is many times slower.
    torch.set_flush_denormal(True)


@contextmanager
def set_default_environment(variables: dict[str, str]) -> Iterator[None]:
    """Set those `variables` that are unset, for the processes that start inside this block."""
    os.environ.update(added := {name: value for name, value in variables.items() if name not in os.environ})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def count_cpus() -> int:
    """Return the CPUs that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_flushing_denormals() -> bool:
    """torch has no getter for this flag, which is the CPU's and so applies to Python's floats too."""
    return sys.float_info.min / 2 == 0


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Importing torch and RLlib creates many objects and little garbage, so collections only slow it down."""
    with ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
        gc.disable()
        yield


def skip_interpreter_teardown() -> None:
    """Make a Ray worker exit without finalising Python. Call it before the user's code registers exit handlers.

    Ray sends SIGTERM to a worker that is already exiting, and its handler then raises `SystemExit` inside a finaliser.
    The native threads of torch and TensorFlow can also abort a finalisation. Either would print in the user's terminal.
    """
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    atexit.register(_exit_immediately)


def _exit_immediately() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
