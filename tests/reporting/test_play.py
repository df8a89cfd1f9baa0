from collections import deque

from window_helpers import record_window_frames

from rlsuite.envs.snake import rules
from rlsuite.reporting.viewing.play import play_snake, select_next_action
from rlsuite.reporting.viewing.settings import PlaySettings

LEFT, FORWARD, RIGHT = range(3)


def test_requested_headings_map_to_turns_and_default_to_forward():
    assert select_next_action(rules.RIGHT, deque()) == FORWARD
    assert select_next_action(rules.RIGHT, deque([rules.LEFT, rules.RIGHT])) == FORWARD
    requested_headings = deque([rules.UP, rules.LEFT])
    assert [select_next_action(heading, requested_headings) for heading in (rules.RIGHT, rules.UP)] == [LEFT, LEFT]
    assert select_next_action(rules.LEFT, deque([rules.UP])) == RIGHT


def test_game_turns_collides_and_restarts_on_key_presses(monkeypatch):
    frames = record_window_frames(monkeypatch, {2: "up", 20: "space", 22: "escape"})
    play_snake(PlaySettings(fps=1000, seed=0))
    # Two steps to the right, then 12 rows up and into the wall.
    assert [index for index, (caption, _) in enumerate(frames) if "hit wall" in caption] == list(range(15, 21))
