"""Everything that a run stores, as typed records of plain data."""
