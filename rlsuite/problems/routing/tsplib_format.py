"""The files of TSPLIB and CVRPLIB. vrplib splits them into keywords and sections, which this module validates."""

import re
from decimal import Decimal
from typing import Any, cast

import numpy as np

from rlsuite.core.amounts import validate_amount
from rlsuite.envs.routing.instance import MAX_NODES
from rlsuite.errors import InputError
from rlsuite.problems.routing.distances import Metric
from rlsuite.problems.routing.instance import Instance

type Entries = dict[str, Any]

_METRICS = ("EUC_2D", "CEIL_2D", "ATT", "GEO", "EXPLICIT")
_TOUR_KEYWORDS = ("type", "dimension", "edge_weight_type", "edge_weight_format", "node_coord", "edge_weight")
_VEHICLE_KEYWORDS = ("capacity", "demand", "depot")
_IGNORED_KEYWORDS = ("node_coord_type", "display_data_type", "display_data")
# By format: NumPy's indices of that triangle, and its offset. In a symmetric matrix, a column is a row.
_TRIANGLES = {
    **dict.fromkeys(["UPPER_ROW", "LOWER_COL"], (np.triu_indices, 1)),
    **dict.fromkeys(["LOWER_ROW", "UPPER_COL"], (np.tril_indices, -1)),
    **dict.fromkeys(["UPPER_DIAG_ROW", "LOWER_DIAG_COL"], (np.triu_indices, 0)),
    **dict.fromkeys(["LOWER_DIAG_ROW", "UPPER_DIAG_COL"], (np.tril_indices, 0)),
}
_MARKER = re.compile(r"^[ \t]*(DIMENSION[ \t]*:|\w+_SECTION[ \t:]*$)", re.MULTILINE | re.IGNORECASE)
_FREE_TEXT = re.compile(r"^[ \t]*(NAME|COMMENT)\b.*", re.MULTILINE)
_DATA_ROW = re.compile(r"^(?=[ \t]*[-+.\d])", re.MULTILINE)
_SECTION_PREFIX = "rows_of_"
_MAX_MAGNITUDE = 1e12


def parse_tsplib(text: str) -> Instance | None:
    """Return the instance, or None if `text` is not in this format."""
    if not _MARKER.search(text := "\n".join(text.splitlines())):
        return None
    entries = _split_entries(text.upper())
    has_vehicles = _validate_keywords(entries)
    metric, node_count = _get_entry(entries, "edge_weight_type"), _get_entry(entries, "dimension")
    if not isinstance(node_count, int) or not 2 <= node_count <= MAX_NODES:
        raise InputError(f"DIMENSION is {node_count}, and must be a whole number from 2 to the limit of {MAX_NODES:,}")
    if metric == "EXPLICIT":
        data = _read_matrix(entries, node_count)
    elif "edge_weight" in entries:
        raise InputError(f"EDGE_WEIGHT_SECTION conflicts with EDGE_WEIGHT_TYPE {metric}: remove it, or use EXPLICIT")
    else:
        data = _read_node_rows(entries, "node_coord", node_count, 2)
    names = [str(index + 1) for index in range(node_count)]
    if not has_vehicles:
        return Instance(cast(Metric, metric), data, names)
    demands = [_to_amount("a demand", row[0]) for row in _read_node_rows(entries, "demand", node_count, 1).tolist()]
    capacity = _to_amount("CAPACITY", _get_entry(entries, "capacity"))
    return Instance(cast(Metric, metric), data, names, _read_depot(entries, node_count), demands, capacity)


def _split_entries(text: str) -> Entries:
    """Return each keyword's value, and each section's rows, by its name in lower case.

    vrplib drops each row's first number, which is a node's ID and need not be in order, so rows get one more. It reads
    only two of the matrix formats, and a name or a comment with `EOF` in it would end the file.
    """
    from vrplib.parse import parse_vrplib

    text = _DATA_ROW.sub("0 ", _FREE_TEXT.sub("", text))
    keywords = re.findall(r"^[ \t]*([A-Z]\w*)[ \t]*(?::|$)", text, re.MULTILINE)
    if len(set(keywords)) < len(keywords):
        raise InputError(f"{max(set(keywords), key=keywords.count)} occurs more than once")
    try:
        entries = parse_vrplib(re.sub(r"\b(\w+_SECTION)", rf"{_SECTION_PREFIX}\1", text), compute_edge_weights=False)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"expected lines of KEYWORD : VALUE, and then sections ({error})") from None
    return {name.removeprefix(_SECTION_PREFIX): value for name, value in entries.items()}


def _validate_keywords(entries: Entries) -> bool:
    """Return whether the problem has vehicles. An unknown keyword may be a constraint, so none is ignored."""
    problem_type = str(entries.get("type") or ("CVRP" if "demand" in entries else "TSP")).split()[0]
    if problem_type not in ("TSP", "CVRP"):
        raise InputError(f"TYPE {problem_type} is not supported, only TSP and CVRP")
    if (metric := _get_entry(entries, "edge_weight_type")) not in _METRICS:
        raise InputError(f"EDGE_WEIGHT_TYPE {metric} is not supported, only {', '.join(_METRICS)}")
    known_names = (*_TOUR_KEYWORDS, *_IGNORED_KEYWORDS, *(_VEHICLE_KEYWORDS if problem_type == "CVRP" else ()))
    if names := [_format_name(name, value) for name, value in entries.items() if name not in known_names]:
        raise InputError(f"{' and '.join(names)}: not modelled for TYPE {problem_type}, so the routes could violate it")
    return problem_type == "CVRP"


def _format_name(name: str, value: object) -> str:
    return name.upper() + ("_SECTION" if isinstance(value, list | np.ndarray) else "")


def _get_entry(entries: Entries, name: str, is_section: bool = False) -> Any:
    if name not in entries or isinstance(entries[name], list | np.ndarray) != is_section:
        raise InputError(f"{name.upper()}{'_SECTION' if is_section else ''} is missing")
    return entries[name]


def _read_numbers(entries: Entries, name: str) -> list[np.ndarray]:
    """Return the rows of a section."""
    rows = _get_entry(entries, name, is_section=True)
    try:
        arrays = [np.array(row, float, ndmin=1) for row in (rows.tolist() if isinstance(rows, np.ndarray) else rows)]
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name.upper()}_SECTION: {error}") from None
    if not all((np.abs(row) <= _MAX_MAGNITUDE).all() for row in arrays):
        raise InputError(f"{name.upper()}_SECTION: each number must be finite, and within ±{_MAX_MAGNITUDE:.0e}")
    return arrays


def _read_node_rows(entries: Entries, name: str, node_count: int, value_count: int) -> np.ndarray:
    """Return [node, value_count], in the order of the IDs."""
    rows, section = _read_numbers(entries, name), f"{name.upper()}_SECTION"
    if len(rows) != node_count:
        raise InputError(f"{section} has {len(rows):,} rows, but DIMENSION is {node_count:,}")
    for index, row in enumerate(rows, 1):
        if len(row) != 1 + value_count:
            raise InputError(f"row {index} of {section} has {len(row)} numbers, not {1 + value_count}")
    table = np.array(rows)
    if missing_ids := set(range(1, node_count + 1)) - set(table[:, 0].tolist()):
        raise InputError(f"{section} lacks node {min(missing_ids)}: the IDs must run from 1 to DIMENSION")
    return table[table[:, 0].argsort(), 1:]


def _read_matrix(entries: Entries, node_count: int) -> np.ndarray:
    matrix_format = _get_entry(entries, "edge_weight_format")
    if matrix_format != "FULL_MATRIX" and matrix_format not in _TRIANGLES:
        raise InputError(f"EDGE_WEIGHT_FORMAT {matrix_format} is not supported")
    weights = np.concatenate([[], *_read_numbers(entries, "edge_weight")])
    get_indices, offset = _TRIANGLES.get(matrix_format, (None, 0))
    expected_count = node_count * (node_count + 1 - 2 * abs(offset)) // 2 if get_indices else node_count**2
    if len(weights) != expected_count:
        raise InputError(f"EDGE_WEIGHT_SECTION has {len(weights):,} numbers; {matrix_format} needs {expected_count:,}")
    if get_indices:
        matrix = np.zeros((node_count, node_count))
        matrix[get_indices(node_count, offset)] = weights
        matrix += matrix.T
    else:
        matrix = weights.reshape(node_count, node_count)
    np.fill_diagonal(matrix, 0)
    if (matrix < 0).any():
        raise InputError("EDGE_WEIGHT_SECTION has a negative distance")
    for first, second in np.argwhere(matrix != matrix.T)[:1] + 1:
        raise InputError(f"asymmetric distances are not modelled: those between nodes {first} and {second} differ")
    return matrix


def _read_depot(entries: Entries, node_count: int) -> int:
    node_ids = [node for row in _read_numbers(entries, "depot") for node in row.tolist() if node != -1]
    if len(node_ids) != 1:
        raise InputError(f"DEPOT_SECTION has {len(node_ids)} depots, and exactly one is modelled")
    if node_ids[0] not in range(1, node_count + 1):
        raise InputError(f"DEPOT_SECTION names node {node_ids[0]:g}, which does not exist")
    return int(node_ids[0]) - 1


def _to_amount(description: str, value: object) -> Decimal:
    try:
        return validate_amount(Decimal(str(value)))
    except (ValueError, ArithmeticError):
        raise InputError(f"{description} is {value}, and must be a number that is not negative") from None
