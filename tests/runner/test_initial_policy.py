import shutil

import numpy as np
import pytest
from experiment_helpers import build_learner, train_learner

import rlsuite
from rlsuite.errors import InputError
from rlsuite.experiment import find_experiment
from rlsuite.runner.initial_policy import load_initial_policy
from rlsuite.runner.plan import plan_new_run
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.run_directory import find_trial_directory

CART_POLE = {"env": "CartPole-v1", "episodes": 5, "execution": "eager"}


@pytest.fixture(scope="module")
def source_run(tmp_path_factory):
    return rlsuite.train("custom_env", out=tmp_path_factory.mktemp("source"), steps=6000, hidden=[16], **CART_POLE)


def test_best_policy_is_never_worse_and_outlasts_its_source(source_run, tmp_path):
    source = shutil.copytree(source_run["folder"], tmp_path / "source")
    # This learning rate ruins the policy, and this budget leaves no time for a validation.
    summary = rlsuite.train("custom_env", out=tmp_path / "run", init_from=source, time=0.001, lr=5, **CART_POLE)
    shutil.rmtree(source)
    expected = source_run["trials"][0]["validation_score"]
    assert summary["trials"][0]["validation_score"] == expected > 30
    assert rlsuite.resume(tmp_path / "run", steps=1)["trials"][0]["validation_score"] >= expected


def test_another_algorithm_gets_encoder_and_actor_in_policy_and_target(source_run, capsys):
    settings = CART_POLE | {"init_from": source_run["folder"], "algo": "dqn", "dueling": True}
    (experiment,) = plan_new_run(find_experiment("custom_env"), settings).variants
    assert "ppo trained this policy, so dqn takes its encoder and actor" in capsys.readouterr().err
    learner, _ = build_learner(experiment)
    load_initial_policy(learner, directory := find_trial_directory(source_run["folder"]))
    stored = PolicyDirectory(directory).read_weights("best")
    for weights in (learner.policy.get_weights(), learner.targets["policy"].get_weights()):
        copied_names = {name for name in stored if np.array_equal(stored[name], weights[name])}
        assert copied_names == {name for name in stored if not name.startswith("critic.")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": "32"}, r"hidden=\[32\] conflicts with --init-from, whose policy has hidden=\[16\]"),
        ({"model": "kp_mask"}, "model=kp_mask conflicts with --init-from"),
        ({"env": "MountainCar-v0"}, r"shape \(4,\).*does not fit observations of shape \(2,\)"),
        ({"init_from": "nowhere"}, "nowhere is not a run directory"),
    ],
)
def test_conflict_is_refused_by_name(source_run, settings, message):
    with pytest.raises(InputError, match=message):
        plan_new_run(find_experiment("custom_env"), CART_POLE | {"init_from": source_run["folder"]} | settings)


def test_code_that_the_policy_names_needs_trust(source_run, tmp_path):
    directory = PolicyDirectory(find_trial_directory(shutil.copytree(source_run["folder"], tmp_path / "run")))
    directory.write_record(directory.read_record().model_copy(update={"model": "builtins:print"}))
    with pytest.raises(InputError, match=r"imports builtins:print.*--trust-code"):
        plan_new_run(find_experiment("custom_env"), CART_POLE | {"init_from": tmp_path / "run"})


def test_variable_size_network_continues_on_another_size(tmp_path):
    settings = {"steps": 1, "episodes": 2, "execution": "eager", "env.step_limit": 8}
    rlsuite.train("vm_packing_mask", out=tmp_path / "small", **settings, **{"env.n_pms": 5})
    settings |= {"init_from": tmp_path / "small", "env.n_pms": 9}
    rlsuite.train("vm_packing_mask", out=tmp_path / "large", **settings)
    assert rlsuite.load_policy(tmp_path / "large").action_space.n == 9


def test_maddpg_keeps_loaded_normalizers():
    experiment = find_experiment("maddpg").from_settings({"num_envs": 8, "learning_starts": 100, "execution": "eager"})
    (source, source_collector), (learner, collector) = build_learner(experiment), build_learner(experiment)
    train_learner(source, source_collector, 200)
    weights = source.policy.get_weights()
    assert weights["0.normalizer.center"].any()
    weights["0.normalizer.center"] += 1
    learner.policy.set_weights(weights)
    train_learner(learner, collector, 200)
    assert learner.update_count
    np.testing.assert_array_equal(learner.policy.get_weights()["0.normalizer.center"], weights["0.normalizer.center"])
