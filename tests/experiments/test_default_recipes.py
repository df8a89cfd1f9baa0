"""Each default recipe must reach a score that its untrained network and the problem's heuristics fail.

Rounding differs between CPUs and changes a run as another seed would, so no test depends on the score at one step.
"""

from experiment_helpers import build_learner, train_learner

from rlsuite.core.seeding import TEST_SEED
from rlsuite.experiments.job_shop import JobShop
from rlsuite.experiments.knapsack_general import KnapsackGeneral
from rlsuite.experiments.snake_dqn import SnakeDQN
from rlsuite.experiments.vm_packing_mask import VMPackingMask


def evaluate_learner(experiment, learner):
    return experiment.evaluate(learner.policy.select_greedy_actions, TEST_SEED, final=True)


def train_until_score(experiment, min_score, evaluation_steps):
    """Return the metrics before training, and at the first of `evaluation_steps` above `min_score` or at the last."""
    learner, collector = build_learner(experiment)
    untrained_metrics = evaluate_learner(experiment, learner)
    for step_count in evaluation_steps:
        train_learner(learner, collector, step_count)
        if (metrics := evaluate_learner(experiment, learner))["score"] > min_score:
            break
    return untrained_metrics, metrics


def test_vm_packing_exceeds_best_fit():
    experiment = VMPackingMask.from_settings({"episodes": 500})
    references = experiment.references(TEST_SEED)
    # The lead over best fit has a standard error under 1, and converges to 10.
    min_score = references["best_fit"] + 4
    untrained_metrics, metrics = train_until_score(experiment, min_score, range(750_000, 2_500_001, 250_000))
    assert max(untrained_metrics["score"], references["first_fit"], references["best_fit"]) < min_score
    assert metrics["score"] > min_score
    assert (metrics["completed"], metrics["illegal_actions"]) == (1, 0)


def test_general_knapsack_exceeds_ratio_greedy():
    experiment = KnapsackGeneral.from_settings({"instances": 300, "solver_time": 60})
    references = experiment.references(TEST_SEED)
    assert references["details"]["unproven"] == 0
    # Ratio greedy reaches 0.9988 of the optimum, and the policy converges to 0.9995.
    min_score = 0.9991 * references["optimum"]
    untrained_metrics, metrics = train_until_score(experiment, min_score, range(300_000, 1_500_001, 200_000))
    assert max(untrained_metrics["score"], references["ratio_greedy"]) < min_score
    assert min_score < metrics["score"] <= references["optimum"]
    assert metrics["illegal_actions"] == 0


def test_job_shop_exceeds_every_rule(capsys):
    experiment = JobShop.from_settings({"instances": 40, "solver_time": 0})
    references = experiment.references(TEST_SEED)
    # The policy converges to makespans that are 7% below the best rule's.
    min_score = 0.97 * max(references[rule] for rule in ("spt", "mwkr", "mopnr", "fifo"))
    untrained_metrics, metrics = train_until_score(experiment, min_score, range(100_000, 1_000_001, 100_000))
    assert untrained_metrics["score"] < min_score < metrics["score"]
    experiment.report(metrics | {"references": references})
    assert "The policy beats the best rule" in capsys.readouterr().out


def test_untrained_knapsack_network_encodes_no_heuristic():
    experiment = KnapsackGeneral.from_settings({"instances": 20})
    learner, _ = build_learner(experiment)
    assert learner.update_count == 0
    assert evaluate_learner(experiment, learner)["score"] < experiment.references(TEST_SEED)["ratio_greedy"] / 2


def test_snake_exceeds_plateau_of_binary_features():
    experiment = SnakeDQN.from_settings({"games": 10})
    # The `classic` and `relative` observations converge to 40 to 50.
    min_score = 60
    untrained_metrics, metrics = train_until_score(experiment, min_score, range(1_000_000, 4_000_001, 250_000))
    assert untrained_metrics["score"] < 1
    assert metrics["score"] > min_score
