"""A single local trial trains in the driver, without a running Ray."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from user_env_files import write_user_env

import rlsuite
from rlsuite.errors import TrainingError
from rlsuite.experiment import find_experiment
from rlsuite.runner.driver import can_train_in_driver
from rlsuite.runner.plan import plan_new_run

# The environment's check comes before the run directory exists.
IS_TRIAL_RUNNING = "pathlib.Path(__file__).with_name('run').exists()"


def read_trial(run_directory):
    return json.loads((run_directory / "summary.json").read_text())["trials"][0]


@pytest.mark.parametrize(
    ("settings", "expected_in_command", "expected_in_caller"),
    [
        ({}, True, True),
        ({"grid": {"lr": [0.1]}}, True, True),
        ({"threads": 2}, True, False),
        ({"gpus": 1}, True, False),
        ({"framework": "tf2"}, True, False),
        ({"seeds": 2}, False, False),
        ({"workers": 1}, False, False),
        ({"address": "auto"}, False, False),
    ],
)
def test_only_a_single_local_trial_trains_in_the_driver(settings, expected_in_command, expected_in_caller):
    plan = plan_new_run(find_experiment("knapsack_mask"), settings)
    assert can_train_in_driver(plan, owns_process=True) == expected_in_command
    assert can_train_in_driver(plan, owns_process=False) == expected_in_caller


def test_cluster_from_the_environment_or_the_caller_is_used(ray_session, monkeypatch):
    plan = plan_new_run(find_experiment("knapsack_mask"), {})
    assert can_train_in_driver(plan, owns_process=False)
    with monkeypatch.context() as patch:
        patch.setenv("RAY_ADDRESS", "auto")
        assert not can_train_in_driver(plan, owns_process=False)
    monkeypatch.setattr("rlsuite.ray_runtime.private_api.is_head_process", lambda: False)
    assert not can_train_in_driver(plan, owns_process=False)


@pytest.mark.parametrize(
    ("flag", "value", "message"), [("--threads", 9999, "needs 9999 CPUs"), ("--gpus", 1, "1 GPUs, but there are 0")]
)
def test_excess_resources_are_rejected_without_ray(run_cli, tmp_path, monkeypatch, flag, value, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run_cli("train", "knapsack_mask", flag, value, "--out", "run")
    assert (result.returncode, message in result.stderr, (tmp_path / "run").exists()) == (2, True, False)


def test_train_restores_the_callers_process_and_repeats_in_any_thread(tmp_path):
    class_body = """
        def compute_reward(self, action):
            import os, random, torch
            if "SDL_VIDEODRIVER" in os.environ:
                # Only a trial has that variable.
                random.random(), np.random.random(), torch.rand(1)
            return super().compute_reward(action)
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "SDL_"))}
    argv = [sys.executable, Path(__file__).with_name("caller_process.py"), write_user_env(tmp_path, class_body)]
    result = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
    expected_lines = ["framework='tf2' is unavailable, because RLlib was imported without TensorFlow", "exit handler"]
    assert (result.returncode, result.stdout.splitlines()) == (7, expected_lines), result.stderr


def test_breakpoint_has_the_terminal_in_the_check_an_evaluation_and_training(tmp_path):
    class_body = f"""
        phases = set()
        def compute_reward(self, action):
            import greenlet, sys
            phase = "evaluation" if greenlet.getcurrent().parent else "training"
            phase = phase if {IS_TRIAL_RUNNING} else "check"
            if phase not in self.phases:
                self.phases.add(phase)
                breakpoint()
            return 0.0
    """
    env = write_user_env(tmp_path, class_body)
    argv = [sys.executable, "-m", "rlsuite", "train", "custom_env", "--env", env, "--steps", "1", "--out", "run"]
    environment = os.environ | {"TERM": "xterm", "PYTHONBREAKPOINT": ""}
    controller, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(argv, cwd=tmp_path, env=environment, start_new_session=True, **streams) as process:
        os.close(terminal)
        output = bytearray()

        def read_until(text):
            start = len(output)
            while text not in output[start:]:
                output.extend(os.read(controller, 1))

        try:
            for expected_phase in (b"CHECK", b"EVALUATION", b"TRAINING"):
                read_until(b"compute_reward()")
                read_until(b"(Pdb)")
                os.write(controller, b"print(phase.upper(), sys.stdout is sys.__stdout__, 'end'.upper())\r")
                read_until(b" END")
                assert output.endswith(expected_phase + b" True END")
                read_until(b"(Pdb)")
                os.write(controller, b"continue\r")
            read_until(b"Curves:")
        except BaseException:
            process.kill()
            raise
    os.close(controller)
    assert process.returncode == 0


def test_exit_in_an_environment_is_a_failed_trial(tmp_path):
    class_body = f"def compute_reward(self, action): return __import__('sys').exit(0) if {IS_TRIAL_RUNNING} else 0"
    with pytest.raises(TrainingError, match=r"(?s)in compute_reward.*SystemExit"):
        rlsuite.train("custom_env", env=write_user_env(tmp_path, class_body), out=tmp_path / "run")
    assert read_trial(tmp_path / "run")["status"] == "failed"


def test_error_after_a_stop_signal_is_an_interruption(tmp_path):
    """Ctrl-C also ends the subprocesses of an environment, which then raises."""
    class_body = f"""
        def compute_reward(self, action):
            if {IS_TRIAL_RUNNING}:
                __import__('signal').raise_signal({signal.SIGINT})
                raise EOFError
            return 0
    """
    with pytest.raises(KeyboardInterrupt, match="rlsuite resume"):
        rlsuite.train("custom_env", env=write_user_env(tmp_path, class_body), out=tmp_path / "run")
    assert read_trial(tmp_path / "run")["status"] == "interrupted"
