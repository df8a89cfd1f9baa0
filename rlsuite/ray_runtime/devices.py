"""Restricts a Ray worker process to the GPUs that it reserved."""

import os

import ray

from rlsuite.ray_runtime.private_api import is_worker_process


def hide_unreserved_gpus(framework: str) -> None:
    """Call before TensorFlow lists its devices. It allocates memory on every visible GPU; torch only on those it uses.

    Ray sets CUDA_VISIBLE_DEVICES only in workers that reserved a GPU. The driver's environment belongs to the user.
    """
    if framework == "tf2" and is_worker_process() and not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
