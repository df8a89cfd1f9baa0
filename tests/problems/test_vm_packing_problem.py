import numpy as np

from rlsuite.data.policies import make_rule_policy
from rlsuite.problems.vm_packing import VMPackingProblem, select_best_fit, select_first_fit


def test_first_fit_and_best_fit_select_different_machines():
    state = np.float32([[[0, 0, 0], [1, 0.2, 0.3], [1, 0.2, 0.5], [1, 0.2, 0.9], [0, 0.2, 0.4]]])
    observations = {"action_mask": np.int8([[1, 1, 1, 0]]), "state": state}
    assert (select_first_fit(observations)[0], select_best_fit(observations)[0]) == (1, 2)


def test_baselines_run_on_the_policys_episodes():
    problem = VMPackingProblem("VMPacking-v0", {}, episode_count=20)
    metrics = problem.evaluate(make_rule_policy(select_best_fit), seed=3, final=True)
    assert (metrics["score"], metrics["lead"]) == (problem.compute_references(seed=3)["best_fit"], 0)
