"""Runs windows without a display."""

from rlsuite.reporting.viewing.window import Window, pygame


def record_window_frames(monkeypatch, keys_by_frame):
    """Return a list that receives each frame's `(caption, curve)`. `keys_by_frame` names the keys to press."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frames, show_frame = [], Window.show_frame

    def record_frame(window, frame, caption, curve=None):
        if key := keys_by_frame.get(len(frames)):
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(key)))
        frames.append((caption, curve))
        return show_frame(window, frame, caption, curve)

    monkeypatch.setattr(Window, "show_frame", record_frame)
    return frames
