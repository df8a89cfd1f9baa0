"""Draws circles and rectangles into an RGB image. World coordinates have their origin at the center and y upwards."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

type Color = tuple[int, int, int]

BACKGROUND, GRAY, WHITE = (22, 25, 32), (110, 118, 134), (225, 229, 235)
BLUE, GREEN, RED, YELLOW = (88, 140, 240), (64, 176, 112), (240, 84, 84), (255, 196, 64)
_IMAGE_WIDTH = 480
# Pillow's shapes are not antialiased, so they are drawn at a higher resolution and downsampled.
_SUPERSAMPLING = 2


class Canvas:
    """Shows x in [-half_width, half_width] and y in [-half_height, half_height]."""

    def __init__(self, half_width: float, half_height: float, background: Color = BACKGROUND) -> None:
        width = _SUPERSAMPLING * _IMAGE_WIDTH
        self._top_left = np.array([-half_width, half_height])
        self._scale = width / (2 * half_width)
        self._image = Image.new("RGB", (width, round(2 * half_height * self._scale)), background)
        self._draw = ImageDraw.Draw(self._image)

    def draw_circle(self, center: ArrayLike, radius: float, color: Color, filled: bool = True) -> None:
        self._draw.ellipse(self._get_pixel_bounds(center, radius), color if filled else None, color, 2 * _SUPERSAMPLING)

    def draw_rectangle(self, center: ArrayLike, half_size: tuple[float, float], color: Color) -> None:
        self._draw.rectangle(self._get_pixel_bounds(center, half_size), color)

    def to_array(self) -> np.ndarray:
        """Return the uint8 image [height, width, 3]."""
        return np.array(self._image.reduce(_SUPERSAMPLING))

    def _get_pixel_bounds(self, center: ArrayLike, half_size: ArrayLike) -> list[float]:
        offset = (np.asarray(center) - self._top_left) * (1, -1)
        return [*(offset - half_size) * self._scale, *(offset + half_size) * self._scale]
