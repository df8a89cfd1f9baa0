"""Files that are replaced whole or not at all, and records in any released format."""

import csv
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydantic
import safetensors

from rlsuite.errors import InputError
from rlsuite.storage.migration import upgrade_record
from rlsuite.storage.records import FORMAT, Record
from rlsuite.storage.relocation import add_origin, relocate_specs

PROGRESS_FILE = "progress.csv"
PARTIAL_SUFFIX = ".partial"

type ProgressRow = dict[str, float]


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_output(path: Path, content: bytes) -> None:
    """Write a file that the user has named, or raise `InputError`."""
    try:
        write_atomically(path.expanduser(), content)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


@contextmanager
def explain_read_errors(path: Path) -> Iterator[None]:
    """Turn a missing or damaged file into an `InputError` that names `path`."""
    try:
        yield
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"cannot read {path}: {'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
        ) from None
    except (OSError, ValueError, LookupError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def write_record(path: Path, record: Record, final_directory: Path | None = None) -> None:
    """`final_directory` is where the file will lie, if `path` is in a worker's temporary copy of the run."""
    content = add_origin({"format": FORMAT, **record.model_dump()}, final_directory or path.parent)
    # Names that are not UTF-8 survive json's escapes, but not pydantic's JSON mode.
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False).encode())


def read_record[RecordType: Record](path: Path, record_class: type[RecordType]) -> RecordType:
    with explain_read_errors(path):
        content = json.loads(path.read_bytes())
        version = content.pop("format", None) if isinstance(content, dict) else None
        if version not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {version}, not 1 to {FORMAT}; if a newer rlsuite wrote it, upgrade")
        try:
            content = upgrade_record(record_class, content) if version == 1 else content
        except (TypeError, AttributeError, LookupError) as error:
            raise ValueError(f"it does not have the layout of format 1: {error!r}") from None
        return record_class.model_validate(relocate_specs(content, path.parent))


def read_progress(trial_directory: Path) -> list[ProgressRow]:
    path = trial_directory / PROGRESS_FILE
    # The last line may be incomplete.
    rows = csv.DictReader(path.read_text().split("\n")[:-1] if path.exists() else [])
    return [{name: (int if name == "env_steps" else float)(cell) for name, cell in row.items() if cell} for row in rows]
