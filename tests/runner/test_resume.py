import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlsuite
from rlsuite.errors import InputError, TrainingError
from rlsuite.storage.checkpoints import CheckpointManager
from rlsuite.storage.files import read_progress
from rlsuite.storage.remote import RemoteStorage

SMALL_SNAKE = {"observation": "classic", "games": 2, "env.width": 6, "env.height": 6}
RUNS = {
    "ppo": ("knapsack_mask", {"env.N": 200, "solver_time": 0, "variant": "binary"}),
    "dqn": ("snake_dqn", {**SMALL_SNAKE, "replay_capacity": 3000}),
    "reinforce": ("knapsack_general", {"instances": 1, "num_envs": 32}),
    "maddpg": ("maddpg", {"episodes": 1, "learning_starts": 1000}),
}


def read_last_weights(run):
    return (run / "trials/seed-0/policy/last.safetensors").read_bytes()


def assert_metrics_are_contiguous(run, env_steps):
    steps = [row["env_steps"] for row in read_progress(run / "trials/seed-0")]
    events = EventAccumulator(str(run / "trials/seed-0")).Reload().Scalars("evaluation/score")
    assert steps == sorted(set(steps)) == [event.step for event in events]
    assert steps[-1] == env_steps


@pytest.mark.parametrize("algo", RUNS)
def test_moved_and_resumed_run_equals_an_uninterrupted_run(tmp_path, algo):
    name, settings = RUNS[algo]
    (first,) = rlsuite.train(name, out=tmp_path / "first", steps=4000, **settings)["trials"]
    (resumed,) = rlsuite.resume((tmp_path / "first").rename(moved := tmp_path / "moved on"), steps=3000)["trials"]
    assert resumed["env_steps"] >= first["env_steps"] + 3000
    assert resumed["train_seconds"] > first["train_seconds"]
    rlsuite.train(name, out=tmp_path / "uninterrupted", steps=resumed["env_steps"], **settings)
    assert read_last_weights(moved) == read_last_weights(tmp_path / "uninterrupted")
    assert_metrics_are_contiguous(moved, resumed["env_steps"])
    assert len(list(moved.glob("trials/*/checkpoint_*"))) <= 2


def test_resume_accepts_a_new_lr_without_the_original_items_file(tmp_path):
    (items := tmp_path / "items.csv").write_text("weight,value\n1,2\n3,4\n")
    rlsuite.train("knapsack_mask", out=(run := tmp_path / "run"), items=items, capacity=3)
    items.unlink()
    for settings, message in (({}, "give --time or --steps"), ({"steps": 1, "hidden": 8}, "cannot change")):
        with pytest.raises(InputError, match=message):
            rlsuite.resume(run, **settings)
    (trial,) = rlsuite.resume(run, steps=1024, lr=1e-5)["trials"]
    assert (trial["score"], trial["settings"]["lr"], read_progress(run / trial["folder"])[-1]["learner/lr"]) == (
        4,
        1e-5,
        1e-5,
    )


def test_divergence_fails_the_run_and_keeps_the_last_finite_policy(tmp_path):
    rlsuite.train("snake_dqn", out=tmp_path, steps=2000, **SMALL_SNAKE)
    finite_weights = read_last_weights(tmp_path)
    with pytest.raises(TrainingError, match=r"diverged at env_steps=.*reduce lr=1e\+30"):
        rlsuite.resume(tmp_path, steps=20_000, lr=1e30)
    assert read_last_weights(tmp_path) == finite_weights
    assert rlsuite.resume(tmp_path, lr=1e-3)["trials"][0]["status"] == "finished"


@pytest.mark.parametrize("seed_count", [1, 2], ids=["driver", "tune"])
@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_signalled_process_group_leaves_no_process_and_resumes(tmp_path, stop_signal, seed_count):
    settings = [f"{name}={value}" for name, value in (SMALL_SNAKE | {"seeds": seed_count}).items()]
    argv = [sys.executable, "-m", "rlsuite", "train", "snake_dqn", "--out", tmp_path, "--set", *settings]
    with psutil.Popen(argv, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not list(tmp_path.glob("trials/seed-0/checkpoint_*/trial.json")) or not read_progress(
            tmp_path / "trials/seed-0"
        ):
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(InputError, match="still training"):
            rlsuite.resume(tmp_path)
        descendants = process.children(recursive=True)
        assert any(descendant.name() == "raylet" for descendant in descendants) == (seed_count > 1)
        # `timeout` signals its child, and then the group.
        process.send_signal(stop_signal)
        os.killpg(process.pid, stop_signal)
        message = process.stderr.read()
    if stop_signal == signal.SIGKILL:
        # Ray's two agents would go on calling their dead head for a minute.
        for agent in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                if agent.name().endswith("Agent"):
                    agent.kill()
    survivors = psutil.wait_procs(descendants, timeout=20)[1]
    assert [survivor for survivor in survivors if survivor.status() != psutil.STATUS_ZOMBIE] == []
    trial = json.loads((tmp_path / "summary.json").read_text())["trials"][0]
    checkpoint_steps = CheckpointManager(RemoteStorage(tmp_path), trial["folder"]).find_latest()[1].env_steps
    if stop_signal == signal.SIGTERM:
        assert (process.returncode, trial["status"], checkpoint_steps) == (130, "interrupted", trial["env_steps"])
        assert "rlsuite resume" in message
    assert rlsuite.load_policy(tmp_path).act(np.zeros(11)) in range(3)
    trial = rlsuite.resume(tmp_path, steps=512)["trials"][0]
    assert trial["env_steps"] == checkpoint_steps + 512
    assert_metrics_are_contiguous(tmp_path, checkpoint_steps + 512)
