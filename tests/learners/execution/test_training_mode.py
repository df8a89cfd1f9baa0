import numpy as np
import pytest
from fake_envs import MaskedBandit
from learner_helpers import make_learner
from user_models import ModeRecorder, Normalized, get_spec

import rlsuite
from rlsuite.errors import TrainingError

SETTINGS = {"ppo": {"train_batch_size": 16}, "reinforce": {}, "dqn": {"learning_starts": 0, "steps_per_update": 4}}


@pytest.mark.parametrize("algo", SETTINGS)
def test_network_is_in_training_mode_during_gradient_steps_only(algo):
    learner, collector = make_learner(MaskedBandit, algo, model=get_spec(ModeRecorder), num_envs=8, **SETTINGS[algo])
    module = learner.policy.network.encoder.module
    for _ in range(2):
        module.training_flags.clear()
        weights, previous_update_count = learner.policy.get_weights(), learner.update_count
        batch = learner.sample(collector)
        learner.policy.select_greedy_actions(collector.observations)
        assert set(module.training_flags) == {False}
        np.testing.assert_equal(learner.policy.get_weights(), weights)
        learner.update(batch)
        assert sum(module.training_flags) == learner.update_count - previous_update_count > 0
    assert module.layers[3].num_batches_tracked == learner.update_count
    for target in learner.targets.values():
        assert set(target.network.encoder.module.training_flags) == {False}


def test_batch_norm_on_one_sample_names_the_setting_without_a_traceback(tmp_path):
    settings = {"env": "CartPole-v1", "model": get_spec(Normalized), "minibatch_size": 1, "execution": "eager"}
    with pytest.raises(TrainingError, match=r"\Athe model's batch norm .* increase minibatch_size"):
        rlsuite.train("custom_env", out=tmp_path, steps=1, **settings)
