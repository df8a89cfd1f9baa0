"""Small environments with `Box` actions, whose optimal returns are known in closed form."""

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsuite.envs.batched import BatchedEnv, Outcome


class DelayedTarget(BatchedEnv):
    """The first action is compared with `2 + cue` and `-cue / 2`, and its squared error is charged one step later.

    The optimal return is 0, and the middle of the ranges earns -1.25.
    """

    # A checkpoint then stores its episodes in progress.
    is_builtin = True

    def build(self):
        self.cues, self.errors, self.times = np.zeros((3, self.num_envs))
        return spaces.Box(-2, 2, (3,)), spaces.Box(np.float32([0, -1]), np.float32([4, 1]))

    def restart(self, env_indices):
        self.cues[env_indices] = self.np_random.choice([-1, 1], len(env_indices))
        self.errors[env_indices] = self.times[env_indices] = 0

    def advance(self, actions):
        assert (actions >= self.single_action_space.low).all()
        assert (actions <= self.single_action_space.high).all()
        rewards = -self.errors
        self.errors = np.square(actions - np.stack([2 + self.cues, -self.cues / 2], axis=1)).sum(1)
        self.times += 1
        return Outcome(rewards, self.times == 2, np.zeros(self.num_envs, bool), {})

    def observe(self):
        return np.stack([self.cues, self.times, -np.minimum(self.errors, 4) / 2], axis=1).astype(np.float32)


class ImageBandit(gymnasium.Env):
    """One step, with a keyed observation and nested actions. `force` costs its distance from the image's brightness."""

    observation_space = spaces.Dict(image=spaces.Box(0, 255, (8, 8, 1), np.uint8), rows=spaces.Box(0, 1, (3, 2)))

    def __init__(self, max_force=1.0):
        self.action_space = spaces.Dict(force=spaces.Box(0, float(max_force)), count=spaces.Box(0, 5, dtype=np.int64))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.brightness = self.np_random.random()
        return self.observe(), {}

    def observe(self):
        image = np.full((8, 8, 1), 255 * self.brightness).astype(np.uint8)
        return {"image": image, "rows": self.np_random.random((3, 2), np.float32)}

    def step(self, action):
        assert action in self.action_space
        return self.observe(), -abs(action["force"][0] - self.brightness), True, False, {}


DELAYED_TARGET, IMAGE_BANDIT = (f"{__file__}:{name}" for name in ("DelayedTarget", "ImageBandit"))
