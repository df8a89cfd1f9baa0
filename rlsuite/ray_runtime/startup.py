"""The one way to start or join Ray. A local one stays on loopback and contacts nothing."""

import importlib
import importlib.util
import logging
import os
import secrets
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from rlsuite.core.process import set_default_environment
from rlsuite.core.signals import defer_stop_signals
from rlsuite.envs import ENVIRONMENTS, make_rllib_env
from rlsuite.errors import InputError
from rlsuite.learners import LEARNERS
from rlsuite.models import CATALOG
from rlsuite.ray_runtime import private_api

_CONNECT_TIMEOUT_SECONDS = 5
_is_start_deferred = ContextVar("is_start_deferred", default=False)


def start_ray(
    address: str | None = None,
    *,
    num_cpus: int | None = None,
    worker_env: Mapping[str, str] | None = None,
    files: Iterable[Path] = (),
) -> bool:
    """Start a local Ray or join a cluster, unless connected, and register our environments, models and algorithms.

    Workers get the environment variables `worker_env`, and a cluster's nodes get rlsuite and `files`. Call this
    before importing RLlib if you use TensorFlow. It returns whether this call connected.
    """
    if importlib.util.find_spec("tf_keras"):
        # RLlib's TensorFlow policies fail under Keras 3.
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    import ray

    if is_connecting := not ray.is_initialized():
        try:
            # A Ray that is interrupted while it starts leaves its agents running indefinitely.
            with defer_stop_signals(), private_api.disable_sigterm_handler(), _preserve_debugger():
                if address := get_cluster_address(address):
                    _join_cluster(address, dict(worker_env or {}), files)
                else:
                    _start_local_node(num_cpus, dict(worker_env or {}))
        except KeyboardInterrupt:
            ray.shutdown()
            raise
    _register_components()
    return is_connecting


@contextmanager
def defer_ray_start() -> Iterator[None]:
    """Inside this block Ray starts only if a call needs it, and then through `start_ray`. It ends with the block."""
    import ray

    def start_for_block() -> None:
        if start_ray():
            stack.callback(ray.shutdown)

    with _is_start_deferred.set(True), private_api.initialize_on_demand(start_for_block), ExitStack() as stack:
        yield


def prevent_stock_ray_start() -> None:
    """Call before building an `Algorithm`, for which RLlib would start stock Ray."""
    if not (_is_start_deferred.get() or private_api.is_worker_process()):
        start_ray()


def is_connected_to_cluster() -> bool:
    """Whether Ray is running, and is anything but one node that this process started."""
    import ray

    return ray.is_initialized() and not (private_api.is_head_process() and len(ray.nodes()) == 1)


def get_cluster_address(address: str | None) -> str | None:
    """`ray job submit` names its cluster in the environment."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


def _start_local_node(num_cpus: int | None, worker_env: dict[str, str]) -> None:
    import ray

    _provide_auth_token()
    with (
        private_api.isolate_new_nodes(),
        private_api.detach_new_nodes(),
        set_default_environment(worker_env),
        private_api.call_while_raylet_starts(partial(importlib.import_module, "ray.tune")),
    ):
        ray.init("local", num_cpus=num_cpus, include_dashboard=False, logging_level=logging.ERROR)


@contextmanager
def _preserve_debugger() -> Iterator[None]:
    """`ray.init` makes `breakpoint()` wait for a remote debugger, in the driver too."""
    previous_value = os.environ.get("PYTHONBREAKPOINT")
    try:
        yield
    finally:
        os.environ.pop("PYTHONBREAKPOINT", None)
        if previous_value is not None:
            os.environ["PYTHONBREAKPOINT"] = previous_value


def _provide_auth_token() -> None:
    """Ray fails if it cannot create its token file. Authentication then uses a token that only our processes know."""
    path = Path("~/.ray/auth_token").expanduser()
    nearest_existing = next(candidate for candidate in (path, *path.parents) if os.access(candidate, os.F_OK))
    if nearest_existing != path and not os.access(nearest_existing, os.W_OK) and not os.getenv("RAY_AUTH_TOKEN_PATH"):
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))


def _join_cluster(address: str, worker_env: dict[str, str], files: Iterable[Path]) -> None:
    import ray

    if "://" in address:
        raise InputError(
            f"--address takes the head's HOST:PORT or auto, not {address}; from outside, use ray job submit"
        )
    runtime_env = {"py_modules": [str(Path(__file__).parents[1]), *map(str, files)], "env_vars": worker_env}
    try:
        if address != "auto":
            # Ray itself would retry for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join a Ray cluster at {address}: {error}") from None


def _register_components() -> None:
    from ray import tune

    for name in ENVIRONMENTS:
        tune.register_env(name, partial(make_rllib_env, name))
    for name, spec in CATALOG.items():
        private_api.register_lazily("model", name, spec)
    for entry in LEARNERS.values():
        private_api.register_lazily("trainable", entry.tune_name, f"rlsuite.algorithms:{entry.rllib_name}")
