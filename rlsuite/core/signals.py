"""Ctrl-C and SIGTERM, which both ask a command to stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# `timeout` signals its child and then its whole process group, so one request arrives twice.
_DEBOUNCE_SECONDS = 0.2


@contextmanager
def handle_stop_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on either signal during this block. Only the main thread gets signals."""
    handled_at = -math.inf

    def handle_signal(*_: object) -> None:
        nonlocal handled_at
        if (now := time.monotonic()) - handled_at >= _DEBOUNCE_SECONDS:
            handled_at = now
            handler()

    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    previous_handlers = {number: signal.signal(number, handle_signal) for number in numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


@contextmanager
def defer_stop_signals() -> Iterator[None]:
    """Complete this block, and then raise `KeyboardInterrupt` if either signal arrived during it."""
    pending_signals: list[bool] = []
    with handle_stop_signals(lambda: pending_signals.append(True)):
        yield
    if pending_signals:
        raise KeyboardInterrupt
