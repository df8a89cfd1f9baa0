"""Nested actions, keyed observations and text, through every adapter and into the learners."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from fake_envs import MixedBandit
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from learner_helpers import make_backend, make_learner
from pettingzoo import ParallelEnv

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_json import build_space, describe_space
from rlsuite.core.spaces import get_raw_state_key, get_state_space, restore_state_keys
from rlsuite.core.tree import stack_rows
from rlsuite.envs import make_env
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv, vectorize_env
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.envs.observations import ObservationPreprocessor
from rlsuite.errors import InputError
from rlsuite.evaluation.checker import check_env, get_env_statistics
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.learners.settings import MADDPGSettings
from rlsuite.models.builder import NetworkSpec

TWO_ACTIONS = ActionConverter(spaces.Discrete(2))


class MixedAgent(ParallelEnv):
    metadata, possible_agents = {"name": "MixedAgent"}, ["robot"]

    def __init__(self):
        self.bandit = MixedBandit()

    def observation_space(self, agent):
        return MixedBandit.observation_space

    def action_space(self, agent):
        return MixedBandit.action_space

    def reset(self, seed=None, options=None):
        self.agents = ["robot"]
        return tuple({"robot": value} for value in self.bandit.reset(seed=seed))

    def step(self, actions):
        self.agents = []
        return tuple({"robot": value} for value in self.bandit.step(actions["robot"]))


class TargetAction(gymnasium.Env):
    """One step, which earns 1 for the action `target`."""

    observation_space = spaces.Dict(level=spaces.Discrete(2), position=spaces.Box(0, 1, (1,)))

    def __init__(self, action_space, target):
        self.action_space, self.target = action_space, target

    def reset(self, *, seed=None, options=None):
        return {"level": 1, "position": np.ones(1)}, {}

    def step(self, action):
        assert action in self.action_space
        return self.reset()[0], float(np.array_equal(action, self.target)), True, False, {}


def make_vector_adapter(mode, num_envs):
    return VectorEnvAdapter(num_envs, lambda count: SyncVectorEnv([MixedBandit] * count, autoreset_mode=mode))


@pytest.mark.parametrize(
    "make_batch",
    [
        partial(vectorize_env, MixedBandit),
        partial(vectorize_env, MixedAgent),
        *(partial(make_vector_adapter, mode) for mode in AutoresetMode),
    ],
)
def test_every_adapter_converts_actions_and_reports_omitted_text(make_batch):
    env = make_batch(2)
    (notice,) = check_env(env).notices
    assert "observation['note'] (Text)" in notice
    action = {"turn": 1, "tools": ([2.5], [1, 0])}
    actions = stack_rows([env.encode_action({"robot": action} if "robot" in env.preprocessors else action)] * 2)
    returns = run_episodes(env, lambda *_: (actions, None), seed=0, episode_count=12).returns
    assert set(returns) == {0.5, 1.5}


@pytest.mark.parametrize("framework", ["torch", "tf2"])
def test_ppo_learns_mixed_actions_under_mask(framework):
    learner, collector = make_learner(
        MixedBandit, "ppo", framework, train_batch_size=256, entropy_coeff=0, lr=0.003, execution="eager"
    )
    for _ in range(15):
        learner.update(learner.sample(collector))
    assert run_episodes(collector.env, learner.policy.select_greedy_actions, 0).returns.min() > 1.6


@pytest.mark.parametrize(
    ("algo", "action_space", "target", "settings"),
    [
        ("dqn", spaces.Tuple([spaces.Discrete(3, start=-1)]), [1], {"learning_starts": 0, "execution": "eager"}),
        ("reinforce", spaces.MultiBinary((2, 1)), [[1], [0]], {}),
    ],
)
def test_discrete_learners_take_equivalent_spaces(algo, action_space, target, settings):
    learner, collector = make_learner(partial(TargetAction, action_space, target), algo, lr=0.01, **settings)
    for _ in range(15):
        learner.update(learner.sample(collector))
    assert run_episodes(collector.env, learner.policy.select_greedy_actions, 0).returns.min() == 1


def test_maddpg_settings_refuse_mixed_actions():
    with pytest.raises(InputError, match=r"robot has Tuple.*: declare finite bounds"):
        env = vectorize_env(MixedAgent, 1)
        MADDPGSettings.validate_spaces(env.single_observation_space, env.single_action_space)


def test_keys_keep_order_shape_and_uint8():
    env = SerialVectorEnv(1, MixedBandit)
    state = env.reset(seed=0)[0]["state"]
    assert list(get_state_space(env.single_observation_space).items()) == [
        ("side", spaces.Box(0, 1, (3,))),
        ("image", spaces.Box(0, 9, (2, 2), np.uint8)),
    ]
    assert (state["image"].dtype, state["side"].argmax() - 1) == (np.uint8, env.raw_observations[0]["side"])
    assert env.raw_observations[0]["note"] == "nan"


@pytest.mark.parametrize("model", ["mlp", "mlp_tf"])
def test_keyed_state_gives_outputs_of_flattened_one(model):
    nested = spaces.Tuple([spaces.Discrete(2), spaces.Box(3, 5, (1,))])
    raw_space = spaces.Dict(z=spaces.Box(0, 9, (2, 2), np.uint8), m=nested, a=spaces.MultiDiscrete([2, 3]), seed=0)
    samples, logits = [raw_space.sample() for _ in range(4)], []
    for keeps_keys in (True, False):
        preprocessor = ObservationPreprocessor(raw_space, TWO_ACTIONS, False, keeps_keys)
        observations = stack_rows([preprocessor.convert_observation(sample) for sample in samples])
        backend = make_backend(NetworkSpec(preprocessor.space, TWO_ACTIONS.space, model))
        logits.append(backend.compute_logits(observations))
    np.testing.assert_array_equal(observations[0], spaces.flatten(raw_space, samples[0]))
    keyed = ObservationPreprocessor(raw_space, TWO_ACTIONS, False)
    expected = stack_rows([keyed.convert_observation(sample) for sample in samples])
    np.testing.assert_equal(restore_state_keys(keyed.space, observations), expected)
    np.testing.assert_allclose(*logits, atol=1e-6)


@pytest.mark.parametrize("has_mask", [True, False])
def test_only_numeric_key_is_stored_with_space(has_mask):
    image = spaces.Box(0, 9, (2,), np.uint8)
    space = ObservationPreprocessor(spaces.Dict(pixels=image, note=spaces.Text(3)), TWO_ACTIONS, has_mask).space
    assert (get_raw_state_key(build_space(describe_space(space))), get_state_space(space)) == ("pixels", image)
    assert get_raw_state_key(image) is None


def test_non_numeric_leaves_are_omitted_at_any_depth():
    graph, sequence = spaces.Graph(spaces.Box(0, 1), None), spaces.Sequence(spaces.Discrete(2))
    raw_space = spaces.Tuple([graph, spaces.Dict(queue=sequence, level=spaces.Discrete(2))])
    preprocessor = ObservationPreprocessor(build_space(describe_space(raw_space)), TWO_ACTIONS, False)
    assert preprocessor.convert_observation((graph.sample(), {"queue": (1, 1), "level": 1})).tolist() == [0, 1]
    with pytest.raises(InputError, match=r"observation \(Graph\) has no numbers .*ObservationWrapper"):
        ObservationPreprocessor(graph, TWO_ACTIONS, False)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("minigrid:MiniGrid-Empty-5x5-v0", ["direction", "image"]),
        ("minigrid:MiniGrid-DoorKey-5x5-v0", ["direction", "image"]),
        ("JSSEnv:jss-v1", None),
        ("highway_env:highway-fast-v0", None),
        ("highway_env:parking-v0", ["achieved_goal", "desired_goal", "observation"]),
    ],
)
def test_installed_package_trains(name, keys):
    learner, collector = make_learner(partial(make_env, name), "ppo", num_envs=1, train_batch_size=4, execution="eager")
    with collector.env as env:
        state_space = get_state_space(env.single_observation_space)
        assert (list(state_space) if isinstance(state_space, spaces.Dict) else None) == keys
        learner.update(learner.sample(collector))
    assert np.isfinite(learner.get_metrics()["total_loss"])


def test_observation_outside_bounds_is_notice_for_registered_id():
    class Overflowing(TargetAction):
        def reset(self, *, seed=None, options=None):
            return {"level": 1, "position": np.full(1, self.target)}, {}

    (notice,) = check_env(SerialVectorEnv(1, partial(Overflowing, spaces.Discrete(2), 1.01))).notices
    assert "entry ['position'][0] is 1.01, not from 0 to 1" in notice
    create_env = partial(Overflowing, spaces.Discrete(2), 3)
    with pytest.raises(InputError, match="is 3, not from 0 to 1; correct"):
        check_env(SerialVectorEnv(1, create_env))
    gymnasium.register("Overflowing-v0", lambda: create_env())
    assert "is 3" in get_env_statistics("Overflowing-v0", {}).notices[0]
    del gymnasium.registry["Overflowing-v0"]
