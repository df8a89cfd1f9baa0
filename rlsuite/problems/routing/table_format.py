"""A table with a row per stop: `x` and `y` or `latitude` and `longitude`, and optionally `name` and `demand`."""

import re
from decimal import Decimal

import numpy as np

from rlsuite.envs.routing.instance import MAX_NODES
from rlsuite.errors import InputError
from rlsuite.problems.routing.distances import Metric
from rlsuite.problems.routing.instance import Instance
from rlsuite.problems.routing.table_columns import (
    find_name_column,
    list_ignored_columns,
    parse_heading,
    validate_coordinate_columns,
)
from rlsuite.problems.tables.numbers import Cell, DecimalMark, parse_amounts
from rlsuite.problems.tables.reader import Table, find_table, validate_total

_COORDINATES: dict[Metric, tuple[str, str]] = {"euclidean": ("x", "y"), "great_circle": ("latitude", "longitude")}
_MAX_MAGNITUDES = {"x": 10**12, "y": 10**12, "latitude": 90, "longitude": 180}
_DEPOT_NAME = re.compile(r"depot|warehouse", re.IGNORECASE)


def parse_table(text: str, mark: DecimalMark | None, depot_name: str | None) -> Instance | None:
    """Return the stops without a capacity, or None if `text` has no header."""
    for metric, coordinate_names in _COORDINATES.items():
        if table := find_table(text, parse_heading, coordinate_names, MAX_NODES):
            return _build_instance(table, metric, mark, depot_name)
    return None


def describe_incomplete_header(text: str) -> str | None:
    """Return the cause, if a row of `text` has one coordinate's column without the other's."""
    for names in _COORDINATES.values():
        for name, other_name in (names, names[::-1]):
            if table := find_table(text, parse_heading, [other_name], max_rows=0):
                return f"row {table.header.number} has no {name} column: add it, or rename one to {name!r}"
    return None


def _build_instance(table: Table, metric: Metric, mark: DecimalMark | None, depot_name: str | None) -> Instance:
    if len(table.body) < 2:
        raise InputError(f"a route needs at least 2 stops, and the table has {len(table.body)}")
    if len(table.body) > MAX_NODES:
        raise InputError(f"the table has more stops than the limit of {MAX_NODES:,}")
    validate_coordinate_columns(table)
    name_column = find_name_column(table)
    ignored_columns = list_ignored_columns(table, name_column)
    names_by_row = {cell.row: cell.text for cell in table.get_column(name_column)} if name_column else {}
    names = [names_by_row.get(number) or f"row {number}" for number, _ in table.body]
    coordinate_cells = [cell for name in _COORDINATES[metric] for cell in table.get_column(name)]
    points = _parse_points(table, metric, coordinate_cells, mark)
    if "demand" not in table.headings:
        for row in table.total_rows:
            raise InputError(f"row {row.number} is a row of totals, but there is no demand column: remove or rename it")
        return Instance(metric, points, names, ignored_columns=ignored_columns)
    demands = _parse_demands(table, coordinate_cells, mark)
    depot = _find_depot(names, demands, depot_name)
    for index, cell in enumerate(table.get_column("demand")):
        if not cell.text and index != depot:
            raise cell.make_error("the number is missing, which only the depot's may be")
    return Instance(metric, points, names, depot, demands, Decimal(0), ignored_columns)


def _parse_points(table: Table, metric: Metric, cells: list[Cell], mark: DecimalMark | None) -> np.ndarray:
    coordinates = parse_amounts(cells, mark, table.default_mark, signed=True)
    for cell, value in zip(cells, coordinates, strict=True):
        if abs(value) > (limit := _MAX_MAGNITUDES[cell.column]):
            raise cell.make_error(f"must be within ±{limit:,}")
    points = np.array(coordinates, float).reshape(2, -1).T.copy()
    if metric == "great_circle":
        for index in np.flatnonzero(~points.any(1)):
            row = f"row {table.body[index].number}"
            raise InputError(f"{row} has latitude and longitude 0, as for an address that was not found: correct it")
    return points


def _parse_demands(table: Table, coordinate_cells: list[Cell], mark: DecimalMark | None) -> list[Decimal]:
    """An empty cell is 0. The coordinates show the decimal mark of the demands too."""
    demand_cells = [cell._replace(text=cell.text or "0") for cell in table.get_column("demand")]
    total_cells = table.get_column("demand", table.total_rows)
    cells = [*coordinate_cells, *demand_cells, *total_cells]
    demands = parse_amounts(cells, mark, table.default_mark, signed=True)[len(coordinate_cells) :]
    totals = [demands.pop() for _ in total_cells]
    for cell, demand in zip(demand_cells, demands, strict=True):
        if demand < 0:
            raise cell.make_error("must not be negative, because pickups are not modelled")
    for cell, total in zip(total_cells, totals, strict=True):
        validate_total(cell, total, demands)
    return demands


def _find_depot(names: list[str], demands: list[Decimal], depot_name: str | None) -> int:
    """Return the stop called `depot_name` or `depot`, or else one without a demand. Its name breaks a tie."""
    indices = [index for index, name in enumerate(names) if name.casefold() == (depot_name or "depot").casefold()]
    if len(indices) == 1:
        return indices[0]
    if depot_name is not None:
        raise InputError(f"--depot {depot_name} must be the name of one stop, but {len(indices)} have it")
    zero_indices = [index for index, demand in enumerate(demands) if not demand]
    named_indices = [index for index in zero_indices if _DEPOT_NAME.search(names[index])]
    if len(named_indices) > 1:
        first, second = (names[index] for index in named_indices[:2])
        raise InputError(
            f"{first!r} and {second!r} may both be depots, and exactly one is modelled: "
            "remove one, or give --depot NAME to visit the other as a customer"
        )
    if len(indices := named_indices or zero_indices) != 1:
        raise InputError(
            f"the depot is the one stop with a demand of 0, but there are {len(indices)}: "
            + ("give --depot NAME" if indices else "add a row for it")
        )
    return indices[0]
