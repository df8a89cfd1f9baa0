"""A run's directory: its manifest, its summary, its input files and its lock."""

import importlib.metadata
import itertools
import os
import platform
import re
import sys
import tempfile
import uuid
from datetime import datetime
from pathlib import Path
from typing import Self

from rlsuite.core.json_values import as_json
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.errors import InputError
from rlsuite.storage.checkpoints import CheckpointManager
from rlsuite.storage.files import read_record, write_record
from rlsuite.storage.inputs import copy_input, copy_inputs
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.ranking import find_best_trial
from rlsuite.storage.records import (
    FORMAT,
    ResumeRecord,
    RunManifest,
    RunSummary,
    TrialConfig,
    TrialManifest,
    TrialRecord,
)
from rlsuite.storage.relocation import FileMoves, apply_moves
from rlsuite.storage.remote import RemoteStorage, get_local_path, join_location
from rlsuite.storage.trial_directory import MANIFEST_FILE, StoredTrial, read_detached_trial, read_manifest

SUMMARY_FILE, TRIALS_DIRECTORY = "summary.json", "trials"
_RUN_FILE, _RESERVE_FILE = "run.json", ".reserve"
_PACKAGES = ("rlsuite", "ray", "torch", "gymnasium", "numpy", "scipy")


class RunDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        if not (self.path / SUMMARY_FILE).is_file():
            # `Path` has merged the two slashes of a URI.
            hint = "; only resume takes a URI, so download the run first" if re.match(r"\w+:/", str(path)) else ""
            raise InputError(f"{path} is not a run directory: it has no {SUMMARY_FILE}{hint}")
        self.manifest = read_record(self.path / _RUN_FILE, RunManifest)
        self.summary = read_record(self.path / SUMMARY_FILE, RunSummary)
        self.trials = self.summary.trials
        self.moves: FileMoves = {}
        # This may be the copy in the storage itself.
        self.storage = RemoteStorage(
            self.path, None if self._is_local_path(self.manifest.storage) else self.manifest.storage
        )

    @classmethod
    def create(
        cls, path: Path | None, name: str, config: TrialConfig, overrides: FlatConfig, input_paths: dict[str, Path]
    ) -> Self:
        """Create a run at `path`, or under `runs/`. `config` is its first trial's, and `overrides` are the user's."""
        path = _create_directory(path, name)
        packages = [*_PACKAGES, *(["tensorflow"] if config.settings["framework"] == "tf2" else [])]
        manifest = RunManifest(
            experiment=config.experiment,
            run_id=uuid.uuid4().hex,
            command=sys.argv,
            given=overrides,
            settings=config.settings,
            inputs=copy_inputs(path, input_paths),
            versions={"python": platform.python_version(), **{name: _get_version(name) for name in packages}},
        )
        write_record(path / _RUN_FILE, manifest)
        write_record(path / SUMMARY_FILE, RunSummary(experiment=name))
        return cls(path)

    def _is_local_path(self, location: str | None) -> bool:
        return location is not None and get_local_path(location) == self.path.resolve()

    def acquire_lock(self) -> None:
        """Hold the run until `release_lock`, or until this process ends in any way."""
        # Importing it takes longer than opening a run does.
        import filelock

        self._lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"the run in {self.path} is still training") from None

    def release_lock(self) -> None:
        self._lock.release()

    def reserve_space(self, trial_count: int) -> None:
        """Write a file whose removal makes space for the final summary on a full disk."""
        size = 2 * (self.path / SUMMARY_FILE).stat().st_size + (256 + 8 * trial_count) * 1024
        (self.path / _RESERVE_FILE).write_bytes(os.urandom(size))

    def release_space(self) -> None:
        (self.path / _RESERVE_FILE).unlink(missing_ok=True)

    def set_storage(self, storage: str | None) -> None:
        """Keep a copy under the path or URI `storage`. `save_manifest` makes that permanent."""
        location = storage and join_location(storage, self.path.name)
        if location not in (None, self.storage.location) and not self._is_local_path(location):
            if RemoteStorage(self.path, location).list_files():
                raise InputError(f"{location} already exists and is never overwritten: choose another --out")
            self.storage = RemoteStorage(self.path, location)

    def validate_storage_history(self) -> None:
        """The copy in the storage can be resumed too, and this one must not overwrite what that learned since."""
        if self.storage.list_files(_RUN_FILE):
            with tempfile.TemporaryDirectory() as directory:
                RemoteStorage(Path(directory), self.storage.location).download_files(_RUN_FILE)
                resumes = read_record(Path(directory, _RUN_FILE), RunManifest).resumes
            if resumes != self.manifest.resumes[: len(resumes)]:
                raise InputError(f"{self.storage.location} has been resumed since: resume that, or add --storage none")

    def save_manifest(self, resume_overrides: FlatConfig | None) -> None:
        """Record the storage, and a resume with its `resume_overrides`."""
        self.manifest.storage, self.manifest.run_id = self.storage.location, self.manifest.run_id or uuid.uuid4().hex
        if resume_overrides is not None:
            self.manifest.resumes.append(ResumeRecord(at=datetime.now().isoformat(), changes=as_json(resume_overrides)))
        write_record(self.path / _RUN_FILE, self.manifest)

    def set_moves(self, moves: FileMoves) -> None:
        """Use the new paths in `moves` for the user's files. `save_moves` makes that permanent."""
        self.manifest, self.summary = apply_moves(self.manifest, moves), apply_moves(self.summary, moves)
        self.trials, self.moves = self.summary.trials, moves

    def save_moves(self) -> None:
        """Rewrite the records of the trials and the inputs. The manifest and the summary are saved separately."""
        if not self.moves:
            return
        for path in self.path.glob(f"{TRIALS_DIRECTORY}/*/{MANIFEST_FILE}"):
            write_record(path, apply_moves(read_record(path, TrialManifest), self.moves))
        for path in self.path.glob("**/policy"):
            if (policy := PolicyDirectory(path.parent)).has_record():
                policy.write_record(apply_moves(policy.read_record(), self.moves))

    def save_summary(self) -> None:
        write_record(self.path / SUMMARY_FILE, self.summary)

    def get_summary_dict(self) -> Metrics:
        """Return the summary as JSON, with `folder`, which is not stored because runs move."""
        return {"format": FORMAT, **self.summary.model_dump(), "folder": str(self.path)}

    def write_trial_manifest(self, trial: TrialRecord, config: TrialConfig) -> None:
        """Make the trial's directory complete, so that it can be evaluated after a rename or a copy."""
        directory = self.path / trial.folder
        for path in trial.inputs.values():
            copy_input(self.path / path, directory / path)
        run_id = self.manifest.run_id
        write_record(
            directory / MANIFEST_FILE,
            TrialManifest(run_id=run_id, config=config, inputs=trial.inputs, references=trial.references),
        )

    def read_trial(self, trial: TrialRecord) -> StoredTrial:
        """The summary's settings decide. The resolved task holds only if it was stored for the same ones."""
        stored = read_manifest(directory := self.path / trial.folder)
        stored = stored and apply_moves(stored, self.moves)
        task = stored.config.task if stored and stored.config.settings == trial.settings else None
        config = TrialConfig(experiment=self.manifest.experiment, settings=trial.settings, task=task)
        manifest = TrialManifest(
            run_id=self.manifest.run_id, config=config, inputs=trial.inputs, references=trial.references
        )
        return StoredTrial(directory, manifest, self.path)

    def download_trial(self, trial: TrialRecord) -> None:
        """Bring the policies and checkpoints that workers wrote to the storage into this directory."""
        names = {Path(name).relative_to(trial.folder).parts[0] for name in self.storage.list_files(trial.folder)}
        for name in names:
            if name.startswith(("policy", "checkpoint_")):
                self.storage.download_files(f"{trial.folder}/{name}")
        CheckpointManager(RemoteStorage(self.path), trial.folder).prune_checkpoints()


def find_trial_directory(path: str | os.PathLike[str]) -> Path:
    """Return a trial directory as it is, and for a run directory that of its best trial."""
    if (directory := Path(path).expanduser()).joinpath("policy").is_dir():
        return directory
    if best_trial := find_best_trial(RunDirectory(path).trials):
        return directory / best_trial.folder
    raise InputError(f"the run in {directory} has no policy yet")


def find_stored_trial(path: str | os.PathLike[str]) -> StoredTrial:
    directory = find_trial_directory(path).resolve()
    if (run_path := directory.parent.parent).joinpath(SUMMARY_FILE).is_file():
        run = RunDirectory(run_path)
        for trial in run.trials:
            if run.path / trial.folder == directory:
                return run.read_trial(trial)
    return read_detached_trial(directory)


def validate_output_directory(path: Path | None) -> None:
    if path and (expanded := path.expanduser()).exists() and (not expanded.is_dir() or any(expanded.iterdir())):
        raise InputError(f"{path} already exists and is never overwritten: choose another --out")


def _get_version(package: str) -> str | None:
    """Under `ray job submit`, rlsuite may be a directory that was never installed."""
    return next((distribution.version for distribution in importlib.metadata.distributions(name=package)), None)


def _create_directory(path: Path | None, experiment_name: str) -> Path:
    try:
        if path:
            validate_output_directory(path)
            (path := path.expanduser().absolute()).mkdir(parents=True, exist_ok=True)
        else:
            path = _create_numbered_directory(
                Path("runs", f"{experiment_name}-{datetime.now():%Y%m%d-%H%M%S}").absolute()
            )
        # Of two runs that were given one directory at the same moment, only one gets past this.
        (path / TRIALS_DIRECTORY).mkdir()
    except OSError as error:
        raise InputError(f"cannot create the run directory {error.filename}: {error.strerror}") from None
    return path


def _create_numbered_directory(first_path: Path) -> Path:
    first_path.parent.mkdir(exist_ok=True)
    path, numbers = first_path, itertools.count(2)
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            path = first_path.with_name(f"{first_path.name}-{next(numbers)}")
        else:
            return path
