import json

import numpy as np
import pytest

import rlsuite
from rlsuite.envs import make_env
from rlsuite.experiments.knapsack_mask import KnapsackMask
from rlsuite.problems.knapsack.options import WORKED_EXAMPLE


@pytest.fixture
def train_trials(ray_session, tmp_path):
    return lambda **settings: rlsuite.train("knapsack_mask", out=tmp_path / "run", **settings)["trials"]


@pytest.mark.parametrize("framework", ["torch", "tf2"])
@pytest.mark.parametrize("algo", KnapsackMask.algorithms)
def test_worked_example_reaches_optimum_on_every_seed(train_trials, tmp_path, algo, framework):
    trials = train_trials(algo=algo, framework=framework, seeds=5, steps=100_000)
    results = [(trial["score"], trial["illegal_actions"], trial["counts"]) for trial in trials]
    assert results == [(36, 0, [3, 0, 0, 0, 3])] * 5
    assert all(0 < trial["env_steps"] < 100_000 for trial in trials)

    policy, env = rlsuite.load_policy(tmp_path / "run"), make_env("Knapsack-v0", WORKED_EXAMPLE)
    (observation, _), episode_return, terminated = env.reset(), 0, False
    while not terminated:
        action = policy.act(observation)
        assert policy.act({key: np.stack([array] * 2) for key, array in observation.items()}).tolist() == [action] * 2
        observation, reward, terminated, _, _ = env.step(action)
        episode_return += reward
    assert episode_return == 36


def test_200_random_items_reach_optimum(train_trials):
    (trial,) = train_trials(variant="binary", steps=500_000, **{"env.N": 200, "env.seed": 3})
    assert trial["score"] == trial["references"]["optimum"]


def test_unmasked_policy_takes_illegal_actions(train_trials):
    (trial,) = train_trials(mask=False, steps=2048)
    assert trial["illegal_actions"] > 0


def test_packing_is_empty_if_no_item_fits(train_trials):
    (trial,) = train_trials(capacity=0.5)
    assert (trial["score"], trial["counts"], trial["illegal_actions"], trial["env_steps"]) == (0, [0] * 5, 0, 0)


def test_cli_trains_on_items_file(run_cli, tmp_path):
    (tmp_path / "my items.csv").write_text("Trip\n\nName;Value;Weight\nbig;5;0,25\n[red]tent\x1b;3;0,1\nstove;3;0,2\n")
    result = run_cli("train", "knapsack_mask", "--items", "my items.csv", "--capacity", "0.3", "--out", "my run")
    assert result.returncode == 0, result.stderr
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"[red]tent 1 0.1 3", "total 2 0.3 6", "Optimum: 6", "Gap: 0%", "Illegal actions: 0"} <= set(lines)
    assert lines[-1] == f"Curves: tensorboard --logdir '{tmp_path / 'my run'}'"
    assert "warn" not in result.stderr.lower()
    assert json.loads((tmp_path / "my run/summary.json").read_text())["trials"][0]["counts"] == [0, 1, 1]


def test_unproven_optimum_is_reported_with_its_bound(capsys):
    items = {"env.item_weights": [6, 5, 5], "env.item_values": [7, 5, 5], "capacity": 10, "variant": "binary"}
    experiment = KnapsackMask.from_settings({**items, "solver_time": 0})
    experiment.report({"counts": [0, 1, 1], "references": experiment.references(0), "illegal_actions": 0})
    output = capsys.readouterr().out
    assert "not proven in time; the solver found 7, and the bound is 11" in output
    assert "between 0% and 9.09%" in output
