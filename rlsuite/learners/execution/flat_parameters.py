"""A network's parameters as views of one vector, so that an optimiser step or a target update is one kernel."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

_CACHE_LINE_FLOATS = 16


def get_memory_order(tensor: Tensor) -> list[int]:
    """Return the dimensions from the outermost in memory to the innermost."""
    return sorted(range(tensor.ndim), key=lambda dim: -tensor.stride()[dim])


def view_in_order(vector: Tensor, shape: torch.Size, memory_order: Sequence[int]) -> Tensor:
    """Return `vector` as a tensor with this `shape` and `memory_order`."""
    return vector.view([shape[dim] for dim in memory_order]).permute([*map(memory_order.index, range(len(shape)))])


class FlatParameters:
    def __init__(self, named_parameters: Mapping[str, Tensor]) -> None:
        """Move the parameters' values into `vector`."""
        # With the odd sizes last, the matrices stay aligned.
        self.tensors = dict(sorted(named_parameters.items(), key=lambda item: item[1].numel() % _CACHE_LINE_FLOATS > 0))
        self._memory_orders = list(map(get_memory_order, self.tensors.values()))
        self.vector = self.flatten_tensors([parameter.detach() for parameter in self.tensors.values()])
        for name, view in self.split_vector(self.vector).items():
            self.tensors[name].data = view

    def flatten_tensors(self, tensors: Sequence[Tensor]) -> Tensor:
        """Return one tensor per parameter, such as its gradient, in the layout of `vector`."""
        pairs = zip(tensors, self._memory_orders, strict=True)
        return torch.cat([tensor if len(order) == 1 else tensor.permute(order).reshape(-1) for tensor, order in pairs])

    def split_vector(self, vector: Tensor) -> dict[str, Tensor]:
        """Return views of `vector` in the parameters' shapes, by name."""
        parts = vector.split([parameter.numel() for parameter in self.tensors.values()])
        return {
            name: view_in_order(part, parameter.shape, order)
            for (name, parameter), part, order in zip(self.tensors.items(), parts, self._memory_orders, strict=True)
        }
