"""The dynamics of Snake, compiled with Numba.

`games` [env, FIELD_COUNT] holds each game's scalars.
`boards` [env, cell] holds flattened grids of width `stride` with a wall border, so a move needs no bounds check.
`bodies` [env, max_length] holds ring buffers of cell indices, from the tail at `TAIL_INDEX` to the head.
"""

import numpy as np

from rlsuite.core.jit import compile_function

HEAD, HEADING, TAIL_INDEX, LENGTH, FOOD, STEPS_SINCE_FOOD, WIDTH, HEIGHT, STATUS = range(9)
FIELD_COUNT = 9
RUNNING, HIT_WALL, HIT_BODY, STARVED, WON = range(5)
FREE, BODY, WALL = range(3)
UP, RIGHT, DOWN, LEFT = range(4)
START_LENGTH = 3
FOOD_REWARD, COLLISION_REWARD = 10.0, -10.0


@compile_function(inline="always")
def get_cell_offset(heading: int, stride: int) -> int:
    """Return the change in the cell index for one step in direction `heading`, which is clockwise and modulo 4."""
    return (-stride, 1, stride, -1)[heading & 3]


@compile_function()
def spawn_food(game: np.ndarray, board: np.ndarray, food_sample: float) -> None:
    """Put the food on the free cell that `food_sample`, uniform in [0, 1), selects."""
    cells_to_skip = int(food_sample * (game[WIDTH] * game[HEIGHT] - game[LENGTH]))
    for cell in range(len(board)):
        if board[cell] == FREE:
            if cells_to_skip == 0:
                game[FOOD] = cell
                return
            cells_to_skip -= 1


@compile_function()
def reset_game(
    game: np.ndarray, board: np.ndarray, body: np.ndarray, stride: int, x: int, y: int, heading: int, food_sample: float
) -> None:
    """Start a game on a board of `game[WIDTH]` by `game[HEIGHT]`, with the head at the 1-based position (x, y)."""
    board[:] = WALL
    for row in range(1, game[HEIGHT] + 1):
        board[row * stride + 1 : row * stride + 1 + game[WIDTH]] = FREE
    game[HEAD], game[HEADING], game[LENGTH] = y * stride + x, heading, START_LENGTH
    game[TAIL_INDEX] = game[STEPS_SINCE_FOOD] = 0
    game[STATUS] = RUNNING
    for index in range(START_LENGTH):
        body[index] = game[HEAD] - (START_LENGTH - 1 - index) * get_cell_offset(heading, stride)
        board[body[index]] = BODY
    spawn_food(game, board, food_sample)


@compile_function(inline="always")
def get_starvation_timeout(game: np.ndarray, steps_per_length: int) -> int:
    """Return the steps without food after which the episode is truncated. `steps_per_length=0` means the cell count."""
    return steps_per_length * game[LENGTH] if steps_per_length else game[WIDTH] * game[HEIGHT]


@compile_function()
def step_games(
    games: np.ndarray,
    boards: np.ndarray,
    bodies: np.ndarray,
    stride: int,
    actions: np.ndarray,
    food_samples: np.ndarray,
    steps_per_length: int,
    starve_penalty: float,
) -> np.ndarray:
    """Apply `actions` [env] in every running game, and return the rewards [env]. `food_samples` is [env] too."""
    rewards = np.zeros(len(games))
    for env_index in range(len(games)):
        game, board, body = games[env_index], boards[env_index], bodies[env_index]
        if game[STATUS] != RUNNING:
            continue
        heading = (game[HEADING] + actions[env_index] - 1) & 3
        target, tail = game[HEAD] + get_cell_offset(heading, stride), body[game[TAIL_INDEX]]
        # The tail vacates its cell in the same step, so moving there is no collision.
        if board[target] != FREE and target != tail:
            game[STATUS] = HIT_WALL if board[target] == WALL else HIT_BODY
            rewards[env_index] = COLLISION_REWARD
            continue
        body[(game[TAIL_INDEX] + game[LENGTH]) % len(body)] = game[HEAD] = target
        game[HEADING] = heading
        if target == game[FOOD]:
            board[target], rewards[env_index], game[STEPS_SINCE_FOOD] = BODY, FOOD_REWARD, 0
            game[LENGTH] += 1
            if game[LENGTH] == game[WIDTH] * game[HEIGHT]:
                game[STATUS] = WON
            else:
                spawn_food(game, board, food_samples[env_index])
        else:
            board[tail] = FREE
            board[target] = BODY
            game[TAIL_INDEX] = (game[TAIL_INDEX] + 1) % len(body)
            game[STEPS_SINCE_FOOD] += 1
            if game[STEPS_SINCE_FOOD] >= get_starvation_timeout(game, steps_per_length):
                game[STATUS], rewards[env_index] = STARVED, starve_penalty
    return rewards
