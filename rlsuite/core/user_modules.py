"""Imports users' Python files as submodules of this module, with the file's path encoded in the name.

Any process can import such a name, so a user's classes survive pickling to the subprocesses of `AsyncVectorEnv` and
`multiprocessing`. A file called `queue.py`, or two files with one name, cannot replace another module either.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from urllib.parse import quote, unquote

# With a `__path__`, the import system treats this module as a package and asks the finder for its submodules.
__path__: list[str] = []


def import_file(path: Path) -> ModuleType:
    """Import the file at the absolute `path`, once per process."""
    encoded_path = quote(bytes(path)).replace(".", "%2E")
    return importlib.import_module(f"{__name__}.{encoded_path}")


class _FileFinder:
    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        package, _separator, encoded_path = name.rpartition(".")
        if package != __name__:
            return None
        return importlib.util.spec_from_file_location(name, unquote(encoded_path, errors="surrogateescape"))


sys.meta_path.append(_FileFinder)
