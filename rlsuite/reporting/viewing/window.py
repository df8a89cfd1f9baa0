"""A window that shows frames at a fixed rate and reports key presses."""

import os
from typing import Self

import numpy as np

from rlsuite.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

_BACKGROUND, _TEXT, _LINE = (14, 16, 21), (225, 229, 235), (64, 176, 112)
_CAPTION_HEIGHT, _CURVE_HEIGHT, _MARGIN = 34, 150, 10
_MIN_WIDTH = 480


def validate_display() -> None:
    try:
        pygame.display.init()
    except pygame.error as error:
        raise InputError(f"cannot open a window: {error}") from None
    # Without a screen SDL falls back to a driver that shows nothing, and the user would wait indefinitely.
    if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
        raise InputError("there is no display to open a window on; `rlsuite watch RUN --gif FILE` needs none")


class Window:
    def __init__(self, title: str, fps: float) -> None:
        validate_display()
        pygame.font.init()
        pygame.display.set_caption(title)
        self.is_open = True
        self._fps, self._clock, self._font = fps, pygame.time.Clock(), pygame.font.Font(None, 24)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pygame.quit()

    def show_frame(self, frame: np.ndarray, caption: str, curve: np.ndarray | None = None) -> list[str]:
        """Show one frame, with rows of (steps, score) plotted below it. Return the keys pressed since the last."""
        bottom = _CAPTION_HEIGHT + frame.shape[0]
        size = max(frame.shape[1], _MIN_WIDTH), bottom + (0 if curve is None else _CURVE_HEIGHT)
        screen = pygame.display.get_surface()
        if screen is None or screen.size != size:
            screen = pygame.display.set_mode(size)
        screen.fill(_BACKGROUND)
        self._draw_text(screen, caption, 0)
        screen.blit(
            pygame.surfarray.make_surface(frame.swapaxes(0, 1)), ((size[0] - frame.shape[1]) // 2, _CAPTION_HEIGHT)
        )
        if curve is not None and len(curve) > 1:
            self._draw_curve(screen, curve, bottom)
        pygame.display.flip()
        self._clock.tick(self._fps)

        events = pygame.event.get()
        keys = [pygame.key.name(event.key) for event in events if event.type == pygame.KEYDOWN]
        if "escape" in keys or any(event.type == pygame.QUIT for event in events):
            self.is_open = False
        return keys

    def _draw_text(self, screen: pygame.Surface, text: str, top: int) -> None:
        screen.blit(self._font.render(text, True, _TEXT), (_MARGIN, top + _MARGIN))

    def _draw_curve(self, screen: pygame.Surface, curve: np.ndarray, top: int) -> None:
        low, high = np.minimum(curve.min(0), 0), curve.max(0)
        self._draw_text(
            screen, f"Training score {curve[-1, 1]:.1f} (highest {high[1]:.1f}) at {high[0]:,.0f} steps", top
        )
        area = screen.width - 2 * _MARGIN, -(_CURVE_HEIGHT - _CAPTION_HEIGHT - _MARGIN)
        points = (curve - low) / np.maximum(high - low, 1e-9) * area + (_MARGIN, screen.height - _MARGIN)
        pygame.draw.lines(screen, _LINE, False, points.tolist(), 2)
