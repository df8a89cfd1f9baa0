import numpy as np
import pytest

from rlsuite.data.policies import make_rule_policy
from rlsuite.problems.snake import SnakeProblem


def make_problem(width, height, observation="spatial", **settings):
    return SnakeProblem("Snake-v0", {"width": width, "height": height, "observation": observation, **settings}, 30)


def seek_food(features):
    return (-100 * features[:, :3] + features[:, 3:6]).argmax(1)


def follow_tail(features):
    features = features.astype(float)
    dangers, food, moves = features[:, :3], features[:, 3:6], features[:, 13:37].reshape(-1, 3, 8)
    return np.argmax(-100 * dangers + food + (10 * moves[..., 5] + 3 * moves[..., 3] - 0.5 * moves[..., 2]), axis=1)


@pytest.mark.parametrize(("observation", "rule"), [("relative", seek_food), ("spatial", follow_tail)])
def test_rule_reference_equals_rule_played_as_policy(observation, rule):
    problem = make_problem(10, 8, observation)
    metrics = problem.evaluate(make_rule_policy(rule), seed=3, final=False)
    references = problem.compute_references(seed=3)
    assert references["details"][rule.__name__] == metrics
    assert 10 < references[rule.__name__] == metrics["score"] < references["full_board"]


@pytest.mark.parametrize(("width", "height"), [(3, 4), (4, 3), (6, 4), (6, 5), (5, 6), (12, 10)])
def test_hamiltonian_cycle_wins_every_game(width, height):
    references = make_problem(width, height).compute_references(seed=0)
    assert references["hamiltonian_cycle"] == references["full_board"] == width * height - 3
    assert references["details"]["hamiltonian_cycle"]["won"] == 1


def test_hamiltonian_cycle_starves_under_short_timeout():
    references = make_problem(8, 8, starve_per_length=1).compute_references(seed=0)
    assert references["details"]["hamiltonian_cycle"]["starved"] == 1


@pytest.mark.parametrize(("width", "height", "expected_names"), [(5, 5, ["follow_tail"]), (34, 32, [])])
def test_odd_board_has_no_cycle_and_large_board_no_baseline(width, height, expected_names):
    assert list(make_problem(width, height).compute_references(seed=0)["details"]) == expected_names


def test_report_lists_baselines_beside_policy(capsys):
    problem = make_problem(6, 4)
    metrics = problem.evaluate(make_rule_policy(seek_food), seed=0, final=True)
    problem.print_report(metrics | {"references": problem.compute_references(seed=0)})
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    for prefix in (f"policy {metrics['score']:.1f}", "follow tail", "hamiltonian cycle 21.0 0.0 21 100%"):
        assert any(row.startswith(prefix) for row in rows)
