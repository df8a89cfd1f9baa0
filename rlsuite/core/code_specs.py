"""Makes, finds and rewrites the specs `file.py:name` and `module:name`, which `load_object` resolves."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlsuite.core import user_modules
from rlsuite.core.registry import split_file_spec


def get_spec_name(spec: str) -> str:
    """Return the name of the class or function in `spec`."""
    return spec.rpartition(":")[2]


def get_source_path(definition: Any) -> Path | None:
    """Return the file that defines a class or function, or None for one from a notebook or a prompt."""
    file_name = getattr(sys.modules.get(definition.__module__), "__file__", None)
    return Path(file_name).absolute() if file_name and file_name.endswith(".py") else None


def find_spec(definition: Any) -> str | None:
    """Return the spec by which another process can import a class or function, or None if there is none."""
    module, name = sys.modules.get(getattr(definition, "__module__", "")), getattr(definition, "__qualname__", "")
    if module is None or getattr(module, name, None) is not definition or not (path := get_source_path(definition)):
        return None
    # A package's modules may use relative imports, which fail in a file that is imported by its path.
    if module.__spec__ and module.__spec__.parent not in ("", user_modules.__name__):
        return f"{module.__spec__.name}:{name}"
    return f"{path}:{name}"


def map_file_specs(value: Any, map_path: Callable[[Path], Path]) -> Any:
    """Return `value` with `map_path` applied to the absolute path of each file spec in its containers."""
    if isinstance(value, str):
        file_spec = split_file_spec(value)
        return f"{map_path(file_spec[0])}:{file_spec[1]}" if file_spec else value
    if isinstance(value, dict):
        return {key: item if _is_env_setting(key) else map_file_specs(item, map_path) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map_file_specs(item, map_path) for item in value)
    return value


def make_specs_absolute(value: Any) -> Any:
    """Return `value` with absolute paths in its file specs, which then mean the same in every process."""
    return map_file_specs(value, lambda path: path)


def _is_env_setting(key: object) -> bool:
    """Only the environment knows what its settings mean."""
    return key in ("env_config", "training_only") or str(key).startswith("env.")
