"""Chooses the report's two files. One that the user did not name is replaced only if it is our unchanged output."""

import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path

from rlsuite.errors import InputError

PAGE_START = '<!doctype html><html lang="en"><meta charset="utf-8"><title>rlsuite report</title>'
_DEFAULT_PAGE = Path("report.html")
_HEAD_BYTES = 1024


def format_csv_tag(content: bytes) -> str:
    """The tag by which a page identifies the CSV that was written with it."""
    return f'<meta name="csv-sha256" content="{hashlib.sha256(content).hexdigest()}">'


def choose_report_paths(page: Path | None) -> tuple[Path, Path]:
    """Return the paths of the page and the CSV. `page` is the user's --out."""
    if page is None:
        page = _find_available_path(_DEFAULT_PAGE, lambda path: _read_head(path).startswith(PAGE_START))
    page = page.expanduser()
    if page.is_dir() or page.suffix.lower() == ".csv":
        raise InputError("--out names the HTML page, and the CSV goes beside it")
    head = _read_head(page)
    return page, _find_available_path(page.with_suffix(".csv"), lambda path: format_csv_tag(path.read_bytes()) in head)


def _find_available_path(first: Path, is_replaceable: Callable[[Path], bool]) -> Path:
    candidates = itertools.chain([first], (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2)))
    return next(
        path
        for path in candidates
        if not path.exists(follow_symlinks=False) or (path.is_file() and is_replaceable(path))
    )


def _read_head(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode(errors="replace")
