"""Runs the command in each example's docstring, with a short budget."""

import ast
import shlex
from pathlib import Path

import pytest

import rlsuite
from rlsuite.cli.commands import COMMANDS
from rlsuite.cli.flags import parse_experiment_arguments
from rlsuite.experiment import find_experiment

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("file_name", "baselines"),
    [("delivery_env.py", ["select_best_rate"]), ("delivery_experiment.py", ["select_best_rate", "select_nearest"])],
)
def test_documented_command_compares_with_the_baselines(tmp_path, monkeypatch, capsys, file_name, baselines):
    command = ast.get_docstring(ast.parse((ROOT / "examples" / file_name).read_text())).splitlines()[-1]
    assert command in (ROOT / "docs/how-to/own-experiment.md").read_text()
    monkeypatch.chdir(ROOT)
    _, _, name, *arguments = shlex.split(command)
    settings = parse_experiment_arguments(find_experiment(name), arguments, None)
    (trial,) = rlsuite.train(name, out=tmp_path, steps=1, **settings)["trials"]
    COMMANDS["evaluate"]([str(tmp_path)])
    assert "The policy does not beat select_best_rate: it is worse." in capsys.readouterr().out
    assert list(trial["comparisons"]) == baselines
    assert all(trial["references"][name] > trial["references"]["random"] for name in baselines)
