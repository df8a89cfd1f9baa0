"""The behaviour that all algorithms share, through RLlib's own interface."""

import numpy as np
import pytest
from algorithm_helpers import get_flat_weights, make_config, parametrize_algorithms, parametrize_masked_frameworks
from fake_envs import MaskedBandit, MaskedBanditPair

from rlsuite.core.tree import stack_rows
from rlsuite.errors import InputError
from rlsuite.learners import LEARNERS, MULTI_AGENT_ALGORITHMS

BOTH_CONTEXTS = stack_rows([MaskedBandit.make_observation(context) for context in (0, 1)])


@parametrize_masked_frameworks
def test_algorithm_learns_masked_bandit_and_evaluates_greedily(build_algorithm, algo, framework):
    algorithm = build_algorithm(make_config(algo, reward=5).framework(framework))
    for _ in range(3):
        algorithm.train()

    def broadcast_to_agents(value):
        return dict.fromkeys(MaskedBanditPair.possible_agents, value) if algo in MULTI_AGENT_ALGORITHMS else value

    np.testing.assert_equal(
        algorithm.get_policy().compute_actions(broadcast_to_agents(BOTH_CONTEXTS), explore=False)[0],
        broadcast_to_agents([2, 3]),
    )
    assert algorithm.compute_single_action(
        broadcast_to_agents(MaskedBandit.make_observation(1)), explore=False
    ) == broadcast_to_agents(3)
    assert algorithm.evaluate()["env_runners"]["hist_stats"]["episode_reward"] == [5] * 10


@parametrize_algorithms
def test_weights_are_determined_by_seed(build_algorithm, algo):
    runs = [build_algorithm(make_config(algo, seed=seed)) for seed in (3, 3, 4)]
    for algorithm in runs:
        algorithm.train()
    first, repeated, other = map(get_flat_weights, runs)
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce", "maddpg"])
def test_tune_resolves_algorithm_name_and_passes_env_config_to_remote_worker(ray_session, algo, tmp_path):
    from ray import tune

    items = {"item_weights": [3], "item_values": [7], "max_weight": 6}
    space = {"env": "Knapsack-v0", "env_config": items, "num_env_runners": 1}
    metric, expected = "episode_reward_mean", 14
    if algo == "maddpg":
        space |= {"env": "simple_spread", "env_config": {"max_cycles": 7}}
        metric, expected = "episode_len_mean", 7
    run = tune.RunConfig(storage_path=str(tmp_path), stop={"training_iteration": 1}, verbose=0)
    (result,) = tune.Tuner(LEARNERS[algo].tune_name, param_space=space, run_config=run).fit()
    assert result.metrics["env_runners"][metric] == expected
    assert result.metrics["num_healthy_workers"] == 1


def test_sac_does_not_replace_the_algorithm_of_rllib_in_tune(ray_session):
    from ray.tune.registry import get_trainable_cls

    from rlsuite.algorithms import SAC, SACConfig

    assert get_trainable_cls("rlsuite.SAC") is SACConfig().algo_class is SAC
    assert get_trainable_cls("SAC").__module__.startswith("ray.rllib.")


@parametrize_algorithms
def test_misspelled_setting_error_suggests_nearest_name(ray_session, algo):
    with pytest.raises(InputError, match="did you mean 'gamma'"):
        make_config(algo).training(gama=1)


def test_remote_worker_exception_propagates_to_train(build_algorithm):
    import gymnasium

    class RaisingEnv(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)

        def __init__(self, config=None):
            pass

        def reset(self, **_):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            raise ZeroDivisionError("bug in step")

    with pytest.raises(Exception, match="bug in step"):
        build_algorithm(make_config("ppo", RaisingEnv).env_runners(num_env_runners=1)).train()
