"""Numbers for people to read: with thousands separators, and without exponents."""

import math
from collections.abc import Callable, Iterable

_MIN_DIGITS, _MAX_DIGITS = 4, 8
# Outside this range, positional notation is harder to read than an exponent.
_MIN_POSITIONAL, _MAX_POSITIONAL = 1e-9, 1e18


def format_number(value: float, digits: int = _MIN_DIGITS, *, signed: bool = False) -> str:
    """Return `value` with that many significant `digits`, but with every digit of its integer part."""
    if value and not _MIN_POSITIONAL <= abs(value) < _MAX_POSITIONAL:
        return f"{value:{'+' if signed else ''}.{digits}g}"
    text = _format_fixed(value, _count_decimals(value, digits), signed)
    return text.rstrip("0").removesuffix(".") if "." in text else text


def make_number_formatter(values: Iterable[float]) -> Callable[[float], str]:
    """Return a function that gives all `values` the same decimals, and enough of them to tell the values apart."""
    distinct_values = {value for value in values if math.isfinite(value)}
    magnitude = max(map(abs, distinct_values), default=0)
    if not _MIN_POSITIONAL <= magnitude < _MAX_POSITIONAL:
        return format_number
    # Any further difference is a rounding error.
    max_decimals = _count_decimals(magnitude, _MAX_DIGITS)
    distinct_values = {round(value, max_decimals) for value in distinct_values}
    smallest_magnitude = min(abs(value) for value in distinct_values if value)
    decimals = min(max(_count_decimals(magnitude, _MIN_DIGITS), _count_decimals(smallest_magnitude, 2)), max_decimals)
    while decimals < max_decimals and len({round(value, decimals) for value in distinct_values}) < len(distinct_values):
        decimals += 1
    while decimals and all(round(value, decimals - 1) == value for value in distinct_values):
        decimals -= 1
    return lambda value: _format_fixed(value, decimals)


def _count_decimals(value: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0


def _format_fixed(value: float, decimals: int, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}z,.{decimals}f}"
