"""Snake at the keyboard."""

from collections import deque

from rlsuite.envs.snake import rules
from rlsuite.envs.snake.env import Snake
from rlsuite.envs.snake.settings import END_REASONS
from rlsuite.reporting.viewing.settings import PlaySettings
from rlsuite.reporting.viewing.window import Window

_HEADINGS = {"up": rules.UP, "right": rules.RIGHT, "down": rules.DOWN, "left": rules.LEFT}
_HEADINGS |= dict(zip("wdsa", _HEADINGS.values(), strict=True))
_FORWARD = 1


def select_next_action(heading: int, requested_headings: deque[int]) -> int:
    """Return the action for the first queued heading that is a turn. Later ones stay queued, for a U-turn."""
    while requested_headings:
        if (turn := (requested_headings.popleft() - heading) % 4) % 2:
            return 2 if turn == 1 else 0
    return _FORWARD


def play_snake(settings: PlaySettings) -> None:
    env = Snake(1, {"width": settings.width, "height": settings.height, "observation": "classic"})
    env.reset(seed=settings.seed)
    requested_headings: deque[int] = deque(maxlen=3)
    score = high_score = 0
    end_reason = ""
    with Window("rlsuite: Snake", settings.fps) as window:
        while window.is_open:
            hint = f"{end_reason}: space plays again" if end_reason else "arrows or WASD steer"
            keys = window.show_frame(env.render_frame(0), f"Score {score}   Record {high_score}   {hint}")
            if not end_reason:
                requested_headings.extend(_HEADINGS[key] for key in keys if key in _HEADINGS)
                *_, info = env.step([select_next_action(env.games[0, rules.HEADING], requested_headings)])
                score = int(info["score"][0])
                high_score = max(high_score, score)
                end_reason = next((name.replace("_", " ") for name in END_REASONS if info[name][0]), "")
            elif "space" in keys:
                env.reset()
                requested_headings.clear()
                score, end_reason = 0, ""
    print(f"Record: {high_score}")
