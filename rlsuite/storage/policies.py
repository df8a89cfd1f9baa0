"""A trial's `policy` directory: `policy.json` and one safetensors file per version. Reading it imports no torch."""

from pathlib import Path

import safetensors.numpy

from rlsuite.core.types import Weights
from rlsuite.storage.files import explain_read_errors, read_record, write_atomically, write_record
from rlsuite.storage.migration import upgrade_weights
from rlsuite.storage.records import PolicyRecord, PolicyVersion


class PolicyDirectory:
    def __init__(self, trial_directory: Path) -> None:
        self.path = trial_directory / "policy"

    def has_record(self) -> bool:
        return (self.path / "policy.json").exists()

    def read_record(self) -> PolicyRecord:
        return read_record(self.path / "policy.json", PolicyRecord)

    def write_record(self, record: PolicyRecord, final_trial_directory: Path | None = None) -> None:
        """`final_trial_directory` is the trial's directory in the run, if this one is a worker's temporary copy."""
        write_record(self.path / "policy.json", record, final_trial_directory and final_trial_directory / "policy")

    def get_weights_path(self, version: PolicyVersion) -> Path:
        return self.path / f"{version}.safetensors"

    def read_weights(self, version: PolicyVersion) -> Weights:
        with explain_read_errors(path := self.get_weights_path(version)):
            return upgrade_weights(safetensors.numpy.load(path.read_bytes()))

    def write_weights(self, version: PolicyVersion, weights: Weights) -> None:
        write_atomically(self.get_weights_path(version), safetensors.numpy.save(weights))

    def write_validated_weights(self, weights: Weights, score: float, seed: int) -> None:
        """Store the best policy. Its validation `score` on the episodes of `seed` is in the same file."""
        metadata = {"validation_score": repr(float(score)), "validation_seed": str(seed)}
        write_atomically(self.path / "best.safetensors", safetensors.numpy.save(weights, metadata))

    def read_validation(self) -> tuple[float | None, int | None]:
        """Return the best policy's validation score and seed, as far as they are known."""
        if not (path := self.path / "best.safetensors").exists():
            return None, None
        with explain_read_errors(path), safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            score, seed = metadata.get("validation_score"), metadata.get("validation_seed")
            return float(score) if score else None, int(seed) if seed else None
