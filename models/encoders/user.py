"""A user's own `torch.nn.Module` as an encoder."""

import torch
from torch import Tensor, nn

from rlsuite.core.spaces import (
    Space,
    count_continuous_outputs,
    count_outputs,
    get_observation_state,
    get_shapes,
    get_state_space,
)
from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError, describe_user_error
from rlsuite.models import ModelOptions
from rlsuite.models.encoders import Encoder, Features, ItemEncoding
from rlsuite.models.examples import EXAMPLE_BATCH_SIZE, make_example_observations


class UserEncoder(Encoder):
    """The module gets the state as unscaled float32, and returns [batch, width] or [batch, action_count, width]."""

    # `learners.execution.guards` decides whether the user's code is safe to trace.
    is_compilable = True

    def __init__(
        self, module_class: type[nn.Module], observation_space: Space, action_space: Space, options: ModelOptions
    ) -> None:
        super().__init__()
        self._name, state_space = module_class.__name__, get_state_space(observation_space)
        with describe_user_error(f"{self._name}(observation_space, **{options})"):
            self.module = module_class(state_space, **options).eval()
        examples = make_example_observations(state_space)
        with describe_user_error(f"{self._name}.forward on states of shape {get_shapes(state_space)}"), torch.no_grad():
            outputs = self._run_module({"state": examples})
        self._validate_outputs(outputs, action_space)
        self.output_size = outputs.shape[-1]
        self.item_size = self.output_size if outputs.ndim == 3 else None
        self.supports_variable_size = self._accepts_more_rows(examples, outputs)

    def _validate_outputs(self, outputs: object, action_space: Space) -> None:
        expected = f"[batch, width] or [batch, action_count={count_outputs(action_space)}, width]"
        if not isinstance(outputs, Tensor):
            raise InputError(f"{self._name}.forward must return one tensor, {expected}, not a {type(outputs).__name__}")
        row_shapes = [()] if count_continuous_outputs(action_space) else [(), (count_outputs(action_space),)]
        if outputs.ndim < 2 or len(outputs) != EXAMPLE_BATCH_SIZE or outputs.shape[1:-1] not in row_shapes:
            raise InputError(
                f"{self._name}.forward returned shape {list(outputs.shape)} for a batch of {EXAMPLE_BATCH_SIZE}, but "
                f"must return {expected if len(row_shapes) > 1 else '[batch, width]'}; flatten or pool the other axes"
            )
        for name, tensor in [("output", outputs), *self.module.named_parameters()]:
            if tensor.dtype != torch.float32:
                raise InputError(f"{self._name}'s {name} is {tensor.dtype}, but must be float32")

    def _accepts_more_rows(self, examples: TensorTree, outputs: Tensor) -> bool:
        """Whether a state whose tables have one more row gives the same width, and one more row if it has rows."""
        larger = map_tree(
            lambda tensor: torch.cat([tensor, tensor[:, :1]], 1) if tensor.ndim == 3 else tensor, examples
        )
        if map_tree(Tensor.size, larger) == map_tree(Tensor.size, examples):
            return False
        try:
            with torch.no_grad():
                shape = self._run_module({"state": larger}).shape
        except Exception:
            return False
        return shape == (len(outputs), *(count + 1 for count in outputs.shape[1:-1]), self.output_size)

    def _run_module(self, observations: TensorTree) -> Tensor:
        # A copy, because an operation in place would otherwise change the rollout and the environment's arrays.
        states = map_tree(lambda tensor: tensor.to(torch.float32, copy=True), get_observation_state(observations))
        return self.module(states)

    def forward(self, observations: TensorTree) -> Features:
        outputs = self._run_module(observations)
        return ItemEncoding(outputs, outputs.mean(1)) if self.item_size else outputs
