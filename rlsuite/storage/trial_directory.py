"""One stored trial, whether it lies in its run or has been renamed or copied."""

import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rlsuite.core.registry import split_file_spec
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.models import MULTI_AGENT_MODEL
from rlsuite.storage.files import read_record
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import TrialConfig, TrialManifest
from rlsuite.storage.relocation import find_move
from rlsuite.storage.trust import CODE_SETTINGS, list_external_code, list_trial_code, validate_trust

MANIFEST_FILE = "settings.json"


class StoredTrial(NamedTuple):
    directory: Path
    manifest: TrialManifest
    inputs_root: Path
    """The directory that the paths in `manifest.inputs` are relative to."""

    def get_config(self, overrides: FlatConfig, trust_code: bool, named_files: Collection[Path] = ()) -> TrialConfig:
        """Return the config with `overrides` and the stored input files, unless `validate_code` refuses it."""
        config = self.manifest.config
        settings = resolve_inputs(config.settings, self.manifest.inputs, self.inputs_root)
        settings = {name: value for name, value in settings.items() if name not in overrides}
        task = replace(config.task, env="") if config.task and "env" in overrides else config.task
        names = list_trial_code(config.experiment, settings, task) + list_policy_code(settings.get("init_from"))
        validate_code(names, self.manifest.run_id, trust_code, named_files)
        return config.model_copy(update={"settings": settings | overrides})


def resolve_inputs(settings: FlatConfig, inputs: dict[str, str], inputs_root: Path) -> FlatConfig:
    """Return stored `settings` with the run's copies of their inputs. An initial policy comes from nowhere else."""
    other_settings = {name: value for name, value in settings.items() if name != "init_from"}
    return other_settings | {name: inputs_root / path for name, path in inputs.items()}


def validate_code(
    names: Iterable[str], run_id: str | None, trust_code: bool, named_files: Collection[Path] = ()
) -> None:
    """Raise `InputError` for code that is missing or not trusted. The user has just given the `named_files`."""
    for name in names:
        path = file_spec[0] if (file_spec := split_file_spec(name)) else None
        if path and not path.is_file():
            raise InputError(
                f"cannot read {strip_control_characters(path)}: no such file. If it has moved, give its new path "
                "with --set env=NEW/file.py:Class, baseline= or experiment=, or in resume also model="
            )
        if not (trust_code or path in named_files):
            validate_trust([name], run_id)


def find_named_moves(configs: Iterable[TrialConfig], overrides: FlatConfig) -> tuple[dict[Path, Path], set[str]]:
    """Return the new paths that `overrides` give to the files in `configs`, and the settings that do nothing else."""
    stored_specs = {
        spec for config in configs for spec in list_trial_code(config.experiment, config.settings, config.task)
    }
    moves, names = dict[Path, Path](), set[str]()
    for name in overrides.keys() & CODE_SETTINGS:
        new_specs = overrides[name] if name == "baselines" else [overrides[name]]
        setting_moves = [find_move(stored_specs, spec) for spec in new_specs]
        moves |= {path: new_path for move in setting_moves for path, new_path in move.items()}
        if setting_moves and all(setting_moves):
            names.add(name)
    return moves, names


def list_policy_code(trial_directory: Path | None) -> list[str]:
    """Return the external code that building the trial's network would import."""
    if trial_directory is None:
        return []
    record = PolicyDirectory(trial_directory).read_record()
    return list_external_code(model_options=record.options, specs=[record.model])


def read_manifest(trial_directory: Path) -> TrialManifest | None:
    """Return None for a trial that version 0.1.0 wrote."""
    path = trial_directory / MANIFEST_FILE
    return read_record(path, TrialManifest) if path.exists() else None


def read_run_id(trial_directory: Path) -> str | None:
    manifest = read_manifest(trial_directory)
    return manifest.run_id if manifest else None


def read_detached_trial(directory: Path) -> StoredTrial:
    """Read a trial directory without its run."""
    if not (manifest := read_manifest(directory)):
        print(f"{directory} has no {MANIFEST_FILE}, so the score is the policy's mean return.", file=sys.stderr)
        policy = PolicyDirectory(directory).read_record()
        settings = {"env": policy.env, "algo": "maddpg" if policy.model == MULTI_AGENT_MODEL else "ppo"}
        settings |= {f"env.{name}": value for name, value in policy.env_config.items()}
        manifest = TrialManifest(run_id=None, config=TrialConfig(experiment="custom_env", settings=settings, task=None))
    return StoredTrial(directory, manifest, directory)
