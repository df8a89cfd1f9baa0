"""Exact decimal amounts, such as users' weights and durations."""

import math
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator

MAX_DIGITS = 40
# Observations are float32, which holds this range.
MIN_AMOUNT, MAX_AMOUNT = Decimal("1e-30"), Decimal("1e30")
# A total of valid amounts has at most 166 digits, so arithmetic in this context does not round.
EXACT_CONTEXT = Context(prec=200)


def validate_amount(amount: Decimal) -> Decimal:
    """Return `amount` if it is in the supported range, and else raise `ValueError`."""
    if not amount.is_finite():
        raise ValueError("must be finite")
    if amount < 0:
        raise ValueError("must not be negative")
    if amount and not MIN_AMOUNT <= amount <= MAX_AMOUNT:
        raise ValueError(f"must be 0 or between {MIN_AMOUNT:e} and {MAX_AMOUNT:e}")
    if len(amount.as_tuple().digits) > MAX_DIGITS:
        raise ValueError(f"must have at most {MAX_DIGITS} digits")
    return amount or Decimal(0)


def stringify_float(number: object) -> object:
    """Convert a float to its shortest decimal string, so that it parses as 0.1 and not 0.1000000000000000055."""
    return str(number) if isinstance(number, float | np.number) else number


Amount = Annotated[Decimal, BeforeValidator(stringify_float), AfterValidator(validate_amount)]


def to_integer_units(amounts: Iterable[Decimal]) -> tuple[list[int], int]:
    """Return `(integers, scale)` with the smallest `scale` such that `integers[i] == amounts[i] * scale`."""
    ratios = [amount.as_integer_ratio() for amount in amounts]
    scale = math.lcm(*(denominator for _, denominator in ratios))
    return [numerator * (scale // denominator) for numerator, denominator in ratios], scale


def format_amount(amount: Decimal) -> str:
    """Return every digit of `amount`, without an exponent or trailing zeros."""
    return f"{amount.normalize(EXACT_CONTEXT):f}"
