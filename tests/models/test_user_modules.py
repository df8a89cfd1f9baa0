import pytest
import user_models
from fake_envs import LargestRow, MaskedBandit
from learner_helpers import make_learner, train_and_score
from user_models import get_spec

from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.experiment import find_experiment
from rlsuite.models.builder import resolve_options

SETTINGS = {
    "ppo": {"train_batch_size": 128, "minibatch_size": 64},
    "reinforce": {},
    "dqn": {"learning_starts": 0, "steps_per_update": 16, "train_batch_size": 32, "target_update_every": 5},
}


@pytest.mark.parametrize("algo", SETTINGS)
@pytest.mark.parametrize("model_class", [user_models.Regularized, user_models.UnusualParameters])
def test_user_module_learns_under_a_mask(algo, model_class):
    learner, collector = make_learner(MaskedBandit, algo, model=get_spec(model_class), lr=0.01, **SETTINGS[algo])
    assert train_and_score(learner, collector, 0) < 0.6
    assert train_and_score(learner, collector, 25) == 1


def test_frozen_parameters_and_observations_stay_unchanged():
    learner, collector = make_learner(MaskedBandit, "ppo", model=get_spec(user_models.UnusualParameters))
    initial_weights, batch = learner.policy.get_weights(), learner.sample(collector)
    learner.update(batch)
    learner.update(learner.sample(collector))
    changed_names = {
        name for name, weight in learner.policy.get_weights().items() if (weight != initial_weights[name]).any()
    }
    assert "encoder.module.gain" in changed_names
    assert not {"encoder.module.frozen.weight", "encoder.module.unused.weight"} & changed_names
    assert batch["observations"]["state"].max() == 1


def test_module_with_a_row_per_action_acts_at_another_size():
    learner, collector = make_learner(
        LargestRow, "ppo", model=get_spec(user_models.RowScorer), lr=0.01, **SETTINGS["ppo"]
    )
    assert train_and_score(learner, collector, 20) > 0.85
    assert learner.policy.network.supports_variable_size
    results = run_episodes(vectorize_env(lambda: LargestRow(12), 200), learner.policy.select_greedy_actions, seed=0)
    assert results.returns.mean() > 0.7


def test_module_that_flattens_a_table_has_one_size():
    learner, _ = make_learner(LargestRow, "ppo", model=get_spec(user_models.Perceptron))
    assert not learner.policy.network.supports_variable_size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": get_spec(user_models.Transposed)}, r"returned shape \[16, 13\] for a batch of 13"),
        ({"model": get_spec(user_models.Unflattened)}, r"\[13, 8, 2\].*\[batch, action_count=2, width\]"),
        ({"model": get_spec(user_models.TwoOutputs)}, "must return one tensor.*not a tuple"),
        ({"model": get_spec(user_models.WrongInputSize)}, r"failed at .*user_models.py:\d+: RuntimeError"),
        ({"model": get_spec(user_models.NotAModule)}, "must be a subclass of torch.nn.Module"),
        ({"model": get_spec(user_models.Perceptron), "model.widht": "8"}, "did you mean 'width'"),
        ({"model": "no_such_module:Network"}, "importing the model no_such_module:Network failed"),
        ({"model": get_spec(user_models.UnregisteredTensor)}, "outside its state_dict.*register_buffer"),
        ({"model": get_spec(user_models.WithoutRunningStatistics)}, r"on a batch of 1 failed at .*user_models.py:\d+"),
        ({"model": "mpl"}, "did you mean 'mlp'"),
        ({"model": "cnn"}, "cnn needs a state with 2 or 3 axes"),
        ({"model": "attention"}, "attention needs a table"),
        ({"model.hidden": "0"}, "model.hidden='0'"),
        ({"model.memory_size": "8"}, "needs memory=gru"),
        ({"memory": "gru", "algo": "dqn"}, "use frame_stack"),
    ],
)
def test_invalid_model_is_explained_during_validation(settings, message):
    with pytest.raises(InputError, match=message):
        find_experiment("custom_env").from_settings({"env": "CartPole-v1", **settings})


@pytest.mark.parametrize(
    ("model_class", "options", "expected"),
    [
        (user_models.Perceptron, {}, {"width": 16}),
        (user_models.Perceptron, {"width": "8", "hidden": "4,4"}, {"width": 8, "hidden": [4, 4]}),
        (user_models.RowScorer, {"hidden": "24"}, {"hidden": [24]}),
    ],
)
def test_text_options_are_parsed_and_plain_defaults_are_stored(model_class, options, expected):
    assert resolve_options(get_spec(model_class), options) == expected


def test_hidden_goes_to_the_module_if_it_takes_it_and_otherwise_to_the_heads():
    networks = [
        make_learner(LargestRow, "ppo", model=get_spec(model_class), model_options={"hidden": [7]})[0].policy.network
        for model_class in (user_models.RowScorer, user_models.Perceptron)
    ]
    assert [(network.encoder.output_size, network.actor.hidden_sizes) for network in networks] == [(7, [32]), (16, [7])]
