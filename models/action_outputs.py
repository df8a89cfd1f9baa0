"""`ActionConverter.decode_batch` in torch, so that an exported graph returns the environment's own actions."""

import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.actions import ActionConverter
from rlsuite.core.spaces import split_action_parts
from rlsuite.core.types import TensorTree


def list_output_names(converter: ActionConverter) -> list[str]:
    """Return `action` for a plain space, and `action.KEY` or `action.INDEX` for each leaf of a `Dict` or `Tuple`."""
    return [".".join(map(str, ("action", *leaf.path))) for leaf in converter.leaves]


def compute_action_outputs(converter: ActionConverter, actions: TensorTree) -> dict[str, Tensor]:
    """Map the result of `ActionCodec.scale_actions` to float32 or int64 [batch, *leaf_shape], by output name."""
    choices, values = split_action_parts(converter.space, actions)
    outputs = []
    for _, leaf, columns, start in converter.leaves:
        tensor = values[:, columns] if isinstance(leaf, spaces.Box) else choices[:, columns] + torch.from_numpy(start)
        if leaf.dtype.kind == "f":
            tensor = tensor.float()
        else:
            tensor = (tensor.round() if tensor.is_floating_point() else tensor).long()
        outputs.append(tensor.reshape(-1, *leaf.shape))
    return dict(zip(list_output_names(converter), outputs, strict=True))
