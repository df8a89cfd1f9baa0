"""A run's own copies of its inputs: files that flags name, and the policy of `--init-from`."""

import hashlib
from pathlib import Path

from rlsuite.storage.files import explain_read_errors, write_atomically
from rlsuite.storage.policies import PolicyDirectory


def copy_inputs(run_path: Path, input_paths: dict[str, Path]) -> dict[str, str]:
    """Copy files, and the best policy of trial directories, into the run. Return their relative paths by setting."""
    copies = {}
    for name, path in input_paths.items():
        content_path = PolicyDirectory(path).get_weights_path("best") if path.is_dir() else path
        with explain_read_errors(content_path):
            digest = hashlib.sha256(content_path.read_bytes()).hexdigest()[:12]
        copies[name] = f"inputs/{digest}/{name if path.is_dir() else path.name}"
        if not (run_path / copies[name]).exists():
            copy_input(path, run_path / copies[name])
    return copies


def copy_input(source: Path, destination: Path) -> None:
    if not source.is_dir():
        return write_atomically(destination, source.read_bytes())
    policy, copy = PolicyDirectory(source), PolicyDirectory(destination)
    copy.write_weights("best", policy.read_weights("best"))
    copy.write_record(policy.read_record())
