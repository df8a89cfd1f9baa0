"""Gymnasium environments for the peers, as their users would write them. `score` is the current episode's score."""

import random
from collections import deque

import gymnasium
import numpy as np

WIDTH, HEIGHT = 32, 24
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]
MEMORY_SIZES = [0.02857143, 0.05714286, 0.11428571, 0.45714286, 0.91428571, 1]
MEMORY_PROBABILITIES = [0.12, 0.165, 0.328, 0.287, 0.064, 0.036]


def make_serial_cartpole():
    """Return Gymnasium's single CartPole. Given the id, rlsuite would use the vector form instead."""
    return gymnasium.make("CartPole-v1", disable_env_checker=True)


def make_cartpole_without_velocities():
    env = make_serial_cartpole()
    space = gymnasium.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gymnasium.wrappers.TransformObservation(env, lambda observation: observation[::2], space)


def make_door_key():
    """Return MiniGrid's DoorKey-5x5 with its image alone, as SB3 needs it."""
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-5x5-v0", disable_env_checker=True))


class Knapsack(gymnasium.Env):
    """0/1 knapsack. The observation is each item's availability and the remaining capacity.

    `full_table` adds the weights and values, as in rlsuite's environment.
    """

    def __init__(self, weights, values, capacity, full_table=False):
        self.weights, self.values = np.array(weights), np.array(values)
        self.capacity, self.max_value = capacity, self.values.max()
        table = [*self.weights / self.weights.max(), 1, *self.values / self.max_value, 0] if full_table else []
        self.initial_state = np.float32([*np.ones(len(weights)), *table, 1])
        self.observation_space = gymnasium.spaces.Box(0, 1, self.initial_state.shape, np.float32)
        self.action_space = gymnasium.spaces.Discrete(len(weights))

    def reset(self, *, seed=None, options=None):
        self.remaining_capacity, self.state, self.score = self.capacity, self.initial_state.copy(), 0
        self.is_available = np.ones(len(self.weights), bool)
        self.mask = self.weights <= self.remaining_capacity
        return self.state.copy(), {}

    def step(self, action):
        self.remaining_capacity -= self.weights[action]
        self.score += self.values[action]
        self.state[action] = self.is_available[action] = 0
        self.state[-1] = self.remaining_capacity / self.capacity
        self.mask = self.is_available & (self.weights <= self.remaining_capacity)
        return self.state.copy(), self.values[action] / self.max_value, not self.mask.any(), False, {}

    def action_masks(self):
        return self.mask


class VMPacking(gymnasium.Env):
    """or-gym's rules and state."""

    observation_space = gymnasium.spaces.Box(0, 1, (153,), np.float32)
    action_space = gymnasium.spaces.Discrete(50)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cpu, memory = (
            self.np_random.normal(0.1608, 0.0126, 73),
            self.np_random.choice(MEMORY_SIZES, 73, p=MEMORY_PROBABILITIES),
        )
        self.demands = np.column_stack([np.arange(73) / 72, cpu, memory])
        self.table, self.step_count, self.reward, self.score = np.zeros((51, 3)), 0, 0, 0
        return self.observe(), {}

    def observe(self):
        _, cpu, memory = self.table[-1] = self.demands[self.step_count]
        self.mask = (self.table[:-1, 1] + cpu <= 1) & (self.table[:-1, 2] + memory <= 1)
        return self.table.ravel().astype(np.float32)

    def step(self, action):
        _, cpu, memory = self.table[-1]
        self.reward += cpu + memory - 2 * (1 - self.table[action, 0])
        self.table[action] += 1 - self.table[action, 0], cpu, memory
        self.step_count += 1
        observation, is_last_step = self.observe(), self.step_count == 72
        reward = self.reward - 1000 * (is_infeasible := not is_last_step and not self.mask.any())
        self.score += reward
        return observation, reward, is_last_step or is_infeasible, False, {}

    def action_masks(self):
        return self.mask

    def select_best_fit(self):
        return np.where(self.mask, self.table[:-1, 2], -1).argmax()


class Snake(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (11,), np.float32)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.body = deque((WIDTH // 2 - offset, HEIGHT // 2) for offset in (2, 1, 0))
        self.occupied_cells, self.heading = set(self.body), 1
        self.spawn_food()
        return self.observe(), {}

    @property
    def score(self):
        return len(self.body) - 3

    def spawn_food(self):
        self.food, self.steps_since_food = self.body[0], 0
        while self.food in self.occupied_cells:
            self.food = random.randrange(WIDTH), random.randrange(HEIGHT)

    def get_next_cell(self, action):
        (x, y), (dx, dy) = self.body[-1], MOVES[(self.heading + action - 1) % 4]
        cell = x + dx, y + dy
        return cell, not (0 <= cell[0] < WIDTH and 0 <= cell[1] < HEIGHT) or cell in self.occupied_cells

    def observe(self):
        (x, y), (food_x, food_y) = self.body[-1], self.food
        flags = [self.get_next_cell(action)[1] for action in range(3)] + [
            self.heading == heading for heading in range(4)
        ]
        return np.array([*flags, food_y < y, food_x > x, food_y > y, food_x < x], np.float32)

    def step(self, action):
        action = int(action)
        cell, is_collision = self.get_next_cell(action)
        if is_collision:
            return self.observe(), -10, True, False, {}
        self.heading, self.steps_since_food = (self.heading + action - 1) % 4, self.steps_since_food + 1
        self.body.append(cell)
        self.occupied_cells.add(cell)
        if has_eaten := cell == self.food:
            self.spawn_food()
        else:
            self.occupied_cells.remove(self.body.popleft())
        return self.observe(), 10 * has_eaten, False, self.steps_since_food >= WIDTH * HEIGHT, {}
