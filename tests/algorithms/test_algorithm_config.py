"""Each inherited RLlib setting takes effect or is rejected by name."""

import numpy as np
import pytest
from algorithm_helpers import get_flat_weights, make_config, parametrize_algorithms, parametrize_frameworks
from ray import tune
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.models import MODEL_DEFAULTS

from rlsuite.algorithms import MaskedPPOConfig
from rlsuite.algorithms.supported_settings import CALLBACK_HOOKS, MODEL_SETTINGS, SETTINGS
from rlsuite.errors import InputError
from rlsuite.learners import LEARNERS


class EpisodeCallbacks(RLlibCallback):
    def on_episode_end(self, **_):
        pass


@parametrize_algorithms
def test_every_inherited_setting_is_supported_or_rejected_by_name(algo):
    inherited = vars(AlgorithmConfig()).keys() - {"algo_class", "_is_frozen"}
    assert SETTINGS - inherited == {"stream_seed"}
    assert MODEL_DEFAULTS.keys() > MODEL_SETTINGS
    for name in inherited - SETTINGS - LEARNERS[algo].load_settings_class().model_fields.keys():
        setattr(config := make_config(algo), name, "changed")
        with pytest.raises(InputError, match=f"setting {name}='changed' is not supported"):
            config.validate()
    for name in MODEL_DEFAULTS.keys() - MODEL_SETTINGS:
        (config := make_config(algo)).model[name] = "changed"
        with pytest.raises(InputError, match=f"model setting {name}='changed' is not supported"):
            config.validate()


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("ppo", {"gama": 1}, "did you mean 'gamma'"),
        ("ppo", {"evaluation_intervall": 1}, "did you mean 'evaluation_interval'"),
        ("ppo", {"lr_schedule": [[0, 1]]}, "lr_schedule.*use lr_halving_steps"),
        ("ppo", {"clip_rewards": True}, "clip_rewards=True.*ClipReward"),
        ("ppo", {"model": {"fcnet_hidens": [8]}}, "did you mean 'fcnet_hiddens'"),
        ("ppo", {"model": {"fcnet_activation": "tanh"}}, "fcnet_activation='tanh'.*'relu'"),
        ("ppo", {"model": {"fcnet_hiddens": [0]}}, "positive integers"),
        ("ppo", {"model": {"fcnet_hiddens": [8], "custom_model_config": {"hidden": [4]}}}, "conflicts"),
        ("ppo", {"model": {"custom_model_config": {"hiden": [4]}}}, "did you mean 'hidden'"),
        ("ppo", {"callbacks": EpisodeCallbacks}, "overrides on_episode_end,"),
        ("ppo", {"callbacks": lambda: EpisodeCallbacks()}, "overrides on_episode_end,"),
        ("ppo", {"framework": "tf"}, "framework='tf'"),
        ("ppo", {"evaluation_config": {"explor": True}}, "evaluation_config.*did you mean 'explore'"),
        ("ppo", {"evaluation_config": {"lr": 0.5}}, "evaluation_config setting lr=0.5"),
        ("ppo", {"evaluation_config": {"model": {"use_lstm": True}}}, "evaluation_config.*use_lstm"),
        ("ppo", {"evaluation_config": {"env_config": {"reward": 2}}}, "env_config needs evaluation workers"),
        ("reinforce", {"framework": "tf2"}, "use torch"),
        ("maddpg", {"model": {"custom_model": "kp_mask"}}, "custom_model='kp_mask'"),
    ],
)
def test_invalid_dict_config_error_includes_remedy(algo, settings, message):
    with pytest.raises(InputError, match=message):
        make_config(algo).update_from_dict(settings).validate()


def test_unknown_attribute_is_rejected_unless_subclass_defines_it():
    (config := make_config("ppo")).gama = 1
    with pytest.raises(InputError, match="did you mean 'gamma'"):
        config.validate()

    class ExtendedConfig(MaskedPPOConfig):
        def __init__(self, algo_class=None):
            super().__init__(algo_class)
            self.bonus = 0

    ExtendedConfig().update_from_dict({"bonus": 1}).validate()


def test_tune_rejects_misspelled_key_and_accepts_config_object(ray_session):
    algorithm_class = tune.registry.get_trainable_cls("MaskedPPO")
    with pytest.raises(InputError, match="did you mean 'gamma'"):
        algorithm_class.default_resource_request({"env": "CartPole-v1", "gama": 1})
    config = make_config("ppo").env_runners(num_env_runners=1)
    assert algorithm_class.default_resource_request(config.to_dict()).required_resources == {"CPU": 2}


@parametrize_frameworks
@pytest.mark.parametrize("sizes", [[7, 5], [256, 256]])
def test_fcnet_hiddens_sets_the_hidden_layers(build_algorithm, algo, framework, sizes):
    models = {"fcnet_hiddens": sizes}, {"custom_model_config": {"hidden": sizes}}
    actual, expected = (
        build_algorithm(make_config(algo).framework(framework).training(model=model)) for model in models
    )
    np.testing.assert_equal(get_flat_weights(actual), get_flat_weights(expected))


def test_every_accepted_hook_is_called(build_algorithm, tmp_path):
    def make_hook(name):
        # Loading a checkpoint replaces the methods with copies, so a closure would not be shared.
        return lambda self, **_: (tmp_path / name).touch()

    callbacks_class = type("Callbacks", (RLlibCallback,), {name: make_hook(name) for name in CALLBACK_HOOKS})
    algorithm = build_algorithm(make_config("ppo").callbacks(callbacks_class).evaluation(evaluation_interval=1))
    algorithm.train()
    algorithm.restore(algorithm.save(str(tmp_path / "checkpoint")))
    assert {path.name for path in tmp_path.glob("on_*")} == set(CALLBACK_HOOKS)


def test_evaluation_overrides_take_effect_and_stay_greedy(build_algorithm):
    config = make_config("ppo").evaluation(evaluation_interval=1, evaluation_duration=30)
    config.evaluation_config = {"env_config": {"reward": 9}}
    algorithm = build_algorithm(config)
    assert algorithm.evaluation_config.explore is False
    assert max(algorithm.train()["evaluation"]["env_runners"]["hist_stats"]["episode_reward"]) == 9
