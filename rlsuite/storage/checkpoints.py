"""A trial's checkpoints. A directory counts as one only once its `trial.json` has been written.

They are ours and not Tune's, so that a retry on another node and a resume in a moved directory start in the same way.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from rlsuite.core.types import State
from rlsuite.storage.files import explain_read_errors, read_record, write_record
from rlsuite.storage.migration import read_pickled_checkpoint
from rlsuite.storage.records import TrialProgress
from rlsuite.storage.remote import RemoteStorage
from rlsuite.storage.state_file import read_state

STATE_FILE = "state.safetensors"
_PROGRESS_FILE = "trial.json"


def read_checkpoint_state(directory: Path) -> State:
    """Return an algorithm's state from a checkpoint in any format, without executing any code in it."""
    if (directory / STATE_FILE).exists():
        return read_state(directory / STATE_FILE)
    with explain_read_errors(directory):
        return read_pickled_checkpoint(directory)


class CheckpointManager:
    def __init__(self, storage: RemoteStorage, trial_name: str) -> None:
        """`trial_name` is the trial's directory, relative to the run's."""
        self._storage, self._trial_directory = storage, storage.local_path / trial_name

    def find_latest(self) -> tuple[Path, TrialProgress] | None:
        path = max(self._trial_directory.glob(f"checkpoint_*/{_PROGRESS_FILE}"), default=None)
        return (path.parent, read_record(path, TrialProgress)) if path else None

    def save_checkpoint(self, write_state: Callable[[Path], None], progress: TrialProgress) -> None:
        directory = self._get_directory(progress.env_steps)
        if not (directory / _PROGRESS_FILE).exists():
            try:
                directory.mkdir(parents=True, exist_ok=True)
                write_state(directory)
            except OSError:
                # On a full disk this frees space for the summary.
                shutil.rmtree(directory, ignore_errors=True)
                raise
        write_record(directory / _PROGRESS_FILE, progress)
        self._storage.upload_files(str(directory.relative_to(self._storage.local_path)))
        self.prune_checkpoints()

    def prune_checkpoints(self) -> None:
        """Keep the latest, and the one that it names as the best."""
        latest = self.find_latest()
        retained = {latest[0], self._get_directory(latest[1].best_checkpoint_steps)} if latest else set()
        for directory in set(self._trial_directory.glob("checkpoint_*")) - retained:
            self._storage.remove_directory(str(directory.relative_to(self._storage.local_path)))

    def _get_directory(self, env_steps: int) -> Path:
        return self._trial_directory / f"checkpoint_{env_steps:012d}"
