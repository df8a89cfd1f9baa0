"""The one resolver for a registry's `name`, for `module:Class` and for `path/to/file.py:Class`.

Registries hold strings, so that using one entry imports neither the others nor a higher layer.
"""

import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from rlsuite.core import user_modules
from rlsuite.errors import InputError
from rlsuite.settings import validate_name

_CHECKOUT = Path(__file__).resolve().parents[2]
_base_directory = ContextVar("base_directory", default=Path())
_importing_path: ContextVar[Path | None] = ContextVar("importing_path", default=None)


def resolve_name(description: str, name: str, registry: Mapping[str, str]) -> Any:
    """Return the object for `name`: a key of `registry`, or a spec. `description` names its kind in errors."""
    if ":" not in name:
        validate_name(description, name, registry)
    return load_object(registry.get(name, name))


def load_object(spec: str) -> Any:
    """Import and return `module:Class` or `path/to/file.py:Class`."""
    if not (file_spec := split_file_spec(spec)):
        return pkgutil.resolve_name(spec)
    path, name = file_spec
    module = import_user_file(path)
    validate_name(
        f"class or function in {path.name}", name, [key for key, value in vars(module).items() if callable(value)]
    )
    return getattr(module, name)


def split_file_spec(spec: str) -> tuple[Path, str] | None:
    """Return the absolute path and the name in `path/to/file.py:Class`, or None for any other spec."""
    path, _, name = spec.rpartition(":")
    return ((_base_directory.get() / Path(path).expanduser()).absolute(), name) if path.endswith(".py") else None


@contextmanager
def resolve_specs_in(directory: Path) -> Iterator[None]:
    """Inside this block, the path in a spec is relative to `directory` instead of the working directory."""
    token = _base_directory.set(directory)
    try:
        yield
    finally:
        _base_directory.reset(token)


def get_importing_path() -> Path | None:
    """Return the user's file whose top-level code is running because a spec names it."""
    return _importing_path.get()


def get_import_path() -> str:
    """Return the `PYTHONPATH` with which a new process imports what this one does, this very rlsuite included."""
    # Importing a user's file takes our checkout off the path, and another copy of rlsuite may be installed.
    return os.pathsep.join(str(Path(path).absolute()) for path in (*sys.path, str(_CHECKOUT)))


def list_source_files(spec: str) -> list[Path]:
    """Return the file of `spec`, if it has one, and the modules and packages in its directory that it imports."""
    if not (file_spec := split_file_spec(spec)):
        return []
    import_user_file(path := file_spec[0])
    return [path, *(sibling for sibling in path.parent.iterdir() if sibling != path and _is_imported(sibling))]


def _is_imported(path: Path) -> bool:
    module = sys.modules.get(name := path.name.removesuffix(".py"))
    return name != "rlsuite" and str(path) in [getattr(module, "__file__", None), *getattr(module, "__path__", [])]


@cache
def import_user_file(path: Path) -> ModuleType:
    """Return the module of the file at the absolute `path`, which is executed once per process."""
    # On another node of a cluster, Ray has put a copy on the import path.
    candidates = [path, *(Path(directory, path.name) for directory in sys.path if "py_modules_files" in directory)]
    source = next((candidate for candidate in candidates if candidate.is_file()), None)
    if source is None:
        raise InputError(f"cannot read {path}: no such file")
    if source.parent.resolve() != _CHECKOUT:
        # Our checkout has `envs` and `models` too, which would shadow the user's.
        sys.path[:] = [directory for directory in sys.path if Path(directory).resolve() != _CHECKOUT]
    # After the standard library, which nothing should shadow, and before installed packages.
    site_packages = sysconfig.get_path("purelib")
    sys.path.insert(sys.path.index(site_packages) if site_packages in sys.path else len(sys.path), str(source.parent))
    main_file = getattr(sys.modules["__main__"], "__file__", None)
    if main_file and Path(main_file).resolve() == source.resolve():
        return sys.modules["__main__"]
    token = _importing_path.set(source)
    try:
        return user_modules.import_file(source)
    finally:
        _importing_path.reset(token)
