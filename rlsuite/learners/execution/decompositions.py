"""Rewrites of a few operators during a trace, into forms for which Inductor generates faster CPU code.

Each gives the same values up to rounding, and returns `NotImplemented` where the operator should stay as it is.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

# A dimension up to this size is unrolled, which lets the product fuse with its bias and activation.
_MAX_UNROLLED_SIZE = 8
_MAX_REDUCED_COLUMNS = 4
_MAX_THIN_SIZE = 16
_VECTOR_SIZE = 8


def _materialize_tensor(tensor: Tensor) -> Tensor:
    """Make Inductor store `tensor`. It would otherwise compute each entry again wherever that is broadcast."""
    return tensor.as_strided(tensor.shape, tensor.stride())


def materialize_scalars(module: torch.fx.GraphModule) -> None:
    """Keep scalars, such as Adam's bias corrections, from being computed inside the loops that use them."""

    def get_rank(node: torch.fx.Node) -> int | None:
        return value.ndim if isinstance(value := node.meta.get("val"), Tensor) else None

    graph = module.graph
    for node in list(graph.nodes):
        if node.op == "call_function" and get_rank(node) == 0 and (consumers := list(filter(get_rank, node.users))):
            with graph.inserting_after(node):
                stored = graph.call_function(aten.as_strided.default, (node, [], []))
            for consumer in consumers:
                consumer.replace_input_with(node, stored)
    module.recompile()


def _multiply_matrices(left: Tensor, right: Tensor) -> Tensor:
    (row_count, inner_size), column_count = left.shape, right.shape[1]
    if inner_size <= _MAX_UNROLLED_SIZE:
        left = _materialize_tensor(left.clone())
        return reduce(torch.add, (left[:, index, None] * right[index] for index in range(inner_size)))
    if column_count <= _MAX_REDUCED_COLUMNS and right.stride(0) == left.stride(1) == 1 and left.dtype == torch.float32:
        # A call of the library takes longer than these few dot products.
        return torch.stack([(left * column).sum(1) for column in right.unbind(1)]).T
    is_thin = column_count <= _MAX_THIN_SIZE < row_count
    is_uneven_gradient = (
        inner_size > row_count > _MAX_THIN_SIZE and column_count % _VECTOR_SIZE > row_count % _VECTOR_SIZE == 0
    )
    if column_count > 1 and (is_thin or is_uneven_gradient):
        # With the rows innermost in memory, the product and the loops that follow work on whole vectors.
        return torch.mm(right.T, left.T).T
    return NotImplemented


def _add_product(bias: Tensor, left: Tensor, right: Tensor, **factors: float) -> Tensor:
    """The library would first copy the bias into the output. Added later, it fuses with the activation."""
    return NotImplemented if factors else bias + torch.mm(left, right)


def _add_batched_product(bias: Tensor, left: Tensor, right: Tensor, **factors: float) -> Tensor:
    return NotImplemented if factors else bias + torch.bmm(left, right)


def _sum_rows(tensor: Tensor, dims: list[int] | None, keepdim: bool = False, **options: object) -> Tensor:
    """A bias's gradient. Inductor's loop would stride through the matrix once per vector of columns."""
    if dims != [0] or tensor.ndim != 2 or tensor.dtype != torch.float32 or tensor.shape[1] <= _MAX_THIN_SIZE or options:
        return NotImplemented
    sums = torch.mm(tensor.new_ones(1, len(tensor)), tensor)
    return sums if keepdim else sums[0]


def _compute_softmax(logits: Tensor, dim: int, half_to_float: bool) -> Tensor:
    """Inductor's own would compute the mask and the exponentials again in each of its passes."""
    exponentials = _materialize_tensor((logits - logits.amax(dim, keepdim=True)).exp())
    return exponentials * exponentials.sum(dim, keepdim=True).reciprocal()


def _compute_tanh(tensor: Tensor) -> Tensor:
    """Rows of a few actions fill no vector, and the scalar function is slow, so it runs over all rows as one."""
    if tensor.ndim < 2:
        return NotImplemented
    entries = _materialize_tensor(tensor.clone(memory_format=torch.contiguous_format)).view(-1)
    return _materialize_tensor(entries.tanh()).view(tensor.shape)


def _convert_dtype(tensor: Tensor, **options: object) -> Tensor:
    """Vectors of bytes load slowly, so a mask is converted once."""
    if tensor.dtype != torch.int8 or options != {"dtype": torch.float32}:
        return NotImplemented
    return _materialize_tensor(tensor * torch.ones((), dtype=torch.float32))


def _select_rows(tensor: Tensor, dim: int, indices: Tensor) -> Tensor:
    """Short rows, such as one entry per agent, fill no vector. Once they are stored, a loop can run over all as one."""
    if dim != 0 or tensor.ndim < 2 or not 1 < tensor.shape[1] < _VECTOR_SIZE:
        return NotImplemented
    return _materialize_tensor(tensor[indices])


def _accumulate_row(tensor: Tensor, dim: int, **options: object) -> Tensor:
    size = tensor.shape[dim]
    if dim not in (-1, tensor.ndim - 1) or size > _MAX_UNROLLED_SIZE or not tensor.is_floating_point() or options:
        return NotImplemented
    # Sampling needs every consumer to see the very same sums.
    tensor, indices = _materialize_tensor(tensor.clone()), torch.arange(size)
    return _materialize_tensor(
        reduce(torch.add, (tensor[..., index, None] * (indices >= index) for index in range(size)))
    )


def _search_rows(sorted_rows: Tensor, values: Tensor, **options: object) -> Tensor:
    return NotImplemented if options or values.shape[-1] != 1 else (sorted_rows < values).sum(-1, keepdim=True)


def _scatter_add_choice(tensor: Tensor, dim: int, indices: Tensor, source: Tensor) -> Tensor:
    if not _is_choice(tensor, dim, indices):
        return NotImplemented
    return tensor + torch.where(_encode_choices(indices, tensor.shape[-1]), source, 0)


def _scatter_choice(tensor: Tensor, dim: int, indices: Tensor, value: float) -> Tensor:
    if not _is_choice(tensor, dim, indices):
        return NotImplemented
    return torch.where(_encode_choices(indices, tensor.shape[-1]), value, tensor)


def _encode_choices(indices: Tensor, size: int) -> Tensor:
    """Return a one-hot mask. A vector holds twice as many 32-bit indices."""
    return _materialize_tensor(torch.arange(size, dtype=torch.int32)) == indices.int()


def _is_choice(tensor: Tensor, dim: int, indices: Tensor) -> bool:
    """Whether `indices` select one entry in each row."""
    return dim in (-1, tensor.ndim - 1) and indices.shape == (*tensor.shape[:-1], 1)


DECOMPOSITIONS: dict[Any, Callable[..., Tensor]] = {
    aten.mm.default: _multiply_matrices,
    aten.addmm.default: _add_product,
    aten.baddbmm.default: _add_batched_product,
    aten.sum.dim_IntList: _sum_rows,
    aten._softmax.default: _compute_softmax,
    aten.tanh.default: _compute_tanh,
    aten._to_copy.default: _convert_dtype,
    aten.index_select.default: _select_rows,
    aten.cumsum.default: _accumulate_row,
    aten.searchsorted.Tensor: _search_rows,
    aten.scatter_add.default: _scatter_add_choice,
    aten.scatter.value: _scatter_choice,
}
