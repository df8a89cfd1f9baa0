"""A planner's demand history: a table with a date or period column and a quantity column."""

import re
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from rlsuite.envs.inventory.history import MAX_DEMAND, MAX_HISTORY_PERIODS
from rlsuite.errors import InputError
from rlsuite.problems.inventory.periods import Calendar, DateOrder, parse_periods
from rlsuite.problems.tables.numbers import parse_amounts
from rlsuite.problems.tables.reader import Table, TableSettings, find_table, prefix_errors, read_text, validate_total

_DATE_HEADING = re.compile(r"((order|sales?|invoice|transaction|start) ?)?date|ds|timestamp|datetime|week \w+ing")
_PERIOD_HEADING = re.compile(r"(period|day|week|month|time|t)( (number|no|index))?")
_QUANTITY_HEADING = re.compile(r"((sales|order|demand) ?)?(quantity|qty|units)( ?(sold|ordered|demanded))?|demand")
_SALES_HEADING = re.compile(r"sales|sold|orders|volume|y")
# In order of preference: `day` may name the weekday, and `sales` may be money.
_HEADING_PAIRS = [
    {"period": period, "quantity": quantity}
    for period in (_DATE_HEADING, _PERIOD_HEADING)
    for quantity in (_QUANTITY_HEADING, _SALES_HEADING)
]


class DemandFileSettings(TableSettings):
    demand: Path | None = Field(None, description="a demand history: a CSV with a date or period and a quantity column")
    date_order: DateOrder | None = Field(None, description="the order in dates such as 01/02/2024, if it is ambiguous")
    fill_missing: bool = Field(False, description="count a period that has no row as one without demand")

    def list_file_flags(self) -> list[str]:
        """Return the flags that are set, of those that say how to read the file."""
        names = [name for name in DemandFileSettings.model_fields if name != "demand" and getattr(self, name)]
        return [f"--{name.replace('_', '-')}" for name in names]


class DemandSeries(NamedTuple):
    calendar: Calendar
    demands: list[float]
    """One for each period, oldest first."""


def read_demand(path: Path, settings: DemandFileSettings) -> DemandSeries:
    """Read `path`, or raise a one-line `InputError` that names it and, if applicable, the row and the column."""
    with prefix_errors(path):
        table = _find_demand_table(read_text(path))
        if not table.body:
            raise InputError("there are no rows below the header")
        if len(table.body) > MAX_HISTORY_PERIODS:
            raise InputError(f"there are more than the limit of {MAX_HISTORY_PERIODS:,} periods")
        period_cells = table.get_column("period")
        calendar, indices = parse_periods(period_cells, settings.date_order)
        quantities = dict(zip(indices, _read_quantities(table, settings), strict=True))
        period_count = max(indices) + 1
        if period_count > MAX_HISTORY_PERIODS:
            raise InputError(
                f"{calendar.get_label(0)} to {calendar.get_label(period_count - 1)} is {period_count:,} periods, "
                f"but the limit is {MAX_HISTORY_PERIODS:,}"
            )
        missing = [index for index in range(period_count) if index not in quantities]
        if missing and not settings.fill_missing:
            raise InputError(
                f"{len(missing):,} period(s) are missing, the first of them {calendar.get_label(missing[0])} after row "
                f"{period_cells[indices.index(missing[0] - 1)].row}: "
                "add them, or give --fill-missing if they had no demand"
            )
    return DemandSeries(calendar, [quantities.get(index, 0.0) for index in range(period_count)])


def _find_demand_table(text: str) -> Table:
    for patterns in _HEADING_PAIRS:

        def parse_heading(heading: str, patterns: dict[str, re.Pattern[str]] = patterns) -> str | None:
            heading = re.sub(r"[\s_-]+", " ", heading)
            return next((name for name, pattern in patterns.items() if pattern.fullmatch(heading)), None)

        if table := find_table(text, parse_heading, patterns, MAX_HISTORY_PERIODS):
            return table
    if not text.strip():
        raise InputError("the file is empty")
    raise InputError("found no header with a date or period column, and a quantity, demand or sales column")


def _read_quantities(table: Table, settings: DemandFileSettings) -> list[float]:
    cells = table.get_column("quantity")
    total_cells = [cell for cell in table.get_column("quantity", table.total_rows) if cell.text]
    amounts = parse_amounts([*cells, *total_cells], settings.decimal, table.default_mark)
    for cell in total_cells:
        validate_total(cell, amounts.pop(), amounts)
    for cell, amount in zip(cells, amounts, strict=True):
        if amount > MAX_DEMAND:
            raise cell.make_error(f"is above the limit of {MAX_DEMAND:.0e}")
    return list(map(float, amounts))
