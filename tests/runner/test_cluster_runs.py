import json
import subprocess
import sys
from pathlib import Path

import pytest

import rlsuite
from rlsuite.errors import InputError, TrainingError


def test_storage_holds_a_complete_copy_that_resumes_by_uri(execution_options, tmp_path, monkeypatch):
    storage = (tmp_path / "bucket").as_uri()
    rlsuite.train("knapsack_mask", out=tmp_path / "a/run", storage=storage, **execution_options)
    for run_path in ("a/run", "bucket/run"):
        assert rlsuite.load_policy(tmp_path / run_path).env == "Knapsack-v0"
    with pytest.raises(InputError, match="never overwritten"):
        rlsuite.train("knapsack_mask", out=tmp_path / "b/run", storage=storage)
    monkeypatch.chdir(tmp_path)
    (trial,) = rlsuite.resume(f"{storage}/run", steps=512, **execution_options)["trials"]
    assert json.loads((tmp_path / "bucket/run/summary.json").read_text())["trials"] == [trial]
    assert trial["env_steps"] > json.loads((tmp_path / "a/run/summary.json").read_text())["trials"][0]["env_steps"]
    assert len(list(tmp_path.glob("bucket/run/trials/seed-0/events.*"))) == 1
    with pytest.raises(InputError, match="has been resumed since"):
        rlsuite.resume(tmp_path / "a/run", steps=1)
    (tmp_path / "a file").touch()
    before = (tmp_path / "runs/run/summary.json").read_text(), (tmp_path / "runs/run/run.json").read_text()
    with pytest.raises(InputError, match="cannot write"):
        rlsuite.resume("runs/run", steps=1, storage="a file")
    assert before == ((tmp_path / "runs/run/summary.json").read_text(), (tmp_path / "runs/run/run.json").read_text())


def test_storage_failure_interrupts_the_run(tmp_path, monkeypatch):
    from pyarrow import fs

    def copy_unless_checkpoint(source, *arguments, copy_files=fs.copy_files):
        if "checkpoint_" in source:
            raise OSError("no connection")
        copy_files(source, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(fs, "copy_files", copy_unless_checkpoint)
        with pytest.raises(TrainingError, match=r"bucket/run failed: no connection; .* rlsuite resume") as caught:
            rlsuite.train("corridor_reinforce", out=tmp_path / "run", storage=str(tmp_path / "bucket"), steps=1)
    assert caught.value.summary["trials"][0]["status"] == "interrupted"
    assert rlsuite.resume(tmp_path / "run")["trials"][0]["status"] == "finished"


def test_every_trial_of_a_sweep_finishes_when_a_node_dies(tmp_path):
    """In a process of its own, since this one may be connected to another Ray."""
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("two_nodes.py")], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
