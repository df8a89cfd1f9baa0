"""What is checked about the machines before a run begins."""

import uuid
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.ray_runtime.private_api import count_local_cpus
from rlsuite.storage.files import write_atomically
from rlsuite.storage.remote import RemoteStorage


def validate_resources(settings: FlatConfig) -> None:
    """Refuse a trial that this machine cannot run. It is not for a cluster, which may grow to meet a request."""
    threads, workers, gpus = settings["threads"], settings["workers"], settings["gpus"]
    available = ray.cluster_resources() if ray.is_initialized() else _detect_resources()
    if threads + workers > available.get("CPU", 0):
        raise InputError(
            f"a trial needs {threads + workers} CPUs ({threads} for --threads and {workers} for --workers), "
            f"but there are {available.get('CPU', 0):g}"
        )
    if gpus > available.get("GPU", 0):
        raise InputError(f"a trial needs {gpus:g} GPUs, but there are {available.get('GPU', 0):g}")


def _detect_resources() -> dict[str, float]:
    import torch

    return {"CPU": count_local_cpus(), "GPU": torch.cuda.device_count()}


def validate_shared_storage(storage: RemoteStorage, is_cluster: bool) -> None:
    """The driver must be able to write, and every node that can train must see what it wrote."""
    if not storage.location and "working_dir_files" in storage.local_path.parts:
        raise InputError(
            "Ray deletes a job's directory, and the run would be in it: give --storage or an absolute --out"
        )
    probe_directory = f".probe-{uuid.uuid4().hex}"
    write_atomically(storage.local_path / probe_directory / "probe", b"")
    try:
        storage.upload_files(probe_directory)
        if not is_cluster:
            return
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        probe = storage.local_path, storage.location, f"{probe_directory}/probe"
        strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
        faults = ray.get(
            [_find_read_fault.options(scheduling_strategy=strategy).remote(*probe) for strategy in strategies]
        )
        for node, fault in zip(nodes, faults, strict=True):
            if fault:
                raise InputError(f"the node {node['NodeName']} cannot see the run: {fault}")
    finally:
        storage.remove_directory(probe_directory)


@ray.remote(num_cpus=0)
def _find_read_fault(local_path: Path, location: str | None, name: str) -> str | None:
    """Return why this node cannot read the file `name`, or None if it can."""
    try:
        if RemoteStorage(local_path, location).list_files(name) if location else (local_path / name).exists():
            return None
    except (OSError, InputError) as error:
        return f"{error} Each node needs its own credentials for --storage."
    return f"{location or local_path} is not shared; give --storage a path or a URI that all nodes share"
