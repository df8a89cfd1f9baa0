"""Compares an exported graph with the torch module that it was traced from."""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from gymnasium import spaces
from onnx.reference import ReferenceEvaluator

_BATCH_SIZE, _EXTRA_ROW_COUNT = 32, 3
# Rounding may reverse a near tie.
_MAX_DIFFERENT_ACTIONS = 1


def is_faithful(
    model: onnx.ModelProto,
    module: torch.nn.Module,
    input_spaces: Mapping[str, spaces.Box],
    dynamic_axes: Mapping[str, Mapping[int, str]],
) -> bool:
    """Whether both give the same outputs for random inputs, which are longer than in the trace on `dynamic_axes`."""
    rng, inputs = np.random.default_rng(0), {}
    for name, space in input_spaces.items():
        low, high = np.where(space.is_bounded(), [space.low, space.high], np.clip([space.low, space.high], -2, 2))
        batch = rng.uniform(np.maximum(low, -1e6), np.clip(high, low, 1e6), (_BATCH_SIZE, *space.shape))
        batch = np.ones_like(batch) if name == "action_mask" else batch
        for axis in dynamic_axes.get(name, {}).keys() - {0}:
            # Rows of other samples, since equal rows would tie.
            extra_rows = batch[::-1].take(range(min(_EXTRA_ROW_COUNT, batch.shape[axis])), axis)
            batch = np.concatenate([batch, extra_rows], axis)
        inputs[name] = batch.astype(space.dtype)
    with torch.no_grad():
        expected = module(*map(torch.from_numpy, inputs.values()))
    graph_inputs = {value.name: inputs[value.name] for value in model.graph.input}
    try:
        with np.errstate(all="ignore"):
            outputs = ReferenceEvaluator(model).run(None, graph_inputs)
        pairs = zip(outputs, expected, strict=True)
        matches = [
            np.isclose(array, tensor.numpy(), atol=1e-3).reshape(_BATCH_SIZE, -1).all(1) for array, tensor in pairs
        ]
    except (ValueError, TypeError, RuntimeError):
        return False
    return int(np.count_nonzero(~np.all(matches, axis=0))) <= _MAX_DIFFERENT_ACTIONS
