"""What each column of a table of stops means, from its heading."""

import re

from rlsuite.errors import InputError
from rlsuite.problems.tables.reader import Table

_STOP = r"(stop|node|customer|client|city|location|site|place|store|address)"
_PREFIX, _SUFFIX = rf"(({_STOP}|gps|geo|point|coord|pos) ?)?", r"( ?(coord(inate)?|pos(ition)?|deg(rees)?))?"
_HEADINGS = {
    "x": rf"{_PREFIX}x{_SUFFIX}|easting",
    "y": rf"{_PREFIX}y{_SUFFIX}|northing",
    "latitude": rf"{_PREFIX}lat(itude)?s?{_SUFFIX}",
    "longitude": rf"{_PREFIX}(lon|lng|long|longitude)s?{_SUFFIX}",
    "demand": r"(demand|quantity|qty|load|deliver(y|ie))s?",
}
_NAME_HEADINGS = (rf"({_STOP} ?)?names?", rf"{_STOP}s?", rf"({_STOP} ?)?(id|no|nr|number)")
"""In order of preference."""
# A column of either kind cannot be ignored without changing the problem.
_POSSIBLE_DEMAND = re.compile(
    r"\b((demand|load|weight|volume|pallet|parcel|package|crate|carton|kg|lb|ton|tonne|litre|liter)s?|"
    r"units|quantity|qty|boxes|cases|m 3|cbm|order size)\b"
)
_CONSTRAINT = re.compile(
    r"\b((service|ready|start|end|open|close)?times?|(time)?(window|slot)s?|tw|eta|earliest|latest|ready|due(date)?|"
    r"deadline|opens?|opening|closes?|closing|service|duration|hours|minutes|delivery (date|day)|max(imum)?|"
    r"pick ?ups?|backhauls?|priority|prize|skills?|vehicles?|capacity|z)\b|"
    # Inside a longer heading, such as `driver notes`, these are harmless.
    r"^(start|end|from|until|returns|collections?|(depot|truck|driver)s?( (id|name|no))?)$"
)
_UNIT = re.compile(r"[(\[]\s*([\w°]+)")
_ANGLE_UNIT = re.compile(r"°|deg|lat|lon|lng")


def parse_heading(text: str) -> str | None:
    """A column of names is returned under its own heading, because a table may have several."""
    words = _split_words(text)
    if any(re.fullmatch(pattern, words) for pattern in _NAME_HEADINGS):
        return words
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, words)), None)


def find_name_column(table: Table) -> str | None:
    """Without a `name` column, one whose values are distinct is preferred: several stops may share a city."""
    columns = [name for pattern in _NAME_HEADINGS for name in table.headings if name and re.fullmatch(pattern, name)]
    for name in columns:
        if "name" in name or len({cell.text for cell in table.get_column(name)}) == len(table.body):
            return name
    return next(iter(columns), None)


def validate_coordinate_columns(table: Table) -> None:
    row, cells = f"row {table.header.number}", dict(zip(table.headings, table.header.cells, strict=True))
    if cells.keys() & {"x", "y"} and cells.keys() & {"latitude", "longitude"}:
        raise InputError(f"{row} has both x and y, and latitude and longitude: remove or rename one pair")
    units = {name: match[1].lower() for name, cell in cells.items() if (match := _UNIT.search(cell))}
    for name, unit in units.items():
        if name in ("x", "y") and _ANGLE_UNIT.match(unit):
            raise InputError(f"{row}: {cells[name]!r} is an angle: rename the columns to 'longitude' and 'latitude'")
        if name in ("latitude", "longitude") and unit.startswith("rad"):
            raise InputError(f"{row}: {cells[name]!r} must be in decimal degrees")
    if units.keys() >= {"x", "y"} and units["x"] != units["y"]:
        raise InputError(f"{row}: {cells['x']!r} and {cells['y']!r} must be in the same unit")


def list_ignored_columns(table: Table, name_column: str | None) -> list[str]:
    """Refuse any column that could not be ignored without changing the problem."""
    row, ignored_columns = f"row {table.header.number}", []
    for index, (heading, name) in enumerate(zip(table.header.cells, table.headings, strict=True)):
        if name and name in (*_HEADINGS, name_column):
            continue
        if _CONSTRAINT.search(words := _split_words(heading)):
            raise InputError(f"{row}: the column {heading!r} is a constraint that is not modelled; remove or rename it")
        if _POSSIBLE_DEMAND.search(words):
            advice = (
                f"remove {heading!r}" if "demand" in table.headings else f"rename {heading!r} to 'demand', or remove it"
            )
            raise InputError(f"{row}: only the demand column is modelled as a load; {advice}")
        if heading or any(any(cells[index : index + 1]) for _, cells in table.body):
            ignored_columns.append(heading or f"column {index + 1}")
    return ignored_columns


def _split_words(text: str) -> str:
    """`TWStart_2` becomes `tw start 2`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)", " ", text[:100])
    return re.sub(r"[\W_]+", " ", text.lower()).strip()
