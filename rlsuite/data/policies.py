"""`PolicyFunction`s that need no network."""

from collections.abc import Callable

import numpy as np

from rlsuite.core.spaces import Space, sample_random_actions
from rlsuite.core.types import ArrayTree, PolicyFunction


def make_rule_policy(select_actions: Callable[[ArrayTree], ArrayTree]) -> PolicyFunction:
    """Wrap a stateless function from a batch of observations to a batch of actions."""
    return lambda observations, state, _episode_start: (select_actions(observations), state)


def make_random_policy(action_space: Space, rng: np.random.Generator) -> PolicyFunction:
    """Return a policy that is uniform over the legal actions."""
    return make_rule_policy(lambda observations: sample_random_actions(action_space, observations, rng))
