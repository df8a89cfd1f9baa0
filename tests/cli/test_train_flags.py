import pytest

from rlsuite.cli.flags import parse_experiment_arguments
from rlsuite.experiment import find_experiment, list_experiment_names


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set gama=1", "did you mean 'gamma'"),
        ("--set lr=fast", "lr='fast'"),
        ("--set env.max_wieght=3", "did you mean 'max_weight'"),
        ("--set lr", "KEY=VALUE"),
        ("--algo maddpg", "does not support --algo maddpg"),
        ("--framework tf2 --model item_scorer", "torch only"),
        ("--model legal_item_scorer", "choose from item_scorer, kp_mask, mlp"),
        ("--time 0", "time='0'"),
        ("--items nowhere.csv", "nowhere.csv: No such file"),
        ("--capacity 1e9", "10,000 at most"),
        ("--set env.N=10001", "10,000 at most"),
        ("--colour", "unrecognized arguments"),
    ],
)
def test_invalid_flag_prints_one_line_and_creates_no_files(run_cli, tmp_path, flags, message):
    result = run_cli("train", "knapsack_mask", *flags.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", list_experiment_names())
def test_every_experiment_is_listed_and_has_help(run_cli, name):
    description = find_experiment(name).__doc__.splitlines()[0]
    assert description in run_cli("list").stdout
    assert description in run_cli("train", name, "--help").stdout


@pytest.mark.parametrize(("flag", "expected"), [("--no-curriculum", False), ("--curriculum", True)])
def test_optional_boolean_flags_take_no_value(flag, expected):
    assert parse_experiment_arguments(find_experiment("snake_dqn"), [flag], None) == {"curriculum": expected}
