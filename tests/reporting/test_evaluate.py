import json

import pytest
from released_runs import unpack_released_run

from rlsuite.errors import InputError
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run


@pytest.fixture
def evaluate_released_run(tmp_path, capsys):
    def compute_metrics(name, overrides, **flags):
        evaluate_run(unpack_released_run(name, tmp_path), EvaluateSettings(**flags), overrides, as_json=True)
        return json.loads(capsys.readouterr().out)

    return compute_metrics


def test_env_override_changes_references(evaluate_released_run):
    metrics = evaluate_released_run("dqn", {"env.width": "5", "env.height": "8"}, last=True)
    assert metrics["references"]["full_board"] == 37


def test_override_of_training_only_env_setting_applies(run_cli, tmp_path):
    run_directory = unpack_released_run("knapsack_general", tmp_path)
    metrics = json.loads(run_cli("evaluate", run_directory, "--json", "--set", "env.sizes=20").stdout)
    # Half of the weight fits, which holds about 80% of the values' sum of 10.
    assert 6 < metrics["score"] <= metrics["references"]["optimum"] < 10


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("dqn", {"lr": 1}, "lr is a setting of training"),
        ("dqn", {"observation": "spatial"}, "shape"),
        ("snake", {"env.rehearsal": "0.1"}, "env.rehearsal is a setting of training"),
    ],
)
def test_inapplicable_override_is_refused(evaluate_released_run, name, overrides, message):
    with pytest.raises(InputError, match=message):
        evaluate_released_run(name, overrides)
