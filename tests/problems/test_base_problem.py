import numpy as np

from rlsuite.data.policies import make_rule_policy
from rlsuite.problems.base import Problem

PUSH_LEFT = make_rule_policy(lambda observations: np.zeros(len(observations), np.int64))


def test_validation_step_limit_does_not_apply_to_final_evaluation():
    # CartPole pays 1 per step, and takes at least 8 steps to fall.
    problem = Problem("CartPole-v1", {}, episode_count=4, validation_max_steps=3)
    assert problem.evaluate(PUSH_LEFT, seed=0, final=False) == {"score": 3, "error": 0}
    assert problem.evaluate(PUSH_LEFT, seed=0, final=True)["score"] >= 8


def test_report_includes_baseline_and_step_limit(capsys):
    problem = Problem("Pendulum-v1", {"max_episode_steps": 5}, episode_count=4)
    policy = make_rule_policy(lambda observations: np.zeros((len(observations), 1), np.float32))
    metrics = problem.evaluate(policy, seed=0, final=True)
    problem.print_report(metrics | {"references": problem.compute_references(seed=0)})
    output = capsys.readouterr().out
    assert "over 4 greedy episodes\nRandom legal actions: -" in output
    assert "4 episodes were truncated at the limit of 5 steps" in output
