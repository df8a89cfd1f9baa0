"""Compiles programs ahead of time with torch's AOTInductor: python -m rlsuite.learners.execution.compiler REQUEST

It is a separate process, so training neither waits for it nor imports it. The file REQUEST, in the build directory,
has the pickled programs and their output paths. The process ends when its standard input closes. A failure is one last
line on standard error.
"""

import os
import pickle
import signal
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import optree
import torch
from torch import Tensor
from torch._inductor import aoti_compile_and_package
from torch.fx.experimental.proxy_tensor import make_fx

from rlsuite.learners.execution.compile_cache import get_package_path
from rlsuite.learners.execution.compiled_call import OUTPUT_STRUCTURE_KEY
from rlsuite.learners.execution.decompositions import DECOMPOSITIONS, materialize_scalars
from rlsuite.learners.execution.guards import CodeGuard
from rlsuite.learners.execution.program import Program

_INDUCTOR_OPTIONS = {
    # These two save seconds of compiling: debug tables, and a trial build for each instruction set.
    "aot_inductor.enable_line_tables": False,
    "cpp.vec_isa_ok": True,
    "cpp.enable_floating_point_contract_flag": "fast",
    # Masked loads and stores are slower than scalar code on rows of a few entries.
    "cpp.enable_loop_tail_vec": False,
    # Its patterns would undo `DECOMPOSITIONS`.
    "pattern_matcher": False,
}


class Trace(NamedTuple):
    graph: torch.fx.GraphModule
    inputs: tuple[Tensor, ...]
    output_structure: optree.PyTreeSpec


def trace_program(program: Program) -> Trace:
    """Return the whole function as one graph. Tensors have no values here, so it fails wherever Python reads one."""
    output_structures = []

    def call_flat(*inputs: Tensor) -> list[Tensor]:
        outputs, structure = optree.tree_flatten(program.call_function(inputs))
        output_structures.append(structure)
        return [tensor.detach() for tensor in outputs]

    inputs = tuple(torch.empty(shape, dtype=dtype) for shape, dtype in program.input_types)
    graph = make_fx(call_flat, DECOMPOSITIONS, tracing_mode="fake")(*inputs)
    materialize_scalars(graph)
    return Trace(graph, inputs, output_structures[0])


def compile_program(program: Program, path: Path, build_directory: Path) -> None:
    if get_package_path(program) != path:
        raise RuntimeError("rlsuite's source has changed since training began")
    if CodeGuard(program.user_definitions).digest != program.user_digest:
        raise RuntimeError("the network's file or its global values have changed since they were imported")
    graph, inputs, output_structure = trace_program(program)
    metadata = {OUTPUT_STRUCTURE_KEY: pickle.dumps(output_structure).hex()}
    package_path = aoti_compile_and_package(
        torch.export.export(graph, inputs),
        package_path=str(build_directory / path.name),
        inductor_configs={**_INDUCTOR_OPTIONS, "aot_inductor.metadata": metadata},
    )
    Path(package_path).replace(path)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    request_path = Path(sys.argv[1])
    thread_count, jobs = pickle.loads(request_path.read_bytes())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(thread_count)
    try:
        for program, path in jobs:
            # Another trial's compiler may have finished it just before we took the lock.
            if not path.exists():
                compile_program(program, path, request_path.parent)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {str(error).strip().partition('\n')[0]}")


if __name__ == "__main__":
    main()
