"""Snake's reference policies. Their games last up to 160,000 steps on the default board, so the loop is compiled."""

import numpy as np

from rlsuite.core.jit import compile_function
from rlsuite.envs.snake import rules
from rlsuite.envs.snake.env import Snake
from rlsuite.envs.snake.observations import SIZES, observe_relative, observe_spatial
from rlsuite.envs.snake.rendering import Point

SEEK_FOOD, FOLLOW_TAIL, HAMILTONIAN_CYCLE = "seek_food", "follow_tail", "hamiltonian_cycle"
_RELATIVE_SIZE = SIZES["relative"]
_HEADINGS = {(0, -1): rules.UP, (1, 0): rules.RIGHT, (0, 1): rules.DOWN, (-1, 0): rules.LEFT}
# Python handles a signal only between two calls of compiled code.
_STEPS_PER_CALL = 1000


def list_baselines(env: Snake) -> list[str]:
    """Return the rule for the observations of `env`, and the cycle unless the cell count is odd, where none exists."""
    settings = env.settings
    rule = FOLLOW_TAIL if settings.observation in ("spatial", "grid") else SEEK_FOOD
    return [rule] if settings.width * settings.height % 2 else [rule, HAMILTONIAN_CYCLE]


def play_baseline(env: Snake, name: str, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Play the games of `seed`, with the food that `env.step` would draw. Return their final info and step counts."""
    env.reset(seed=seed)
    headings = _compute_cycle_headings(env) if name == HAMILTONIAN_CYCLE else np.empty(0, np.int64)
    state, step_counts = (env.games, env.boards, env.bodies, env.stride), np.zeros(env.num_envs, np.int64)
    steps_per_length = env.settings.starve_per_length or 0
    while (env.games[:, rules.STATUS] == rules.RUNNING).any():
        _advance_games(*state, steps_per_length, env.np_random, headings, name == FOLLOW_TAIL, step_counts)
    return env.get_info(), step_counts


def build_cycle(width: int, height: int) -> list[Point]:
    """Return every cell once: back and forth along the rows, and then back to the start along the first column."""
    if height % 2:
        return [(x, y) for y, x in build_cycle(height, width)]
    rows = [(x if y % 2 == 0 else width - x, y) for y in range(height) for x in range(1, width)]
    return rows + [(0, y) for y in reversed(range(height))]


def _compute_cycle_headings(env: Snake) -> np.ndarray:
    """Return [cell]: the heading from each cell of `env.boards` to the next one on the cycle."""
    cycle, (*_, neck, head) = build_cycle(env.settings.width, env.settings.height), env.get_body_positions(0)
    if cycle[cycle.index(neck) - 1] == head:
        cycle.reverse()
    headings = np.zeros(env.boards.shape[1], np.int64)
    for (x, y), (next_x, next_y) in zip(cycle, cycle[1:] + cycle[:1], strict=True):
        headings[(y + 1) * env.stride + x + 1] = _HEADINGS[next_x - x, next_y - y]
    return headings


@compile_function()
def select_rule_action(features: np.ndarray) -> int:
    """Avoid a collision and turn to the food. In `spatial` features, a reachable tail and the area come first."""
    best_action, best_score = 0, -np.inf
    for action in range(3):
        score = -100.0 * features[action] + features[3 + action]
        if len(features) > _RELATIVE_SIZE:
            is_cut_vertex, area_share, _, reaches_tail = features[15 + 8 * action : 19 + 8 * action]
            score += 10 * reaches_tail + 3 * area_share - 0.5 * is_cut_vertex
        if score > best_score:
            best_action, best_score = action, score
    return best_action


@compile_function()
def _advance_games(
    games: np.ndarray,
    boards: np.ndarray,
    bodies: np.ndarray,
    stride: int,
    steps_per_length: int,
    rng: np.random.Generator,
    headings: np.ndarray,
    is_spatial: bool,
    step_counts: np.ndarray,
) -> None:
    """Follow `headings` [cell], or the rule if that is empty, and add each game's steps to `step_counts` [env]."""
    actions = np.zeros(len(games), np.int64)
    for _ in range(_STEPS_PER_CALL):
        if len(headings):
            for index in range(len(games)):
                actions[index] = (headings[games[index, rules.HEAD]] - games[index, rules.HEADING] + 1) & 3
        else:
            features = (
                observe_spatial(games, boards, bodies, stride, steps_per_length)
                if is_spatial
                else observe_relative(games, boards, bodies, stride, _RELATIVE_SIZE)
            )
            for index in range(len(games)):
                actions[index] = select_rule_action(features[index])
        for index in range(len(games)):
            step_counts[index] += games[index, rules.STATUS] == rules.RUNNING
        rules.step_games(games, boards, bodies, stride, actions, rng.random(len(games)), steps_per_length, 0.0)
