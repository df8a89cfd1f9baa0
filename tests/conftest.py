import os
import subprocess
import sys
import tempfile

import hypothesis
import pytest
import torch

import rlsuite

# RLlib turns eager mode off if it is the first to import TensorFlow, and then tests would depend on their order.
os.environ["TF_USE_LEGACY_KERAS"] = "1"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import tensorflow  # noqa: F401

# Tests must neither read nor change which code the user trusts, or the user's compiled programs.
STATE_DIRECTORY = tempfile.TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = STATE_DIRECTORY.name
os.environ["RLSUITE_CACHE_DIR"] = STATE_DIRECTORY.name

torch.set_num_threads(1)
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def restore_denormals():
    """A command's function sets this flag for its whole process, and hypothesis then refuses to generate floats."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def ray_session():
    import ray

    rlsuite.start_ray(num_cpus=2)
    yield
    ray.shutdown()


@pytest.fixture(params=["driver", "tune"])
def execution_options(request):
    """Return the arguments that make `rlsuite.train` run a single trial in this process, or in a Tune worker."""
    if request.param == "driver":
        return {}
    from ray import tune

    request.getfixturevalue("ray_session")
    return {"callbacks": [tune.Callback()]}


@pytest.fixture
def build_algorithm(ray_session):
    """Return a function that builds an algorithm from a config. The algorithms are stopped after the test."""
    algorithms = []

    def build_from_config(config):
        algorithms.append(config.build_algo())
        return algorithms[-1]

    yield build_from_config
    for algorithm in algorithms:
        algorithm.stop()


@pytest.fixture
def run_cli(tmp_path):
    """Return a function that runs `rlsuite` in a subprocess, with `tmp_path` as its working directory."""

    def run_command(*arguments):
        argv = [sys.executable, "-m", "rlsuite", *map(str, arguments)]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run_command
