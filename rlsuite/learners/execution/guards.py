"""Decides whether a user's module may be traced, and notices when a trace of it is out of date.

A trace freezes every Python value. So the code that a forward pass can reach must assign to nothing outside its own
variables, and read only torch, pure built-ins, and plain values. Those values are compared before every call.
"""

import dis
import hashlib
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch import nn

type Definition = type | FunctionType

_LIBRARIES = ("torch", "math", "operator", "_operator", "itertools")
_PURE_BUILTINS = frozenset(
    {
        *("abs", "all", "any", "bool", "dict", "divmod", "enumerate", "float", "int", "isinstance", "len", "list"),
        *("map", "max", "min", "pow", "range", "reversed", "round", "slice", "sorted", "str", "sum", "super", "tuple"),
        *("type", "zip", "AssertionError", "KeyError", "RuntimeError", "TypeError", "ValueError"),
    }
)
_IMPURE_OPERATIONS = ("STORE_ATTR", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_GLOBAL", "IMPORT_NAME")
_CONSTANT_TYPES = (type(None), bool, int, float, str, torch.dtype, torch.device, torch.Size, slice)
_MODULE_INTERNALS = frozenset(vars(nn.Module()))
_MISSING = object()


class NotCompilableError(Exception):
    """The message completes the sentence "training runs eagerly, because ..."."""


def is_user_definition(value: Definition | BuiltinFunctionType) -> bool:
    """Users' files are imported as submodules of `rlsuite.core.user_modules`."""
    module = value.__module__ or "torch"
    is_builtin = module.partition(".")[0] in (*_LIBRARIES, "rlsuite", "builtins")
    return not is_builtin or module.startswith("rlsuite.core.user_modules.")


class CodeGuard:
    def __init__(self, definitions: Iterable[Definition] = (), modules: Iterable[nn.Module] = ()) -> None:
        """Analyse the user's `definitions`, and those among `modules`. Raise `NotCompilableError` if one is unsafe."""
        self.definitions: list[Definition] = []
        self._names = {"forward"}
        """The attribute names in the code that has been reached."""
        self._bindings: dict[tuple[int, object], tuple[Any, object, object]] = {}
        self._sizes: list[tuple[Any, int]] = []
        self._description: set[str] = set()
        modules = list(modules)
        for definition in (*definitions, *map(type, modules)):
            self._add_value(definition, None)
        binding_count = -1
        while self.definitions and binding_count < (binding_count := len(self._bindings)):
            for user_class in [definition for definition in self.definitions if isinstance(definition, type)]:
                self._add_class_attributes(user_class)
            for module in modules:
                self._add_instance_attributes(module)

    @property
    def digest(self) -> str:
        """It covers the definitions' code, and the global and class-level values that they read."""
        return hashlib.sha256(repr(sorted(self._description)).encode()).hexdigest()

    def validate_values(self) -> None:
        for container, size in self._sizes:
            if len(container) != size:
                raise NotCompilableError(f"a {type(container).__name__} that the network reads has changed")
        for container, key, value in self._bindings.values():
            if _get_item(container, key) is not value:
                raise NotCompilableError(f"the network reads the Python value {key}, which has changed")

    def _add_class_attributes(self, user_class: type) -> None:
        library_bases = [base for base in user_class.__mro__ if not is_user_definition(base)]
        for name, value in vars(user_class).items():
            # Python calls special methods, and a library calls those that override its own.
            is_override = name.startswith("__") or any(name in vars(base) for base in library_bases)
            is_reached = name in self._names or (is_override and isinstance(value, FunctionType | property))
            if is_reached and name not in ("__init__", "__annotate_func__"):
                self._add_binding(user_class, name, user_class.__qualname__)

    def _add_instance_attributes(self, module: nn.Module) -> None:
        """The program holds these values itself, so they are not in the digest."""
        for name, value in vars(module).items():
            if name in _MODULE_INTERNALS:
                continue
            is_read = is_user_definition(type(module)) and name in self._names
            if isinstance(value, _CONSTANT_TYPES) or is_read:
                self._add_binding(vars(module), name, None)

    def _add_binding(self, container: Any, key: object, scope: str | None) -> None:
        if (id(container), key) not in self._bindings:
            self._bindings[id(container), key] = container, key, (value := _get_item(container, key))
            self._add_value(value, scope and f"{scope}.{key}", key)

    def _add_value(self, value: object, path: str | None, name: object = None) -> None:
        """`path` is None for a value that belongs to a module's instance."""
        if isinstance(value, staticmethod | classmethod | property):
            value = value.fget if isinstance(value, property) else value.__func__
        if isinstance(value, tuple | list | dict):
            self._sizes.append((value, len(value)))
            for key in value if isinstance(value, dict) else range(len(value)):
                self._add_binding(value, key, path)
        elif isinstance(value, type | FunctionType) and is_user_definition(value):
            self._add_definition(value)
        elif not (_is_constant(value) or (path is None and isinstance(value, torch.Tensor | nn.Module))):
            raise NotCompilableError(f"the network reads {name}, whose value could change unnoticed")
        if path:
            self._description.add(f"{path}={getattr(value, '__name__', value) if _is_constant(value) else type(value)}")

    def _add_definition(self, definition: Definition) -> None:
        if definition in self.definitions:
            return
        if definition.__module__ == "__main__" or "<" in definition.__qualname__:
            raise NotCompilableError(f"the compiler's process cannot import {definition.__qualname__}")
        self.definitions.append(definition)
        if isinstance(definition, type):
            for base in definition.__bases__:
                self._add_value(base, None)
            return
        name = definition.__qualname__
        if set(definition.__code__.co_freevars) - {"__class__"}:
            raise NotCompilableError(f"{name} reads variables of an enclosing function")
        self._add_value((definition.__defaults__, definition.__kwdefaults__), name, f"a default of {name}")
        for position, instruction in enumerate(_list_instructions(definition.__code__)):
            if instruction.opname in _IMPURE_OPERATIONS:
                raise NotCompilableError(f"{name} assigns to or imports {instruction.argval}")
            argument = None if isinstance(instruction.argval, CodeType) else instruction.argval
            self._description.add(f"{name} {position} {instruction.opname} {argument!r}")
            if instruction.opname in ("LOAD_ATTR", "LOAD_SUPER_ATTR"):
                self._names.add(instruction.argval)
            elif instruction.opname == "LOAD_GLOBAL" and instruction.argval in definition.__globals__:
                self._add_binding(definition.__globals__, instruction.argval, definition.__module__)
            elif instruction.opname == "LOAD_GLOBAL" and instruction.argval not in _PURE_BUILTINS:
                raise NotCompilableError(f"{name} calls {instruction.argval}")


def _is_constant(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _LIBRARIES
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return not is_user_definition(value)
    return isinstance(value, _CONSTANT_TYPES)


def _get_item(container: Any, key: object) -> object:
    namespace = vars(container) if isinstance(container, type) else container
    return namespace[key] if isinstance(namespace, tuple | list) else namespace.get(key, _MISSING)  # type: ignore[call-overload]


def _list_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_instructions(constant)
