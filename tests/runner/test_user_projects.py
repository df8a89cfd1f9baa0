"""An experiment file with its environment and baseline, through every command and after a move."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
from ray import tune
from user_env_files import MATCH_BIT

import rlsuite
from rlsuite.cli.commands import COMMANDS
from rlsuite.cli.flags import parse_experiment_arguments
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task, find_experiment
from rlsuite.runner.plan import plan_new_run

ENV_SOURCE = f"""{MATCH_BIT}
    metadata = {{"render_modes": ["rgb_array"]}}

    def __init__(self, render_mode=None, length=10):
        self.episode_length = length

    def render(self):
        return np.zeros((64, 64, 3), np.uint8)
"""
EXPERIMENT_SOURCE = """
from rlsuite.cli import run_file
from rlsuite.experiment import Experiment, Task

class Bits(Experiment):
    def define(self):
        return Task("bit_env.py:Env", self.env_config, learner={"execution": "eager", "train_batch_size": 256})

if __name__ == "__main__":
    run_file(Bits)
"""
RULE_SOURCE = "import bit_helpers\ndef copy_bit(observation): return int(observation[0])\n"


@pytest.fixture(scope="module")
def trained_project(tmp_path_factory):
    """A project that was trained under another name, which no longer exists."""
    directory = tmp_path_factory.mktemp("first")
    sources = {"bit_env": ENV_SOURCE, "bits": EXPERIMENT_SOURCE, "rules": RULE_SOURCE, "bit_helpers": ""}
    for name, source in sources.items():
        (directory / f"{name}.py").write_text(source)
    rlsuite.train(directory / "bits.py", out=directory / "run", steps=1, baseline=f"{directory}/rules.py:copy_bit")
    return directory.rename(directory.with_name("renamed project"))


@pytest.fixture
def project(trained_project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(trained_project, tmp_path / "copy")


def evaluate_run(capsys, *arguments):
    capsys.readouterr()
    COMMANDS["evaluate"]([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_every_command_works_after_a_move(project, capsys, tmp_path):
    (trial,) = json.loads((project / "run/summary.json").read_text())["trials"]
    metrics = evaluate_run(capsys, "copy/run")
    assert (metrics["comparisons"], metrics["references"]) == (trial["comparisons"], trial["references"])
    assert metrics["comparisons"]["copy_bit"]["difference"] == pytest.approx(trial["score"] - 10)
    assert evaluate_run(capsys, "copy/run/trials/seed-0", "--set", "env.length=30")["references"]["copy_bit"] == 30
    assert rlsuite.load_policy("copy/run").env == f"{project}/bit_env.py:Env"
    for command in ("watch copy/run --gif a.gif", "export copy/run --onnx a.onnx", "report copy/run"):
        name, *arguments = command.split()
        COMMANDS[name](arguments)
    assert (tmp_path / "a.gif").exists() and (tmp_path / "a.onnx").exists()
    assert "<h2>bits " in (page := (tmp_path / "report.html").read_text())
    assert "The policy does not beat copy_bit" in page
    (resumed,) = rlsuite.resume("copy/run", steps=1)["trials"]
    assert resumed["env_steps"] > trial["env_steps"]
    assert resumed["comparisons"]["copy_bit"]["difference"] == pytest.approx(resumed["score"] - 10)


def test_run_that_moves_alone_keeps_its_files(project, capsys):
    rlsuite.resume("copy/run", steps=1)
    shutil.move("copy/run", "elsewhere")
    assert evaluate_run(capsys, "elsewhere")["references"]["copy_bit"] == 10


def test_evaluate_adds_and_drops_baselines(project, capsys):
    (project / "more.py").write_text("def flip_bit(observation): return int(observation[1])")
    metrics = evaluate_run(capsys, "copy/run", "--baseline", "copy/more.py:flip_bit")
    assert [(name, value["beats_baseline"]) for name, value in metrics["comparisons"].items()] == [
        ("copy_bit", False),
        ("flip_bit", True),
    ]
    assert list(evaluate_run(capsys, "copy/run", "--set", "baselines=[]")["references"]) == ["random"]


def test_files_that_move_without_the_run_are_named_once(project, capsys):
    rlsuite.resume("copy/run", steps=1)
    (project / "src").mkdir()
    for name in ("bit_env.py", "rules.py"):
        shutil.move(project / name, project / "src")
    with pytest.raises(InputError, match=r"no such file.*--set env=NEW"):
        rlsuite.resume("copy/run", steps=1)
    new_specs = {"env": "copy/src/bit_env.py:Env", "baseline": "copy/src/rules.py:copy_bit"}
    assert evaluate_run(capsys, "copy/run", "--set", *map("=".join, new_specs.items()))["references"]["copy_bit"] == 10
    with pytest.raises(InputError, match="baselines cannot change"):
        rlsuite.resume("copy/run", steps=1, **new_specs | {"baseline": [new_specs["baseline"], "a.py:other"]})
    rlsuite.resume("copy/run", steps=1, **new_specs)
    assert evaluate_run(capsys, "copy/run")["references"]["copy_bit"] == 10
    assert rlsuite.load_policy("copy/run").env == f"{project}/src/bit_env.py:Env"


@pytest.mark.parametrize("file_name", ["bits.py", "bit_env.py", "rules.py", "bit_helpers.py"])
def test_moved_code_with_other_content_is_not_trusted(project, capsys, file_name):
    with (project / file_name).open("a") as file:
        file.write("\nraise SystemError('imported')\n")
    for open_run in (lambda: evaluate_run(capsys, "copy/run"), lambda: rlsuite.resume("copy/run", steps=1)):
        with pytest.raises(InputError, match="--trust-code"):
            open_run()


def test_same_files_are_not_trusted_for_another_run(project, capsys):
    run_id = json.loads((project / "run/run.json").read_text())["run_id"]
    for path in project.rglob("*.json"):
        path.write_text(path.read_text().replace(run_id, "0" * 32))
    with pytest.raises(InputError, match="--trust-code"):
        evaluate_run(capsys, "copy/run")
    assert evaluate_run(capsys, "copy/run", "--trust-code")["references"]["copy_bit"] == 10


@pytest.mark.parametrize("key", ["baseline", "baselines", "model", "model.source", "model.features"])
def test_every_setting_that_names_code_needs_trust(project, key):
    manifest = json.loads((path := project / "run/run.json").read_text())
    manifest["given"][key] = "builtins:print"
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="imports builtins:print"):
        rlsuite.resume("copy/run", steps=1)


def test_grid_in_workers_compares_and_repeats_without_the_initial_run(project, ray_session, tmp_path):
    summary = rlsuite.train(
        "copy/bits.py",
        out="grid",
        storage=str(tmp_path / "bucket"),
        init_from="copy/run",
        steps=1,
        grid={"lr": [0.01]},
        baseline="copy/rules.py:copy_bit",
        callbacks=[tune.Callback()],
    )
    shutil.rmtree(project / "run")
    best, (trial,) = summary["best"], summary["trials"]
    assert best["comparisons"]["copy_bit"]["difference"] == pytest.approx(best["score"] - 10)
    _, _, name, *arguments = shlex.split(best["command"])
    settings = parse_experiment_arguments(find_experiment(name), arguments, None)
    (repeated,) = rlsuite.train(name, out="repeated", **settings)["trials"]
    assert repeated["comparisons"] == trial["comparisons"]
    weights = [
        (tmp_path / path / "policy/last.safetensors").read_bytes()
        for path in (f"grid/{trial['folder']}", "repeated/trials/seed-0")
    ]
    assert weights[0] == weights[1]


def test_running_file_is_not_executed_again_for_its_own_spec(tmp_path):
    source = EXPERIMENT_SOURCE.replace('"bit_env.py:Env"', "Env").replace("run_file(Bits)", "Bits.from_settings({})")
    (tmp_path / "single.py").write_text(f"{ENV_SOURCE}\nprint('executed')\n{source}")
    result = subprocess.run([sys.executable, tmp_path / "single.py"], capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("executed\n", 0), result.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("from rlsuite.experiment import Experiment\nclass A(Experiment): pass", "no subclass .* implements define"),
        (f"{EXPERIMENT_SOURCE}class More(Bits): pass", r"several experiments \(Bits, More\)"),
        (f"{EXPERIMENT_SOURCE}import rlsuite\nrlsuite.train(Bits)", "trains when it is imported"),
    ],
)
def test_unusable_experiment_file_is_explained(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        rlsuite.train(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("env", "message"),
    [("tune_only_env", "give the class or the creator"), (lambda: None, "at the top level of a file")],
)
def test_env_that_other_processes_cannot_create_is_refused(env, message):
    class Unreachable(Experiment):
        def define(self):
            return Task(env)

    tune.register_env("tune_only_env", lambda config: None)
    with pytest.raises(InputError, match=message):
        plan_new_run(Unreachable, {})
