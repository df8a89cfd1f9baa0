"""Writes an environment file as a user would."""

import textwrap

MATCH_BIT = """
import pathlib
import gymnasium, numpy as np
from gymnasium import spaces

class Env(gymnasium.Env):
    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (2,))
    offset, episode_length = 0, 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.observe(), {}

    def observe(self):
        self.bit = int(self.np_random.integers(2))
        return np.float32([self.bit, 1 - self.bit]) + self.offset

    def compute_reward(self, action):
        return float(action == self.bit)

    def step(self, action):
        reward = self.compute_reward(action)
        self.step_count += 1
        return self.observe(), reward, self.step_count == self.episode_length, False, {}

class Env(Env):
"""


def write_user_env(directory, class_body="pass", module_body=""):
    """Write a subclass of `MATCH_BIT`, whose optimal return is 10 and random return 5, and return its `--env` name."""
    source = MATCH_BIT + textwrap.indent(textwrap.dedent(class_body), "    ") + "\n" + textwrap.dedent(module_body)
    (directory / "my env.py").write_text(source)
    return f"{directory}/my env.py:Env"
