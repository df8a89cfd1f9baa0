"""torch's GRU and LSTM cells over whole sequences, with the state cleared where an episode starts.

`nn.GRU` cannot clear a state in mid-sequence, and autograd through a loop of cells runs some forty small kernels per
step. Here a step has only the kernels that depend on its neighbour, and all others run once for the whole sequence.
Tensors are [time, batch, ...]. `is_continued` [time, batch, 1] is 0 at an episode's first step, and else 1.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def unroll_cell(cell: nn.GRUCell | nn.LSTMCell, inputs: Tensor, state: Tensor, is_continued: Tensor) -> Tensor:
    """Return the cell's outputs. `state` [batch, ...] gets no gradient. An LSTM's is its output and then its cell."""
    if isinstance(cell, nn.LSTMCell):
        input_gates = functional.linear(inputs, cell.weight_ih, cell.bias_ih + cell.bias_hh)
        return _LSTMSequence.apply(input_gates, cell.weight_hh, state, is_continued)
    input_gates = functional.linear(inputs, cell.weight_ih, cell.bias_ih)
    return _GRUSequence.apply(input_gates, cell.weight_hh, cell.bias_hh, state, is_continued)


def _compute_weight_gradient(gate_gradients: Tensor, previous_outputs: Tensor) -> Tensor:
    return gate_gradients.flatten(0, 1).T @ previous_outputs.flatten(0, 1)


class _GRUSequence(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, input_gates: Tensor, weight: Tensor, bias: Tensor, state: Tensor, is_continued: Tensor
    ) -> Tensor:
        size = state.shape[1]
        # With the gates before the batch, each is contiguous, and its activation is vectorised.
        gates = input_gates.unflatten(2, (3, size)).transpose(1, 2).clone(memory_format=torch.contiguous_format)
        weights, biases = weight.view(3, size, size).transpose(1, 2), bias.view(3, 1, size)
        hidden_gates = torch.empty_like(gates)
        previous, outputs = state.new_empty(2, len(gates), *state.shape)
        resets, updates, candidates = gates.unbind(1)
        steps = zip(
            *(is_continued, previous, previous[:, None].expand_as(gates), hidden_gates, gates[:, :2]),
            *(hidden_gates[:, :2], hidden_gates[:, 2], resets, updates, candidates, outputs),
            strict=True,
        )
        for (
            mask,
            last,
            repeated,
            hidden,
            switches,
            hidden_switches,
            recalled,
            reset,
            update,
            candidate,
            output,
        ) in steps:
            torch.mul(state, mask, out=last)
            torch.baddbmm(biases, repeated, weights, out=hidden)
            switches.add_(hidden_switches).sigmoid_()
            state = torch.lerp(candidate.addcmul_(reset, recalled).tanh_(), last, update, out=output)
        context.save_for_backward(weight, is_continued, previous, resets, updates, candidates, hidden_gates[:, 2])
        return outputs

    @staticmethod
    def backward(context: Any, output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, is_continued, previous, resets, updates, candidates, recalled = context.saved_tensors
        # The derivatives of an output by its own step's hidden gates.
        candidate_slopes = (1 - updates) * (1 - candidates.square())
        recall_slopes = candidate_slopes * resets
        update_slopes = (previous - candidates) * updates * (1 - updates)
        hidden_gradients = torch.stack([recall_slopes * recalled * (1 - resets), update_slopes, recall_slopes], dim=2)
        gradients = output_gradients.clone(memory_format=torch.contiguous_format)
        flat_gradients, later_gradient = hidden_gradients.flatten(2), None
        steps = zip(
            gradients, gradients[:, :, None], hidden_gradients, flat_gradients, updates, is_continued, strict=True
        )
        for gradient, column, hidden, flat, update, mask in reversed(list(steps)):
            if later_gradient:
                gradient.addcmul_(*later_gradient)
            hidden.mul_(column)
            later_gradient = (gradient * update).addmm_(flat, weight), mask
        input_gradients = torch.cat([hidden_gradients[:, :, :2].flatten(2), gradients * candidate_slopes], dim=2)
        return (
            input_gradients,
            _compute_weight_gradient(flat_gradients, previous),
            flat_gradients.sum((0, 1)),
            None,
            None,
        )


class _LSTMSequence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input_gates: Tensor, weight: Tensor, state: Tensor, is_continued: Tensor) -> Tensor:
        output, cell = state.chunk(2, dim=1)
        size = output.shape[1]
        gates = input_gates.unflatten(2, (4, size)).transpose(1, 2).clone(memory_format=torch.contiguous_format)
        weights = weight.view(4, size, size).transpose(1, 2)
        previous, previous_cells, activations, outputs = output.new_empty(4, len(gates), *output.shape)
        steps = zip(
            *(is_continued, previous, previous[:, None].expand_as(gates), previous_cells, gates, gates[:, :2]),
            *(*gates.unbind(1), activations, outputs),
            strict=True,
        )
        for mask, last, repeated, last_cell, step_gates, switches, write, keep, candidate, read, *results in steps:
            torch.mul(output, mask, out=last)
            torch.mul(cell, mask, out=last_cell)
            step_gates.baddbmm_(repeated, weights)
            switches.sigmoid_()
            cell = (keep * last_cell).addcmul_(write, candidate.tanh_())
            output = torch.mul(read.sigmoid_(), torch.tanh(cell, out=results[0]), out=results[1])
        context.save_for_backward(weight, is_continued, previous, previous_cells, activations, gates)
        return outputs

    @staticmethod
    def backward(context: Any, output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, is_continued, previous, previous_cells, activations, gates = context.saved_tensors
        writes, keeps, candidates, reads = gates.unbind(1)
        # The first three are derivatives of the cell by its gates, and the last is that of the output.
        slopes = (
            candidates * writes * (1 - writes),
            previous_cells * keeps * (1 - keeps),
            writes * (1 - candidates.square()),
            activations * reads * (1 - reads),
        )
        gate_gradients = torch.stack(slopes, dim=2)
        flat_gradients = gate_gradients.flatten(2)
        recurrent_gradient = cell_gradient = torch.zeros_like(previous[0])
        steps = zip(
            *(output_gradients, reads * (1 - activations.square()), gate_gradients[:, :, :3], gate_gradients[:, :, 3]),
            *(flat_gradients, keeps * is_continued, is_continued),
            strict=True,
        )
        for output_gradient, cell_slope, cell_gates, read_gate, flat, keep, mask in reversed(list(steps)):
            gradient = output_gradient + recurrent_gradient
            cell_gradient = torch.addcmul(cell_gradient, gradient, cell_slope)
            cell_gates.mul_(cell_gradient[:, None])
            read_gate.mul_(gradient)
            recurrent_gradient, cell_gradient = (flat @ weight).mul_(mask), cell_gradient.mul_(keep)
        return flat_gradients, _compute_weight_gradient(flat_gradients, previous), None, None
