"""Finds the user's Python files after they have moved, with the run or without it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rlsuite.core.code_specs import map_file_specs
from rlsuite.core.registry import split_file_spec
from rlsuite.storage.records import Record

type FileMoves = Mapping[Path, Path]
"""The new path of each file that the user has relocated, by its stored path."""

_ORIGIN_KEY = "written_in"


def add_origin(content: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Return a record's `content` with the `directory` that holds it, if it names any file."""
    paths: list[Path] = []

    def record_path(path: Path) -> Path:
        paths.append(path)
        return path

    map_file_specs(content, record_path)
    return content | {_ORIGIN_KEY: str(directory.absolute())} if paths else content


def relocate_specs(content: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Undo `add_origin` for a record that is now in `directory`.

    A file at the same relative path as before is preferred, so that a copy of a project uses its own files. Without
    one, the run has moved alone, and the stored path holds.
    """
    origin = content.pop(_ORIGIN_KEY, None)
    if not isinstance(origin, str) or os.path.realpath(origin) == os.path.realpath(directory):
        return content

    def find_file(path: Path) -> Path:
        relative_path = os.path.relpath(path, origin)
        candidates = (
            Path(os.path.normpath(base / relative_path)) for base in (directory.absolute(), directory.resolve())
        )
        return next((candidate for candidate in candidates if candidate.is_file()), path)

    return map_file_specs(content, find_file)


def find_move(stored_specs: Iterable[object], new_spec: object) -> dict[Path, Path]:
    """Return the move that turns one of `stored_specs` into `new_spec`. It is empty unless only the path differs."""
    if not (new := split_file_spec(str(new_spec))):
        return {}
    file_specs = filter(None, (split_file_spec(str(spec)) for spec in stored_specs))
    paths = {path for path, name in file_specs if name == new[1]}
    if len(paths) > 1:
        # A grid may have files with one class name, of which only a missing one can be meant.
        paths = {path for path in paths if not path.is_file()}
    return dict.fromkeys(paths, new[0]) if len(paths) == 1 else {}


def apply_moves[RecordType: Record](record: RecordType, moves: FileMoves) -> RecordType:
    if not moves:
        return record
    return record.model_validate(map_file_specs(record.model_dump(), lambda path: moves.get(path, path)))
