"""The type aliases and protocols that packages exchange."""

from typing import Any, Protocol

import numpy as np

# A recursive union would need a cast at every subscript, so the two kinds of tree are dynamically typed.
type ArrayTree = Any
"""A NumPy array, or a nested dict of them, with equal leading dimensions."""
type TensorTree = Any
"""The same with torch tensors."""
type TensorBatch = dict[str, TensorTree]
"""Named tensor trees with equal leading dimensions."""
type Weights = dict[str, np.ndarray]
"""A network's parameters and buffers by name."""
type State = dict[str, Any]
"""A nested dict of NumPy arrays and JSON values, which a checkpoint can store."""
type Metrics = dict[str, Any]
"""The JSON results of an evaluation. Each problem chooses its keys; `score` is always one, and higher is better."""
type FlatConfig = dict[str, Any]
"""Settings by the names that `--set` takes."""
type EnvConfig = dict[str, Any]
"""An environment's own settings."""
type PolicyState = TensorTree | None
"""What a policy carries from step to step, with one row per environment. None before the first step."""


class PolicyFunction(Protocol):
    def __call__(
        self, observations: ArrayTree, state: PolicyState, episode_start: np.ndarray, /
    ) -> tuple[ArrayTree, PolicyState]:
        """Return `(actions, next_state)` for a batch of environments.

        `state` is what the previous call returned. It is void in the rows where `episode_start` [env] is true.
        """
