"""Opening a run imports only code that this user has trained with or has allowed."""

import shutil

import pytest
from released_runs import unpack_released_run

import rlsuite
from rlsuite.errors import InputError

ENV_SOURCE = """
import pathlib
from gymnasium.envs.classic_control import CartPoleEnv
pathlib.Path(__file__).with_name("imported").touch()
class Pole(CartPoleEnv): pass
"""


@pytest.fixture(scope="module")
def project(ray_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    (directory / "pole.py").write_text(ENV_SOURCE)
    rlsuite.train("custom_env", env=f"{directory}/pole.py:Pole", out=directory / "run", steps=1, episodes=2)
    return directory


def copy_run(source, destination, old_text, new_text):
    shutil.copytree(source, destination)
    for path in destination.rglob("*.json"):
        path.write_text(path.read_text().replace(old_text, new_text))
    return destination


def test_locally_trained_run_needs_no_flag_after_file_is_edited(project, run_cli):
    (project / "pole.py").write_text(f"{ENV_SOURCE}# Edited.")
    assert run_cli("evaluate", project / "run").returncode == 0


@pytest.mark.parametrize(
    "arguments", ["evaluate run", "evaluate run/trials/seed-0", "watch run --gif a.gif", "resume run --steps 1"]
)
@pytest.mark.parametrize("env_name", ["{}/other.py:Pole", "other:CartPole-v1", "other"])
def test_untrusted_env_is_not_imported(project, run_cli, tmp_path, arguments, env_name):
    (tmp_path / "other.py").write_text(ENV_SOURCE)
    copy_run(project / "run", tmp_path / "run", f"{project}/pole.py:Pole", env_name.format(tmp_path))
    result = run_cli(*arguments.split())
    assert (result.returncode, "--trust-code" in result.stderr, (tmp_path / "imported").exists()) == (2, True, False)


def test_another_user_needs_trust_code_flag(project, run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert run_cli("evaluate", project / "run").returncode == 2
    assert run_cli("evaluate", project / "run", "--trust-code").returncode == 0
    assert run_cli("evaluate", project / "run", "--set", f"env={project}/pole.py:Pole").returncode == 0


def test_function_named_in_model_options_is_not_called(tmp_path, capsys):
    source = unpack_released_run("ppo", tmp_path)
    run = copy_run(source, tmp_path / "received", '"offsets": true', '"offsets": true, "features": "builtins:print"')
    for open_run in (rlsuite.load_policy, lambda path: rlsuite.resume(path, steps=1)):
        with pytest.raises(InputError, match=r"imports builtins:print.*trust_code=True"):
            open_run(run)
    assert capsys.readouterr().out == ""
    with pytest.raises(AttributeError):
        rlsuite.load_policy(run, trust_code=True)
    assert "Dict" in capsys.readouterr().out


def test_trial_directory_outside_run_is_refused(project, tmp_path):
    with pytest.raises(InputError, match="outside the run"):
        rlsuite.resume(copy_run(project / "run", tmp_path / "run", "trials/seed-0", "../elsewhere"), steps=1)
