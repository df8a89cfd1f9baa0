import csv
import json

import pytest
from experiment_helpers import build_learner, train_learner
from PIL import Image
from window_helpers import record_window_frames

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.envs.snake.settings import END_REASONS
from rlsuite.errors import InputError
from rlsuite.experiments.snake_dqn import SnakeDQN
from rlsuite.reporting.viewing.settings import WatchSettings
from rlsuite.reporting.viewing.watch import watch_policy


@pytest.fixture(scope="module")
def run_directory(ray_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("snake")
    rlsuite.train("snake_dqn", out=directory, observation="classic", steps=600_000, games=30)
    return directory


def test_run_learns_logs_end_reasons_and_is_scored_on_full_board(run_directory):
    (trial,) = json.loads((run_directory / "summary.json").read_text())["trials"]
    assert trial["score"] > 15
    assert sum(trial[name] for name in END_REASONS) == pytest.approx(1)
    rows = list(csv.DictReader((run_directory / trial["folder"] / "progress.csv").read_text().splitlines()))
    assert all(rows[-1][f"episode/{name}"] for name in ("score", "record", "hit_wall", "hit_body", "starved"))
    assert "curriculum" not in rlsuite.load_policy(run_directory).env_config


def test_tensorflow_learns_from_relative_observations():
    experiment = SnakeDQN.from_settings({"framework": "tf2", "observation": "relative", "games": 30})
    learner, collector = build_learner(experiment)
    untrained_score = experiment.evaluate(learner.policy.select_greedy_actions, TEST_SEED, final=True)["score"]
    train_learner(learner, collector, 300_000)
    score = experiment.evaluate(learner.policy.select_greedy_actions, TEST_SEED, final=True)["score"]
    assert untrained_score < 10 < score


def test_watch_writes_animated_gif(run_directory, run_cli, tmp_path):
    result = run_cli("watch", run_directory, "--gif", "my game.gif", "--frames", "12")
    assert result.returncode == 0, result.stderr
    with Image.open(tmp_path / "my game.gif") as gif:
        assert (gif.n_frames, gif.size) == (12, (650, 490))


def test_live_window_shows_steps_and_score_curve_until_escape(run_directory, monkeypatch):
    frames = record_window_frames(monkeypatch, {3: "escape"})
    watch_policy(run_directory, WatchSettings(live=True, fps=50))
    assert [caption.split("   ")[0] for caption, _ in frames] == ["Step 0", "Step 1", "Step 2", "Step 3"]
    _, curve = frames[-1]
    assert curve[-1, 0] >= 600_000


def test_watch_rejects_environment_without_rendering():
    with pytest.raises(InputError, match="Knapsack-v0 does not render"):
        rlsuite.train("knapsack_mask", watch=True)
