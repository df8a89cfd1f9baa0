import re
from dataclasses import replace
from pathlib import Path

import pytest

from rlsuite.errors import InputError
from rlsuite.experiments.custom_env import CustomEnv

TUTORIAL_ENV = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/tutorial.md").read_text(), re.S)[0]


def test_remote_worker_imports_user_file_and_its_envs_package(run_cli, tmp_path):
    (tmp_path / "my work/envs").mkdir(parents=True)
    (tmp_path / "my work/envs/rules.py").write_text(TUTORIAL_ENV)
    (tmp_path / "my work/queue.py").write_text("from envs.rules import Jobs")
    result = run_cli("train", "custom_env", "--env", "my work/queue.py:Jobs", "--workers", 1, "--steps", 2000)
    assert (result.returncode, "Mean return" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "Pendulum-v1", "algo": "dqn"}, "DQN does not support .* use --algo ppo"),
        ({"env": "CartPole-v1", "algo": "maddpg"}, "MADDPG does not support one agent"),
        ({"env": "mpe2.simple_push_v3"}, "use --algo mappo"),
        ({"env": "CartPol-v1"}, "CartPole"),
        ({"env": "Pendulum-v1", "env.gravity": "3"}, "gravity"),
        ({"env": "nowhere.py:Jobs"}, "no such file"),
        ({"env": "or_gym:BinPacking-v0"}, "or_gymnasium:BinPacking-v0"),
        ({}, "--env is required"),
    ],
)
def test_invalid_settings_are_refused_before_ray_starts(settings, message):
    with pytest.raises(InputError, match=message):
        CustomEnv.from_settings(settings)


def test_stored_multi_agent_settings_define_same_task():
    experiment = CustomEnv.from_settings({"env": "pong", "algo": "maddpg"})
    # Stored settings are given, so no longer chosen.
    assert CustomEnv.from_settings(experiment.to_config().settings).task == replace(experiment.task, notices=[])
