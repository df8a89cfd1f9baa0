"""Every call into Ray's private API. These are why one minor version of Ray is pinned.

`rlsuite.algorithms` also overrides some of RLlib's private methods, which has to happen in its subclasses.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal
from unittest import mock

from rlsuite.core.process import set_default_environment
from rlsuite.core.registry import load_object

_RAYLET_POLL_SECONDS, _RAYLET_TIMEOUT_SECONDS = 0.02, 10


@contextmanager
def isolate_new_nodes() -> Iterator[None]:
    """Ray nodes that start inside this block listen on loopback only and contact nothing."""
    from ray._private import node, ray_constants

    # Without multi-node support every listener stays on loopback. Ray read the variable when it was imported.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    usage_stats = {"RAY_USAGE_STATS_ENABLED": "0"}
    # The API server queries cloud metadata addresses, whatever the settings. Tune works without it.
    with mock.patch.object(node.Node, "start_api_server"), set_default_environment(usage_stats):
        yield


@contextmanager
def detach_new_nodes() -> Iterator[None]:
    """Ray's processes that start inside this block get their own sessions, so a signal to our group misses them.

    Otherwise SIGTERM ends the GCS, without which no trial can save. The kernel still ends them when this process dies.
    """
    from ray._private import services, utils

    # Elsewhere Ray's reaper does that, by signalling the process group.
    if not utils.detect_fate_sharing_support():
        yield
        return
    with mock.patch.object(services, "ConsolePopen", partial(services.ConsolePopen, start_new_session=True)):
        yield


def call_while_raylet_starts(callback: Callable[[], object]) -> AbstractContextManager[object]:
    """Inside this block, `ray.init` calls `callback` before it waits for its raylet, which takes about a second."""
    from ray._private.node import Node

    start_raylet = Node.start_raylet

    def start_raylet_and_call(node: Node, *arguments: object, **keywords: object) -> None:
        start_raylet(node, *arguments, **keywords)
        callback()
        # Ray polls only once a second, which would lose the time gained. After the timeout, its own wait takes over.
        client, deadline = node.get_gcs_client(), time.monotonic() + _RAYLET_TIMEOUT_SECONDS
        while time.monotonic() < deadline and not client.get_all_node_info(timeout=_RAYLET_TIMEOUT_SECONDS):
            time.sleep(_RAYLET_POLL_SECONDS)

    return mock.patch.object(Node, "start_raylet", start_raylet_and_call)


@contextmanager
def initialize_on_demand(initialize: Callable[[], object]) -> Iterator[None]:
    """Inside this block, a call that would start stock Ray calls `initialize`. An `Algorithm` alone makes none."""
    import ray
    from ray._private import auto_init_hook, ray_constants
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

    put_object = ray.put

    def put_unless_config(value: object, **keywords: object) -> object:
        """RLlib stores its config for remote samplers even if there are none. They also accept it by value."""
        return value if isinstance(value, AlgorithmConfig) else put_object(value, **keywords)

    with (
        mock.patch.object(auto_init_hook, "ray", SimpleNamespace(is_initialized=ray.is_initialized, init=initialize)),
        mock.patch.object(ray, "put", put_unless_config),
        # A `Trainable` would find its IP address by connecting a socket to a public DNS server.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


def is_head_process() -> bool:
    """Whether this process started the Ray that it is connected to."""
    from ray._private import worker

    return worker._global_node is not None and worker._global_node.is_head()


def count_local_cpus() -> float:
    """Return the CPUs that a local Ray would have, which respects a container's limit."""
    from ray._private import utils

    return utils.get_num_cpus(override_docker_cpu_warning=True)


def disable_sigterm_handler() -> AbstractContextManager[object]:
    """Keep `ray.init` from replacing our handler."""
    return mock.patch("ray._private.utils.set_sigterm_handler")


def disable_tune_signal_handlers() -> AbstractContextManager[object]:
    """Tune's own Ctrl-C handler gives a trial only five seconds to save."""
    return mock.patch("ray.tune.tune._setup_signal_catching", threading.Event)


def is_worker_process() -> bool:
    import ray

    return ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE


def has_rllib_imported_tensorflow() -> bool:
    from ray.rllib.utils import tf_utils

    return bool(tf_utils.tf)


def list_remote_samplers(env_runner_group: Any) -> list[Any]:
    """Return the actor handles. `foreach_env_runner` would report an environment's exception as the actor's death."""
    return list(env_runner_group._worker_manager.actors().values())


@dataclass
class _LazyReference:
    """Unpickles as the object that `spec` names."""

    spec: str

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return load_object, (self.spec,)


def register_lazily(category: Literal["model", "trainable"], name: str, spec: str) -> None:
    """Register a class by its `spec`. The public functions need the class, and so an import of RLlib and torch."""
    from ray.tune import registry

    key = registry.RLLIB_MODEL if category == "model" else registry.TRAINABLE_CLASS
    registry._global_registry.register(key, name, _LazyReference(spec))


def is_registered_env(name: str) -> bool:
    from ray.tune import registry

    return registry._global_registry.contains(registry.ENV_CREATOR, name)


def get_scheduler_mode(scheduler: object) -> str | None:
    """Tune's schedulers expose their `metric`, but not their `mode`."""
    return getattr(scheduler, "_mode", None)


def find_registered_model(name: str) -> type | None:
    """ModelCatalog can register a class, but has no public function that returns it."""
    from ray.tune import registry

    is_registered = registry._global_registry.contains(registry.RLLIB_MODEL, name)
    return registry._global_registry.get(registry.RLLIB_MODEL, name) if is_registered else None
