import json

import numpy as np
import onnxruntime
import pytest
from experiment_helpers import build_learner, train_learner

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiments.bin_packing import BinPacking
from rlsuite.experiments.custom_env import CustomEnv
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run
from rlsuite.reporting.export import export_onnx


def compare_with_rules(experiment, learner):
    return experiment.evaluate(learner.policy.select_greedy_actions, TEST_SEED, final=True)["comparisons"].values()


@pytest.mark.parametrize(
    ("experiment_class", "settings", "evaluation_steps"),
    [
        (BinPacking, {"env": "BinPacking-v2", "episodes": 200}, range(100_000, 1_000_001, 100_000)),
        (
            CustomEnv,
            {"env": "Knapsack-v3", "episodes": 1000, "env.observe_remaining_steps": True, "execution": "eager"},
            range(300_000, 3_000_001, 150_000),
        ),
    ],
)
def test_default_recipe_beats_every_rule(experiment_class, settings, evaluation_steps):
    experiment = experiment_class.from_settings(settings)
    learner, collector = build_learner(experiment)
    assert all(comparison["difference"] < -100 for comparison in compare_with_rules(experiment, learner))
    for step_count in evaluation_steps:
        train_learner(learner, collector, step_count)
        if all(verdicts := [comparison["beats_baseline"] for comparison in compare_with_rules(experiment, learner)]):
            break
    assert verdicts
    assert all(verdicts)


def test_knapsack_groups_keep_equal_offers_after_exact_fills():
    items = {"env.item_weights": [1, 2], "env.item_values": [1, 3], "env.max_weight": 4, "env.step_limit": 9}
    learner, collector = build_learner(CustomEnv.from_settings({"env": "Knapsack-v3", "execution": "eager", **items}))
    learner.sample(collector)
    offers = collector.env.offers.reshape(-1, learner.settings.group_size, 10)
    assert offers.shape[1] > 1
    assert (offers == offers[:, :1]).all()


def test_run_has_a_plot_and_can_be_evaluated_and_exported(tmp_path, capsys):
    settings = {"env": "BinPacking-v5", "env.step_limit": 40, "episodes": 10, "num_envs": 8, "train_batch_size": 320}
    (trial,) = rlsuite.train("bin_packing", out=tmp_path, steps=640, **settings)["trials"]
    assert trial["comparisons"].keys() == {"best_fit", "sum_of_squares"}
    assert (tmp_path / "episode.png").read_bytes().startswith(b"\x89PNG")

    capsys.readouterr()
    evaluate_run(tmp_path, EvaluateSettings(), {"env.step_limit": 600}, as_json=True)
    # The items have a mean size of 7.33, and the training episodes would need 22 bins.
    assert json.loads(capsys.readouterr().out)["references"]["details"]["offline_bound"]["bins"] > 43

    export_onnx(tmp_path, tmp_path / "policy.onnx", "last", trust_code=False)
    session, env = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), make_vector_env("BinPacking-v5", 7)
    policy = make_random_policy(env.single_action_space, np.random.default_rng(0))
    observations = list(RolloutCollector(env, 0).collect_steps(policy, 30))[-1].observations
    inputs = {"observation": observations["state"], **observations}
    (actions,) = session.run(None, {value.name: inputs[value.name] for value in session.get_inputs()})
    np.testing.assert_equal(actions, rlsuite.load_policy(tmp_path, "last").act(observations))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env.mask": False}, "needs the action mask"),
        ({"env.step_limit": 10_000, "episodes": 10_000}, "exceeds 20,000,000 items"),
        ({"env": "Knapsack-v3"}, "BinPacking-v5"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        BinPacking.from_settings(settings)
