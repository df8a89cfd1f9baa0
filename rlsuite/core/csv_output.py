"""CSV files in which users' text stays text."""

import csv
import io
from collections.abc import Mapping, Sequence


def render_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Return a column for each key of any of the `rows`."""
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _escape_csv_formula(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue().encode(errors="replace")


def _escape_csv_formula(cell: object) -> object:
    """A spreadsheet would execute text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
