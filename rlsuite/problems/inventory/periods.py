"""The period column of a demand file: dates in one format, or period numbers. All cells decide which."""

import contextlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from rlsuite.errors import InputError
from rlsuite.problems.tables.numbers import Cell

DateOrder = Literal["day_first", "month_first"]
PeriodUnit = Literal["day", "month", "period"]

_TIME = re.compile(r"[T ]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AP]M)?\s*(Z|UTC|[+-]\d\d(:?\d\d)?)?$", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s/.,-]+")
_NUMBER = re.compile(r"(?:(?:period|week|day|month|[pwdmt])\s*)?(\d{1,9})(?:[.,]0+)?", re.IGNORECASE)
_YEARS, _MONTH_NAMES = ("%Y", "%y"), ("%b", "%B")
_DATE_FORMATS: dict[str, DateOrder | None] = {
    **dict.fromkeys(["%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%Y %b %d", "%Y %b"]),
    **{f"%d %m {year}": "day_first" for year in _YEARS},
    **{f"%m %d {year}": "month_first" for year in _YEARS},
    **dict.fromkeys(
        layout.format(month, year)
        for layout, month, year in itertools.product(["%d {} {}", "{} %d {}", "{} {}"], _MONTH_NAMES, _YEARS)
    ),
    "%G W%V": None,
}
"""With a space for any separator. A format that the other order of day and month could also match names its own."""


class Calendar(NamedTuple):
    """Equally spaced periods. An ordinal counts days, months or the file's own numbers."""

    unit: PeriodUnit
    first_ordinal: int
    step: int

    def get_label(self, index: int) -> str:
        ordinal = self.first_ordinal + index * self.step
        if self.unit == "day":
            return (date.min + timedelta(min(ordinal, date.max.toordinal()) - 1)).isoformat()
        return f"{ordinal // 12}-{ordinal % 12 + 1:02}" if self.unit == "month" else f"period {ordinal}"

    def describe_step(self) -> str:
        return f"{self.step} {self.unit}{'' if self.step == 1 else 's'}"


def parse_periods(cells: Sequence[Cell], date_order: DateOrder | None) -> tuple[Calendar, list[int]]:
    """Return the calendar, and each cell's index in it. The cells may be in any order, and periods may be missing."""
    unit, ordinals = _parse_ordinals(cells, date_order)
    first_cells: dict[int, Cell] = {}
    for cell, ordinal in zip(cells, ordinals, strict=True):
        if (first_cell := first_cells.setdefault(ordinal, cell)) is not cell:
            raise cell.make_error(f"is the period of row {first_cell.row} too: give one product, with a row per period")
    ordered = sorted(ordinals)
    gaps = Counter(later - earlier for earlier, later in itertools.pairwise(ordered))
    step = math.gcd(*gaps) or 1
    # One mistyped date would turn a weekly history into a daily one with six periods in seven missing.
    if unit == "day" and step == 1 and gaps[7] > 0.9 * len(ordered):
        weekday = Counter(ordinal % 7 for ordinal in ordered).most_common(1)[0][0]
        stray_cell = next(cell for ordinal, cell in first_cells.items() if ordinal % 7 != weekday)
        raise stray_cell.make_error("is on another weekday than the other weeks")
    return Calendar(unit, ordered[0], step), [(ordinal - ordered[0]) // step for ordinal in ordinals]


def _parse_ordinals(cells: Sequence[Cell], date_order: DateOrder | None) -> tuple[PeriodUnit, list[int]]:
    texts = [_normalize_date(cell.text) for cell in cells]
    readings = {
        date_format: _parse_leading_dates(texts, date_format)
        for date_format, order in _DATE_FORMATS.items()
        if not (order and date_order) or order == date_order
    }
    complete = list(dict.fromkeys(tuple(dates) for dates in readings.values() if len(dates) == len(cells)))
    if len(complete) > 1:
        cell = next(cell for cell, *dates in zip(cells, *complete, strict=True) if len(set(dates)) > 1)
        raise cell.make_error("is ambiguous: give --date-order day_first or --date-order month_first")
    if complete:
        dates = complete[0]
        is_month_end = all(day == date.max or (day + timedelta(1)).day == 1 for day in dates)
        if is_month_end or len({day.day for day in dates}) == 1:
            return "month", [12 * day.year + day.month - 1 for day in dates]
        return "day", [day.toordinal() for day in dates]

    matches = itertools.takewhile(bool, (_NUMBER.fullmatch(cell.text) for cell in cells))
    numbers, date_count = [int(match[1]) for match in matches if match], max(map(len, readings.values()))
    # Compact dates with a typo, such as 20240231, are numbers too.
    if len(numbers) == len(cells) and not date_count:
        return "period", numbers
    cell = cells[date_count or len(numbers)]
    if not cell.text:
        raise cell.make_error("the period is missing")
    if cell is cells[0]:
        hint = f" under --date-order {date_order}" if date_order else ""
        raise cell.make_error(f"is neither a date{hint} nor a period number: write dates as 2024-01-31")
    raise InputError(f"{cell.make_error('is not a valid period in the format of')} {cells[0].text[:50]!r}")


def _normalize_date(text: str) -> str:
    text = _ORDINAL_SUFFIX.sub("", _WEEKDAY.sub("", _TIME.sub("", text[:100])))
    return re.sub(r"(?i)\bsept\b", "Sep", _SEPARATORS.sub(" ", text).strip())


def _parse_leading_dates(texts: Sequence[str], date_format: str) -> list[date]:
    """Return the dates up to the first text that does not match."""
    dates = []
    # A week needs a weekday to be a date.
    suffix, format_suffix = (" 1", " %u") if "%V" in date_format else ("", "")
    with contextlib.suppress(ValueError):
        for text in texts:
            # `strptime` would read the period number 100011 as a compact date.
            if date_format == "%Y%m%d" and not re.fullmatch(r"(19|20)\d{6}", text):
                break
            dates.append(datetime.strptime(text + suffix, date_format + format_suffix).date())
    return dates
