import numpy as np
import pytest
import user_models
from fake_envs import MaskedBandit
from learner_helpers import make_learner, train_and_score

from rlsuite.learners.execution.guards import CodeGuard, NotCompilableError

SPACE = MaskedBandit.observation_space["state"]


@pytest.mark.parametrize(
    ("model_class", "reason"),
    [
        (user_models.StepCounting, "assigns to or imports call_count"),
        (user_models.NumPyNoise, "reads np"),
        (user_models.OwnGenerator, "reads rng"),
        (user_models.Printing, "calls print"),
    ],
)
def test_module_that_a_trace_would_freeze_is_refused(model_class, reason):
    with pytest.raises(NotCompilableError, match=reason):
        CodeGuard(modules=model_class(SPACE).modules())


def test_changed_global_invalidates_the_guard_and_changes_the_digest(monkeypatch):
    guard = CodeGuard(modules=user_models.Perceptron(SPACE).modules())
    guard.validate_values()
    digest = CodeGuard(guard.definitions).digest
    monkeypatch.setattr(user_models, "TEMPERATURE", 2.0)
    assert CodeGuard(guard.definitions).digest != digest
    with pytest.raises(NotCompilableError, match="TEMPERATURE"):
        guard.validate_values()


def test_changed_attribute_of_a_torch_layer_invalidates_the_guard():
    module = user_models.Regularized(SPACE)
    guard = CodeGuard(modules=module.modules())
    module.eval().train()
    guard.validate_values()
    module.layers[4].p = 0.1
    with pytest.raises(NotCompilableError, match="value p"):
        guard.validate_values()


def test_edited_function_changes_the_digest(monkeypatch):
    digest = CodeGuard([user_models.Perceptron]).digest
    code = user_models.scale_features.__code__
    monkeypatch.setattr(
        user_models.scale_features, "__code__", code.replace(co_code=(lambda x: x * np).__code__.co_code)
    )
    assert CodeGuard([user_models.Perceptron]).digest != digest


def test_module_that_appends_to_a_list_runs_eagerly_on_every_call(capsys):
    settings = {"model": user_models.get_spec(user_models.ModeRecorder), "train_batch_size": 64}
    learner, collector = make_learner(MaskedBandit, "ppo", execution="compiled", **settings)
    train_and_score(learner, collector, 3)
    assert sum(learner.policy.network.encoder.module.training_flags) == learner.update_count == 12
    assert capsys.readouterr().err == "training runs eagerly, because a list that the network reads has changed\n"
