"""What `reset` and `step` return: older signatures, NumPy values, and the numbers in `info`."""

import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from fake_envs import MaskedBanditPair, StepCounter
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from rlsuite.core.tree import count_rows
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv, vectorize_env
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes

ZERO_POLICY = make_rule_policy(lambda observations: np.zeros(count_rows(observations), int))


class OldAPI(gymnasium.Env):
    """Earns two draws from `source`, one made in `reset` and one in `step`."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, source):
        self.source, self.rng = source, random.Random()

    def seed(self, seed):
        self.rng.seed(seed)

    def draw(self):
        return {"method": self.rng, "attribute": self.np_random, "numpy": np.random, "python": random}[
            self.source
        ].random()

    def reset(self):
        self.value = self.draw()
        return [self.value]

    def step(self, action):
        return [0], self.value + self.draw(), True, {"TimeLimit.truncated": self.source == "python"}


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(OrderEnforcing(env), 5)])
@pytest.mark.parametrize("source", ["method", "attribute", "numpy", "python"])
def test_old_api_repeats_episodes_and_preserves_global_generators(source, wrap):
    # This leaves the second sample of a pair in NumPy's global state.
    np.random.seed(0)
    np.random.standard_normal()
    expected_states = random.getstate(), np.random.get_state()
    first, second, other = (
        run_episodes(SerialVectorEnv(3, lambda: wrap(OldAPI(source))), ZERO_POLICY, seed) for seed in (0, 0, 1)
    )
    assert first.returns.tolist() == second.returns.tolist()
    assert len({*first.returns, *other.returns}) == 6
    assert first.terminated.tolist() == [source != "python"] * 3
    np.testing.assert_equal((random.getstate(), np.random.get_state()), expected_states)


def test_observation_pair_is_not_taken_for_observation_and_info():
    class PairEnv(StepCounter):
        observation_space = spaces.Tuple([spaces.Discrete(2), spaces.Dict(level=spaces.Discrete(2))])

        def reset(self):
            return 0, {"level": 1}

    assert SerialVectorEnv(1, PairEnv).reset(seed=0)[0].tolist() == [[1, 0, 0, 1]]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (([0], 0, False, False), r"step must return \(observation, reward, terminated, truncated, info\)"),
        (([0], [1, 2], False, False, {}), r"reward must be one number, not \[1, 2\]"),
        (([0], 0, np.zeros(2, bool), False, {}), "terminated flag must be one number"),
    ],
)
def test_invalid_step_result_is_explained(result, message):
    env = SerialVectorEnv(1, type("Faulty", (StepCounter,), {"step": lambda *_: result}))
    with pytest.raises(InputError, match=message):
        run_episodes(env, ZERO_POLICY, 0)


@pytest.mark.parametrize("space", [spaces.Discrete(3), spaces.Box(0, 2, ()), spaces.Box(0, 2, (1,))])
@pytest.mark.parametrize("wrap", [lambda value: np.array(value)[()], np.array, np.atleast_1d, lambda value: [value]])
def test_one_element_stands_for_number(space, wrap):
    class WrappedValues(StepCounter):
        observation_space = space

        def reset(self, *, seed=None, options=None):
            return wrap(int(super().reset()[0][0])), {}

        def step(self, action):
            observation, *values, info = super().step(action)
            return wrap(int(observation[0])), *map(wrap, values), info

    steps = []
    results = run_episodes(
        SerialVectorEnv(1, partial(WrappedValues, 2, True, 1.5)), ZERO_POLICY, 0, on_step=steps.append
    )
    assert (results.returns.tolist(), results.terminated.tolist()) == ([3], [False])
    assert steps[-1].next_observations.tolist() == [[2] if isinstance(space, spaces.Box) else [0, 0, 1]]


def test_vector_env_may_have_old_reset_and_column_results():
    class Columns(VectorWrapper):
        def reset(self):
            return self.env.reset()[0]

        def step(self, actions):
            observations, *values, info = self.env.step(actions)
            return observations[:, 0], *(array[:, None] for array in values), info

    env = VectorEnvAdapter(2, lambda count: Columns(SyncVectorEnv([partial(StepCounter, 3)] * count)))
    assert run_episodes(env, ZERO_POLICY, 0).returns.tolist() == [3, 3]


def test_parallel_env_may_have_old_api_and_array_rewards():
    class OldPair(MaskedBanditPair):
        def reset(self):
            return super().reset()[0]

        def step(self, actions):
            observations, _, terminated, _, infos = super().step(actions)
            return observations, {"first": np.ones(1), "second": np.float32(2)}, terminated, infos

    env = vectorize_env(OldPair, 2)
    policy = make_random_policy(env.single_action_space, np.random.default_rng(0))
    assert run_episodes(env, policy, 0).returns.tolist() == [1.5, 1.5]


class Reporting(StepCounter):
    def reset(self, *, seed=None, options=None):
        return super().reset()[0], {"length": -1}

    def step(self, action):
        info = {
            "length": 10 * (self.step_count + 1),
            "costs": {"late": np.float32(0.5)},
            "label": "text",
            "row": [1, 2],
        }
        return *super().step(action)[:4], info | ({"is_long": np.True_} if self.length > 2 else {})


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_numbers_in_last_info_become_episode_stats(mode):
    creators = [partial(Reporting, length) for length in (2, 3, 99)]
    if mode is None:
        env = SerialVectorEnv(3, partial(next, (create_env() for create_env in creators)))
    else:
        env = VectorEnvAdapter(3, lambda _: SyncVectorEnv(creators, autoreset_mode=mode))
    env.max_episode_steps = 4
    collector = RolloutCollector(env, 0)
    list(collector.finish_episodes(ZERO_POLICY))
    expected = {"return": [2, 3, 4], "length": [2, 3, 4], "info/length": [20, 30, 40], "costs/late": [0.5] * 3}
    np.testing.assert_equal(collector.pop_episode_stats(), expected | {"is_long": [np.nan, 1, 1]})
    assert collector.pop_episode_stats() == {}
