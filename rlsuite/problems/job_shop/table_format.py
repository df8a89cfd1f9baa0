"""A table with a row per operation: `job`, `machine`, `duration`, and optionally `step` and `release`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from rlsuite.errors import InputError
from rlsuite.problems.job_shop.instance import Instance, Operation
from rlsuite.problems.tables.numbers import Cell, DecimalMark, parse_amounts, parse_number
from rlsuite.problems.tables.reader import Table, find_table, validate_total

MAX_OPTIONS = 300_000
"""Pairs of an operation and a machine that can run it."""
_REQUIRED_NAMES = ("job", "machine", "duration")
_SUFFIX = r"s?( ?(id|no|nr|number|name|index))?"
_HEADINGS = {
    "job": rf"(job|(work )?order){_SUFFIX}",
    "machine": rf"(machine|work ?cent(er|re)){_SUFFIX}",
    "duration": r"(duration|(proc(ess(ing)?)?\.? ?)?time)s?",
    "step": rf"(step|seq(uence)?){_SUFFIX}",
    "operation": rf"op(eration)?{_SUFFIX}",
    "release": r"released?( ?(time|date|at))?s?",
}
_UNIT = re.compile(r"[(\[]\s*(\w)")
_OTHER_LIST_SEPARATOR = re.compile(r"\s*[,;/+&]\s*|\s+(?:or|and)\s+")


class _Entry(NamedTuple):
    """One row."""

    step: Decimal
    machine_cell: Cell
    duration: Decimal
    release: Decimal | None


def parse_table(text: str, mark: DecimalMark | None) -> Instance | None:
    """Return the shop, or None if `text` has no header."""
    if not (table := find_table(text, _parse_heading, _REQUIRED_NAMES, MAX_OPTIONS)):
        return None
    if not table.body:
        raise InputError("there are no operations")
    if sum(cell.text.count("|") + 1 for cell in table.get_column("machine")) > MAX_OPTIONS:
        raise InputError(f"the rows name more than the limit of {MAX_OPTIONS:,} machines for their operations")
    _validate_units(table)
    step_cells = _find_step_cells(table)
    entries_by_job: defaultdict[int, list[_Entry]] = defaultdict(list)
    job_indices = _index_names(job_cells := table.get_column("job"))
    for cell, entry in zip(job_cells, _parse_entries(table, step_cells, mark), strict=True):
        entries_by_job[job_indices[cell.text]].append(entry)
    machine_indices = _index_machines(table.get_column("machine"))
    job_entries = entries_by_job.values()
    used_names = (*_REQUIRED_NAMES, "release", *(cell.column for cell in step_cells[:1]))
    return Instance(
        [_build_operations(entries, machine_indices) for entries in job_entries],
        [_find_release(entries) for entries in job_entries],
        list(job_indices),
        list(machine_indices),
        [list(dict.fromkeys(entry.step for entry in entries)) for entries in job_entries] if step_cells else None,
        [
            cell
            for cell, name in zip(table.header.cells, table.headings, strict=True)
            if cell and name not in used_names
        ],
    )


def describe_incomplete_header(text: str) -> str | None:
    """Return the cause, if a row of `text` lacks one of the required columns only."""
    for name in _REQUIRED_NAMES:
        if table := find_table(text, _parse_heading, set(_REQUIRED_NAMES) - {name}, max_rows=0):
            return f"row {table.header.number} has no {name} column: add it, or rename one to {name!r}"
    return None


def _parse_heading(text: str) -> str | None:
    words = re.sub(r"[\s_-]+", " ", text)
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, words)), None)


def _validate_units(table: Table) -> None:
    """Initials tell hours from minutes however they are abbreviated."""
    cells = [
        cell for cell, name in zip(table.header.cells, table.headings, strict=True) if name in ("duration", "release")
    ]
    if len({match[1].lower() for cell in cells if (match := _UNIT.search(cell))}) > 1:
        raise InputError(f"row {table.header.number}: {cells[0]!r} and {cells[1]!r} must be in the same unit")


def _find_step_cells(table: Table) -> list[Cell]:
    """Without a step column, one called `operation` gives the steps if it holds numbers, and else only labels."""
    if cells := table.get_column("step"):
        return cells
    cells = table.get_column("operation")
    if all(parse_number(cell.text, "point") is not None for cell in cells):
        return cells
    previous_labels: dict[str, str] = {}
    for job_cell, cell in zip(table.get_column("job"), cells, strict=True):
        if cell.text and previous_labels.get(job_cell.text) == cell.text:
            raise cell.make_error("could be a further operation or another machine for the last: add a step column")
        previous_labels[job_cell.text] = cell.text
    return []


def _parse_entries(table: Table, step_cells: list[Cell], mark: DecimalMark | None) -> Iterator[_Entry]:
    machine_cells, duration_cells = table.get_column("machine"), table.get_column("duration")
    total_cells = [cell for cell in table.get_column("duration", table.total_rows) if cell.text]
    release_cells = [cell for cell in table.get_column("release") if cell.text]
    cells = [*duration_cells, *step_cells, *release_cells, *total_cells]
    amounts = dict(zip(cells, parse_amounts(cells, mark, table.default_mark), strict=True))
    for cell in total_cells:
        validate_total(cell, amounts[cell], map(amounts.__getitem__, duration_cells))
    releases = {cell.row: amounts[cell] for cell in release_cells}
    for index, (machine_cell, cell) in enumerate(zip(machine_cells, duration_cells, strict=True)):
        step = amounts[step_cells[index]] if step_cells else Decimal(index)
        yield _Entry(step, machine_cell, amounts[cell], releases.get(cell.row))


def _index_names(cells: Sequence[Cell]) -> dict[str, int]:
    """Number the names in the order of their first rows."""
    first_cells: dict[str, Cell] = {}
    for cell in cells:
        if not cell.text:
            raise cell.make_error("the name is missing")
        first_cell = first_cells.setdefault(_normalize_name(cell.text), cell)
        if first_cell.text != cell.text:
            raise cell.make_error(
                f"differs from {first_cell.text[:50]!r} in row {first_cell.row} only in case, spacing or encoding: "
                "spell them alike, or rename one"
            )
    return {cell.text: index for index, cell in enumerate(first_cells.values())}


def _normalize_name(name: str) -> str:
    """Return a text that is equal for names that look alike."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words)))


def _split_machines(cell: Cell) -> list[Cell]:
    return [cell._replace(text=name.strip()) for name in cell.text.split("|")] if "|" in cell.text else [cell]


def _index_machines(cells: Sequence[Cell]) -> dict[str, int]:
    cells = [part for cell in cells for part in _split_machines(cell)]
    indices = _index_names(cells)
    for cell in {cell.text: cell for cell in reversed(cells)}.values():
        parts = _OTHER_LIST_SEPARATOR.split(cell.text[:1000])
        if len(parts) > 1 and all(part in indices for part in parts):
            raise cell.make_error(f"looks like a list: write {'|'.join(parts)!r} for any one of them, or rename it")
    return indices


def _build_operations(entries: Sequence[_Entry], machine_indices: dict[str, int]) -> list[Operation]:
    """Rows with the same step are the alternatives of one operation."""
    operations: defaultdict[Decimal, Operation] = defaultdict(dict)
    for entry in entries:
        for cell in _split_machines(entry.machine_cell):
            if (machine := machine_indices[cell.text]) in operations[entry.step]:
                raise cell.make_error("is already a machine of this job and step: remove the row, or change its step")
            operations[entry.step][machine] = entry.duration
    return [operations[step] for step in sorted(operations)]


def _find_release(entries: Sequence[_Entry]) -> Decimal:
    """The first step that has a release gives the job's. The later ones may repeat it, or be empty or 0."""
    releases = [(entry.release, entry.machine_cell.row) for entry in sorted(entries) if entry.release is not None]
    job_release, first_row = releases[0] if releases else (Decimal(0), 0)
    for release, row in releases:
        if release and release != job_release:
            raise Cell(f"{release:f}", row, "release").make_error(
                f"differs from {job_release:f} in row {first_row}, but a job has one release"
            )
    return job_release
