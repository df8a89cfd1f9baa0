"""The errors that are shown to users as a message, without our own traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any


class InputError(ValueError):
    """A flag, setting or file that cannot be used. The message names the cause."""


class TrainingError(RuntimeError):
    """A trial crashed. The message holds its traceback, and `summary` the other trials' results."""

    def __init__(self, message: str, summary: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.summary = summary


@contextmanager
def describe_user_error(activity: str) -> Iterator[None]:
    """Turn an error in a user's code during `activity` into an `InputError` that names its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        library_roots = str(Path(__file__).parent), sys.prefix, sys.base_prefix
        frames = [frame for frame in extract_tb(error.__traceback__) if not frame.filename.startswith(library_roots)]
        location = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise InputError(f"{activity} failed{location}: {type(error).__name__}: {error}") from error
