"""The benchmarks' formats. Both begin with the numbers of jobs and machines, and have whitespace between numbers."""

import io
import itertools
from collections.abc import Iterator, Sequence
from decimal import Decimal

from rlsuite.envs.job_shop.instance import MAX_JOBS, MAX_MACHINES, MAX_OPERATIONS
from rlsuite.errors import InputError
from rlsuite.problems.job_shop.instance import Instance
from rlsuite.problems.tables.numbers import Cell, DecimalMark, parse_amounts, parse_number, to_integer
from rlsuite.problems.tables.reader import Row

_MAX_TITLE_ROWS = 100
_TAILLARD_LABELS = ("times", "machines")
# Taillard's first row goes on with two seeds and two bounds.
_SIZE_ROW_LENGTHS = (2, 6)

type _Route = list[tuple[Cell, Cell]]
"""The machine and the duration of each of a job's operations."""


def parse_text(text: str, mark: DecimalMark | None) -> Instance | None:
    """Return the shop, or None if `text` does not begin with its size."""
    rows = _iterate_rows(text)
    if not (size_row := _find_size_row(rows)):
        return None
    job_count, machine_count = (
        _parse_count(Cell(text, size_row.number, name), limit)
        for text, name, limit in zip(size_row.cells, ("jobs", "machines"), (MAX_JOBS, MAX_MACHINES), strict=False)
    )
    body = list(itertools.islice(rows, 2 * job_count + 3))
    if sum(len(row.cells) for row in body) > 2 * (MAX_OPERATIONS + MAX_JOBS):
        raise InputError(f"there are more than the limit of {MAX_OPERATIONS:,} operations")
    has_labels = any(_is_label(row) for row in body)
    body = [row for row in body if not _is_label(row)]
    if has_labels or (len(body) == 2 * job_count and len(body[0].cells) == machine_count):
        _validate_row_count(body, 2 * job_count, size_row)
        routes = _parse_taillard_rows(body, machine_count)
    else:
        _validate_row_count(body, job_count, size_row)
        routes = _parse_standard_rows(body)
    return _build_instance(routes, machine_count, mark)


def _iterate_rows(text: str) -> Iterator[Row]:
    """Yield the rows that are not empty, a comment or a rule of `+` signs."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if (content := line.partition("#")[0]).replace("+", "").strip():
            yield Row(number, content.split(maxsplit=2 * (MAX_OPERATIONS + MAX_JOBS)))


def _is_label(row: Row) -> bool:
    return len(row.cells) == 1 and row.cells[0].lower().rstrip(":") in _TAILLARD_LABELS


def _find_size_row(rows: Iterator[Row]) -> Row | None:
    if (first_row := next(rows, None)) is None:
        raise InputError("the file is empty")
    for row in itertools.chain([first_row], itertools.islice(rows, _MAX_TITLE_ROWS)):
        if len(row.cells) in _SIZE_ROW_LENGTHS and all(parse_number(cell, "point") is not None for cell in row.cells):
            return row
        if len(row.cells) > 2 and all(parse_number(cell, "point") is not None for cell in row.cells[:3]):
            # Another format, whose later rows must not pass for the size.
            break
    return None


def _parse_count(cell: Cell, limit: int) -> int:
    if not 1 <= (count := to_integer(cell, *parse_amounts([cell], "point", None))) <= limit:
        raise cell.make_error(f"must be from 1 to the limit of {limit:,}")
    return count


def _validate_row_count(body: Sequence[Row], expected_count: int, size_row: Row) -> None:
    expectation = f"the {size_row.cells[0]} jobs of row {size_row.number} need {expected_count} rows"
    if len(body) < expected_count:
        raise InputError(f"{expectation}, but {len(body)} follow")
    if len(body) > expected_count:
        raise InputError(f"row {body[expected_count].number} is one too many: {expectation}, and a file holds one shop")


def _get_cells(row: Row) -> list[Cell]:
    return [Cell(text, row.number, str(column)) for column, text in enumerate(row.cells, 1)]


def _parse_taillard_rows(body: Sequence[Row], machine_count: int) -> list[_Route]:
    """A row of durations for each job, and then a row of machines for each."""
    for row in body:
        if len(row.cells) != machine_count:
            raise InputError(f"row {row.number} has {len(row.cells)} numbers, but there are {machine_count} machines")
    cells, job_count = list(map(_get_cells, body)), len(body) // 2
    return [list(zip(*pair, strict=True)) for pair in zip(cells[job_count:], cells[:job_count], strict=True)]


def _parse_standard_rows(body: Sequence[Row]) -> list[_Route]:
    """A row for each job, with a machine and a duration for each operation. It may end with `-1 -1`."""
    routes = []
    for row in body:
        cells = _get_cells(row)[: -2 if len(row.cells) > 2 and row.cells[-2:] == ["-1", "-1"] else None]
        if len(cells) % 2:
            raise InputError(f"row {row.number} has {len(cells)} numbers, but must have pairs of machine and duration")
        routes.append(list(zip(cells[::2], cells[1::2], strict=True)))
    return routes


def _build_instance(routes: Sequence[_Route], machine_count: int, mark: DecimalMark | None) -> Instance:
    machine_cells, duration_cells = zip(*itertools.chain.from_iterable(routes), strict=True)
    numbers = list(map(to_integer, machine_cells, parse_amounts(machine_cells, "point", None)))
    # The standard format counts machines from 0, and Taillard's from 1. Files in circulation have either.
    first = int(0 not in numbers and machine_count in numbers)
    for cell, number in zip(machine_cells, numbers, strict=True):
        if number >= first + machine_count:
            raise cell.make_error(f"must be a machine from {first} to {first + machine_count - 1}")
    durations = parse_amounts(duration_cells, mark, "point")
    operations = ({number - first: duration} for number, duration in zip(numbers, durations, strict=True))
    jobs = [list(itertools.islice(operations, len(route))) for route in routes]
    job_names, machine_names = map(str, range(len(jobs))), map(str, range(first, first + machine_count))
    return Instance(jobs, [Decimal(0)] * len(jobs), list(job_names), list(machine_names))
