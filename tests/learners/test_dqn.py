from functools import partial

import numpy as np
import pytest
import torch
from fake_envs import MaskedBandit, StepCounter, make_masked_space
from gymnasium import spaces
from learner_helpers import make_learner, randomize_weights

from rlsuite.core.spaces import MASKED
from rlsuite.data.tensors import to_tensors
from rlsuite.envs import make_env
from rlsuite.errors import InputError
from rlsuite.experiments.snake_dqn import SnakeDQN
from rlsuite.learners.dqn import DQNLearner
from rlsuite.learners.settings import DQNSettings
from rlsuite.models.builder import NetworkSpec

both_frameworks = pytest.mark.parametrize("framework", ["torch", "tf2"])


def make_masked_learner(action_count, framework="torch", **settings):
    spec = NetworkSpec(make_masked_space(action_count), spaces.Discrete(action_count))
    return DQNLearner(spec, DQNSettings(**settings), 0, framework)


def make_snake_learner(**overrides):
    task = SnakeDQN.from_settings(overrides).task
    create_env = partial(make_env, task.env, task.training_env_config)
    return make_learner(create_env, "dqn", model=task.model, model_options=task.model_options, **task.learner)


def make_observations(mask, batch_size=1):
    return {"action_mask": np.tile(np.int8(mask), (batch_size, 1)), "state": np.ones((batch_size, 2), np.float32)}


def make_transition(reward, discount, next_mask):
    columns = {"rewards": np.float32([reward]), "discounts": np.float32([discount])}
    return to_tensors(columns | {"next_observations": make_observations(next_mask)})


def set_q_values(q_values, *backends):
    for backend in backends:
        backend.set_weights(backend.get_weights() | {"actor.2.bias": np.float32(q_values)})


def test_exploration_is_uniform_over_legal_actions():
    actions, _ = make_masked_learner(4).select_exploring_actions(make_observations([1, 0, 0, 1], 4000))
    counts = np.bincount(actions)
    assert counts[1] == counts[2] == 0
    assert counts[0] == pytest.approx(2000, abs=120)


@both_frameworks
@pytest.mark.parametrize("double_q", [True, False])
def test_td_target_ignores_masked_actions(framework, double_q):
    learner = make_masked_learner(2, framework, double_q=double_q, dueling=False)
    set_q_values([100, 2], learner.policy, learner.targets["policy"])
    assert learner.update_function.compute_targets(make_transition(1, 0.5, [0, 1])) == 2
    assert learner.update_function.compute_targets(make_transition(1, 0.5, [0, 0])) == 1
    assert learner.policy.select_greedy_actions(make_observations([0, 1]))[0] == 1


@pytest.mark.parametrize(("double_q", "target"), [(True, 1), (False, 5)])
def test_double_q_selects_with_the_online_network(double_q, target):
    learner = make_masked_learner(2, double_q=double_q, dueling=False)
    set_q_values([5, 1], learner.targets["policy"])
    set_q_values([0, 9], learner.policy)
    assert learner.update_function.compute_targets(make_transition(0, 1, [1, 1])) == target


@both_frameworks
@pytest.mark.parametrize("dueling", [True, False])
def test_mask_preserves_differences_between_legal_q_values(framework, dueling):
    backend = randomize_weights(make_masked_learner(4, framework, dueling=dueling).policy)

    def compute_q_values(mask):
        observations = to_tensors(make_observations(mask))
        outputs = backend.compute_outputs(observations).outputs
        return backend.network.build_distribution(outputs, observations).logits[0].numpy()

    unmasked, masked = compute_q_values([1, 1, 1, 1]), compute_q_values([1, 0, 1, 1])
    assert masked[1] == MASKED
    assert np.diff(masked[[0, 2, 3]]) == pytest.approx(np.diff(unmasked[[0, 2, 3]]), abs=1e-3)


@pytest.mark.parametrize(("truncates", "target"), [(True, 10), (False, 1)])
def test_truncation_bootstraps_from_final_observation(truncates, target):
    learner, collector = make_learner(partial(StepCounter, 1, truncates), "dqn", gamma=0.9, num_envs=1, dueling=False)
    set_q_values([10, 10], learner.policy, learner.targets["policy"])
    batch = learner.sample(collector)
    assert (batch["next_observations"].tolist(), learner.update_function.compute_targets(batch).tolist()) == (
        [[1]],
        [target],
    )


def test_n_step_returns_stop_at_episode_end():
    learner, collector = make_learner(partial(StepCounter, 4, True), "dqn", gamma=0.5, num_envs=1, rollout_length=7)
    batch = learner.sample(collector)
    assert batch["rewards"].tolist() == [1.75, 1.75, 1.5, 1, 1.75]
    assert batch["discounts"].tolist() == [0.125, 0.125, 0.25, 0.5, 0.125]
    assert batch["next_observations"].ravel().tolist() == [3, 4, 4, 4, 3]


@both_frameworks
@pytest.mark.parametrize("tau", [0.25, 1])
def test_target_network_moves_by_tau_at_each_target_update(framework, tau):
    learner, collector = make_learner(MaskedBandit, "dqn", framework, tau=tau, target_update_every=2, num_envs=4)
    randomize_weights(learner.policy)
    batch, initial_weights = learner.sample(collector), learner.targets["policy"].get_weights()
    for online_share in (0, tau):
        learner.train_on_transitions(batch)
        target_weights = learner.targets["policy"].get_weights()
        for name, online_weight in learner.policy.get_weights().items():
            expected = online_share * online_weight + (1 - online_share) * initial_weights[name]
            np.testing.assert_allclose(target_weights[name], expected, atol=1e-6)


def test_tau_requires_a_target_network():
    with pytest.raises(InputError, match=r"tau=0\.5 needs a target network"):
        DQNSettings.from_mapping({"tau": 0.5, "target_update_every": 0})


def test_classic_preset_has_3843_parameters_and_terminal_target_minus_10():
    learner, collector = make_snake_learner(preset="classic", rollout_length=600)
    assert sum(parameter.numel() for parameter in learner.policy.network.parameters()) == 3843
    assert not learner.targets
    randomize_weights(learner.policy)
    batch = learner.sample(collector)
    assert set(learner.update_function.compute_targets(batch)[batch["discounts"] == 0].tolist()) == {-10}
    learner.update(batch)
    assert learner.update_count == 600 + batch["done"].sum()


def test_prefill_adds_food_and_collision_transitions_once():
    learner, collector = make_snake_learner(prefill=600, num_envs=1, n_step=1)
    batch = learner.sample(collector)
    assert len(batch["rewards"]) == 601
    assert torch.minimum((batch["rewards"] > 0).sum(), (batch["rewards"] < 0).sum()) > 50
    learner.update(batch)
    assert len(learner.sample(collector)["rewards"]) == 1
