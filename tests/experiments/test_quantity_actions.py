"""What `custom_env` derives for actions that are quantities, and the PPO settings and model options that it uses."""

import numpy as np
import onnxruntime
import pytest
from experiment_helpers import build_learner, train_learner
from learner_helpers import make_backend, save_policy

import rlsuite
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.experiments.custom_env import CustomEnv
from rlsuite.experiments.inventory import Inventory
from rlsuite.models.builder import NetworkSpec
from rlsuite.reporting.export import export_onnx


def test_defaults_learn_orders_that_are_a_small_part_of_their_bounds():
    experiment = CustomEnv.from_settings({"env": "Newsvendor-v0"})
    learner, collector = build_learner(experiment)

    def score_policy(policy):
        return run_episodes(make_vector_env("Newsvendor-v0", 500), policy, seed=1).returns.mean()

    min_score = score_policy(make_rule_policy(lambda observations: 0.6 * observations[:, 4:5]))
    assert score_policy(learner.policy.select_greedy_actions) < min_score / 2
    for step_count in range(100_000, 600_001, 50_000):
        train_learner(learner, collector, step_count)
        if (score := score_policy(learner.policy.select_greedy_actions)) > min_score:
            break
    assert score > min_score


def test_third_party_copies_share_their_demand():
    task = CustomEnv.from_settings({"env": "or_gymnasium:Newsvendor-v0"}).task
    assert 0 < task.model_options["action_center"][0] < 100
    assert (task.learner["group_size"], task.learner["bootstrap_truncated"]) == (4, False)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_other_actions_keep_their_defaults(name):
    task = CustomEnv.from_settings({"env": name}).task
    assert "action_center" not in task.model_options
    assert [task.learner[key] for key in ("group_size", "bootstrap_truncated", "advantage_smoothing")] == [1, True, 0]


@pytest.mark.parametrize(("bootstrap_truncated", "expected"), [(False, -45), (True, -45 + 0.5 * 100)])
def test_time_limit_bootstraps_unless_disabled(bootstrap_truncated, expected):
    settings = {"env.periods": 1, "gamma": 0.5, "train_batch_size": 4096, "bootstrap_truncated": bootstrap_truncated}
    learner, collector = build_learner(Inventory.from_settings(settings))
    learner.set_inference_state(learner.get_inference_state() | {"return_statistics": {"mean": 100}})
    assert learner.sample(collector)["value_targets"].mean() == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(("smoothing", "expected"), [(0, 11), (0.8, 3)])
def test_advantage_std_is_smoothed_over_batches(smoothing, expected):
    learner, collector = build_learner(
        Inventory.from_settings({"train_batch_size": 512, "advantage_smoothing": smoothing})
    )
    batch = learner.sample(collector)
    for std in (1, 11):
        learner.update(batch | {"advantages": batch["advantages"].new_tensor([std, -std] * 256)})
    assert learner.get_training_state()["advantage_std"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "model", "options", "expected"),
    [
        ("Newsvendor-v0", "mlp", {"action_center": "30", "action_half_range": 5}, [30]),
        ("LostSales-v0", "ordinal", {"initial_action": 6.8, "action_scale": 1}, 7),
    ],
)
def test_action_scale_is_stored_and_exported(tmp_path, name, model, options, expected):
    env = make_vector_env(name, 1)
    spec, observations = (
        NetworkSpec(env.single_observation_space, env.single_action_space, model, options),
        env.reset()[0],
    )
    save_policy(tmp_path, spec, make_backend(spec, weight_std=0).get_weights(), name, {})
    export_onnx(tmp_path, tmp_path / "policy.onnx", "best")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(None, {"observation": observations})[0][0].tolist() == expected
    assert np.array_equal(rlsuite.load_policy(tmp_path).act(observations[0]), expected)


def test_action_scale_without_a_box_is_refused():
    with pytest.raises(InputError, match=r"model\.action_center has 1 number\(s\), but Discrete"):
        CustomEnv.from_settings({"env": "CartPole-v1", "model.action_center": "3"})
