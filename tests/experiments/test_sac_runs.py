"""SAC through `custom_env`, and the commands on its runs."""

import numpy as np
import onnxruntime
import pytest
from continuous_envs import DELAYED_TARGET, IMAGE_BANDIT
from experiment_helpers import build_learner
from user_model_v2 import WithoutValue

import rlsuite
from rlsuite.errors import InputError
from rlsuite.experiment import find_experiment
from rlsuite.reporting.export import export_onnx
from rlsuite.runner.initial_policy import load_initial_policy
from rlsuite.runner.search_space import get_search_space
from rlsuite.storage.run_directory import find_trial_directory

SETTINGS = {"env": DELAYED_TARGET, "algo": "sac", "episodes": 10, "execution": "eager"}
FIRST_OBSERVATIONS = np.float32([[-1, 0, 0], [1, 0, 0]])


def make_experiment(**settings):
    return find_experiment("custom_env").from_settings(SETTINGS | settings)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sac")
    settings = {"learning_starts": 100, "train_batch_size": 32, "actor_lr": 0.003, "initial_alpha": 0.01}
    rlsuite.train("custom_env", out=directory, steps=400, **SETTINGS | settings)
    (trial,) = rlsuite.resume(directory, steps=200, alpha_lr=0)["trials"]
    assert trial["env_steps"] >= 600
    assert trial["score"] > -0.3
    return directory


def test_stored_and_exported_policies_give_the_learned_actions(run_directory, tmp_path):
    actions = rlsuite.load_policy(run_directory).act(FIRST_OBSERVATIONS)
    np.testing.assert_allclose(actions, [[1, 0.5], [3, -0.5]], atol=0.45)
    export_onnx(run_directory, tmp_path / "policy.onnx", "best")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    np.testing.assert_allclose(session.run(["action"], {"observation": FIRST_OBSERVATIONS})[0], actions, atol=1e-5)


@pytest.mark.parametrize("algo", ["sac", "ppo"])
def test_init_from_copies_the_means(run_directory, algo):
    learner, _ = build_learner(make_experiment(algo=algo, init_from=run_directory))
    load_initial_policy(learner, find_trial_directory(run_directory))
    stored, loaded = rlsuite.load_policy(run_directory).backend.get_weights(), learner.policy.get_weights()
    for name in stored.keys() - ({"actor.2.log_std_weight"} if algo == "ppo" else set()):
        np.testing.assert_array_equal(loaded[name], stored[name])
    assert algo == "ppo" or learner.settings.critic_warm_up_updates > 0


def test_updates_per_step_replaces_the_default_steps_per_update():
    learner = make_experiment(updates_per_step=4).task.learner
    assert (learner["steps_per_update"], learner["updates_per_step"]) == (1, 4)


def test_sweep_searches_only_the_settings_that_sac_has():
    assert get_search_space(make_experiment(), ()).keys() == {"lr", "gamma", "n_step"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "CartPole-v1"}, r"SAC does not support one agent with Discrete\(2\) actions: use --algo ppo"),
        ({"env": "simple_spread"}, "SAC does not support several agents: use --algo mappo"),
        ({"env": IMAGE_BANDIT, "env.max_force": "inf"}, "lacks a bound: declare finite bounds, or use --algo ppo"),
        ({"memory": "gru"}, "use frame_stack"),
        ({"framework": "tf2"}, "--algo sac does not support --framework tf2"),
        ({"model": "kp_mask"}, "SAC does not support the model kp_mask.*use --model mlp"),
        ({"model": f"user_model_v2:{WithoutValue.__name__}"}, "SAC does not support the TorchModelV2"),
        ({"steps_per_update": 2, "updates_per_step": 3}, "updates_per_step=3 conflicts with steps_per_update=2"),
    ],
)
def test_unsupported_combination_is_refused_with_its_remedy(settings, message):
    with pytest.raises(InputError, match=message):
        make_experiment(**settings)
