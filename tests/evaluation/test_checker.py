import gymnasium
import numpy as np
import pytest
from fake_envs import StepCounter
from gymnasium import spaces

from rlsuite.envs import make_vector_env
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.checker import check_env, get_env_statistics


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"observation": [11]}, r"step 1 .* outside its space: entry \[0\] is 11, not from 0 to 10"),
        ({"observation": [np.nan]}, "is nan"),
        ({"observation": [1, 2]}, r"shape \(2,\), but its space has \(1,\)"),
        ({"reward": np.nan}, "reward of nan"),
        ({"mask": [1, 1, 1]}, "needs length 2"),
        ({"mask": [0, 0]}, "empty action mask"),
    ],
)
def test_error_describes_fault(fault, message):
    class FaultyEnv(StepCounter):
        has_stepped = False

        def action_masks(self):
            return fault.get("mask", [1, 1]) if self.has_stepped else [1, 1]

        def step(self, action):
            self.has_stepped = True
            return fault.get("observation", [1]), fault.get("reward", 0), False, False, {}

    with pytest.raises(InputError, match=message):
        check_env(SerialVectorEnv(2, FaultyEnv))


def test_factor_without_legal_choice_is_empty_mask():
    class FactoredEnv(gymnasium.Env):
        observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.MultiDiscrete([2, 3])

        def reset(self, *, seed=None, options=None):
            return np.ones(1, np.float32), {"action_mask": [0, 0, 1, 1, 0]}

    with pytest.raises(InputError, match="empty action mask"):
        check_env(SerialVectorEnv(1, FactoredEnv))


def test_statistics_of_or_gym_environments():
    assert check_env(make_vector_env("or_gym:Knapsack-v0", 2)).max_abs_reward > 50
    assert get_env_statistics("or_gymnasium:InvManagement-v0", {}).mean_episode_length > 20


def test_statistics_are_cached_by_env_config():
    statistics = get_env_statistics("Corridor-v0", {"length": 9, "max_steps": 2})
    assert get_env_statistics("Corridor-v0", {"max_steps": 2, "length": 9}) is statistics
    assert get_env_statistics("Corridor-v0", {"length": 9, "max_steps": 1}).mean_episode_length == 1


@pytest.mark.parametrize("truncates", [False, True])
def test_episode_that_outlasts_the_check_counts_as_episodic_if_it_terminates(truncates):
    class LongCounter(StepCounter):
        observation_space = spaces.Box(0, 300, (1,))

    assert check_env(SerialVectorEnv(4, lambda: LongCounter(300, truncates))).is_episodic != truncates
