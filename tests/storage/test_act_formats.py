"""`load_policy(run).act` takes and returns the environment's own formats."""

import gymnasium
import numpy as np
import pytest
from fake_envs import MixedBandit
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from learner_helpers import make_backend, save_policy
from released_runs import unpack_released_run

import rlsuite
from rlsuite.core.spaces import get_observation_state
from rlsuite.core.tree import select_rows
from rlsuite.envs import make_env, make_vector_env
from rlsuite.errors import InputError
from rlsuite.evaluation.animation import render_preview
from rlsuite.models import MODELS, ModelEntry
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.encoders import Encoder


class Rows(gymnasium.Env):
    """One action per row, numbered from 1. The last row has the highest value but is masked."""

    def __init__(self, count=3, is_keyed=False, width=1):
        self.action_space = spaces.Discrete(count, start=1)
        entries = {"rows": spaces.Box(0, 99, (count, width), np.float64), "action_mask": spaces.MultiBinary(count)}
        self.observation_space = spaces.Dict(entries | ({"level": spaces.Discrete(2)} if is_keyed else {}))
        self.observation = {"rows": np.arange(count * width).reshape(count, width), "level": 1}
        self.observation["action_mask"] = np.arange(count) < count - 1

    def reset(self, *, seed=None, options=None):
        return {key: self.observation[key] for key in self.observation_space}, {}


class RowValues(Encoder):
    """With `RowValuesHead`, it scores each row by its first column."""

    output_size, supports_variable_size = 1, True

    def __init__(self, observation_space):
        super().__init__()

    def forward(self, observations):
        state = get_observation_state(observations)
        return (state["rows"] if isinstance(state, dict) else state)[:, :, 0].float()


class RowValuesHead:
    supports_variable_size, critic_hidden = True, None

    def __init__(self, *_):
        pass

    def compute_outputs(self, features, observations):
        return features


def load_random_policy(directory, name, env_config, model="mlp"):
    with make_vector_env(name, 1, env_config) as env:
        spec = NetworkSpec(env.single_observation_space, env.single_action_space, model, output_type="scores")
    save_policy(directory, spec, make_backend(spec, 0.5).get_weights(), name, env_config)
    return rlsuite.load_policy(directory)


def test_act_takes_text_and_keyed_masks_and_returns_nested_actions(tmp_path):
    policy = load_random_policy(tmp_path, f"{__file__}:{MixedBandit.__name__}", {})
    batch = policy.act(*SyncVectorEnv([MixedBandit] * 4).reset(seed=0))
    for seed in range(4):
        observation, info = MixedBandit().reset(seed=seed)
        action = policy.act(observation, info)
        assert action in MixedBandit.action_space
        assert action["turn"] == batch["turn"][seed] != 0
        np.testing.assert_allclose(
            *map(np.concatenate, (action["tools"], select_rows(batch["tools"], seed))), atol=1e-5
        )
    for mask in ({"turn": [0, 1, 0]}, ([0, 1, 0], None), [0, 1, 0, 1, 1, 1, 1]):
        assert policy.act(observation, mask)["turn"] == 0


@pytest.mark.parametrize("is_keyed", [False, True])
def test_variable_size_policy_acts_on_more_rows(tmp_path, monkeypatch, is_keyed):
    monkeypatch.setitem(MODELS, "item_scorer", ModelEntry(f"{__name__}:RowValues", f"{__name__}:RowValuesHead"))
    name = f"{__file__}:Rows"
    policy = load_random_policy(tmp_path, name, {"is_keyed": is_keyed}, "item_scorer")
    assert [policy.act(Rows(count, is_keyed).reset()[0]) for count in (3, 30)] == [2, 29]
    policy.validate_spaces(make_vector_env(name, 1, {"count": 30, "is_keyed": is_keyed}))
    with pytest.raises(InputError, match="shape"):
        policy.act(Rows(30, is_keyed, width=2).reset()[0])
    with pytest.raises(InputError, match="shape"):
        policy.validate_spaces(make_vector_env(name, 1, {"count": 30, "is_keyed": is_keyed, "width": 2}))


def test_fixed_size_policy_refuses_more_rows(tmp_path):
    policy = load_random_policy(tmp_path, f"{__file__}:Rows", {"is_keyed": True})
    with pytest.raises(InputError, match=r"observation\['rows'\] has shape \(4, 1\)"):
        policy.act(Rows(4, is_keyed=True).reset()[0])


def test_policy_stored_with_flat_state_acts_and_renders(tmp_path):
    run_directory = unpack_released_run("dict_ppo", tmp_path)
    policy = rlsuite.load_policy(run_directory)
    observations = [make_env(policy.env).reset(seed=seed)[0] for seed in range(8)]
    assert [policy.act(observation) for observation in observations] == [row["target"] for row in observations]
    assert render_preview(make_vector_env(policy.env, 1), policy.select_actions).startswith(b"GIF")
