"""CartPole-v1's rules as a `BatchedEnv`. It is to us what gymnax's rewrite of them is to Rejax."""

import math

import numpy as np
from gymnasium import spaces
from numba import njit

from rlsuite.envs.batched import BatchedEnv, Outcome

GRAVITY, FORCE, TIME_STEP = 9.8, 10, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE, MAX_STEPS = 2.4, math.radians(12), 500


@njit
def step_carts(states, step_counts, actions):
    terminated = np.empty(len(states), np.bool_)
    for index, (_, velocity, angle, angular_velocity) in enumerate(states):
        sine, cosine = math.sin(angle), math.cos(angle)
        force = FORCE * (2 * actions[index] - 1) + POLE_MASS * HALF_LENGTH * angular_velocity**2 * sine
        inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cosine**2 / TOTAL_MASS)
        angular_acceleration = (GRAVITY * sine - cosine * force / TOTAL_MASS) / inertia
        acceleration = (force - POLE_MASS * HALF_LENGTH * angular_acceleration * cosine) / TOTAL_MASS
        for column, rate in enumerate((velocity, acceleration, angular_velocity, angular_acceleration)):
            states[index, column] += TIME_STEP * rate
        terminated[index] = abs(states[index, 0]) > MAX_POSITION or abs(states[index, 2]) > MAX_ANGLE
    step_counts += 1
    return np.ones(len(states)), terminated, step_counts >= MAX_STEPS


class BatchedCartPole(BatchedEnv):
    has_step_limit = True

    def build(self):
        self.states, self.step_counts = np.zeros((self.num_envs, 4)), np.zeros(self.num_envs, np.int64)
        high = np.float32([2 * MAX_POSITION, np.inf, 2 * MAX_ANGLE, np.inf])
        return spaces.Box(-high, high), spaces.Discrete(2)

    def restart(self, env_indices):
        self.states[env_indices] = self.np_random.uniform(-0.05, 0.05, (len(env_indices), 4))
        self.step_counts[env_indices] = 0

    def advance(self, actions):
        return Outcome(*step_carts(self.states, self.step_counts, actions), {})

    def observe(self):
        return self.states.astype(np.float32)
