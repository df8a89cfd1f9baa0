"""An environment with a baseline: does a policy collect more than a courier's rule of thumb?

rlsuite train custom_env --env examples/delivery_env.py:Delivery --baseline examples/delivery_env.py:select_best_rate
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

type Observation = dict[str, np.ndarray]


class Delivery(gymnasium.Env):
    """A courier in the unit square earns each customer's fee once, and can travel `max_distance` in all.

    The state has one row per customer: the offset (x, y) and the distance from the courier, the fee still to earn, and
    the fraction of `max_distance` that remains. Action `i` travels to customer `i`. The mask allows the unserved
    customers within range, and the episode ends when there is none.
    """

    def __init__(self, customer_count: int = 12, max_distance: float = 2.0) -> None:
        self.customer_count, self.max_distance = customer_count, max_distance
        self.action_space = spaces.Discrete(customer_count)
        self.observation_space = spaces.Dict(
            state=spaces.Box(-1.5, 1.5, (customer_count, 5)), action_mask=spaces.Box(0, 1, (customer_count,), np.int8)
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.locations = self.np_random.random((self.customer_count, 2))
        self.fees = self.np_random.uniform(0.1, 1, self.customer_count)
        self.position, self.remaining_distance = np.full(2, 0.5), self.max_distance
        return self.observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict]:
        self.remaining_distance -= float(np.linalg.norm(self.locations[action] - self.position))
        self.position = self.locations[action]
        fee, self.fees[action] = float(self.fees[action]), 0
        observation = self.observe()
        return observation, fee, not observation["action_mask"].any(), False, {}

    def observe(self) -> Observation:
        offsets = self.locations - self.position
        distances = np.linalg.norm(offsets, axis=1)
        remaining_fraction = np.full(self.customer_count, self.remaining_distance / self.max_distance)
        state = np.column_stack([offsets, distances, self.fees, remaining_fraction])
        mask = (self.fees > 0) & (distances <= self.remaining_distance)
        return {"state": state.astype(np.float32), "action_mask": mask.astype(np.int8)}


def select_best_rate(observation: Observation) -> int:
    """Serve the customer with the highest fee per distance."""
    distances, fees = observation["state"][:, 2], observation["state"][:, 3]
    return int(np.where(observation["action_mask"], fees / (distances + 1e-6), -1).argmax())


def select_nearest(observation: Observation, env: Delivery) -> int:
    """Serve the nearest customer. With a second parameter, a rule also gets the environment."""
    distances = np.linalg.norm(env.locations - env.position, axis=1)
    return int(np.where(observation["action_mask"], distances, np.inf).argmin())
