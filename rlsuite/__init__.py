"""Reinforcement-learning experiments on Ray RLlib."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlsuite.policy import load_policy
    from rlsuite.ray_runtime.startup import start_ray
    from rlsuite.runner import resume, train

__all__ = ["load_policy", "resume", "start_ray", "train"]

# Imported on first use, so that `--help` waits for neither Ray nor torch.
_MODULES = {
    "load_policy": "rlsuite.policy",
    "start_ray": "rlsuite.ray_runtime.startup",
    "train": "rlsuite.runner",
    "resume": "rlsuite.runner",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'rlsuite' has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_MODULES[name]}:{name}")
