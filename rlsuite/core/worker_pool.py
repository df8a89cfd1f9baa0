"""Objects that live in worker processes, one in each: python -m rlsuite.core.worker_pool DESCRIPTOR

`multiprocessing` would run the user's main script again, or fork a process that has torch's threads. The workers stay
until this process ends, so that each evaluation need not import the user's simulator again.
"""

import itertools
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

# Their finder imports users' files, whose classes arrive by name.
import rlsuite.core.user_modules  # noqa: F401
from rlsuite.core.registry import get_import_path
from rlsuite.errors import InputError

_lock = threading.RLock()
_keys = itertools.count()
_workers: list["_Worker"] = []


class WorkerError(RuntimeError):
    """Code in a worker has raised, or the worker has ended. The message has the traceback or the exit status."""


class _Worker:
    def __init__(self) -> None:
        self.connection, worker_end = Pipe()
        with worker_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(worker_end.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[worker_end.fileno()],
                # Every worker has one CPU.
                env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": get_import_path()},
            )

    def terminate(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


class RemoteObjects:
    """Worker `i` has the object `create_object(*arguments[i])`, which must have a `close` method."""

    def __init__(self, create_object: Callable[..., object], arguments: Sequence[tuple[object, ...]]) -> None:
        with _lock:
            _workers[:] = [worker for worker in _workers if worker.process.poll() is None]
            _workers.extend(_Worker() for _ in range(len(arguments) - len(_workers)))
            self._workers, self._key = _workers[: len(arguments)], next(_keys)
        try:
            self._call_in_workers(_adopt_context, [(sys.path, os.getcwd())] * len(arguments))  # noqa: PTH109
            self._call_in_workers(_store_object, [(self._key, create_object, *row) for row in arguments])
        except BaseException:
            self.close()
            raise

    def call_function(self, function: Callable[..., object], arguments: Sequence[tuple[object, ...]]) -> list[Any]:
        """Return `function(object, *arguments[i])` of every worker. They run at the same time."""
        return self._call_in_workers(_call_on_object, [(self._key, function, *row) for row in arguments])

    def close(self) -> None:
        self._workers = [worker for worker in self._workers if worker.process.poll() is None]
        self._call_in_workers(_close_object, [(self._key,)] * len(self._workers))

    def _call_in_workers(self, function: Callable[..., object], arguments: Sequence[tuple[object, ...]]) -> list[Any]:
        requests = [cloudpickle.dumps((function, row)) for row in arguments]
        with _lock:
            try:
                for worker, request in zip(self._workers, requests, strict=True):
                    worker.connection.send_bytes(request)
                replies = [worker.connection.recv() for worker in self._workers]
            except BaseException as error:
                # A reply that is not read would be taken for that of the next request.
                statuses = [worker.process.poll() for worker in self._workers]
                for worker in self._workers:
                    worker.terminate()
                if isinstance(error, EOFError | OSError):
                    raise WorkerError(f"an environment's process has ended (exit statuses {statuses})") from None
                raise
        for reply in replies:
            if isinstance(reply, InputError | WorkerError):
                raise reply
        return replies


# The rest runs in the workers.
_objects: dict[int, Any] = {}


def _adopt_context(import_path: list[str], working_directory: str) -> None:
    sys.path[:] = import_path
    os.chdir(working_directory)


def _store_object(key: int, create_object: Callable[..., object], *arguments: object) -> None:
    _objects[key] = create_object(*arguments)


def _call_on_object(key: int, function: Callable[..., object], *arguments: object) -> object:
    return function(_objects[key], *arguments)


def _close_object(key: int) -> None:
    if key in _objects:
        _objects.pop(key).close()


def serve_requests(connection: Connection) -> None:
    # The parent gets these signals too, and needs its environments until it has saved the run.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        while True:
            request = connection.recv_bytes()
            try:
                function, arguments = cloudpickle.loads(request)
                reply = function(*arguments)
            except InputError as error:
                reply = error
            except (Exception, SystemExit):
                reply = WorkerError(f"in an environment's process:\n{traceback.format_exc()}")
            connection.send(reply)
    except (EOFError, OSError):
        for key in list(_objects):
            _close_object(key)


if __name__ == "__main__":
    # Requests name this module's functions by its import name, under which `_objects` is another dict.
    from rlsuite.core import worker_pool

    worker_pool.serve_requests(Connection(int(sys.argv[1])))
