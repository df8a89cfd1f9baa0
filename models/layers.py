"""The multilayer perceptron, and the two kinds of linear layer that it is built from."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_THIN_SIZE = 32


def transpose_thin_storage(matrices: Tensor) -> Tensor:
    """Return equal values with a small last dimension outermost in memory, which speeds its gradient up fivefold."""
    return matrices.mT.contiguous().mT if matrices.shape[-1] < min(matrices.shape[-2], _THIN_SIZE) else matrices


def make_linear(input_size: int, output_size: int) -> nn.Module:
    layer = nn.Linear(input_size, output_size)
    layer.weight.data = transpose_thin_storage(layer.weight.data)
    return layer


class MLP(nn.ModuleList):
    """Linear layers between `sizes`, with ReLU between them. `zero_output` zeroes the last, for a uniform policy."""

    def __init__(
        self, sizes: Sequence[int], zero_output: bool = False, make_layer: Callable[[int, int], nn.Module] = make_linear
    ) -> None:
        super().__init__(make_layer(*layer_sizes) for layer_sizes in pairwise(sizes))
        self.hidden_sizes = list(sizes[1:-1])
        self.uses_bfloat16 = False
        """For the products between hidden layers. Observations and outputs need more than its 8 bits."""
        for parameter in self[-1].parameters() if zero_output else ():
            nn.init.zeros_(parameter)

    def forward(self, inputs: Tensor, *layer_arguments: object) -> Tensor:
        return self.apply_later_layers(next(iter(self))(inputs, *layer_arguments), *layer_arguments)

    def apply_later_layers(self, activations: Tensor, *layer_arguments: object) -> Tensor:
        """Continue from the first layer's output, which this overwrites."""
        _, *later_layers = self
        if self.uses_bfloat16:
            with torch.autocast(activations.device.type, torch.bfloat16, cache_enabled=False):
                for layer in later_layers[:-1]:
                    activations = layer(activations.relu_(), *layer_arguments)
            activations, later_layers = activations.float(), later_layers[-1:]
        for layer in later_layers:
            activations = layer(activations.relu_(), *layer_arguments)
        return activations


class GroupLinear(nn.Module):
    """`copy_count` linear layers, stacked so that one product serves a group of agents. One copy serves any number."""

    def __init__(self, copy_count: int, input_size: int, output_size: int) -> None:
        super().__init__()
        self._copy_count, bound = copy_count, input_size**-0.5
        self.weight, self.bias = (
            nn.Parameter(transpose_thin_storage(torch.empty(copy_count, size, output_size).uniform_(-bound, bound)))
            for size in (input_size, 1)
        )

    def forward(self, inputs: Tensor, member_indices: list[int] | None = None) -> Tensor:
        """Map [agent, batch, input_size] of the whole group, or of `member_indices`. See `compute_product`."""
        weight, bias = self.get_parameters(member_indices)
        return compute_product(bias, inputs, weight)

    def get_parameters(self, member_indices: list[int] | None = None) -> list[Tensor]:
        """Return the weight and the bias, without the leading dimension if there is one copy."""
        if self._copy_count == 1:
            return [self.weight.squeeze(0), self.bias.squeeze(0)]
        if member_indices is None or len(member_indices) == self._copy_count:
            return [self.weight, self.bias]
        return [torch.stack([tensor[index] for index in member_indices]) for tensor in (self.weight, self.bias)]


def compute_product(bias: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
    """Return `bias + inputs @ weight`: [agent, batch, output], or [agent * batch, output] for a shared `weight`."""
    if weight.ndim == 3:
        return torch.baddbmm(bias, inputs, weight)
    inputs = inputs.flatten(0, -2)
    if 1 < weight.shape[1] < _THIN_SIZE:
        # With only a few outputs it runs twice as fast transposed.
        return torch.addmm(bias.T, weight.T, inputs.T).T
    return torch.addmm(bias, inputs, weight)
