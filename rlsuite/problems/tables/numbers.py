"""Numbers as spreadsheets write them. A file uses one decimal mark, and all of its cells decide which."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Literal, NamedTuple

from rlsuite.core.amounts import validate_amount
from rlsuite.errors import InputError

DecimalMark = Literal["point", "comma"]
MAX_INTEGER = 10**18

# Each convention's decimal separator and thousands separator.
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_SPACING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_PADDING = "$€£¥₹ \t\N{NO-BREAK SPACE}"
_PATTERNS = {
    name: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACING}]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d{{1,9}})?"
    )
    for name, (mark, grouping) in _MARKS.items()
}
_TRANSLATIONS = {name: str.maketrans(mark, ".", grouping + _SPACING) for name, (mark, grouping) in _MARKS.items()}


class Cell(NamedTuple):
    text: str
    row: int
    column: str

    def make_error(self, reason: str) -> InputError:
        quoted_text = f"{self.text[:50]!r} " if self.text else ""
        return InputError(f"row {self.row}, column {self.column}: {quoted_text}{reason}")


def parse_number(text: str, mark: DecimalMark) -> Decimal | None:
    """Return the number in `text`, or None if it is not one under the decimal `mark`."""
    text = text.strip(_PADDING).replace("\N{MINUS SIGN}", "-")
    return Decimal(text.translate(_TRANSLATIONS[mark])) if _PATTERNS[mark].fullmatch(text) else None


def parse_amounts(
    cells: Sequence[Cell], user_mark: DecimalMark | None, default_mark: DecimalMark | None, signed: bool = False
) -> list[Decimal]:
    """Return each cell as an amount, which is not negative unless `signed`.

    `user_mark` is the value of `--decimal`. Without it, `default_mark` resolves 1.234 or 1,234 if it occurs in them.
    """
    marks = [user_mark] if user_mark else list(_MARKS)
    parsed = {mark: [parse_number(cell.text, mark) for cell in cells] for mark in marks}
    for cell, *candidates in zip(cells, *parsed.values(), strict=True):
        if all(candidate is None for candidate in candidates):
            raise cell.make_error(_describe_parse_failure(cell.text, user_mark))
    complete = {mark: amounts for mark, amounts in parsed.items() if all(amount is not None for amount in amounts)}
    if not complete:
        first, second = sorted((cells[amounts.index(None)] for amounts in parsed.values()), key=lambda cell: cell.row)
        raise second.make_error(f"has another decimal mark than {first.text!r} in row {first.row}")
    if len(complete) > 1:
        ambiguous = [cell for cell, point, comma in zip(cells, *complete.values(), strict=True) if point != comma]
        if ambiguous and not (default_mark and all(_MARKS[default_mark][0] in cell.text for cell in ambiguous)):
            raise ambiguous[0].make_error("could be a decimal or thousands: give --decimal point or --decimal comma")
    amounts = complete[default_mark] if default_mark in complete else next(iter(complete.values()))
    return [_validate_cell(cell, amount, signed) for cell, amount in zip(cells, amounts, strict=True)]


def to_integer(cell: Cell, amount: Decimal) -> int:
    """Return the `amount` of `cell`, which must be a whole number."""
    if amount > MAX_INTEGER or amount != int(amount):
        raise cell.make_error(f"must be a whole number up to {MAX_INTEGER:.0e}")
    return int(amount)


def _validate_cell(cell: Cell, amount: Decimal | None, signed: bool) -> Decimal:
    assert amount is not None
    try:
        return validate_amount(amount.copy_abs()).copy_sign(amount) if signed else validate_amount(amount)
    except ValueError as error:
        raise cell.make_error(str(error)) from None


def _describe_parse_failure(text: str, user_mark: DecimalMark | None) -> str:
    if not text:
        return "the number is missing"
    try:
        if not Decimal(text).is_finite():
            return "must be finite"
    except InvalidOperation:
        pass
    return f"is not a number with a decimal {user_mark}" if user_mark else "is not a number"
