"""RLlib's inference calls return what `TrainedPolicy.act` returns, and reject what it rejects."""

from functools import partial

import fake_envs
import gymnasium
import numpy as np
import pytest
from algorithm_helpers import make_config, parametrize_masked_frameworks
from fake_envs import MaskedBandit
from gymnasium import spaces
from learner_helpers import randomize_weights, save_policy
from pettingzoo import ParallelEnv
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.policy.policy import Policy
from ray.rllib.policy.sample_batch import SampleBatch

import rlsuite
from rlsuite.algorithms import MaskedPPOConfig
from rlsuite.core.tree import select_rows, stack_rows
from rlsuite.envs import make_env, make_rllib_env, make_vector_env
from rlsuite.envs.observations import SINGLE_AGENT_KEY
from rlsuite.errors import InputError
from rlsuite.learners import MULTI_AGENT_ALGORITHMS

# As many as `Discrete(6)` has values, so that a raw batch has the shape of one converted observation.
ROW_COUNT = 6
VECTOR = spaces.Box(-1, 1, (3,))
SPACES = {
    "box_actions": (VECTOR, spaces.Box(0, 10, (2,))),
    "discrete": (spaces.Discrete(ROW_COUNT), spaces.Discrete(4)),
    "mask_in_info": (spaces.Discrete(ROW_COUNT), spaces.Discrete(4)),
    "tuple": (spaces.Tuple([spaces.Discrete(5), spaces.Discrete(3)]), spaces.MultiDiscrete([7, 9])),
    "dict": (spaces.Dict(position=VECTOR, level=spaces.Discrete(3)), spaces.Discrete(4)),
    "mask_in_dict": (spaces.Dict(state=spaces.Discrete(5), action_mask=spaces.MultiBinary(4)), spaces.Discrete(4)),
}


class RandomObservations(gymnasium.Env):
    def __init__(self, case):
        self.case, (self.observation_space, self.action_space) = case, SPACES[case]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        observation, mask = self.observation_space.sample(), self.np_random.permutation(np.int8([1, 1, 0, 0]))
        if self.case == "mask_in_dict":
            observation["action_mask"] = mask
        return observation, {"action_mask": mask, "label": "unused"} if self.case == "mask_in_info" else {}

    def step(self, action):
        observation, info = self.reset()
        return observation, 0.0, True, False, info


class RandomAgents(ParallelEnv):
    """The agents are not in alphabetical order, and two of them are in one group."""

    def __init__(self, case=None):
        cases = {"walker_0": "box_actions", "walker_1": "box_actions", "driver": "mask_in_info"}
        self.envs = {agent: RandomObservations(case) for agent, case in cases.items()}
        self.metadata, self.possible_agents = {}, list(cases)

    def observation_space(self, agent):
        return self.envs[agent].observation_space

    def action_space(self, agent):
        return self.envs[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        results = {agent: env.reset(seed=seed) for agent, env in self.envs.items()}
        return tuple({agent: result[index] for agent, result in results.items()} for index in range(2))


@pytest.fixture
def build_policies(build_algorithm, tmp_path):
    """Return a function that builds an algorithm, an equal `TrainedPolicy`, raw samples and their preprocessors."""

    def build_policies(algo, case, framework="torch"):
        env_name = f"{__file__}:{'RandomAgents' if algo == 'maddpg' else 'RandomObservations'}"
        tune.register_env("random_observations", partial(make_rllib_env, env_name))
        algorithm = build_algorithm(make_config(algo, "random_observations", case=case).framework(framework))
        weights = randomize_weights(algorithm.learner.policy, 0.2).get_weights()
        save_policy(tmp_path, algorithm.learner.spec, weights, env_name, {"case": case})
        env = make_env(env_name, {"case": case})
        preprocessors = make_vector_env(env_name, 1, {"case": case}).preprocessors
        return (
            algorithm,
            rlsuite.load_policy(tmp_path),
            [env.reset(seed=seed) for seed in range(ROW_COUNT)],
            preprocessors,
        )

    return build_policies


def convert_observation(preprocessors, observation, info):
    if SINGLE_AGENT_KEY in preprocessors:
        return preprocessors[SINGLE_AGENT_KEY].convert_observation(observation, info.get("action_mask"))
    return {
        agent: preprocessor.convert_observation(observation[agent], info[agent].get("action_mask"))
        for agent, preprocessor in preprocessors.items()
    }


def assert_actions_equal(actions, expected):
    actions, expected = (stack_rows(value) if isinstance(value, list) else value for value in (actions, expected))
    if not isinstance(expected, dict):
        return np.testing.assert_allclose(actions, expected, atol=1e-4, strict=True)
    assert actions.keys() == expected.keys()
    for agent in expected:
        assert_actions_equal(actions[agent], expected[agent])


def assert_all_calls_agree(algorithm, policy, samples, expected):
    observations, infos = map(list, zip(*samples, strict=True))
    batch = tuple(np.array(observations).T) if isinstance(observations[0], tuple) else stack_rows(observations)
    results = [
        [policy.compute_single_action(observation, info=info)[0] for observation, info in samples],
        [policy.compute_single_action(input_dict={"obs": obs, "infos": info})[0] for obs, info in samples],
        policy.compute_actions(observations, info_batch=infos)[0],
        policy.compute_actions(batch, info_batch=stack_rows(infos))[0],
        policy.compute_actions_from_input_dict({"obs": batch, "infos": infos})[0],
        policy.compute_actions_from_input_dict(SampleBatch(obs=observations, infos=infos))[0],
        [algorithm.compute_single_action(observation, info=info) for observation, info in samples],
        list(algorithm.compute_actions(dict(enumerate(observations)), info=dict(enumerate(infos))).values()),
        algorithm.compute_actions(batch, info=infos),
    ]
    for actions in results:
        assert_actions_equal(actions, expected)


@pytest.mark.parametrize(
    ("algo", "framework", "case"),
    [
        *(("ppo", "torch", case) for case in SPACES),
        ("ppo", "tf2", "box_actions"),
        ("dqn", "torch", "mask_in_dict"),
        ("dqn", "tf2", "mask_in_info"),
        ("reinforce", "torch", "dict"),
        ("maddpg", "torch", None),
    ],
)
def test_every_inference_call_agrees_with_act(build_policies, tmp_path, algo, framework, case):
    algorithm, trained_policy, samples, preprocessors = build_policies(algo, case, framework)
    converted = [convert_observation(preprocessors, *sample) for sample in samples]
    expected = trained_policy.select_actions(stack_rows(converted))[0]
    assert len({repr(select_rows(expected, index)) for index in range(ROW_COUNT)}) > 1
    assert_actions_equal([trained_policy.act(*sample) for sample in samples], expected)
    assert_actions_equal([trained_policy.act(observation) for observation in converted], expected)

    algorithm.save(str(tmp_path / "rllib"))
    (tmp_path / "plain").mkdir()
    algorithm.write_trial_checkpoint(tmp_path / "plain")
    pairs = [(algorithm, algorithm.get_policy())] + [
        (Algorithm.from_checkpoint(checkpoint), Policy.from_checkpoint(checkpoint)["default_policy"])
        for checkpoint in (str(tmp_path / "rllib"), str(tmp_path / "plain"))
    ]
    for pair in pairs:
        assert_all_calls_agree(*pair, samples, expected)
        assert_all_calls_agree(*pair, [(observation, {}) for observation in converted], expected)
    for restored, _ in pairs[1:]:
        restored.stop()


@parametrize_masked_frameworks
def test_explore_samples_every_legal_action_and_the_default_is_greedy(build_algorithm, algo, framework):
    algorithm, observation = build_algorithm(make_config(algo).framework(framework)), MaskedBandit.make_observation(0)

    def compute_action(**keywords):
        if algo in MULTI_AGENT_ALGORITHMS:
            return algorithm.compute_actions({"second": observation}, **keywords)["second"]
        return algorithm.compute_single_action(observation, **keywords)

    assert {compute_action(explore=True) for _ in range(200)} == {1, 2, 3}
    assert len({compute_action() for _ in range(20)}) == 1
    with pytest.raises(InputError, match="did you mean 'explore'"):
        compute_action(explor=True)


def test_sac_explores_within_the_bounds_and_is_greedy_by_default(build_algorithm):
    algorithm, observation = build_algorithm(make_config("sac")), np.zeros(3, np.float32)
    actions = np.array([algorithm.compute_single_action(observation, explore=True) for _ in range(200)])
    np.testing.assert_allclose([actions.min(0), actions.max(0)], [[0, -1], [4, 1]], atol=0.2)
    assert algorithm.compute_single_action(observation).tolist() == [2, 0]


def test_maddpg_explores_for_subset_of_agent_group(build_policies):
    algorithm, _, [(observations, _), *_], _ = build_policies("maddpg", None)
    algorithm.learner.step_count = 10**6
    first, second = (algorithm.compute_actions({"walker_1": observations["walker_1"]}, explore=True) for _ in range(2))
    assert list(first) == ["walker_1"]
    assert not np.array_equal(first["walker_1"], second["walker_1"])


@pytest.mark.parametrize(
    ("case", "observation", "mask", "message"),
    [
        ("box_actions", [0, np.nan, 0], None, r"observation\[1\] is nan"),
        ("box_actions", [0, 0, 1e300], None, r"observation\[2\] is 1e\+300"),
        ("tuple", (1, np.inf), None, r"observation\[1\] is inf"),
        ("dict", {"position": [-np.inf, 0, 0], "level": 1}, None, r"observation\['position'\]\[0\] is -inf"),
        ("mask_in_info", 1, [1, 1, np.nan, 0], r"action_mask\[2\] is nan"),
        ("mask_in_dict", {"state": 1, "action_mask": [1, None, 0, 0]}, None, r"\['action_mask'\]\[1\] is nan"),
        ("mask_in_dict", {"state": np.eye(5)[1], "action_mask": [1]}, None, r"action_mask has shape \(1,\)"),
        (None, {"walker_1": [np.nan, 0, 0]}, None, r"observation\['walker_1'\]\[0\] is nan"),
    ],
)
def test_invalid_observation_error_names_the_entry(build_policies, case, observation, mask, message):
    algorithm, trained_policy, *_ = build_policies("ppo" if case else "maddpg", case)
    policy, info = algorithm.get_policy(), {"action_mask": mask}
    for call in (
        partial(trained_policy.act, observation, mask),
        partial(algorithm.compute_single_action, observation, info=info),
        partial(algorithm.compute_actions, {0: observation}, info={0: info}),
        partial(policy.compute_actions, [observation], info_batch=[info]),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_compute_single_action_passes_the_memory_through_its_state(build_algorithm):
    model = {"custom_model_config": {"memory": "gru"}}
    config = MaskedPPOConfig().environment(f"{fake_envs.__file__}:CueRecall").debugging(seed=0)
    algorithm = build_algorithm(
        config.training(model=model, train_batch_size=256, minibatch_size=128, lr=0.01, num_envs=16)
    )
    for _ in range(2):
        algorithm.train()
    for cue in (0, 1):
        state = algorithm.get_policy().get_initial_state()
        for observation, mask in (([2 * cue - 1], [0, 0, 1]), ([0], [1, 1, 0])):
            action, state, _ = algorithm.compute_single_action(
                np.float32(observation), state, info={"action_mask": mask}
            )
        assert action == cue
    with pytest.raises(InputError, match="get_initial_state"):
        algorithm.compute_single_action(np.float32([0]), info={"action_mask": mask})
