from functools import partial

import numpy as np
import pytest
from continuous_envs import DELAYED_TARGET
from learner_helpers import make_learner
from user_models import Regularized, get_spec

from rlsuite.envs import make_env
from rlsuite.storage.state_file import read_state, write_state

PPO = {"train_batch_size": 20, "minibatch_size": 10, "num_epochs": 2}
OFF_POLICY = {"learning_starts": 8, "steps_per_update": 4, "train_batch_size": 8, "replay_capacity": 18, "n_step": 3}
DQN = {**OFF_POLICY, "target_update_every": 4, "epsilon_steps": 40, "tau": 0.5}
KNAPSACK_EXTENSIONS = {"model": "item_scorer", "self_imitation": 0.5, "price_budget": True, "restart_steps": 160}
CASES = {
    "PPO": ("Knapsack-v1", "ppo", PPO),
    "PPO in TensorFlow": ("Knapsack-v1", "ppo", {**PPO, "framework": "tf2"}),
    "PPO with extensions": ("Knapsack-v1", "ppo", {**PPO, **KNAPSACK_EXTENSIONS}),
    "PPO with a novelty bonus": ("Corridor-v0", "ppo", {**PPO, "novelty_bonus": 0.5}),
    "PPO with groups": ("VMPacking-v0", "ppo", {**PPO, "group_size": 2}),
    "PPO with a state": ("Corridor-v0", "ppo", {**PPO, "model_options": {"memory": "lstm"}}),
    "PPO with dropout": ("Corridor-v0", "ppo", {**PPO, "model": get_spec(Regularized)}),
    "DQN": ("Snake-v0", "dqn", {**DQN, "prefill": 4}),
    "DQN with stacked frames": ("Snake-v0", "dqn", {**DQN, "model_options": {"frame_stack": 2}}),
    "DQN in TensorFlow": ("Knapsack-v1", "dqn", {**DQN, "framework": "tf2"}),
    "REINFORCE": ("Corridor-v0", "reinforce", {"episodes_per_update": 8}),
    "REINFORCE with a state": (
        "Knapsack-v1",
        "reinforce",
        {"episodes_per_update": 8, "model_options": {"memory": "gru"}},
    ),
    "SAC": (DELAYED_TARGET, "sac", {**OFF_POLICY, "model_options": {"frame_stack": 2}}),
    "MAPPO with a pool": (
        "pong",
        "mappo",
        {"train_batch_size": 32, "minibatch_size": 16, "pool_share": 0.5, "model_options": {"memory": "gru"}},
    ),
    "MADDPG": ("simple_tag", "maddpg", {**OFF_POLICY, "twin_q": True, "policy_delay": 2, "target_noise": 0.2}),
}


def train_and_get_state(learner, collector, iteration_count):
    for _ in range(iteration_count):
        learner.update(learner.sample(collector))
    return {
        "inference": learner.get_inference_state(),
        "training": learner.get_training_state(),
        "sampling": learner.get_sampling_state(collector),
    }


@pytest.mark.parametrize("case", CASES)
def test_restored_learner_continues_bitwise(case, tmp_path):
    env_name, algo, settings = CASES[case]
    create_env = partial(make_env, env_name, {"N": 12} if env_name == "Knapsack-v1" else {})
    create_learner = partial(make_learner, create_env, algo, num_envs=4, lr_halving_steps=100, **settings)
    learner, collector = create_learner(seed=0)
    write_state(tmp_path / "state", train_and_get_state(learner, collector, 6))
    expected = train_and_get_state(learner, collector, 5)

    state, (learner, collector) = read_state(tmp_path / "state"), create_learner(seed=1)
    learner.set_inference_state(state["inference"])
    learner.set_training_state(state["training"])
    assert learner.set_sampling_state(collector, state["sampling"])
    np.testing.assert_equal(train_and_get_state(learner, collector, 5), expected)
    assert all(np.isfinite(weight).all() for weight in expected["inference"]["weights"].values())
    assert expected["training"]["update_count"] > state["training"]["update_count"] > 0
