"""The directory of compiled programs, which all runs and trials of a user share, and the process that fills it."""

import hashlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import filelock
import platformdirs
import torch

from rlsuite.core.registry import get_import_path
from rlsuite.learners.execution.guards import NotCompilableError
from rlsuite.learners.execution.program import Program, serialize_program

CACHE_VARIABLE = "RLSUITE_CACHE_DIR"
_MAX_CACHED_PROGRAMS = 200
_MAX_BUILD_SECONDS = 24 * 3600
_TRACED_PACKAGES = ("core", "data", "learners", "models")


def get_cache_directory() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("rlsuite")).expanduser().absolute()


@cache
def _describe_build() -> bytes:
    """Return all that machine code depends on, apart from the program. Nodes with other CPUs may share the cache."""
    root = Path(__file__).parents[2]
    sources = [path.read_bytes() for name in _TRACED_PACKAGES for path in sorted((root / name).rglob("*.py"))]
    features = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    return hashlib.sha256(repr([torch.__version__, sys.platform, features, sources]).encode()).digest()


def get_package_path(program: Program) -> Path:
    content = _describe_build() + serialize_program(program) + str(torch.get_num_threads()).encode()
    return get_cache_directory() / "compiled" / f"{hashlib.sha256(content).hexdigest()[:32]}.pt2"


class CompilerProcess:
    """Compiles in the background. It has the locks of its programs, so that concurrent trials compile each once."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = ExitStack()

    def request_programs(self, programs: dict[Path, Program]) -> None:
        """Begin to compile `programs` to their paths, unless busy. Raise `NotCompilableError` after a failure."""
        if self._process:
            if self._process.poll() is None:
                return
            self._stderr.seek(0)
            status, lines = self._process.returncode, self._stderr.read().splitlines()
            self.close()
            if status:
                raise NotCompilableError(f"the compiler failed with status {status}: {''.join(lines[-1:])[:200]}")
        try:
            if jobs := [(program, path) for path, program in programs.items() if self._acquire_lock(path)]:
                self._start_process(jobs)
        except OSError as error:
            self.close()
            raise NotCompilableError(f"it cannot write its cache (set {CACHE_VARIABLE}): {error}") from None

    def _acquire_lock(self, path: Path) -> bool:
        if not shutil.which(name := os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")):
            raise NotCompilableError(f"there is no C++ compiler ({name})")
        # Whoever can write here can run code in the trials.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._resources.enter_context(
                filelock.FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False)
            )
        except filelock.Timeout:
            return False
        return True

    def _start_process(self, jobs: list[tuple[Program, Path]]) -> None:
        directory = jobs[0][1].parent
        _evict_programs(directory)
        build_directory = jobs[0][1].with_suffix(".build")
        self._resources.callback(shutil.rmtree, build_directory, ignore_errors=True)
        build_directory.mkdir(exist_ok=True)
        # Through a pipe, training would wait until the process has finished its imports and reads.
        (request_path := build_directory / "request").write_bytes(pickle.dumps((torch.get_num_threads(), jobs)))
        self._stderr = self._resources.enter_context(tempfile.TemporaryFile("w+", errors="replace", dir=directory))  # noqa: SIM115
        variables = {
            "PYTHONPATH": get_import_path(),
            "TORCHINDUCTOR_CACHE_DIR": str(build_directory),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlsuite.learners.execution.compiler", request_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._stderr,
            env=os.environ | variables,
            # Ctrl-C does not reach it, and one signal to its group also ends the C++ compiler.
            start_new_session=True,
        )
        self._resources.enter_context(self._process)

    def close(self) -> None:
        """Stop compiling. The programs that are complete stay in the cache."""
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process = None
        self._resources.close()


def _evict_programs(directory: Path) -> None:
    """Delete the least recently used programs beyond the limit, and what killed compilers left."""
    # Another process may be evicting too.
    with suppress(FileNotFoundError):
        for path in sorted(directory.glob("*.pt2"), key=lambda path: -path.stat().st_mtime)[_MAX_CACHED_PROGRAMS:]:
            path.unlink()
            path.with_suffix(".lock").unlink(missing_ok=True)
        for path in directory.glob("*.build"):
            if time.time() - path.stat().st_mtime > _MAX_BUILD_SECONDS:
                shutil.rmtree(path, ignore_errors=True)
