import copy

import agent_envs
import numpy as np
import pytest
from experiment_helpers import build_learner
from hypothesis import given, settings
from hypothesis import strategies as st
from learner_helpers import save_policy

from rlsuite.core.agents import ACTING, list_agents
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_env
from rlsuite.experiments.custom_env import CustomEnv
from rlsuite.policy import load_policy
from rlsuite.problems.multi_agent.game import GameProblem
from rlsuite.problems.multi_agent.line_games import LINE_GAMES
from rlsuite.runner.game_selector import create_selector

NIM = f"{agent_envs.__file__}:Nim"


def list_winning_moves(env):
    """Try each legal move in the real package."""
    mover, moves = env.agent_selection, []
    for action in np.flatnonzero(env.observe(mover)["action_mask"]):
        trial = object.__new__(type(env))
        vars(trial).update(copy.deepcopy(vars(env)))
        trial.step(action)
        moves += [action] * (trial.rewards[mover] == 1)
    return moves


@settings(max_examples=12)
@given(st.sampled_from(list(LINE_GAMES)), st.integers(0, 2**32))
def test_winning_and_legal_moves_are_those_of_the_package(name, seed):
    env, game, rng = make_env(f"pettingzoo.classic.{name}").unwrapped, LINE_GAMES[name], np.random.default_rng(seed)
    env.reset()
    while not any(env.terminations.values()):
        observation = env.observe(env.agent_selection)
        (scores,) = game.score_moves(game.encode_boards(observation["observation"][None]), depth=1)
        assert np.flatnonzero(scores > 0).tolist() == list_winning_moves(env)
        assert np.array_equal(scores >= 0, observation["action_mask"])
        env.step(rng.choice(np.flatnonzero(observation["action_mask"])))


@pytest.mark.parametrize(
    ("method", "bottom_rows", "expected"),
    [
        ("make_win_or_block_policy", ["OOO....", "XXX.OO."], {3}),
        ("make_win_or_block_policy", ["X.....X", "X.OOO.X"], {1, 5}),
        ("make_win_or_block_policy", ["X.....O", "X.....O", "X.....O"], {0}),
        # Three in a row with both ends open wins by force.
        ("make_minimax_policy", ["..OO...", "..XX..."], {1, 4}),
    ],
)
def test_fixed_opponent_takes_the_forced_move(method, bottom_rows, expected):
    cells = np.array([list(row) for row in ["......."] * (6 - len(bottom_rows)) + bottom_rows])
    planes = np.repeat(np.stack([cells == "X", cells == "O"], axis=-1)[None], 20, axis=0)
    observations = {"player_0": {"state": planes, "action_mask": np.ones((20, 7))}, ACTING: np.ones((20, 1), bool)}
    actions, _ = getattr(LINE_GAMES["connect_four_v3"], method)(np.random.default_rng(0))(observations, None, None)
    assert set(actions["player_0"]) == expected


def play_nim_perfectly(observations):
    token_counts = {agent: observations[agent]["state"].argmax(1) for agent in agent_envs.Nim.possible_agents}
    return {agent: np.maximum(count % 4 - 1, 0) for agent, count in token_counts.items()}


def test_rates_and_intervals_are_per_seat_and_opponent(capsys):
    problem = GameProblem(NIM, {}, [f"{agent_envs.__file__}:take_one"], episode_count=50)
    metrics = problem.evaluate(make_rule_policy(play_nim_perfectly), seed=0, final=True)
    matches = {(match["against"], match["seat"]): match for match in metrics["matches"]}
    first, second = matches["random", "player_0"], matches["random", "player_1"]
    assert (first["win"], first["intervals"]["win"]) == (1, pytest.approx([0.9287, 1], abs=1e-4))
    assert 0 < second["loss"] < 0.3
    assert metrics["score"] == pytest.approx((1 + second["win"] - second["loss"]) / 2)
    assert (matches["take_one", "player_1"]["win"], matches["take_one", "player_1"]["intervals"]) == (1, None)
    assert matches["take_one, random opening", "player_1"]["intervals"]
    problem.print_report(metrics | {"references": problem.compute_references(0)})
    assert "A row without intervals repeats a single game." in capsys.readouterr().out


def test_rule_is_an_opponent_in_a_builtin_task():
    problem = GameProblem("pong", {"continuous_actions": False}, [f"{agent_envs.__file__}:take_one"], episode_count=4)
    policy = make_rule_policy(lambda observations: dict.fromkeys(list_agents(observations), np.ones(4, int)))
    first, second = (match for match in problem.evaluate(policy, 0, True)["matches"] if match["against"] == "take_one")
    assert (first["win"], first["loss"]) == (second["loss"], second["win"]) != (0, 0)


def test_selector_rejects_a_policy_that_loses_to_the_pool(tmp_path, monkeypatch):
    experiment = CustomEnv.from_settings({"env": NIM, "algo": "mappo", "hidden": [11]})
    learner, _ = build_learner(experiment)
    weak = learner.policy.get_weights()
    strong = weak | {
        "policies.0.actor.0.weight": np.eye(11, dtype=np.float32),
        "policies.0.actor.0.bias": np.zeros(11, np.float32),
        "policies.0.actor.1.weight": np.float32(np.arange(11) % 4 == np.arange(1, 4)[:, None]),
    }
    save_policy(tmp_path, learner.spec, weak, NIM, {})
    # The fixed opponents no longer tell the two apart.
    monkeypatch.setattr(GameProblem, "evaluate", lambda *_: {"score": 1.0})
    selector = create_selector(experiment, load_policy(tmp_path))
    for weights, expected in ((weak, weak), (strong, strong), (weak, strong)):
        selector.submit_weights(weights, 0)
        selector.run_for(np.inf)
        selector.save_policies(weights)
        stored = load_policy(tmp_path).backend.get_weights()
        assert np.array_equal(stored["policies.0.actor.1.weight"], expected["policies.0.actor.1.weight"])
