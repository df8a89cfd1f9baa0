import numpy as np
import pytest

from rlsuite.data.policies import make_rule_policy
from rlsuite.problems.job_shop.problem import JobShopProblem


def test_report_pairs_each_rule_with_the_policy(capsys):
    problem = JobShopProblem("JobShop-v0", {"jobs": 6, "machines": 4}, episode_count=5, solver_time=0)
    metrics = problem.evaluate(make_rule_policy(lambda _: np.zeros(5, int)), seed=0, final=True)
    problem.print_report(metrics | {"references": (references := problem.compute_references(0))})
    rule_mean = np.mean(references["details"]["SPT"])
    row = next(line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("SPT"))
    assert list(map(float, row[1:4])) == pytest.approx([5, rule_mean, rule_mean - np.mean(metrics["makespans"])])
