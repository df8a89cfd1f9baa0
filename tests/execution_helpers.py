"""Small learners that cover every function which an executor runs."""

from functools import partial

import optree
from learner_helpers import make_learner
from user_models import Perceptron, get_spec

from rlsuite.envs import make_env

LR_SCHEDULE = {"num_envs": 8, "lr_halving_steps": 100}
ON_POLICY = {**LR_SCHEDULE, "train_batch_size": 64, "minibatch_size": 32, "num_epochs": 1, "grad_clip": 0.1}
OFF_POLICY = {**LR_SCHEDULE, "learning_starts": 16, "steps_per_update": 4, "train_batch_size": 32}
MATD3 = {**OFF_POLICY, "twin_q": True, "policy_delay": 2, "target_noise": 0.2, "grad_clip": 0.1}
GRID = {"observation": "grid", "width": 4, "height": 4}
CASES = {
    "masked PPO": ("Knapsack-v1", {"N": 7}, "ppo", {**ON_POLICY, "model": "kp_mask"}),
    "Gaussian PPO": ("Pendulum-v1", {}, "ppo", ON_POLICY),
    "dueling DQN": ("Knapsack-v1", {"N": 21}, "dqn", {**OFF_POLICY, "target_update_every": 5, "epsilon_steps": 80}),
    "Huber DQN": ("Snake-v0", {}, "dqn", {**OFF_POLICY, "td_loss": "huber", "dueling": False, "double_q": False}),
    "attention": ("VMPacking-v0", {"n_pms": 4}, "ppo", {**ON_POLICY, "model": "attention"}),
    "cnn": ("Snake-v0", GRID, "ppo", {**ON_POLICY, "model": "cnn", "model_options": {"frame_stack": 2}}),
    "user's module": ("CartPole-v1", {}, "ppo", {**ON_POLICY, "model": get_spec(Perceptron)}),
    "REINFORCE": ("MountainCar-v0", {"max_episode_steps": 3}, "reinforce", {**LR_SCHEDULE, "episodes_per_update": 8}),
    "large group": ("simple_tag", {"num_adversaries": 6}, "maddpg", {**OFF_POLICY, "share_weights": True}),
    "MATD3": ("simple_spread", {}, "maddpg", MATD3),
    "MAPPO": ("simple_speaker_listener", {"continuous_actions": False}, "mappo", ON_POLICY),
    "turn-based MAPPO": ("pettingzoo.classic.tictactoe_v3", {}, "mappo", {**ON_POLICY, "num_envs": 8}),
    "SAC": ("Pendulum-v1", {}, "sac", OFF_POLICY),
    "delayed SAC": ("Pendulum-v1", {}, "sac", {**OFF_POLICY, "model": get_spec(Perceptron), "policy_delay": 2}),
    "discrete MADDPG": ("pong", {"continuous_actions": False}, "maddpg", {**OFF_POLICY, "share_weights": True}),
}


def make_case(name, **overrides):
    env_name, env_config, algo, settings = CASES[name]
    return make_learner(partial(make_env, env_name, env_config), algo, **settings | overrides)


def train_until(learner, collector, update_count):
    """Return the weights after at least `update_count` updates."""
    while learner.update_count < update_count:
        learner.update(learner.sample(collector))
    return learner.policy.get_weights()


def record_calls(learner, collector):
    """Train briefly, and return the last `(function, arguments)` of each kind, with an update at the end."""
    calls = {}

    def record_call(function, *arguments):
        key = function, optree.tree_structure(arguments)
        calls.pop(key, None)
        calls[key] = function, arguments
        return function(*arguments)

    learner.executor.call = record_call
    train_until(learner, collector, 6)
    return list(calls.values())
