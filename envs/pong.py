"""Two-player Pong, one point per episode, batched.

Observation, mirrored so that each agent plays from the left, and scaled to [-1, 1]: its own y, the opponent's y, the
    ball's position and velocity, and the ball's y relative to the agent's paddle.
Action: the paddle's velocity in [-1, 1], or one of down, stay and up.
Reward: +1 to the winner of the point and -1 to the loser.
Episode end: terminated when a paddle misses; truncated after `max_cycles` steps.

The ball rebounds horizontally from a paddle's center, and from its edge with 2.5 times the paddle's speed in y.
"""

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.types import ArrayTree
from rlsuite.envs.multi_agent import AgentSpaces, JointOutcome, MultiAgentEnv
from rlsuite.envs.rendering import BLUE, RED, WHITE, Canvas
from rlsuite.settings import Settings

HALF_HEIGHT, PADDLE_HALF_HEIGHT, PADDLE_SPEED = 0.75, 0.15, 0.04
MAX_BALL_VY = 0.1
# The ball's x is an integer in [-MAX_BALL_X, MAX_BALL_X] and changes by 1, so it reaches a paddle exactly on a step.
MAX_BALL_X = 10
_FORWARD_SIGNS = np.array([1, -1])
"""[agent]: the direction in x towards the opponent."""


class PongSettings(Settings):
    max_cycles: int = Field(300, ge=1, le=100_000)
    continuous_actions: bool = True


class Pong(MultiAgentEnv):
    settings_class = PongSettings
    settings: PongSettings
    render_modes = ("rgb_array",)

    def build_agents(self) -> AgentSpaces:
        self._paddle_y = np.zeros((self.num_envs, 2))
        self._ball_y, self._ball_vy = np.zeros((2, self.num_envs))
        self._ball_x, self._ball_vx, self._step_counts = np.zeros((3, self.num_envs), np.int64)
        is_continuous = self.settings.continuous_actions
        return {
            agent: (spaces.Box(-1, 1, (7,)), spaces.Box(-1, 1, (1,)) if is_continuous else spaces.Discrete(3))
            for agent in ("paddle_0", "paddle_1")
        }

    def restart_agents(self, env_indices: np.ndarray) -> None:
        """The serve starts at one end, so that the receiver can always reach it."""
        y, vy, vx = self.np_random.uniform(-1, 1, (3, len(env_indices)))
        self._ball_y[env_indices], self._ball_vy[env_indices] = HALF_HEIGHT * y, MAX_BALL_VY * vy
        self._ball_vx[env_indices] = np.where(vx < 0, -1, 1)
        self._ball_x[env_indices] = (1 - MAX_BALL_X) * self._ball_vx[env_indices]
        self._paddle_y[env_indices] = self._step_counts[env_indices] = 0

    def advance_agents(self, actions: dict[str, np.ndarray]) -> JointOutcome:
        controls = np.stack([actions[agent].ravel() for agent in self.agents], axis=1)
        controls = controls.clip(-1, 1) if self.settings.continuous_actions else controls - 1.0
        max_paddle_y = HALF_HEIGHT - PADDLE_HALF_HEIGHT
        self._paddle_y = (self._paddle_y + PADDLE_SPEED * controls).clip(-max_paddle_y, max_paddle_y)

        self._ball_x = (self._ball_x + self._ball_vx).clip(-MAX_BALL_X, MAX_BALL_X)
        y = self._ball_y + self._ball_vy
        clipped_y = y.clip(-HALF_HEIGHT, HALF_HEIGHT)
        self._ball_y, self._ball_vy = 2 * clipped_y - y, np.where(clipped_y == y, self._ball_vy, -self._ball_vy)

        receiver_y = np.where(self._ball_vx > 0, self._paddle_y[:, 1], self._paddle_y[:, 0])
        contact_offset = (self._ball_y - receiver_y) / PADDLE_HALF_HEIGHT
        at_paddle = np.abs(self._ball_x) == MAX_BALL_X
        hit = at_paddle & (np.abs(contact_offset) <= 1)
        missed = at_paddle & ~hit
        rewards = (missed * self._ball_vx)[:, None] * _FORWARD_SIGNS.astype(float)
        self._ball_vx = np.where(hit, -self._ball_vx, self._ball_vx)
        self._ball_vy = np.where(hit, MAX_BALL_VY * contact_offset, self._ball_vy)
        self._step_counts += 1
        return JointOutcome(rewards, missed, ~missed & (self._step_counts >= self.settings.max_cycles))

    def observe(self) -> ArrayTree:
        paddle_y, ball_y, signs = self._paddle_y.T / HALF_HEIGHT, self._ball_y / HALF_HEIGHT, _FORWARD_SIGNS[:, None]
        ball = self._ball_x / MAX_BALL_X * signs, ball_y, self._ball_vx * signs, self._ball_vy / MAX_BALL_VY
        features = np.broadcast_arrays(paddle_y, paddle_y[::-1], *ball, (ball_y - paddle_y) / 2)
        return dict(zip(self.agents, np.stack(features, axis=2, dtype=np.float32), strict=True))

    def render_frame(self, env_index: int) -> np.ndarray:
        canvas = Canvas(1.1, HALF_HEIGHT + 0.025)
        for sign, y, color in zip(_FORWARD_SIGNS, self._paddle_y[env_index], (BLUE, RED), strict=True):
            canvas.draw_rectangle((-1.045 * sign, y), (0.02, PADDLE_HALF_HEIGHT), color)
        canvas.draw_circle((self._ball_x[env_index] / MAX_BALL_X, self._ball_y[env_index]), 0.025, WHITE)
        return canvas.to_array()
