"""Users' routing files: TSPLIB's and CVRPLIB's format, or a table of stops."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from pydantic import Field

from rlsuite.core.amounts import Amount, format_amount
from rlsuite.errors import InputError
from rlsuite.problems.routing.instance import Instance
from rlsuite.problems.routing.table_format import describe_incomplete_header, parse_table
from rlsuite.problems.routing.tsplib_format import parse_tsplib
from rlsuite.problems.tables.reader import TableSettings, prefix_errors, read_text

_UNKNOWN_FORMAT = "found neither TSPLIB's keywords nor a header with x and y, or with latitude and longitude"
_SOLOMON_HEADER = re.compile(r"CUST NO\..*READY TIME")
# The loads of all nodes together must fit in int64.
_MAX_INTEGER_CAPACITY = 10**13


class NodesSettings(TableSettings):
    capacity: Amount | None = Field(
        None, description="what a knapsack or a vehicle holds; a benchmark file has its own"
    )
    depot: str | None = Field(None, description="the name of the depot in a table (default: the stop without demand)")


def read_nodes(path: Path, settings: NodesSettings) -> Instance:
    """Read `path`, or raise a one-line `InputError` that names it and, if applicable, the row and the column."""
    with prefix_errors(path):
        if instance := parse_tsplib(text := read_text(path)):
            for name in ("depot", "capacity", "decimal"):
                if getattr(settings, name) is not None:
                    raise InputError(f"--{name} applies to a table of stops only")
        elif instance := parse_table(text, settings.decimal, settings.depot):
            instance = _apply_capacity(instance, settings)
        elif _SOLOMON_HEADER.search(text):
            raise InputError("this is Solomon's format, whose time windows and service times are not modelled")
        else:
            raise InputError(describe_incomplete_header(text) or _UNKNOWN_FORMAT)
        if instance.depot is not None:
            _validate_demands(instance, instance.depot)
    return instance


def _apply_capacity(instance: Instance, settings: NodesSettings) -> Instance:
    if instance.depot is not None:
        if settings.capacity is None:
            raise InputError("the stops have demands: give the vehicles' --capacity")
        return replace(instance, capacity=Decimal(settings.capacity))
    for name in ("depot", "capacity"):
        if getattr(settings, name) is not None:
            raise InputError(f"--{name} needs a demand column; without one, the result is a tour from the first stop")
    return instance


def _validate_demands(instance: Instance, depot: int) -> None:
    if not instance.capacity:
        raise InputError("the capacity must be above 0")
    if demand := instance.demands[depot]:
        raise InputError(
            f"the depot {instance.names[depot]!r} has a demand of {format_amount(demand)}, which must be 0"
        )
    for name, demand in zip(instance.names, instance.demands, strict=True):
        if demand > instance.capacity:
            raise InputError(
                f"node {name!r} has a demand of {format_amount(demand)}, above the capacity of "
                f"{format_amount(instance.capacity)}, and split deliveries are not modelled"
            )
    if instance.integer_loads[1] > _MAX_INTEGER_CAPACITY:
        raise InputError("the demands and the capacity span more than 13 digits: round them")
