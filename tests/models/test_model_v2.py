import json
import shutil

import fake_envs
import numpy as np
import pytest
import user_model_v2
from fake_envs import LargestRow, MaskedBandit
from learner_helpers import make_learner, train_and_score
from ray.rllib.models import ModelCatalog

import rlsuite
from rlsuite.errors import InputError
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run

SETTINGS = {
    "ppo": {"train_batch_size": 256, "minibatch_size": 128},
    "dqn": {"learning_starts": 0, "steps_per_update": 8, "train_batch_size": 64, "target_update_every": 5},
}


def get_spec(name):
    return f"{user_model_v2.__file__}:{name}"


@pytest.mark.parametrize("algo", SETTINGS)
def test_torch_model_with_its_own_mask_learns(algo):
    options = {"model": get_spec("SelfMasking"), "model_options": {"hidden": [32]}, "lr": 0.01}
    learner, collector = make_learner(lambda: LargestRow(3), algo, **options, **SETTINGS[algo])
    assert train_and_score(learner, collector, 0) < 0.65
    assert train_and_score(learner, collector, 25) > 0.85
    assert all(np.isfinite(value) for value in learner.get_metrics().values())


@pytest.mark.parametrize("algo", SETTINGS)
def test_tensorflow_model_learns_and_repeats_its_initial_weights(algo):
    options = {"framework": "tf2", "model": get_spec("KerasModel"), "lr": 0.01, "seed": 1, **SETTINGS[algo]}
    learner, collector = make_learner(MaskedBandit, algo, **options)
    np.testing.assert_equal(
        learner.policy.get_weights(), make_learner(MaskedBandit, algo, **options)[0].policy.get_weights()
    )
    assert train_and_score(learner, collector, 0) < 1
    assert train_and_score(learner, collector, 12) == 1


@pytest.mark.parametrize(
    ("name", "algo", "options", "message"),
    [
        ("WithoutValue", "ppo", {}, "has no value_function: add one, or use --algo reinforce"),
        ("WithoutValue", "dqn", {}, "set dueling=false"),
        ("WithoutValue", "reinforce", {"extra": "1"}, r"shape \(13, 5\), but must return \[batch, num_outputs=4\]"),
        ("WithoutValue", "reinforce", {"memory": "gru"}, "does not support memory=gru"),
        ("KerasModel", "ppo", {}, "needs --framework tf2"),
    ],
)
def test_unusable_model_is_explained(name, algo, options, message):
    with pytest.raises(InputError, match=message):
        make_learner(MaskedBandit, algo, model=get_spec(name), model_options=options)


def test_run_with_a_catalog_name_opens_in_a_process_that_has_not_registered_it(tmp_path, run_cli):
    ModelCatalog.register_custom_model("test_without_value", user_model_v2.WithoutValue)
    settings = {"env": f"{fake_envs.__file__}:MaskedBandit", "algo": "reinforce", "lr": 0.05, "steps": 1000}
    rlsuite.train("custom_env", model="test_without_value", out=tmp_path / "run", **settings)
    result = run_cli("evaluate", "run", "--json", "--set", "env.reward=2")
    assert json.loads(result.stdout)["score"] == 2, result.stderr


EXPERIMENT_SOURCE = """
from ray.rllib.models import ModelCatalog
from user_model_v2 import KerasModel

from rlsuite.experiment import Experiment, Task

ModelCatalog.register_custom_model("keras_model", KerasModel)


class Bandit(Experiment):
    def define(self):
        return Task({env!r}, self.env_config, model="keras_model", learner=dict(lr=0.02))
"""


def test_tensorflow_model_of_an_experiment_file_is_loaded_and_evaluated(tmp_path, run_cli, capsys, monkeypatch):
    (tmp_path / "bandit.py").write_text(EXPERIMENT_SOURCE.format(env=f"{fake_envs.__file__}:MaskedBandit"))
    shutil.copy(user_model_v2.__file__, tmp_path)
    with monkeypatch.context() as patch:
        patch.delenv("TF_USE_LEGACY_KERAS")
        result = run_cli("train", "bandit.py", "--framework", "tf2", "--steps", 6000, "--out", "run")
    assert result.returncode == 0, result.stderr
    policy = rlsuite.load_policy(tmp_path / "run")
    assert [policy.act(MaskedBandit.make_observation(context)) for context in (0, 1)] == [2, 3]
    evaluate_run(tmp_path / "run", EvaluateSettings(), {"env.reward": "2"}, as_json=True)
    assert json.loads(capsys.readouterr().out)["score"] == 2
