"""Starts and ends the processes of the cluster checks."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

_TIMEOUT_SECONDS = 1200


def run_command(*command: object, expected_status: int = 0, **options: Any) -> str:
    """Return the standard output and error of `command`, which must exit with `expected_status`."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": _TIMEOUT_SECONDS}
    result = subprocess.run([*map(str, command)], **options)
    assert result.returncode == expected_status, result.stdout
    return result.stdout


@contextmanager
def start_process(*command: object, **options: Any) -> Iterator[psutil.Popen]:
    """Run `command` during this block, and then kill it with its descendants."""
    process = psutil.Popen([*map(str, command)], start_new_session=True, **options)
    try:
        yield process
    finally:
        kill_process_tree(process)


def kill_process_tree(root: psutil.Popen) -> None:
    if root.poll() is None:
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        root.wait()


def wait_until(condition: Callable[[], object], process: psutil.Popen) -> None:
    """Fail if `process` exits before `condition` holds."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, f"{process.args} exited with status {process.returncode}"
        assert time.monotonic() < deadline, f"timeout after {_TIMEOUT_SECONDS} s"
        time.sleep(2)
