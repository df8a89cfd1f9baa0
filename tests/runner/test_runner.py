import csv
import errno
import json
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlsuite
from rlsuite.errors import InputError, TrainingError
from rlsuite.experiments.knapsack_mask import KnapsackMask

LARGE_KNAPSACK = {"env.N": 200, "solver_time": 0, "variant": "binary"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that has since been moved."""
    parent_directory = tmp_path_factory.mktemp("runs")
    rlsuite.train("knapsack_mask", out=parent_directory / "first", steps=2048, lr=0.002, **LARGE_KNAPSACK)
    return (parent_directory / "first").rename(parent_directory / "moved")


def test_run_directory_stores_settings_and_metrics(run):
    summary, manifest = (json.loads((run / name).read_text()) for name in ("summary.json", "run.json"))
    (trial,) = summary["trials"]
    assert (summary["format"], summary["experiment"], trial["env_steps"]) == (2, "knapsack_mask", 2048)
    assert (trial["settings"]["lr"], trial["settings"]["env.N"]) == (0.002, 200)
    assert manifest["versions"]["ray"].startswith("2.61")
    trial_directory = run / trial["folder"]
    last_row = list(csv.DictReader((trial_directory / "progress.csv").read_text().splitlines()))[-1]
    event = EventAccumulator(str(trial_directory)).Reload().Scalars("evaluation/best_score")[-1]
    assert (
        (event.step, event.value)
        == (int(last_row["env_steps"]), float(last_row["evaluation/best_score"]))
        == (2048, trial["score"])
    )
    assert list(trial_directory.glob("checkpoint_*/state.safetensors"))


def test_stored_settings_reproduce_the_weights_in_the_driver_and_in_tune(run, execution_options, tmp_path):
    settings = json.loads((run / "run.json").read_text())["settings"]
    rlsuite.train("knapsack_mask", out=tmp_path, **settings, **execution_options)
    weights_path = "trials/seed-0/policy/last.safetensors"
    assert (tmp_path / weights_path).read_bytes() == (run / weights_path).read_bytes()


def test_existing_run_is_never_overwritten(run):
    with pytest.raises(InputError, match="never overwritten"):
        rlsuite.train("knapsack_mask", out=run)


def test_policy_rejects_observation_of_another_shape(run):
    with pytest.raises(InputError, match=r"shape \(3, 201\)"):
        rlsuite.load_policy(run).act({"action_mask": [1], "avail_actions": [1], "state": [[1, 2]] * 3})


@pytest.mark.parametrize(
    "name", ["summary.json", "trials/seed-0/policy/policy.json", "trials/seed-0/policy/best.safetensors"]
)
def test_read_error_names_the_corrupt_file(run, tmp_path, name):
    (shutil.copytree(run, tmp_path / "copy") / name).write_text("{")
    with pytest.raises(InputError, match=f"cannot read .*{name}"):
        rlsuite.load_policy(tmp_path / "copy")


def test_excess_cpu_request_is_rejected_with_both_counts(ray_session, tmp_path):
    with pytest.raises(InputError, match=r"needs 9 CPUs .* there are 2"):
        rlsuite.train("knapsack_mask", out=tmp_path / "run", workers=8)
    assert not (tmp_path / "run").exists()


def test_trial_exception_is_raised_with_traceback_and_recorded(execution_options, tmp_path):
    class Faulty(KnapsackMask):
        def evaluate(self, policy, seed, final):
            raise ZeroDivisionError("my own bug")

    with pytest.raises(TrainingError, match=r"(?s)in evaluate.*my own bug"):
        rlsuite.train(Faulty, out=tmp_path, **execution_options)
    assert json.loads((tmp_path / "summary.json").read_text())["trials"][0]["status"] == "failed"


def test_full_disk_raises_one_line_and_leaves_a_resumable_run(execution_options, tmp_path):
    class FullDisk(KnapsackMask):
        def evaluate(self, policy, seed, final):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(TrainingError, match=r"^cannot write the run: No space left on device; .* rlsuite resume \S+$"):
        rlsuite.train(FullDisk, out=tmp_path, **execution_options)
    assert json.loads((tmp_path / "summary.json").read_text())["trials"][0]["status"] == "interrupted"
