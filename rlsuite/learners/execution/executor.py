"""Decides for each call of a learner's functions whether it runs eagerly, compiled or as a CUDA graph."""

import math
import sys
import time
from collections.abc import Hashable
from operator import attrgetter

import optree

from rlsuite.core.types import TensorTree
from rlsuite.learners.execution.compile_cache import CompilerProcess
from rlsuite.learners.execution.compiled_call import CompiledCall
from rlsuite.learners.execution.cuda_graph import CudaGraphCall
from rlsuite.learners.execution.guards import CodeGuard, NotCompilableError
from rlsuite.learners.execution.program import TensorFunction, describe_call
from rlsuite.learners.settings import ExecutionMode
from rlsuite.models.network import Network

# Compiled code rounds differently from eager code. So that no clock and no cache affects the weights, a run without a
# time budget changes over at a fixed update, which eager code reaches in about the time that compiling takes.
_COMPILED_FROM_UPDATE, _COMPILING_FROM_UPDATE = 10_000, 500
# These first eager updates show all of a learner's functions, so that one process compiles them.
_DISCOVERY_UPDATES = 2
# With a time budget, compiling begins once a run has lasted this long, if it has enough time left to gain.
_COMPILING_FROM_SECONDS, _MIN_REMAINING_SECONDS = 1, 25
_MAX_PROGRAMS = 12
_POLL_INTERVAL_SECONDS = 0.05
_get_tensor_type = attrgetter("shape", "dtype")


class Executor:
    def __init__(self, mode: ExecutionMode, device: str, network: Network) -> None:
        """`network` is the policy that the functions run, which may hold a user's code."""
        self._mode, self._is_cuda, self._network = mode, device.startswith("cuda"), network
        self._refusal = None if network.is_compilable else "this model cannot be compiled"
        self._guard: CodeGuard | None = None
        self._calls: dict[Hashable, CompiledCall | CudaGraphCall] = {}
        self._compiler = CompilerProcess()
        self._start_time, self._deadline, self._step_budget = 0.0, math.inf, math.inf
        self._is_enabled = self._is_blocking = self._has_reported = False
        self._next_poll_time = 0.0
        self.record_progress(0, 0)

    def set_budget(self, seconds: float | None, steps: int | None) -> None:
        """Declare the `seconds` that remain, and the `steps` at which training ends."""
        self._start_time = time.monotonic()
        self._deadline = math.inf if seconds is None else self._start_time + seconds
        self._step_budget = steps or math.inf

    def record_progress(self, update_count: int, step_count: int) -> None:
        """Call this between updates. It selects how the next calls run, and keeps the compiler supplied."""
        if self._mode == "eager":
            return
        now = time.monotonic()
        if self._is_cuda:
            self._is_enabled = should_compile = True
        elif self._mode == "compiled":
            self._is_enabled = True
            self._is_blocking = should_compile = update_count >= _DISCOVERY_UPDATES
        elif self._deadline < math.inf:
            self._is_enabled, self._is_blocking = True, False
            should_compile = self._start_time + _COMPILING_FROM_SECONDS < now < self._deadline - _MIN_REMAINING_SECONDS
        else:
            self._is_blocking = update_count >= _COMPILED_FROM_UPDATE
            is_long = update_count * self._step_budget > _COMPILED_FROM_UPDATE * step_count
            should_compile = self._is_blocking or (is_long and update_count >= _COMPILING_FROM_UPDATE)
            self._is_enabled = should_compile
        if should_compile and update_count and now >= self._next_poll_time:
            self._next_poll_time = now + _POLL_INTERVAL_SECONDS
            self._poll_compiler()

    def is_waiting(self) -> bool:
        """Whether the next update would block until the compiler is done."""
        if self._refusal or not self._is_blocking:
            return False
        return any(isinstance(call, CompiledCall) and not call.is_loaded for call in self._calls.values())

    def call(self, function: TensorFunction, *arguments: TensorTree) -> TensorTree:
        """Return `function(*arguments)`. Each new set of shapes is compiled, so they must not keep changing."""
        if self._is_enabled and not self._refusal:
            leaves, structure = optree.tree_flatten(arguments)
            key = function, structure, *map(_get_tensor_type, leaves)
            try:
                if self._guard is None:
                    self._guard = CodeGuard(modules=self._network.modules())
                if self._guard.definitions:
                    self._guard.validate_values()
                if (call := self._calls.get(key)) is None:
                    if len(self._calls) >= _MAX_PROGRAMS:
                        raise NotCompilableError("the shapes of its batches keep changing")
                    # A capture freezes Python values as a trace does, so this refuses the same functions for both.
                    program, state = describe_call(function, arguments, self._guard.definitions)
                    call = CudaGraphCall(function, arguments) if self._is_cuda else CompiledCall(program, state)
                    self._calls[key] = call
                if isinstance(call, CudaGraphCall) or self._prepare_call(call):
                    return call.run_program(leaves)
            except NotCompilableError as error:
                self._refusal = str(error)
        return function(*arguments)

    def _prepare_call(self, call: CompiledCall) -> bool:
        """Return whether to run `call` now."""
        if not self._is_blocking:
            return self._mode == "auto" and self._deadline < math.inf and call.load_package()
        while not call.load_package():
            self._request_programs()
            time.sleep(_POLL_INTERVAL_SECONDS)
        return True

    def _request_programs(self) -> None:
        # Updates are called last and gain most, so they are compiled first.
        calls = [call for call in reversed(self._calls.values()) if isinstance(call, CompiledCall)]
        self._compiler.request_programs({call.path: call.program for call in calls if not call.load_package()})

    def _poll_compiler(self) -> None:
        try:
            if not self._refusal:
                return self._request_programs()
        except NotCompilableError as error:
            self._refusal = str(error)
        if not self._has_reported:
            self._has_reported = True
            print(f"training runs eagerly, because {self._refusal}", file=sys.stderr, flush=True)

    def close(self) -> None:
        """Stop the compiler, and release the compiled code."""
        self._compiler.close()
        self._calls.clear()
