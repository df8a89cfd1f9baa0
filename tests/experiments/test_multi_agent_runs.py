"""MAPPO and IPPO through the commands."""

import io
import json

import agent_envs
import numpy as np
import onnxruntime
import pytest
import user_models

import rlsuite
from rlsuite.cli.commands import COMMANDS
from rlsuite.errors import InputError
from rlsuite.experiments.custom_env import CustomEnv

SETTINGS = {"num_envs": 16, "train_batch_size": 256, "minibatch_size": 128, "lr": 0.01, "hidden": [32], "episodes": 20}


def train_run(path, env_name, **settings):
    return rlsuite.train("custom_env", env=f"{agent_envs.__file__}:{env_name}", out=path, **SETTINGS | settings)


@pytest.fixture(scope="module")
def nim_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("nim") / "run"
    train_run(path, "Nim", steps=4000, baseline=f"{agent_envs.__file__}:take_one")
    COMMANDS["resume"]([str(path), "--steps", "8000"])
    return path


def test_resumed_self_play_finds_the_winning_moves(nim_run, capsys):
    policy = rlsuite.load_policy(nim_run)
    for tokens in (1, 2, 3, 5, 6, 7):
        mask = {"player_1": {"action_mask": np.arange(3) < tokens}}
        assert policy.act({"player_1": tokens}, mask) == {"player_1": tokens % 4}
    COMMANDS["evaluate"]([str(nim_run), "--json"])
    metrics = json.loads(capsys.readouterr().out)
    assert {match["against"] for match in metrics["matches"]} == {"random", "take_one", "take_one, random opening"}
    assert metrics["comparisons"]["take_one"]["beats_baseline"]


def test_export_plays_like_the_policy(nim_run, tmp_path):
    COMMANDS["export"]([str(nim_run), "--onnx", str(tmp_path / "nim.onnx")])
    tokens = np.arange(1, 11)
    masks = np.int8(np.arange(3) < tokens[:, None])
    session = onnxruntime.InferenceSession(tmp_path / "nim-player_0.onnx")
    (actions,) = session.run(None, {"state": np.eye(11, dtype=np.float32)[tokens], "action_mask": masks})
    expected = rlsuite.load_policy(nim_run).act({"player_0": tokens}, {"player_0": masks})
    assert actions.tolist() == expected["player_0"].tolist()


@pytest.mark.parametrize(
    ("moves", "expected"),
    [("x\n4\n1\n1\n1\n1\n", "You lose. Returns: player_0 1, player_1 -1"), ("1\nq\n", "unfinished")],
)
def test_person_plays_in_the_terminal(nim_run, monkeypatch, capsys, moves, expected):
    monkeypatch.setattr("sys.stdin", io.StringIO(moves))
    COMMANDS["play"]([str(nim_run), "--seat", "player_1"])
    output = capsys.readouterr().out
    assert "player_0 plays 2.\n\nYou observe 8\nYour move (1 2 3, or q): " in output
    assert output.count("is not a legal move") == 2 * moves.startswith("x")
    assert expected in output


def test_memory_is_kept_per_agent_in_act_and_in_the_export(tmp_path):
    (trial,) = train_run(tmp_path / "run", "TurnRecall", steps=6000, memory="gru", algo="ppo")["trials"]
    assert (trial["settings"]["algo"], trial["score"]) == ("ippo", 1)
    policy = rlsuite.load_policy(tmp_path / "run")
    for agent, cue in (("player_0", 1.0), ("player_1", -1.0)):
        policy.act({agent: [cue]})
    assert [policy.act({agent: [0.0]})[agent] for agent in ("player_0", "player_1")] == [1, 0]
    COMMANDS["export"]([str(tmp_path / "run"), "--onnx", str(tmp_path / "recall.onnx")])
    session, memory = onnxruntime.InferenceSession(tmp_path / "recall-player_1.onnx"), np.zeros((2, 64), np.float32)
    for observations in ([[1], [-1]], [[0], [0]]):
        actions, memory = session.run(None, {"observation": np.float32(observations), "memory": memory})
    assert actions.tolist() == [1, 0]


def test_teams_with_integer_ids_win_as_sides(tmp_path):
    (trial,) = train_run(tmp_path, "TugOfWar", steps=3000)["trials"]
    assert [(match["seat"], match["loss"]) for match in trial["matches"]] == [("even", 0), ("odd", 0)]
    assert trial["score"] > 0.8
    assert rlsuite.load_policy(tmp_path).act({0: 1, 3: 1}) == {0: 4, 3: 4}


def test_own_network_trains_every_group_and_starts_another_run(tmp_path):
    model = f"{user_models.__file__}:Perceptron"
    settings = {"model": model, "hidden": None, "groups": "day,night"}
    assert train_run(tmp_path / "run", "LateWorker", steps=3000, **settings)["trials"][0]["score"] == 4
    (trial,) = train_run(tmp_path / "next", "LateWorker", steps=1, hidden=None, init_from=tmp_path / "run")["trials"]
    assert (trial["score"], trial["settings"]["groups"]) == (4, ["day", "night"])


def test_mappo_meets_maddpg_in_a_builtin_contest(tmp_path):
    settings = {"env": "simple_adversary", "steps": 1, "episodes": 2, "num_envs": 16}
    rlsuite.train("maddpg", out=tmp_path / "rival", learning_starts=0, **settings)
    summary = rlsuite.train(
        "maddpg", out=tmp_path / "run", algo="mappo", train_batch_size=16, against=tmp_path / "rival", **settings
    )
    assert [match["side"] for match in summary["trials"][0]["matches"] if match["against"] == "rival"] == [
        "adversary",
        "agent",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "CartPole-v1", "algo": "mappo"}, "MAPPO does not support one agent"),
        ({"env": "CartPole-v1", "contest": True}, "--contest needs several agents"),
        ({"env": "simple_spread", "algo": "dqn"}, "use --algo mappo"),
        ({"env": "simple_spread", "algo": "mappo", "model": "actors"}, "does not support --model actors"),
        ({"env": "simple_spread", "algo": "mappo", "model.central_critic": False}, "central_critic"),
    ],
)
def test_invalid_settings_are_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        CustomEnv.from_settings(settings)
