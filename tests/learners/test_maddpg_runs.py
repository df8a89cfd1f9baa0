import csv

import numpy as np
import pytest

import rlsuite
from rlsuite.envs import make_env
from rlsuite.errors import InputError


def test_heterogeneous_agents_learn_jointly_and_act_independently(ray_session, tmp_path):
    settings = {"env": "simple_speaker_listener", "steps": 150_000, "episodes": 25}
    (trial,) = rlsuite.train("maddpg", out=tmp_path, **settings)["trials"]
    assert trial["score"] > 0.7 * trial["references"]["random"]
    columns = next(csv.reader((tmp_path / trial["folder"] / "progress.csv").read_text().splitlines()))
    assert {"episode/return/speaker_0", "learner/mean_q/listener_0", "learner/actor_loss/speaker_0"} <= set(columns)
    policy, observations = rlsuite.load_policy(tmp_path), make_env(settings["env"]).reset(seed=0)[0]
    joint_actions = policy.act(observations)
    assert {agent: action.shape for agent, action in joint_actions.items()} == {"speaker_0": (3,), "listener_0": (5,)}
    for agent, observation in observations.items():
        np.testing.assert_array_equal(policy.act({agent: observation})[agent], joint_actions[agent])
    with pytest.raises(InputError, match="requires a built-in competitive task"):
        rlsuite.train("maddpg", against=tmp_path, **settings)


def test_competitive_task_is_scored_against_fixed_and_stored_opponents(ray_session, tmp_path):
    settings = {"env": "pong", "steps": 12_000, "episodes": 20, "env.continuous_actions": False}
    rlsuite.train("maddpg", out=tmp_path / "ddpg", local_critics="all", **settings)
    (trial,) = rlsuite.train("maddpg", out=tmp_path / "maddpg", against=tmp_path / "ddpg", **settings)["trials"]
    assert [match["against"] for match in trial["matches"][::2]] == ["scripted", "random", "itself", "rival"]
