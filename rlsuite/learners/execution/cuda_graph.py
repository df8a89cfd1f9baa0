"""One function with one set of input shapes on a GPU, whose kernels are launched together as a CUDA graph."""

import optree
import torch
from torch import Tensor

from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorTree
from rlsuite.learners.execution.guards import NotCompilableError
from rlsuite.learners.execution.program import TensorFunction

# Libraries allocate their workspaces on a stream's first use, which a capture does not allow.
_EAGER_CALL_COUNT = 2


class CudaGraphCall:
    """The graph has the kernels of an eager call, so the results do not depend on when it is captured."""

    def __init__(self, function: TensorFunction, arguments: tuple[TensorTree, ...]) -> None:
        leaves, self._structure = optree.tree_flatten(arguments)
        self._function, self._call_count = function, 0
        self._inputs = [torch.empty_like(leaf, memory_format=torch.contiguous_format) for leaf in leaves]
        self._previous_leaves: list[Tensor | None] = [None] * len(leaves)
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def run_program(self, leaves: list[Tensor]) -> TensorTree:
        for target, leaf, previous_leaf in zip(self._inputs, leaves, self._previous_leaves, strict=True):
            # Every minibatch of a rollout passes the same columns. Arguments are never changed in place.
            if leaf is not previous_leaf:
                target.copy_(leaf)
        self._previous_leaves = list(leaves)
        self._call_count += 1
        if self._call_count <= _EAGER_CALL_COUNT:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._outputs = self._call_function()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._call_count == _EAGER_CALL_COUNT + 1:
                self._capture_graph()
            self._graph.replay()
        return map_tree(Tensor.clone, self._outputs)

    def _capture_graph(self) -> None:
        """A capture runs no kernel, so after a failure the call can be repeated eagerly."""
        try:
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs = self._call_function()
        except RuntimeError as error:
            raise NotCompilableError(f"capturing a CUDA graph failed: {str(error).splitlines()[0]}") from None

    def _call_function(self) -> TensorTree:
        return map_tree(Tensor.detach, self._function(*self._structure.unflatten(self._inputs)))
