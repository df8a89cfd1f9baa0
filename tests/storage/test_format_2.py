"""What a new run stores: plain data and registry names, and trial directories that are complete without the run."""

import json
import pickle
import re
import shutil

import pytest
import safetensors
from released_runs import unpack_released_run

import rlsuite
from rlsuite.errors import InputError
from rlsuite.storage.run_directory import RunDirectory, find_stored_trial

MODULE_PATH = re.compile(r"rlsuite\.\w")


@pytest.fixture(scope="module")
def knapsack_run(ray_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("knapsack")
    (directory / "items.csv").write_text("weight,value\n1,2\n3,4\n")
    rlsuite.train("knapsack_mask", out=directory / "run", items=directory / "items.csv", capacity=3)
    (directory / "items.csv").unlink()
    return directory / "run"


@pytest.fixture(scope="module")
def vm_packing_run(ray_session, tmp_path_factory):
    """Format 1 stored a module path for this experiment's features."""
    rlsuite.train("vm_packing_mask", out=(directory := tmp_path_factory.mktemp("vm_packing")), steps=1, episodes=2)
    return directory


@pytest.mark.parametrize("fixture_name", ["knapsack_run", "vm_packing_run"])
def test_json_and_safetensors_metadata_hold_no_module_path(request, fixture_name):
    directory = request.getfixturevalue(fixture_name)
    texts = {path.name: path.read_text() for path in directory.rglob("*.json")}
    # `command` is the argv of the test process.
    texts["run.json"] = json.dumps(json.loads(texts["run.json"]) | {"command": []})
    for path in directory.rglob("*.safetensors"):
        with safetensors.safe_open(path, "numpy") as file:
            texts[path.name] = json.dumps([file.metadata(), file.keys()])
    assert texts.keys() >= {"summary.json", "settings.json", "policy.json", "best.safetensors", "state.safetensors"}
    assert [name for name, text in texts.items() if MODULE_PATH.search(text.replace(str(directory.parent), ""))] == []


def test_resume_reads_no_pickle(vm_packing_run, tmp_path):
    class MarkerCreator:
        def __reduce__(self):
            return open, (str(tmp_path / "marker"), "w")

    directory = shutil.copytree(vm_packing_run, tmp_path / "run")
    paths = list(directory.rglob("*.pkl"))
    assert paths
    for path in paths:
        path.write_bytes(pickle.dumps(MarkerCreator()))
    (trial,) = rlsuite.resume(directory, steps=1)["trials"]
    assert trial["env_steps"] > RunDirectory(vm_packing_run).trials[0].env_steps
    assert not (tmp_path / "marker").exists()


def test_evaluate_accepts_renamed_or_copied_trial_directory(knapsack_run, run_cli, tmp_path):
    shutil.copytree(knapsack_run, tmp_path / "run")
    shutil.copytree((tmp_path / "run/trials/seed-0").rename(tmp_path / "run/trials/best"), tmp_path / "copy")
    assert "Optimum:         4" in run_cli("evaluate", "run/trials/best").stdout
    shutil.rmtree(tmp_path / "run")
    assert "Optimum:         4" in run_cli("evaluate", "copy").stdout
    # A trial directory of version 0.1.0 has no settings.
    (tmp_path / "copy/settings.json").unlink()
    assert "Mean return: 4 " in run_cli("evaluate", "copy").stdout


def test_format_1_trial_settings_are_upgraded(tmp_path):
    run = RunDirectory(unpack_released_run("dqn", tmp_path))
    directory, settings = (run.path / run.trials[0].folder).rename(tmp_path / "copy"), run.trials[0].settings
    content = {"format": 1, "experiment": "snake_dqn", "run_id": "a", "settings": settings, "inputs": {}}
    (directory / "settings.json").write_text(json.dumps(content))
    config = find_stored_trial(directory).manifest.config
    assert (config.experiment, config.settings) == ("snake_dqn", settings)


@pytest.mark.parametrize("content", ['{"format": 3}', "{", "[]", '{"format": 2}', '{"format": 1, "trials": 1}'])
def test_invalid_summary_raises_input_error(tmp_path, content):
    (path := unpack_released_run("dqn", tmp_path) / "summary.json").write_text(content)
    with pytest.raises(InputError, match=r"cannot read .*summary\.json"):
        RunDirectory(path.parent)
