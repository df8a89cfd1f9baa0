import time
from functools import partial

import numpy as np
from fake_envs import StepCounter

from rlsuite.core.terminal import show_status
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.evaluation.episodes import run_episodes


def test_status_lines_show_evaluation_progress_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr("rlsuite.core.terminal._LOG_INTERVAL_SECONDS", 0.01)
    with show_status("evaluation"):
        run_episodes(vectorize_env(partial(StepCounter, 3), 2), lambda _, state, __: (np.zeros(2, int), state), 0)
        for _ in range(6000):
            if is_shown := "evaluation: 2 episodes done, 6 steps" in capsys.readouterr().err:
                break
            time.sleep(0.01)
    assert is_shown
