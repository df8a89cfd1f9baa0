"""The results file: one JSON line for each comparison, so that both sides of a row always come from one run."""

import json
from pathlib import Path

from rlsuite.core.types import Metrics


def append_record(path: Path, record: Metrics) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def read_latest_records(path: Path) -> list[Metrics]:
    """Return the last record of each workload in each mode, in the order of their first records."""
    records = map(json.loads, path.read_text().splitlines())
    return list({(record["name"], record["device"], record["uses_ray"]): record for record in records}.values())
