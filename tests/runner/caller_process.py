"""A user's program, which `rlsuite.train` must leave as it was. Run by test_driver.py."""

import atexit
import gc
import logging
import os
import random
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pettingzoo  # noqa: F401 (its import sets an environment variable)
import psutil
import ray
import torch

import rlsuite.algorithms
from rlsuite import train
from rlsuite.core.process import is_flushing_denormals
from rlsuite.errors import InputError


def get_process_state():
    return {
        "torch": (torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled(), is_flushing_denormals()),
        **{f"${name}": value for name, value in os.environ.items()},
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "levels": [logging.getLogger(name).level for name in ("", "ray", "ray.rllib")],
        "handlers": list(logging.root.handlers),
        "random": (random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().numpy().tobytes()),
        "hooks": (sys.breakpointhook, sys.excepthook, sys.stdout, sys.stderr, ray.put),
        "gc": (gc.isenabled(), gc.get_freeze_count()),
        "children": [process.pid for process in psutil.Process().children()],
    }


def assert_state_unchanged(expected_state):
    state = get_process_state()
    changed_keys = [key for key in state | expected_state if state.get(key) != expected_state.get(key)]
    assert not changed_keys, changed_keys


def train_weights(name):
    summary = train("custom_env", env=sys.argv[1], out=name, steps=2048, episodes=2)
    return Path(summary["folder"], "trials/seed-0/policy/last.safetensors").read_bytes()


ray.init = None
atexit.register(print, "exit handler")
torch.set_num_threads(3)
initial_state = get_process_state()
expected_weights = train_weights("first")
assert_state_unchanged(initial_state)
assert "tensorflow" not in sys.modules

torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)
initial_state, filters, handler_count = get_process_state(), list(warnings.filters), atexit._ncallbacks()
assert train_weights("second") == expected_weights
with ThreadPoolExecutor(2) as executor:
    assert list(executor.map(train_weights, ["third", "fourth"])) == [expected_weights] * 2
assert_state_unchanged(initial_state)
assert (warnings.filters, atexit._ncallbacks()) == (filters, handler_count)

try:
    rlsuite.algorithms.MaskedPPOConfig().environment("Corridor-v0").framework("tf2").validate()
except InputError as error:
    print(str(error).partition(";")[0])
sys.exit(7)
