import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.errors import InputError
from rlsuite.experiment import find_experiment
from rlsuite.runner.config_file import ConfigFile
from rlsuite.runner.plan import plan_new_run


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "config.yaml"


def read_config(path, text, encoding="utf-8", overrides=None):
    path.write_bytes(text.encode(encoding))
    return ConfigFile(path, ["out"]).merge_settings(overrides or {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lr: 1e-3\nsteps: 1e6\nseed: 010", {"lr": "1e-3", "steps": "1000000", "seed": "010"}),
        ("frame-stack: 2\n--num_envs: 4\nhidden: [8, 8]", {"frame_stack": "2", "num_envs": "4", "hidden": ["8", "8"]}),
        ("env: {name: Taxi-v3, is-rainy: no}", {"env": "Taxi-v3", "env.is-rainy": "false"}),
        ("env: A-v0\nenv.name: 'no'", {"env": "A-v0", "env.name": "no"}),
        ("model: {name: cnn, size: {x: ~}}", {"model": "cnn", "model.size": {"x": None}}),
        ("grid: {lr: [1, 2], env: {N: [3]}}", {"grid": {"lr": ["1", "2"], "env.N": ["3"]}}),
        ("baseline: [shared, m:f]", {"baseline": "shared", "baselines": ["m:f"]}),
    ],
)
def test_entries_become_flat_settings(config_path, text, expected):
    assert read_config(config_path, text) == expected


def test_paths_are_relative_to_the_file(config_path):
    settings = read_config(config_path, "out: run\nenv: a.py:A\nbaseline: b.py:f\nenv.data: c.py:C")
    directory = config_path.parent
    expected = {"out": f"{directory}/run", "env": f"{directory}/a.py:A", "baselines": [f"{directory}/b.py:f"]}
    assert settings == expected | {"env.data": "c.py:C"}


def test_overrides_replace_keys_and_grid_axes(config_path):
    text = "time: 5\nenv.N: 3\nseed: 1\ngrid: {lr: [1, 2], gamma: [0, 1], tau: [1]}"
    overrides = {"time": 9, "lr": 3, "env_config": {"N": 4}, "grid": {"tau": [2]}}
    expected = overrides | {"seed": "1", "grid": {"gamma": ["0", "1"], "tau": [2]}}
    assert read_config(config_path, text, overrides=overrides) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time: 1\ngama: 1", "line 2: unknown setting 'gama': did you mean 'gamma'"),
        ("time: 1\nlr: fast", "line 2: setting lr='fast'"),
        ("env:\n  N: 5\n  max_wieght: 3", "line 3: unknown environment setting 'max_wieght'"),
        ("num-envs: 1\nnum_envs: 2", "line 2: num_envs is already set in line 1"),
        ("env.N: 1\nenv: {N: 2}", "line 2: env.N is already set in line 1"),
        ("model: mlp\nmodel: {a: 1}", "line 2: model is already set in line 1; for a name and options"),
        ("time: 1\n\tlr: 2", "line 2: invalid YAML"),
        ("time: 1\n---\nlr: 2", "line 2: invalid YAML: expected a single document"),
        ("time:\nlr: 1", "line 1: time has no value"),
        ("# Nothing.", "is empty"),
        ("lr=1", "line 1: expected a mapping"),
        ("grid: {lr: 1}", "line 1: the grid axis lr must be a list"),
        ("lr: !!python/name:os.system ''", "line 1: the tag !!python/name:os.system is not supported"),
        ("hidden: &a [*a]", "an alias contains itself"),
        ("lr: \0", "offset 4"),
    ],
)
def test_error_names_the_line(config_path, text, message):
    config_path.write_text(text)
    with pytest.raises(InputError, match=message):
        plan_new_run(find_experiment("knapsack_mask"), {"config": config_path})


def test_typed_flags_read_yaml_booleans(config_path):
    config_path.write_text("mask: off\nsweep: no")
    plan = plan_new_run(find_experiment("knapsack_mask"), {"config": config_path})
    assert (plan.experiment.mask, plan.options.sweep) == (False, False)


@given(
    values=st.dictionaries(
        st.sampled_from(["lr", "num_envs", "env.size", "model.width"]),
        st.integers() | st.floats(-1e6, 1e6) | st.lists(st.integers(), max_size=3),
    ),
    is_flow_style=st.booleans(),
    line_ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_numbers_survive_any_layout_and_encoding(config_path, values, is_flow_style, line_ending, encoding):
    text = yaml.safe_dump(values, default_flow_style=is_flow_style, line_break=line_ending)
    settings = read_config(config_path, text, encoding)
    parsed = {name: type(values[name])(value) for name, value in settings.items()}
    assert {
        name: list(map(int, value)) if isinstance(value, list) else value for name, value in parsed.items()
    } == values


@given(st.lists(st.sampled_from([*"a1-[]{},&*!?#'| \n\t", "env", "grid", "name", ": "]), max_size=12).map("".join))
def test_arbitrary_text_gives_settings_or_an_error_that_names_the_file(config_path, text):
    try:
        assert all(isinstance(name, str) for name in read_config(config_path, text))
    except InputError as error:
        assert str(error).startswith(str(config_path))
