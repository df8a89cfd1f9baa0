"""Finds a table in a user's file, and returns its columns as cells that know their location."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal, localcontext
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from rlsuite.core.amounts import EXACT_CONTEXT
from rlsuite.errors import InputError
from rlsuite.problems.tables.numbers import Cell, DecimalMark
from rlsuite.settings import Settings

MAX_BYTES = 20_000_000
_MAX_HEADER_ROW = 100
# A separator hints at the decimal mark: spreadsheets use semicolons where the decimal mark is a comma.
_SEPARATORS: dict[str, DecimalMark | None] = {",": "point", ";": "comma", "\t": None, "|": None, " ": None}
_TOTAL = re.compile(r"((grand |sub[- ]?)?totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"\s*(?:[(\[].*[)\]])?\W*$")


class TableSettings(Settings):
    """The flag of every command that reads a table."""

    decimal: DecimalMark | None = Field(None, description="the file's decimal mark, if 1.234 or 1,234 is ambiguous")


class Row(NamedTuple):
    number: int
    """As in a spreadsheet."""
    cells: list[str]


@dataclass(frozen=True)
class Table:
    header: Row
    headings: list[str | None]
    """The name of each column, or None for one that is ignored."""
    body: list[Row]
    total_rows: list[Row]
    """The last row, if it has a cell such as `Total`."""
    default_mark: DecimalMark | None
    """The decimal mark that the separator suggests."""

    def get_column(self, name: str, rows: Sequence[Row] | None = None) -> list[Cell]:
        """Return the cells of the body or of `rows`, and none if the table lacks the column."""
        if name not in self.headings:
            return []
        index, rows = self.headings.index(name), self.body if rows is None else rows
        return [Cell(cells[index] if index < len(cells) else "", number, name) for number, cells in rows]


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Name `path` in any error about the input."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def read_text(path: Path) -> str:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text: save it as 'CSV UTF-8'") from None


def find_table(
    text: str, parse_heading: Callable[[str], str | None], required_names: Collection[str], max_rows: int
) -> Table | None:
    """Return the table below the first row that has all `required_names`, or None if no row does.

    `parse_heading` maps a cell, in lower case and without a unit such as `(kg)`, to a column's name. Reading stops
    soon after `max_rows`, so a longer body has exceeded the caller's limit.
    """

    def parse_headings(row: Row) -> list[str | None]:
        # The pattern is quadratic in the length, and no heading is that long.
        return [parse_heading(_UNIT.sub("", cell[:100].lower(), count=1)) for cell in row.cells]

    for separator, default_mark in _SEPARATORS.items():
        rows = _iterate_rows(text, separator)
        first_rows = itertools.islice(rows, _MAX_HEADER_ROW)
        try:
            header = next((row for row in first_rows if set(required_names) <= set(parse_headings(row))), None)
        except csv.Error:
            # Under the wrong separator, a long line is one overlong field.
            continue
        if header is None:
            continue
        headings = parse_headings(header)
        if separator == " " and not all(headings):
            continue
        if duplicate := next((name for name in headings if name and headings.count(name) > 1), None):
            raise InputError(f"row {header.number}: there is more than one {duplicate} column")
        body = list(itertools.islice((row for row in rows if row.cells != header.cells), max_rows + 2))
        total_rows = [body.pop()] if len(body) > 1 and any(map(_TOTAL.fullmatch, body[-1].cells)) else []
        for row in body:
            _validate_row(row, len(headings), separator)
        return Table(header, headings, body, total_rows, default_mark)
    return None


def _iterate_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield the non-empty rows."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for number, cells in enumerate(reader, 1):
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(number, cells)


def _validate_row(row: Row, column_count: int, separator: str) -> None:
    number, cells = row
    if any(cells[column_count:]):
        raise InputError(f"row {number} has more cells than the header; quote any that holds the separator")
    for cell in cells:
        # A note may span lines too, but it does not hold a whole row's separators with numbers beside them.
        if "\n" in cell and cell.count(separator) >= column_count - 1 and re.search(f"[{separator}] *\\d", cell):
            raise InputError(f"row {number} opens a quote that extends into the next row: close or remove it")
        if _TOTAL.fullmatch(cell):
            raise InputError(f"row {number} is called {cell!r} but is not the last row: remove or rename it")


def validate_total(cell: Cell, amount: Decimal, column: Iterable[Decimal]) -> None:
    """A last row called `Total` is skipped only if its `amount` is the sum of the `column` above it."""
    with localcontext(EXACT_CONTEXT):
        if amount != sum(column):
            raise cell.make_error("is in a row of totals but is not the total: remove or rename the row")
