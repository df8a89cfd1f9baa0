"""torch's Adam, with all of its state and hyperparameters in tensors."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from rlsuite.core.types import State, Weights
from rlsuite.data.tensors import copy_to_tensors
from rlsuite.learners.execution.flat_parameters import FlatParameters

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """It calls the functional form, because `torch.optim.Adam` spends seconds on importing the compiler."""

    def __init__(self, parameters: FlatParameters, grad_clip: Tensor | None) -> None:
        self._parameters, self._grad_clip, vector = parameters, grad_clip, parameters.vector
        self._moments = {name: torch.zeros_like(vector) for name in ("first_moments", "second_moments")}
        self._step, self.lr = vector.new_zeros(()), vector.new_zeros(())

    def minimize_loss(self, loss: Tensor) -> None:
        """Take one step on the scalar `loss`. Only these parameters get a gradient, whatever else it depends on."""
        # A user's module may have parameters that its forward pass does not use.
        gradients = torch.autograd.grad(loss, list(self._parameters.tensors.values()), materialize_grads=True)
        gradient = self._parameters.flatten_tensors(gradients)
        if self._grad_clip is not None:
            gradient = gradient / (gradient.norm() / self._grad_clip).clamp(min=1)
        # A trace passes a subclass of `Tensor`. It cannot see into the fused kernel, nor read the step as a number.
        is_traced = type(gradient) is not Tensor
        adam(
            [self._parameters.vector],
            [gradient],
            [self._moments["first_moments"]],
            [self._moments["second_moments"]],
            [],
            [self._step],
            foreach=False,
            fused=not is_traced,
            differentiable=is_traced,
            amsgrad=False,
            beta1=BETA_1,
            beta2=BETA_2,
            lr=self.lr,
            weight_decay=0,
            eps=EPSILON,
            maximize=False,
        )

    def get_state(self) -> State:
        moments = {
            name: _copy_to_arrays(self._parameters.split_vector(vector)) for name, vector in self._moments.items()
        }
        return _copy_to_arrays({"step": self._step}) | moments

    def set_state(self, state: State) -> None:
        tensors = copy_to_tensors(state)
        self._step.copy_(tensors["step"])
        for moments_name, vector in self._moments.items():
            for name, view in self._parameters.split_vector(vector).items():
                view.copy_(tensors[moments_name][name])


def _copy_to_arrays(tensors: dict[str, Tensor]) -> Weights:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}
