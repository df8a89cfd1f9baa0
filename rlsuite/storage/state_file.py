"""A nested `State` as one safetensors file: the arrays are its tensors, and the structure is JSON in its metadata."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from rlsuite.core.types import State
from rlsuite.storage.files import explain_read_errors, write_atomically

_ARRAY_KEY = "__array__"


def write_state(path: Path, state: State) -> None:
    arrays: dict[str, np.ndarray] = {}

    def extract_array(array: object) -> dict[str, str]:
        if not isinstance(array, np.ndarray | np.generic) or array.dtype.hasobject:
            raise TypeError(f"a state must hold plain data and numeric arrays, not {array!r}")
        arrays[name := str(len(arrays))] = np.asarray(array, order="C")
        return {_ARRAY_KEY: name}

    structure = json.dumps(state, default=extract_array)
    write_atomically(path, safetensors.numpy.save(arrays, {"structure": structure}))


def read_state(path: Path) -> State:
    with explain_read_errors(path), safetensors.safe_open(path, "numpy") as file:
        return json.loads(
            (file.metadata() or {})["structure"],
            object_hook=lambda node: file.get_tensor(node[_ARRAY_KEY]) if _ARRAY_KEY in node else node,
        )
