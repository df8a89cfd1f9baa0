"""Snake, batched.

Observation: `classic`, `relative`, `spatial` or `grid`; see `observations.py`.
Action: 0 turns left, 1 goes forward, 2 turns right. There is no mask: every action is legal, even one that collides.
Reward: +10 for food, -10 for hitting a wall or the body, `starve_penalty` for starving, and otherwise 0.
Episode end: terminated by a collision or a full board; truncated after the starvation timeout.
Info: the `score` (food eaten), the board's `cells`, and the flags `hit_wall`, `hit_body`, `starved` and `won`.
"""

import numpy as np
from gymnasium import spaces

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.envs.snake import observations, rules
from rlsuite.envs.snake.rendering import Point, render_board
from rlsuite.envs.snake.settings import END_REASONS, SnakeSettings

CURRICULUM_SIZES = ((10, 8), (16, 12), (20, 16))


class Snake(BatchedEnv):
    """`rules.py` describes the arrays `games`, `boards` and `bodies`."""

    settings_class = SnakeSettings
    settings: SnakeSettings
    render_modes = ("rgb_array",)
    episode_metrics = ("score", "cells", *END_REASONS)
    row_state = ("games", "boards", "bodies")

    def build(self) -> tuple[Space, Space]:
        width, height = self.settings.width, self.settings.height
        smaller_sizes = [(w, h) for w, h in CURRICULUM_SIZES if w <= width and h <= height and w * h < width * height]
        self._stage_sizes = [*(smaller_sizes if self.settings.curriculum else []), (width, height)]
        self._stage = 0
        self._steps_per_length = self.settings.starve_per_length or 0
        self.stride = width + 2
        self.games = np.zeros((self.num_envs, rules.FIELD_COUNT), np.int64)
        self.boards = np.zeros((self.num_envs, self.stride * (height + 2)), np.uint8)
        self.bodies = np.zeros((self.num_envs, width * height), np.int32)
        if self.settings.observation == "grid":
            return spaces.Box(0, 255, (height + 2, width + 2, observations.GRID_CHANNELS), np.uint8), spaces.Discrete(3)
        low = -1 if self.settings.observation == "spatial" else 0
        return spaces.Box(low, 1, (observations.SIZES[self.settings.observation],), np.float32), spaces.Discrete(3)

    def restart(self, env_indices: np.ndarray) -> None:
        for env_index in env_indices:
            width, height = self._get_board_size(env_index)
            self._reset_game(env_index, max(width // 2 + 1, rules.START_LENGTH), height // 2 + 1, rules.RIGHT)

    def reset_to_prefill_states(self) -> None:
        """Place half of the snakes next to a wall and, independently, half next to the food."""
        rng = self.np_random
        for env_index in range(self.num_envs):
            heading, board_size = int(rng.integers(4)), np.array(self._get_board_size(env_index))
            # The tail must be on the board too.
            tail_offset = (rules.START_LENGTH - 1) * np.array([(0, 1), (-1, 0), (0, -1), (1, 0)][heading])
            low, high = 1 + np.maximum(-tail_offset, 0), board_size - np.maximum(tail_offset, 0)
            head = rng.integers(low, high, endpoint=True)
            if rng.random() < 0.5:
                axis = rng.integers(2)
                at_low_wall = low[axis] == 1 and (high[axis] < board_size[axis] or rng.random() < 0.5)
                head[axis] = 1 if at_low_wall else board_size[axis]
            self._reset_game(env_index, int(head[0]), int(head[1]), heading)
            neighbors = self.games[env_index, rules.HEAD] + np.array([1, -1, self.stride, -self.stride])
            if rng.random() < 0.5:
                free_neighbors = neighbors[self.boards[env_index, neighbors] == rules.FREE]
                self.games[env_index, rules.FOOD] = rng.choice(free_neighbors)

    def _get_board_size(self, env_index: int) -> tuple[int, int]:
        """Return the current stage's size. Rehearsal environments are spread over the small stages reached so far."""
        stage = self._stage
        if env_index < self.settings.rehearsal * self.num_envs:
            small_stage_count = max(len(self._stage_sizes) - 1, 1)
            stage = min(env_index % small_stage_count, stage)
        return self._stage_sizes[stage]

    def _reset_game(self, env_index: int, x: int, y: int, heading: int) -> None:
        game, board, body = self.games[env_index], self.boards[env_index], self.bodies[env_index]
        game[rules.WIDTH], game[rules.HEIGHT] = self._get_board_size(env_index)
        rules.reset_game(game, board, body, self.stride, x, y, heading, self.np_random.random())

    def advance(self, actions: np.ndarray) -> Outcome:
        rewards = rules.step_games(
            self.games,
            self.boards,
            self.bodies,
            self.stride,
            actions.astype(np.int64),
            self.np_random.random(self.num_envs),
            self._steps_per_length,
            float(self.settings.starve_penalty),
        )
        info = self.get_info()
        if self._stage + 1 < len(self._stage_sizes):
            width, height = self._stage_sizes[self._stage]
            if ((info["cells"] == width * height) & (info["score"] >= width + height)).any():
                self._stage += 1
        return Outcome(rewards, info["hit_wall"] | info["hit_body"] | info["won"], info["starved"], info)

    def get_info(self) -> dict[str, np.ndarray]:
        games = self.games
        info = {name: games[:, rules.STATUS] == status for status, name in enumerate(END_REASONS, rules.HIT_WALL)}
        info["score"] = games[:, rules.LENGTH] - rules.START_LENGTH
        info["cells"] = games[:, rules.WIDTH] * games[:, rules.HEIGHT]
        return info

    def observe(self) -> np.ndarray:
        state = self.games, self.boards, self.bodies, self.stride
        if self.settings.observation == "grid":
            return observations.observe_grid(*state)
        if self.settings.observation == "classic":
            return observations.observe_classic(*state)
        if self.settings.observation == "relative":
            return observations.observe_relative(*state, observations.SIZES["relative"])
        return observations.observe_spatial(*state, self._steps_per_length)

    def get_body_positions(self, env_index: int) -> list[Point]:
        """Return the snake in environment `env_index` from tail to head, as (x, y) from the top left corner."""
        game = self.games[env_index]
        indices = np.arange(game[rules.TAIL_INDEX], game[rules.TAIL_INDEX] + game[rules.LENGTH])
        return [self._to_position(cell) for cell in self.bodies[env_index].take(indices, mode="wrap").tolist()]

    def get_food_position(self, env_index: int) -> Point:
        """Return the food in environment `env_index`, as (x, y) from the top left corner."""
        return self._to_position(int(self.games[env_index, rules.FOOD]))

    def _to_position(self, cell: int) -> Point:
        return cell % self.stride - 1, cell // self.stride - 1

    def render_frame(self, env_index: int) -> np.ndarray:
        game = self.games[env_index]
        return render_board(
            full_size=(self.settings.width, self.settings.height),
            active_size=(game[rules.WIDTH], game[rules.HEIGHT]),
            body=self.get_body_positions(env_index),
            food=self.get_food_position(env_index),
            has_collided=game[rules.STATUS] in (rules.HIT_WALL, rules.HIT_BODY),
        )
