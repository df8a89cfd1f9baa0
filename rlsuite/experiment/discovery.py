"""Finds an experiment's class by its name, its file or its spec."""

import importlib
import inspect
import pkgutil
from pathlib import Path

from rlsuite.core.frameworks import prepare_tensorflow
from rlsuite.core.registry import import_user_file, load_object
from rlsuite.errors import InputError
from rlsuite.experiment.base import Experiment
from rlsuite.settings import validate_name

_EXPERIMENTS_PACKAGE = "rlsuite.experiments"


def list_experiment_names() -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(_EXPERIMENTS_PACKAGE).__path__)
    return [module.name for module in modules if not module.name.startswith("_")]


def find_experiment(name: str, framework: object = None) -> type[Experiment]:
    """Return a built-in experiment, the one in `file.py`, or that of `file.py:Class` or `module:Class`.

    Pass the `framework` if it is known, because the file may define a model in it.
    """
    if framework == "tf2" and (name.endswith(".py") or ":" in name):
        prepare_tensorflow()
    if name.endswith(".py"):
        return _find_only_experiment(Path(name).expanduser().absolute())
    if ":" in name:
        try:
            member = load_object(name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot import {name}: {error}") from None
        if not _is_experiment(member):
            raise InputError(f"{name} must be a subclass of rlsuite.experiment.Experiment that implements define")
        return member
    validate_name("experiment", name, list_experiment_names())
    members = vars(importlib.import_module(f"{_EXPERIMENTS_PACKAGE}.{name}")).values()
    return next(member for member in members if _is_experiment(member) and member.get_name() == name)


def _is_experiment(member: object) -> bool:
    return isinstance(member, type) and issubclass(member, Experiment) and not inspect.isabstract(member)


def _find_only_experiment(path: Path) -> type[Experiment]:
    """Of several classes that the file defines, this takes the one that is named like it."""
    module = import_user_file(path)
    members = dict.fromkeys(filter(_is_experiment, vars(module).values()))
    classes = [member for member in members if member.__module__ == module.__name__]
    if not classes:
        raise InputError(f"{path} has no subclass of rlsuite.experiment.Experiment that implements define")
    if len(matches := [member for member in classes if member.get_name() == path.stem] or classes) > 1:
        names = ", ".join(member.__name__ for member in matches)
        raise InputError(f"{path} has several experiments ({names}): name one, as in {path}:{matches[0].__name__}")
    return matches[0]
