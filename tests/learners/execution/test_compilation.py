"""The executor with the real compiler."""

import os
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from execution_helpers import make_case, train_until
from learner_helpers import make_learner
from user_models import Normalized, get_spec

from rlsuite.core.tree import count_rows
from rlsuite.envs import make_env
from rlsuite.learners.execution import executor
from rlsuite.learners.execution.compiled_call import CompiledCall
from rlsuite.models import MODELS, ModelEntry
from rlsuite.models.heads import MLPHead


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RLSUITE_CACHE_DIR", str(tmp_path))
    return tmp_path / "compiled"


@pytest.fixture
def compiled_calls(monkeypatch):
    """Return the list of the calls that have run as machine code."""
    calls, run_call = [], CompiledCall.run_program
    monkeypatch.setattr(CompiledCall, "run_program", lambda call, leaves: calls.append(call) or run_call(call, leaves))
    return calls


def train_case(case, update_count, seconds=None, **overrides):
    learner, collector = make_case(case, **overrides)
    learner.executor.set_budget(seconds, None)
    try:
        return train_until(learner, collector, update_count)
    finally:
        learner.close()


def list_compilers():
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if "rlsuite.learners.execution.compiler" in child.cmdline()]


@pytest.mark.parametrize(("case", "function_count"), [("masked PPO", 2), ("dueling DQN", 3), ("MATD3", 4)])
def test_weights_are_equal_with_a_cold_cache_a_warm_one_and_a_resume(
    case, function_count, empty_cache, compiled_calls, monkeypatch, capsys
):
    monkeypatch.setattr(executor, "_COMPILING_FROM_UPDATE", 1)
    monkeypatch.setattr(executor, "_COMPILED_FROM_UPDATE", 6)
    monkeypatch.setattr(executor, "_POLL_INTERVAL_SECONDS", 0.5)
    cold_weights = train_case(case, 14)
    assert len(set(compiled_calls)) == len(list(empty_cache.glob("*.pt2"))) == function_count
    for name, weight in train_case(case, 14, execution="eager").items():
        np.testing.assert_allclose(cold_weights[name], weight, atol=2e-4)

    # From here on, the cache must serve every function.
    monkeypatch.setenv("CXX", "no-such-compiler")
    np.testing.assert_equal(train_case(case, 14), cold_weights)
    for update_count in (4, 10):
        learner, collector = make_case(case)
        train_until(learner, collector, update_count)
        resumed, resumed_collector = make_case(case, seed=1)
        resumed.set_inference_state(learner.get_inference_state())
        resumed.set_training_state(learner.get_training_state())
        resumed.set_sampling_state(resumed_collector, learner.get_sampling_state(collector))
        np.testing.assert_equal(train_until(resumed, resumed_collector, 14), cold_weights)
    compiled_calls.clear()
    train_case(case, 4, seconds=5, lr=0.01)
    assert len(set(compiled_calls)) == function_count
    assert not capsys.readouterr().err


def test_damaged_program_is_compiled_again(empty_cache):
    weights = train_case("REINFORCE", 3, execution="compiled")
    (path,) = empty_cache.glob("*.pt2")
    path.write_bytes(path.read_bytes()[:1000])
    np.testing.assert_equal(train_case("REINFORCE", 3, execution="compiled"), weights)
    assert path.stat().st_size > 1000


@pytest.mark.parametrize(("seconds", "steps"), [(20, None), (None, 6400)])
def test_short_run_starts_no_compiler(seconds, steps, empty_cache, monkeypatch):
    monkeypatch.setattr(executor, "_COMPILING_FROM_SECONDS", 0)
    monkeypatch.setattr(executor, "_COMPILING_FROM_UPDATE", 1)
    learner, collector = make_case("masked PPO")
    learner.executor.set_budget(seconds, steps)
    train_until(learner, collector, 40)
    assert not empty_cache.exists()


def test_long_runs_learn_while_one_shared_compiler_works_and_end_it(empty_cache, compiled_calls, monkeypatch):
    monkeypatch.setattr(executor, "_COMPILING_FROM_SECONDS", 0)
    monkeypatch.setattr(executor, "_POLL_INTERVAL_SECONDS", 0)
    trials = [make_case("masked PPO", seed=seed) for seed in range(2)]
    for learner, collector in trials:
        learner.executor.set_budget(3600, None)
        train_until(learner, collector, 6)
    assert (len(list_compilers()), compiled_calls) == (1, [])
    for learner, _ in trials:
        learner.close()
    assert not list_compilers()
    assert {path.suffix for path in empty_cache.iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("CXX", "no-such-compiler", "there is no C++ compiler (no-such-compiler)"),
        ("CXX", "false", "the compiler failed"),
        ("RLSUITE_CACHE_DIR", "/dev/null", "it cannot write its cache"),
    ],
)
def test_failure_to_compile_gives_eager_training_and_one_line(
    variable, value, reason, empty_cache, monkeypatch, capsys
):
    monkeypatch.setenv(variable, value)
    weights = train_case("masked PPO", 8, execution="compiled")
    np.testing.assert_equal(weights, train_case("masked PPO", 8, execution="eager"))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"training runs eagerly, because {reason}")


class ForcedActionHead(MLPHead):
    """It reads a Python value that changes."""

    action = 0

    def compute_outputs(self, features, observations):
        scores = super().compute_outputs(features, observations)
        return scores + 100 * (torch.arange(scores.shape[1]) == ForcedActionHead.action)


def test_subclassed_network_sees_current_python_values(empty_cache, monkeypatch, capsys):
    monkeypatch.setitem(MODELS, "mlp", ModelEntry(MODELS["mlp"].encoder, f"{__name__}:ForcedActionHead"))
    create_env = partial(make_env, "CartPole-v1")
    learner, collector = make_learner(create_env, "ppo", train_batch_size=64, execution="compiled")
    # The change comes before any update waits for the compiler.
    learner.sample(collector)
    for action in [1, 1, 0]:
        monkeypatch.setattr(ForcedActionHead, "action", action)
        learner.update(batch := learner.sample(collector))
        assert set(batch["actions"].tolist()) == {action}
    assert capsys.readouterr().err.startswith(
        "training runs eagerly, because the network reads the Python value action"
    )


def test_user_module_with_batch_norm_is_compiled_and_equals_eager_code(empty_cache, compiled_calls, capsys):
    overrides = {"model": get_spec(Normalized), "lr": 1e-3}
    weights = train_case("user's module", 8, execution="compiled", **overrides)
    assert len(set(compiled_calls)) == 2
    for name, weight in train_case("user's module", 8, execution="eager", **overrides).items():
        np.testing.assert_allclose(weights[name], weight, atol=1e-4, err_msg=name)
    assert not capsys.readouterr().err


def test_signal_during_a_wait_for_the_compiler_saves_the_run(empty_cache, tmp_path):
    # This compiler never finishes.
    compiler = tmp_path / "compiler"
    compiler.write_text("#!/bin/sh\nsleep 600\n")
    compiler.chmod(0o755)
    arguments = f"train custom_env --env CartPole-v1 --steps 99999 --out {tmp_path}/run --set execution=compiled"
    process = psutil.Popen(
        [sys.executable, "-m", "rlsuite", *arguments.split()], env=os.environ | {"CXX": str(compiler)}
    )
    try:
        while not (children := process.children()) or not list(empty_cache.glob("*.build")):
            assert process.poll() is None
            time.sleep(0.2)
        process.terminate()
        assert process.wait(120) == 130
    finally:
        if process.poll() is None:
            process.kill()
    assert not psutil.wait_procs(children, 30)[1]
    assert list(tmp_path.glob("run/trials/*/checkpoint*/**/state.safetensors"))


def test_ever_changing_shapes_end_compilation(empty_cache, monkeypatch, capsys):
    monkeypatch.setattr(executor, "_COMPILING_FROM_SECONDS", 0)
    runner = executor.Executor("auto", "cpu", make_case("masked PPO")[0].policy.network)
    runner.set_budget(3600, None)
    runner.record_progress(0, 0)
    assert [runner.call(count_rows, torch.ones(size)) for size in range(20)] == list(range(20))
    runner.record_progress(1, 1)
    assert capsys.readouterr().err == "training runs eagerly, because the shapes of its batches keep changing\n"
    assert not empty_cache.exists()
