"""Users' items files: a table with named columns, or the layout of the public benchmarks."""

import io
import itertools
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from rlsuite.envs.knapsack.instance import MAX_ITEMS, Instance, Variant
from rlsuite.errors import InputError
from rlsuite.problems.tables.numbers import Cell, DecimalMark, parse_amounts, parse_number, to_integer
from rlsuite.problems.tables.reader import Table, find_table, prefix_errors, read_text, validate_total

_HEADING = re.compile(r"(?:item[ _]?)?(weight|value|limit|name|item)s?")
_LIMIT_WORD = re.compile(r"\blimits?\b", re.IGNORECASE)


class _ParsedItems(NamedTuple):
    weight_cells: list[Cell]
    weights: list[Decimal]
    values: list[Decimal]
    capacity: Decimal | None = None
    limits: list[int] | None = None
    names: list[str] | None = None


def read_items(
    path: Path, capacity: Decimal | None = None, variant: Variant | None = None, mark: DecimalMark | None = None
) -> Instance:
    """Read `path`, or raise a one-line `InputError` that names it and, if applicable, the row and the column.

    `capacity` and `variant` override the file's, and `mark` is the decimal mark if the user gave one.
    """
    with prefix_errors(path):
        text = read_text(path)
        table = find_table(text, _parse_heading, ("weight", "value"), MAX_ITEMS)
        items = _read_table(table, mark) if table else _read_benchmark(text, mark)
        variant = variant or ("bounded" if items.limits else "binary")
        if variant == "bounded" and not items.limits:
            raise InputError("--variant bounded needs a limit column")
        if variant == "unbounded" and 0 in items.weights:
            cell = items.weight_cells[items.weights.index(Decimal(0))]
            raise cell.make_error("is weightless, so --variant unbounded could pack infinitely many copies")
        if (capacity := items.capacity if capacity is None else capacity) is None:
            raise InputError("a table holds no capacity: give --capacity")
    limits = items.limits if variant == "bounded" else None
    return Instance(items.weights, items.values, capacity, variant, limits, items.names)


def _parse_heading(text: str) -> str | None:
    return match[1] if (match := _HEADING.fullmatch(text)) else None


def _read_table(table: Table, mark: DecimalMark | None) -> _ParsedItems:
    header, item_count, get_column = table.header, len(table.body), table.get_column
    if "limit" not in table.headings and (ambiguous := next(filter(_LIMIT_WORD.search, header.cells), None)):
        raise InputError(f"row {header.number}: if {ambiguous!r} counts copies, call it 'limit'; if not, rename it")
    _validate_item_count(item_count)
    weight_cells, limit_cells = get_column("weight"), get_column("limit")
    total_cells = [cell for name in ("weight", "value") for cell in get_column(name, table.total_rows) if cell.text]
    amounts = parse_amounts([*weight_cells, *get_column("value"), *limit_cells, *total_cells], mark, table.default_mark)
    columns = {"weight": amounts[:item_count], "value": amounts[item_count : 2 * item_count]}
    for cell, amount in zip(total_cells, amounts[len(amounts) - len(total_cells) :], strict=True):
        validate_total(cell, amount, columns[cell.column])
    limits = [to_integer(cell, amount) for cell, amount in zip(limit_cells, amounts[2 * item_count :], strict=False)]
    labels = get_column("name") or get_column("item") or [cell._replace(text="") for cell in weight_cells]
    names = [cell.text or f"row {cell.row}" for cell in labels]
    return _ParsedItems(weight_cells, columns["weight"], columns["value"], None, limits or None, names)


def _read_benchmark(text: str, mark: DecimalMark | None) -> _ParsedItems:
    """Parse the item count, the capacity, a value and a weight per item, and optionally a solution's 0/1 flags."""
    lines = enumerate(io.StringIO(text, newline=None), 1)
    all_tokens = ((match[0], number) for number, line in lines for match in re.finditer(r"\S+", line))
    tokens = list(itertools.islice(all_tokens, 3 * MAX_ITEMS + 3))
    if not tokens:
        raise InputError("the file is empty")
    if len(tokens) < 2 or not tokens[0][0].isdecimal() or parse_number(tokens[1][0], mark or "point") is None:
        raise InputError("found neither a header with weight and value columns nor a benchmark's count and capacity")
    count_cell = Cell(*tokens[0], "count")
    item_count = to_integer(count_cell, Decimal(count_cell.text))
    _validate_item_count(item_count)
    flags = [token for token, _ in tokens[2 + 2 * item_count :]]
    if len(tokens) < 2 + 2 * item_count or (flags and (len(flags) != item_count or not set(flags) <= {"0", "1"})):
        raise count_cell.make_error(
            f"items need {2 * item_count} numbers after the capacity, but {len(tokens) - 2} follow"
        )
    columns = ["capacity", *["value", "weight"] * item_count]
    cells = [Cell(*token, column) for token, column in zip(tokens[1:], columns, strict=False)]
    capacity, *amounts = parse_amounts(cells, mark, "point")
    return _ParsedItems(cells[2::2], amounts[1::2], amounts[::2], capacity)


def _validate_item_count(item_count: int) -> None:
    if not item_count:
        raise InputError("there are no items")
    if item_count > MAX_ITEMS:
        raise InputError(f"there are more than the limit of {MAX_ITEMS:,} items")
