"""A function with its objects and input shapes, as bytes that another process can trace.

The bytes hold no tensor's values. Every tensor that the function reaches, such as weights, optimiser state and
hyperparameters, becomes an input, so one compiled program serves every seed and every learning rate.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import optree
import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.space_json import build_space, describe_space
from rlsuite.core.types import TensorTree
from rlsuite.learners.execution.flat_parameters import get_memory_order, view_in_order
from rlsuite.learners.execution.guards import CodeGuard, Definition, NotCompilableError, is_user_definition

type TensorFunction = Callable[..., TensorTree]
"""It takes and returns trees of tensors. Other than in tensors, which it changes in place, it keeps no state."""

_DATA_PACKAGES = ("numpy", "collections", "copyreg", "functools")


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


class Program(NamedTuple):
    function: bytes
    input_types: list[TensorType]
    """Those of the state's storages, and then of the arguments' leaves."""
    argument_indices: TensorTree
    """The arguments, with an index into the inputs in place of each tensor."""
    user_definitions: list[Definition]
    user_digest: str
    """The function's bytes only name the user's classes, and this stands for their code."""

    def call_function(self, inputs: Sequence[Tensor]) -> TensorTree:
        """Rebuild the function on `inputs`, and call it."""
        function = _StateUnpickler(self.function, inputs).load()
        return function(*optree.tree_map(inputs.__getitem__, self.argument_indices))


def describe_call(
    function: TensorFunction, arguments: tuple[TensorTree, ...], user_definitions: Sequence[Definition] = ()
) -> tuple[Program, list[Tensor]]:
    """Return the program of this call, and the storages of the function's state as vectors.

    Of users' classes and functions, it may have only `user_definitions`, which a `CodeGuard` has accepted.
    """
    pickler = _StatePickler(file := io.BytesIO(), user_definitions)
    try:
        pickler.dump(function)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
        raise NotCompilableError(f"the network cannot be sent to the compiler: {error}") from None
    leaves, structure = optree.tree_flatten(arguments)
    input_types = [TensorType(tuple(tensor.shape), tensor.dtype) for tensor in (*pickler.storages, *leaves)]
    argument_indices = structure.unflatten(range(len(pickler.storages), len(input_types)))
    digest = CodeGuard(user_definitions).digest
    return Program(file.getvalue(), input_types, argument_indices, list(user_definitions), digest), pickler.storages


class _CanonicalPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        # The memo depends on which equal strings are the same object, and so equal programs would differ.
        self.fast = True


def serialize_program(program: Program) -> bytes:
    _CanonicalPickler(file := io.BytesIO()).dump(program)
    return file.getvalue()


class _StatePickler(_CanonicalPickler):
    def __init__(self, file: io.BytesIO, user_definitions: Sequence[Definition]) -> None:
        super().__init__(file)
        self._user_definitions = user_definitions
        self.storages: list[Tensor] = []
        self._storage_indices: dict[object, int] = {}

    def persistent_id(self, value: object) -> tuple[object, ...] | None:
        if isinstance(value, set):
            # Its order differs between processes.
            return "set", *sorted(value)
        if isinstance(value, spaces.Space):
            # It holds a random generator, which differs too.
            return "space", describe_space(value)
        if not isinstance(value, Tensor):
            return None
        storage, memory_order = value.untyped_storage(), tuple(get_memory_order(value))
        if not value.permute(memory_order).is_contiguous():
            raise NotCompilableError(f"a tensor of shape {tuple(value.shape)} is not dense in memory")
        if (index := self._storage_indices.setdefault(storage, len(self.storages))) == len(self.storages):
            self.storages.append(value.new_empty(0).set_(storage))
        return index, value.storage_offset(), value.shape, memory_order, value.requires_grad

    def reducer_override(self, value: object) -> Any:
        """This refuses hooks, and whatever else a forward pass could run without a guard having seen it."""
        if isinstance(value, type | FunctionType) and is_user_definition(value):
            is_data = value.__module__.partition(".")[0] in _DATA_PACKAGES
            if not is_data and value not in self._user_definitions:
                raise NotCompilableError(f"the network holds {value.__qualname__}, which is not built in")
        return NotImplemented


class _StateUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, storages: Sequence[Tensor]) -> None:
        super().__init__(io.BytesIO(content))
        self._storages = storages
        self._tensors: dict[tuple[object, ...], Tensor] = {}

    def persistent_load(self, key: tuple) -> object:
        if key[0] == "set":
            return set(key[1:])
        if key[0] == "space":
            return build_space(key[1])
        if key not in self._tensors:
            index, offset, shape, memory_order, requires_grad = key
            vector = self._storages[index]
            vector = vector if shape.numel() == len(vector) else vector[offset : offset + shape.numel()]
            tensor = view_in_order(vector, shape, memory_order)
            self._tensors[key] = tensor.detach().requires_grad_() if requires_grad else tensor
        return self._tensors[key]
