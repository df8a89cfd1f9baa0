import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from rlsuite.models.recurrence import unroll_cell


@pytest.mark.parametrize("cell_class", [nn.GRUCell, nn.LSTMCell])
@given(length=st.integers(1, 9), batch_size=st.integers(1, 4), seed=st.integers(0, 999))
def test_outputs_and_gradients_equal_those_of_a_loop_over_the_cell(cell_class, length, batch_size, seed):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        cell, is_lstm = cell_class(3, 5), cell_class is nn.LSTMCell
        inputs, initial_state = (
            torch.randn(length, batch_size, 3, requires_grad=True),
            torch.randn(batch_size, 10 if is_lstm else 5),
        )
        is_continued, weights = (torch.rand(length, batch_size, 1) < 0.7).float(), torch.randn(length, batch_size, 5)
    state, expected = initial_state, []
    for step_inputs, mask in zip(inputs, is_continued, strict=True):
        state = (
            torch.cat(cell(step_inputs, (state * mask).chunk(2, 1)), 1) if is_lstm else cell(step_inputs, state * mask)
        )
        expected.append(state[:, :5])
    results = [
        (outputs, torch.autograd.grad((outputs * weights).sum(), [inputs, *cell.parameters()]))
        for outputs in (unroll_cell(cell, inputs, initial_state, is_continued), torch.stack(expected))
    ]
    torch.testing.assert_close(*results)
