"""Snake's observations, compiled with Numba. `rules.py` describes the arguments `games`, `boards` and `bodies`.

`grid` is the board itself. In the others, every feature is in [-1, 1]. `spatial` looks one move ahead, with a flood
fill of the region that each action enters.
"""

import numpy as np

from rlsuite.core.jit import compile_function
from rlsuite.envs.snake.rules import (
    FOOD,
    FREE,
    HEAD,
    HEADING,
    HEIGHT,
    LENGTH,
    RUNNING,
    STARVED,
    STATUS,
    STEPS_SINCE_FOOD,
    TAIL_INDEX,
    WALL,
    WIDTH,
    get_cell_offset,
    get_starvation_timeout,
)

_WINDOW_RADIUS = 2
_WINDOW_SIZE = (2 * _WINDOW_RADIUS + 1) ** 2
_CLASSIC_SIZE, _RELATIVE_SIZE, _GLOBAL_SIZE, _ACTION_SIZE = 11, 7, 6, 8
_SPATIAL_SIZE = _RELATIVE_SIZE + _GLOBAL_SIZE + 3 * _ACTION_SIZE + _WINDOW_SIZE
SIZES = {"classic": _CLASSIC_SIZE, "relative": _RELATIVE_SIZE, "spatial": _SPATIAL_SIZE}
GRID_CHANNELS = 4
_FIRST_REGION_LABEL = WALL + 1
_SOFTSIGN_SCALE = 8


@compile_function(inline="always")
def _is_collision(game: np.ndarray, board: np.ndarray, body: np.ndarray, cell: int) -> bool:
    return board[cell] != FREE and cell != body[game[TAIL_INDEX]]


@compile_function(inline="always")
def _to_egocentric(game: np.ndarray, cell: int, stride: int) -> tuple[int, int]:
    """Return the position of `cell` relative to the head, as (ahead, right)."""
    east, south = cell % stride - game[HEAD] % stride, cell // stride - game[HEAD] // stride
    return (-south, east, south, -east)[game[HEADING]], (east, south, -east, -south)[game[HEADING]]


@compile_function(inline="always")
def _apply_softsign(cell_count: float) -> float:
    """Map `cell_count` into (-1, 1)."""
    return cell_count / (abs(cell_count) + _SOFTSIGN_SCALE)


@compile_function()
def observe_grid(games: np.ndarray, boards: np.ndarray, bodies: np.ndarray, stride: int) -> np.ndarray:
    """Return uint8 images [env, height + 2, width + 2, 4] of the board with its walls.

    The channels are obstacles, the head, the segment behind the head, and the food. A wall is 255, and the body
    rises from 128 at the tail to 255 at the head.
    """
    pixels = np.zeros((len(games), boards.shape[1], GRID_CHANNELS), np.uint8)
    for env_index in range(len(games)):
        game, image, body = games[env_index], pixels[env_index], bodies[env_index]
        for cell in range(boards.shape[1]):
            image[cell, 0] = 255 * (boards[env_index, cell] == WALL)
        for segment in range(game[LENGTH]):
            image[body[(game[TAIL_INDEX] + segment) % len(body)], 0] = 128 + 127 * segment // (game[LENGTH] - 1)
        image[game[HEAD], 1] = image[body[(game[TAIL_INDEX] + game[LENGTH] - 2) % len(body)], 2] = 255
        image[game[FOOD], 3] = 255
    return pixels.reshape(len(games), -1, stride, GRID_CHANNELS)


@compile_function()
def observe_classic(games: np.ndarray, boards: np.ndarray, bodies: np.ndarray, stride: int) -> np.ndarray:
    """Return [env, 11]: danger left, ahead and right; the heading and the food's direction (up, right, down, left)."""
    features = np.zeros((len(games), _CLASSIC_SIZE), np.float32)
    for env_index in range(len(games)):
        game, row = games[env_index], features[env_index]
        for action in range(3):
            target = game[HEAD] + get_cell_offset(game[HEADING] + action - 1, stride)
            row[action] = _is_collision(game, boards[env_index], bodies[env_index], target)
        row[3 + game[HEADING]] = 1
        east, south = game[FOOD] % stride - game[HEAD] % stride, game[FOOD] // stride - game[HEAD] // stride
        row[7], row[8], row[9], row[10] = south < 0, east > 0, south > 0, east < 0
    return features


@compile_function()
def observe_relative(games: np.ndarray, boards: np.ndarray, bodies: np.ndarray, stride: int, size: int) -> np.ndarray:
    """Return [env, size]: danger left, ahead and right; food left, ahead, right and behind; then zero padding."""
    features = np.zeros((len(games), size), np.float32)
    features[:, :3] = observe_classic(games, boards, bodies, stride)[:, :3]
    for env_index in range(len(games)):
        ahead, right = _to_egocentric(games[env_index], games[env_index, FOOD], stride)
        row = features[env_index]
        row[3], row[4], row[5], row[6] = right < 0, ahead > 0, right > 0, ahead < 0
    return features


@compile_function()
def observe_spatial(
    games: np.ndarray, boards: np.ndarray, bodies: np.ndarray, stride: int, steps_per_length: int
) -> np.ndarray:
    """Return [env, 62]: the relative features, six global ones, eight per action, and the cells around the head."""
    features = observe_relative(games, boards, bodies, stride, _SPATIAL_SIZE)
    regions, stack = np.empty_like(boards[0]), np.empty(boards.shape[1], np.int32)
    for env_index in range(len(games)):
        game, board, body = games[env_index], boards[env_index], bodies[env_index]
        extra_features = features[env_index, _RELATIVE_SIZE:]
        # A terminal state is never bootstrapped, and skipping it saves most of an evaluation's time.
        if game[STATUS] != RUNNING and game[STATUS] != STARVED:
            continue
        for start, cell in ((0, game[FOOD]), (2, np.int64(body[game[TAIL_INDEX]]))):
            ahead, right = _to_egocentric(game, cell, stride)
            extra_features[start], extra_features[start + 1] = _apply_softsign(ahead), _apply_softsign(right)
        extra_features[4] = game[LENGTH] / (game[WIDTH] * game[HEIGHT])
        extra_features[5] = game[STEPS_SINCE_FOOD] / get_starvation_timeout(game, steps_per_length)
        _write_action_features(game, board, body, stride, regions, stack, extra_features[_GLOBAL_SIZE:])
        _write_window_features(game, board, stride, extra_features[_GLOBAL_SIZE + 3 * _ACTION_SIZE :])
    return features


@compile_function()
def _write_action_features(
    game: np.ndarray,
    board: np.ndarray,
    body: np.ndarray,
    stride: int,
    regions: np.ndarray,
    stack: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write, per action, three features of the ray in its direction and five of the connected region that it enters.

    `regions` and `stack` [cell] are scratch buffers.
    """
    for cell in range(len(board)):
        regions[cell] = board[cell]
    tail = body[game[TAIL_INDEX]]
    regions[tail] = FREE
    free_count = game[WIDTH] * game[HEIGHT] - game[LENGTH] + 1
    for action in range(3):
        step = get_cell_offset(game[HEADING] + action - 1, stride)
        target, start = game[HEAD] + step, action * _ACTION_SIZE
        if _is_collision(game, board, body, target):
            continue
        distance = 1
        while board[target + distance * step] == FREE:
            distance += 1
        features[start] = _apply_softsign(distance)
        features[start + 1] = board[target + distance * step] == WALL
        features[start + 2] = _is_local_cut_vertex(board, target, step, get_cell_offset(game[HEADING] + action, stride))
        if regions[target] != FREE:
            source = (regions[target] - _FIRST_REGION_LABEL) * _ACTION_SIZE
            for entry in range(3, _ACTION_SIZE):
                features[start + entry] = features[source + entry]
            continue
        region = _FIRST_REGION_LABEL + action
        area = _flood_fill(regions, stack, target, region, stride)
        delay = _count_steps_until_open(game, body, regions, region, stride)
        features[start + 3] = area / free_count
        features[start + 4] = _apply_softsign(area)
        features[start + 5] = regions[tail] == region
        features[start + 6] = (area - delay) / (area + delay)
        features[start + 7] = regions[game[FOOD]] == region


@compile_function(inline="always")
def _is_local_cut_vertex(board: np.ndarray, cell: int, ahead: int, right: int) -> bool:
    """Whether occupying `cell` disconnects its free neighbors from each other within its 3x3 neighborhood."""
    left_free, ahead_free = board[cell - right] == FREE, board[cell + ahead] == FREE
    right_free = board[cell + right] == FREE
    left_connected = left_free and ahead_free and board[cell + ahead - right] == FREE
    right_connected = right_free and ahead_free and board[cell + ahead + right] == FREE
    return int(left_free) + int(ahead_free) + int(right_free) - int(left_connected) - int(right_connected) > 1


@compile_function()
def _flood_fill(regions: np.ndarray, stack: np.ndarray, start: int, region: int, stride: int) -> int:
    """Label the free cells connected to `start` with `region` by scanline flood fill, and return their count."""
    stack[0], stack_size, area = start, 1, 0
    while stack_size:
        stack_size -= 1
        cell = stack[stack_size]
        if regions[cell] != FREE:
            continue
        while regions[cell - 1] == FREE:
            cell -= 1
        free_above = free_below = False
        while regions[cell] == FREE:
            regions[cell] = region
            above, below = regions[cell - stride] == FREE, regions[cell + stride] == FREE
            if above and not free_above:
                stack[stack_size] = cell - stride
                stack_size += 1
            if below and not free_below:
                stack[stack_size] = cell + stride
                stack_size += 1
            free_above, free_below, area, cell = above, below, area + 1, cell + 1
    return area


@compile_function()
def _count_steps_until_open(game: np.ndarray, body: np.ndarray, regions: np.ndarray, region: int, stride: int) -> int:
    """Return the steps until the first body segment adjacent to `region` vacates its cell."""
    for delay in range(game[LENGTH]):
        cell = body[(game[TAIL_INDEX] + delay) % len(body)]
        for step in (0, -1, 1, -stride, stride):
            if regions[cell + step] == region:
                return delay
    return game[LENGTH]


@compile_function()
def _write_window_features(game: np.ndarray, board: np.ndarray, stride: int, features: np.ndarray) -> None:
    """Write the occupancy of a square window that is centered one step ahead and rotated with the heading."""
    heading, index = game[HEADING], 0
    forward_x, forward_y = (0, 1, 0, -1)[heading], (-1, 0, 1, 0)[heading]
    head_y, head_x = divmod(game[HEAD], stride)
    for ahead in range(1 - _WINDOW_RADIUS, 2 + _WINDOW_RADIUS):
        for right in range(-_WINDOW_RADIUS, _WINDOW_RADIUS + 1):
            x, y = head_x + ahead * forward_x - right * forward_y, head_y + ahead * forward_y + right * forward_x
            is_on_board = 1 <= x <= game[WIDTH] and 1 <= y <= game[HEIGHT]
            features[index] = not is_on_board or board[y * stride + x] != FREE
            index += 1
