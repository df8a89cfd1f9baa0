"""A trained policy's episodes, in a window or as a GIF, for any environment that renders."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from rlsuite.core.process import prepare_process
from rlsuite.envs import make_renderable_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.animation import encode_gif, render_episode
from rlsuite.policy import TrainedPolicy, load_policy
from rlsuite.reporting.viewing.env_code import prepare_env_code
from rlsuite.reporting.viewing.settings import WatchSettings
from rlsuite.reporting.viewing.window import Window
from rlsuite.storage.files import read_progress, write_output
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.ranking import find_best_trial
from rlsuite.storage.run_directory import SUMMARY_FILE, RunDirectory

_RELOAD_INTERVAL_SECONDS = 1
_EPISODE_PAUSE_SECONDS = 1
_POLL_INTERVAL_SECONDS = 0.2


def watch_policy(run: Path, settings: WatchSettings) -> None:
    if settings.gif and settings.gif.expanduser().is_dir():
        raise InputError(f"--gif takes a file name, and {settings.gif} is a directory")
    prepare_process(threads=1)
    if settings.live:
        _wait_for_policy(run)
    policy = load_policy(run, "last" if settings.last or settings.live else "best", trust_code=settings.trust_code)
    prepare_env_code(policy, settings.trust_code)
    with make_renderable_env(policy.env, policy.env_config) as env:
        env.reset(seed=settings.seed)
        if settings.gif:
            _write_gif(settings.gif.expanduser(), render_episode(env, policy.select_actions, settings.speed), settings)
        else:
            _show_episodes(env, policy, settings)


def _write_gif(path: Path, frames: Iterator[tuple[np.ndarray, str]], settings: WatchSettings) -> None:
    captions = []

    def iterate_images() -> Iterator[Image.Image]:
        for frame, caption in islice(frames, settings.frames):
            captions.append(caption)
            yield Image.fromarray(frame)

    write_output(path, encode_gif(iterate_images(), settings.fps))
    print(f"Wrote {len(captions)} frames to {path}. The last shows: {captions[-1]}")


def _show_episodes(env: BatchedEnv, policy: TrainedPolicy, settings: WatchSettings) -> None:
    curve, load_time = None, 0.0
    with Window(f"rlsuite: {policy.env}", settings.fps) as window:
        while window.is_open:
            for frame, caption in render_episode(env, policy.select_actions, settings.speed):
                if settings.live and time.monotonic() - load_time > _RELOAD_INTERVAL_SECONDS:
                    policy.load_weights("last")
                    curve, load_time = _read_score_curve(policy.trial_directory), time.monotonic()
                window.show_frame(frame, caption, curve)
                if not window.is_open:
                    return
            for _ in range(round(_EPISODE_PAUSE_SECONDS * settings.fps)):
                window.show_frame(frame, caption, curve)


def _wait_for_policy(path: Path) -> None:
    while (path.expanduser() / SUMMARY_FILE).exists():
        run = RunDirectory(path)
        best = find_best_trial(run.trials)
        is_training = any(trial.status in ("waiting", "running") for trial in run.trials)
        if not is_training or (best and PolicyDirectory(run.path / best.folder).get_weights_path("last").exists()):
            return
        time.sleep(_POLL_INTERVAL_SECONDS)


def _read_score_curve(trial_directory: Path) -> np.ndarray:
    """Return rows of (steps, training score)."""
    rows = read_progress(trial_directory)
    points = ((row["env_steps"], row.get("episode/score", row.get("episode/return"))) for row in rows)
    return np.array([point for point in points if point[1] is not None], float)
