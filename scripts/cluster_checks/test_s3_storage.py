"""`--storage s3://...` from one machine."""

import json
import os
from pathlib import Path

import pytest
from processes import kill_process_tree, run_command, start_process, wait_until
from s3_server import serve_bucket

from rlsuite.storage.files import read_progress

# It never stops early at a score bound.
TRAIN_COMMAND = "rlsuite train vm_packing_mask --episodes 10 --time 999 --set env.n_pms=10 execution=eager".split()  # noqa: SIM905
TRIAL = "trials/seed-0"


@pytest.fixture
def bucket(tmp_path):
    with serve_bucket(tmp_path / "s3", "127.0.0.1") as bucket:
        yield bucket


def list_checkpoint_steps(file_names):
    return [int(Path(name).parent.name.partition("_")[2]) for name in file_names if name.endswith("/trial.json")]


def test_killed_run_resumes_from_its_uri_in_another_directory(bucket):
    with start_process(*TRAIN_COMMAND, "--out", "a b", "--storage", bucket.get_uri("bucket/runs")) as process:
        wait_until(lambda: f"{TRIAL}/progress.csv" in bucket.list_files("bucket/runs/a b"), process)
    checkpoint_steps = max(list_checkpoint_steps(bucket.list_files("bucket/runs/a b")))
    first_row = read_progress(Path("a b", TRIAL))[0]

    Path("elsewhere").mkdir()
    run_command("rlsuite", "resume", bucket.get_uri("bucket/runs/a b"), "--steps", 1, cwd="elsewhere")
    run = Path("elsewhere/runs/a b")
    (trial,) = json.loads((run / "summary.json").read_text())["trials"]
    assert trial["status"] == "finished"
    assert trial["env_steps"] > checkpoint_steps
    rows = read_progress(run / TRIAL)
    steps = [row["env_steps"] for row in rows]
    assert (rows[0], steps) == (first_row, sorted(set(steps)))
    assert bucket.read_json("bucket/runs/a b/summary.json")["trials"] == [trial]
    local_files = {str(path.relative_to(run)) for path in run.rglob("[!.]*") if path.is_file()}
    assert bucket.list_files("bucket/runs/a b") == local_files
    assert "has been resumed since" in run_command("rlsuite", "resume", "a b", expected_status=2)


def test_wrong_credentials_are_reported_in_one_line(bucket):
    environment = os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    output = run_command("rlsuite", "resume", bucket.get_uri("bucket/runs/other"), expected_status=2, env=environment)
    assert "ACCESS_DENIED" in output
    assert output.count("\n") == 1


def test_outage_interrupts_the_run_until_it_is_resumed(tmp_path):
    with Path("stderr").open("w") as stderr, serve_bucket(tmp_path / "s3", "127.0.0.1") as bucket:
        command = *TRAIN_COMMAND, "--out", "run", "--storage", bucket.get_uri("bucket/runs")
        with start_process(*command, stderr=stderr) as process:
            wait_until(lambda: f"{TRIAL}/progress.csv" in bucket.list_files("bucket/runs/run"), process)
            kill_process_tree(bucket.server)
            assert process.wait() == 1
    assert "Traceback" not in (message := Path("stderr").read_text())
    assert "rlsuite resume" in message
    assert json.loads(Path("run/summary.json").read_text())["trials"][0]["status"] == "interrupted"
    first_row = read_progress(Path("run", TRIAL))[0]
    with serve_bucket(tmp_path / "s3", "127.0.0.1"):
        run_command("rlsuite", "resume", "run", "--steps", 1)
    # A trial that had restarted without its checkpoint would have rewritten its first row.
    assert read_progress(Path("run", TRIAL))[0] == first_row
