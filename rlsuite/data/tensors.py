"""The boundary between the environments' arrays and the learners' tensors."""

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree, TensorTree


def _wrap_array(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.asarray(array, order="C"))


def to_tensors(arrays: ArrayTree, device: str = "cpu") -> TensorTree:
    """On the CPU the tensors share memory with the arrays, which environments never change after returning them."""
    if device == "cpu":
        return _wrap_array(arrays) if type(arrays) is np.ndarray else map_tree(_wrap_array, arrays)
    # The driver has read the array when this returns, but has not waited for the kernels that precede the copy.
    return map_tree(lambda array: _wrap_array(array).to(device, non_blocking=True), arrays)


def copy_to_tensors(arrays: ArrayTree, device: str = "cpu") -> TensorTree:
    """For arrays that are read-only, or that the caller goes on using."""
    return to_tensors(map_tree(np.array, arrays), device)


def to_arrays(tensors: TensorTree) -> ArrayTree:
    """On the CPU the arrays share memory with the tensors."""
    return map_tree(lambda tensor: tensor.numpy(force=True), tensors)
