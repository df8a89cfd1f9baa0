"""Renders a game of Snake as an RGB image."""

from itertools import pairwise

import numpy as np

type Point = tuple[int, int]

_WALL_COLOR, _BACKGROUND_COLOR, _FOOD_COLOR = (70, 76, 90), (22, 25, 32), (240, 84, 84)
_BODY_COLOR, _HEAD_COLOR, _COLLISION_COLOR = (64, 176, 112), (214, 255, 224), (255, 196, 64)
_TARGET_IMAGE_SIZE = 640


def render_board(
    full_size: tuple[int, int], active_size: tuple[int, int], body: list[Point], food: Point, has_collided: bool
) -> np.ndarray:
    """Return a uint8 image [height, width, 3] of a board of `full_size` cells, with `body` from tail to head.

    `active_size` is the board of the current curriculum stage. The rest is drawn as wall.
    """
    scale = min(max(_TARGET_IMAGE_SIZE // max(full_size), 3), 40)
    gap, border = max(scale // 8, 1), max(scale // 4, 2)
    image = np.empty((full_size[1] * scale + 2 * border, full_size[0] * scale + 2 * border, 3), np.uint8)
    image[:] = np.full_like(image[0], _WALL_COLOR)
    board = image[border : border + active_size[1] * scale, border : border + active_size[0] * scale]
    board[:] = np.full_like(board[0], _BACKGROUND_COLOR)

    def draw_segment(start: Point, end: Point, color: tuple[int, int, int]) -> None:
        (left, right), (top, bottom) = sorted((start[0], end[0])), sorted((start[1], end[1]))
        board[top * scale + gap : (bottom + 1) * scale - gap, left * scale + gap : (right + 1) * scale - gap] = color

    draw_segment(food, food, _FOOD_COLOR)
    # Only consecutive cells are joined, so that the path of a coiled body is visible.
    for start, end in pairwise(body):
        draw_segment(start, end, _BODY_COLOR)
    draw_segment(body[-1], body[-1], _COLLISION_COLOR if has_collided else _HEAD_COLOR)
    return image
