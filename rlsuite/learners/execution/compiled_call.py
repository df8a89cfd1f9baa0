"""One function with one set of input shapes on the CPU, as machine code from the cache."""

import pickle
from contextlib import suppress

import torch
from torch import Tensor

from rlsuite.core.types import TensorTree
from rlsuite.learners.execution.compile_cache import get_package_path
from rlsuite.learners.execution.guards import NotCompilableError
from rlsuite.learners.execution.program import Program

OUTPUT_STRUCTURE_KEY = "output_structure"


class CompiledCall:
    def __init__(self, program: Program, state: list[Tensor]) -> None:
        """The arguments are the results of `describe_call`."""
        self.program, self._state = program, state
        self.path = get_package_path(self.program)
        self.is_loaded = self._has_failed = False

    def load_package(self) -> bool:
        """Load the compiled program if the cache has it, and return whether it is loaded."""
        if self.is_loaded or not self.path.exists():
            return self.is_loaded
        try:
            # `aoti_load_package` wraps this class, but imports the whole compiler, which takes 1.3 s and 170 MB.
            self._loader = torch._C._aoti.AOTIModelPackageLoader(str(self.path), run_single_threaded=True)
        except RuntimeError as error:
            if self._has_failed:
                raise NotCompilableError(f"{self.path} does not load: {str(error).splitlines()[0]}") from None
            # It may be damaged, so it is compiled once more.
            self._has_failed = True
            with suppress(OSError):
                self.path.unlink()
            return False
        self._output_structure = pickle.loads(bytes.fromhex(self._loader.get_metadata()[OUTPUT_STRUCTURE_KEY]))
        with suppress(OSError):
            self.path.touch()
        self.is_loaded = True
        return True

    def run_program(self, leaves: list[Tensor]) -> TensorTree:
        """The machine code checks no input. `leaves` must have the shapes and dtypes of the program's arguments."""
        return self._output_structure.unflatten(self._loader.run([*self._state, *map(Tensor.contiguous, leaves)]))
