"""Users' job-shop files: a table with a row per operation, or one of the benchmarks' text formats."""

from pathlib import Path

from rlsuite.envs.job_shop.instance import MAX_JOBS, MAX_MACHINES, MAX_OPERATIONS
from rlsuite.errors import InputError
from rlsuite.problems.job_shop.instance import Instance
from rlsuite.problems.job_shop.table_format import describe_incomplete_header, parse_table
from rlsuite.problems.job_shop.text_formats import parse_text
from rlsuite.problems.tables.numbers import DecimalMark
from rlsuite.problems.tables.reader import prefix_errors, read_text

_UNKNOWN_FORMAT = (
    "found neither a header with job, machine and duration columns nor a row with the numbers of jobs and machines"
)


def read_jobs(path: Path, mark: DecimalMark | None = None) -> Instance:
    """Read `path`, or raise a one-line `InputError` that names it and, if applicable, the row and the column."""
    with prefix_errors(path):
        text = read_text(path)
        if not (instance := parse_table(text, mark) or parse_text(text, mark)):
            raise InputError(describe_incomplete_header(text) or _UNKNOWN_FORMAT)
        for name, count, limit in [
            ("operations", instance.operation_count, MAX_OPERATIONS),
            ("jobs", len(instance.jobs), MAX_JOBS),
            ("machines", len(instance.machine_names), MAX_MACHINES),
        ]:
            if count > limit:
                raise InputError(f"there are {count:,} {name}, and the limit is {limit:,}")
    return instance
