"""Counts the work of a running evaluation for display, without a parameter in every `Experiment.evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class EvaluationProgress:
    step_count: int = 0
    episode_count: int = 0

    def format_status(self, activity: str) -> str:
        if not self.step_count:
            return activity
        return f"{activity}: {self.episode_count:,} episodes done, {self.step_count:,} steps"


_active_progress: ContextVar[EvaluationProgress | None] = ContextVar("active_progress", default=None)


@contextmanager
def track_progress(progress: EvaluationProgress) -> Iterator[None]:
    """Add the evaluation episodes that run inside this block to `progress`."""
    with _active_progress.set(progress):
        yield


def record_progress(step_count: int, episode_count: int) -> None:
    if progress := _active_progress.get():
        progress.step_count += step_count
        progress.episode_count += episode_count
