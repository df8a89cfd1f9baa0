"""Tables and status lines for the terminal, in which users' text stays text."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from rlsuite.core.progress import EvaluationProgress, track_progress

_TERMINAL_REFRESH_SECONDS, _LOG_INTERVAL_SECONDS = 0.25, 10


def strip_control_characters(text: object) -> str:
    """Return one line without control characters, which could redraw the terminal."""
    return "".join(character if character.isprintable() else " " for character in str(text))


@contextmanager
def show_status(activity: str) -> Iterator[None]:
    """Show `activity` on stderr during this block, with the progress of any evaluation inside it."""
    console, progress = Console(stderr=True), EvaluationProgress()
    with (
        track_progress(progress),
        console.status(activity) as spinner,
        _call_before_breakpoint(spinner.stop),
        _call_periodically(lambda: spinner.update(progress.format_status(activity)), _TERMINAL_REFRESH_SECONDS),
        log_status(lambda: progress.format_status(activity)),
    ):
        yield


@contextmanager
def show_progress_bar() -> Iterator[Progress]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress, _call_before_breakpoint(progress.live.stop):
        yield progress


class _BreakpointHook:
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback, self.previous_hook = callback, sys.breakpointhook

    @property
    def __call__(self) -> Callable[..., object]:
        """A debugger stops in its caller's frame. That would be ours if this were a method, and not a property."""
        self._callback()
        return self.previous_hook


@contextmanager
def _call_before_breakpoint(stop_display: Callable[[], None]) -> Iterator[None]:
    """A live display would draw over the debugger's prompt, hide the cursor and buffer stdout."""
    # Blocks in several threads would restore each other's hooks.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    sys.breakpointhook = hook = _BreakpointHook(stop_display)
    try:
        yield
    finally:
        if sys.breakpointhook is hook:
            sys.breakpointhook = hook.previous_hook


@contextmanager
def log_status(get_status: Callable[[], str]) -> Iterator[None]:
    """A log or a pipe cannot show a spinner or a progress bar, so it gets `get_status()` as occasional lines."""

    def print_status() -> None:
        if not sys.stderr.isatty():
            print(get_status(), file=sys.stderr, flush=True)

    with _call_periodically(print_status, _LOG_INTERVAL_SECONDS):
        yield


@contextmanager
def _call_periodically(callback: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    stop_event = threading.Event()

    def run_timer() -> None:
        while not stop_event.wait(interval_seconds):
            callback()

    thread = threading.Thread(target=run_timer, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], footers: Sequence[object] = ()) -> None:
    """The first column is left-aligned and the others, which hold numbers, are right-aligned."""
    columns = [
        Column(header, str(footers[index]) if footers else "", justify="right" if index else "left", overflow="fold")
        for index, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE, show_footer=bool(footers), show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(strip_control_characters(cell)) for cell in row))
    console = Console()
    # A file or a pipe has no width limit, so no number may be wrapped.
    (console if console.is_terminal else Console(width=1000)).print(table)
