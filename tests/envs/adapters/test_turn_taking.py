import agent_envs
import gymnasium
import numpy as np
import pytest
from agent_envs import Elimination, HiddenPrize, LateRewards, LateWorker, Nim, TugOfWar
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from ray.rllib.env.multi_agent_env import MultiAgentEnv, make_multi_agent

from rlsuite.core.agents import ACTING, GLOBAL_STATE, AgentTraits, get_agent_traits
from rlsuite.core.space_json import build_space, describe_space
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.envs.adapters.sharded import spread_envs
from rlsuite.errors import InputError
from rlsuite.evaluation.checker import check_env


def play_episode(env, policy=None):
    policy = policy or make_rule_policy(lambda _: dict.fromkeys(env.agents, np.ones(env.num_envs, int)))
    return list(RolloutCollector(env, 0).finish_episodes(policy))


def stack_info(steps, key):
    return np.array([step.info[key][0] for step in steps]).astype(int).tolist()


@settings(max_examples=15)
@given(st.sampled_from(["tictactoe_v3", "connect_four_v3"]), st.integers(0, 2**32))
def test_adapter_agrees_with_the_agent_iterator(name, seed):
    env, original = make_vector_env(f"pettingzoo.classic.{name}", 1), make_env(f"pettingzoo.classic.{name}")
    steps = play_episode(env, make_random_policy(env.single_action_space, np.random.default_rng(seed)))
    original.reset()
    returns, remaining_steps = dict.fromkeys(env.agents, 0), iter(steps)
    for agent in original.agent_iter():
        observation, reward, is_terminated, _, _ = original.last()
        returns[agent] += reward
        if is_terminated:
            original.step(None)
            continue
        step = next(remaining_steps)
        assert step.observations[ACTING][0].tolist() == [other == agent for other in env.agents]
        assert np.array_equal(step.observations[agent]["state"][0], observation["observation"])
        assert np.array_equal(step.observations[agent]["action_mask"][0], observation["action_mask"])
        original.step(step.actions[agent][0])
    assert next(remaining_steps, None) is None
    assert {agent: steps[-1].info[f"return/{agent}"][0] for agent in env.agents} == returns


def test_reward_on_another_turn_goes_to_the_waiting_agent_once():
    steps = play_episode(vectorize_env(LateRewards, 1))
    assert stack_info(steps, "rewards")[:3] == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert stack_info(steps, "waiting")[:2] == [[1, 0, 1], [1, 1, 0]]
    assert stack_info(steps, "present")[:2] == [[0, 1, 0], [0, 0, 1]]
    assert [steps[-1].info[f"return/{agent}"][0] for agent in LateRewards.possible_agents] == [2, 2, 2]


@pytest.mark.parametrize("clears_sum", [True, False])
@pytest.mark.parametrize(
    ("paying_moves", "accumulating_moves", "expected"),
    [((1, 2, 3), (1, 2, 3), [1, 1, 1, 0]), ((1, 3), (1, 3), [1, 0, 1, 0]), ((1, 2, 3, 4), (), [1, 1, 1, 1])],
)
def test_reward_that_stays_in_rewards_counts_once(paying_moves, accumulating_moves, expected, clears_sum):
    class Uncleared(agent_envs.TurnRecall):
        def step(self, action):
            if clears_sum:
                self._cumulative_rewards[self.agent_selection] = 0
            self.move_count += 1
            self.agent_selection = self.agents[self.move_count % 2]
            if self.move_count in paying_moves:
                self.rewards = {"player_0": 1, "player_1": -1}
            if self.move_count in accumulating_moves:
                self._accumulate_rewards()
            if self.move_count == 4:
                self.end_game()

    assert stack_info(play_episode(vectorize_env(Uncleared, 1)), "rewards") == [[value, -value] for value in expected]


def test_eliminated_player_neither_moves_nor_waits():
    steps = play_episode(vectorize_env(Elimination, 1))
    assert np.argmax(stack_info(steps, "acted"), axis=1).tolist() == [0, 1, 2, 0, 2]
    assert [row[1] for row in stack_info(steps, "waiting")] == [0] * 5
    assert steps[-1].terminated[0]
    assert steps[-1].info["return/seller"][0] == -1


@pytest.mark.parametrize("masked_agents", [("worker_0", "worker_1"), ("worker_1",), ("worker_0",)])
def test_each_agent_has_a_mask_if_its_own_info_has_one(masked_agents):
    env = vectorize_env(lambda: LateWorker(masked_agents), 8)
    assert tuple(agent for agent in env.agents if env.preprocessors[agent].has_separate_mask) == masked_agents
    assert len(play_episode(env, make_random_policy(env.single_action_space, np.random.default_rng(0)))) == 5


@pytest.mark.parametrize("flag_index", [2, 3])
def test_flags_end_the_episode_although_agents_is_not_emptied(flag_index):
    class Forgetful(HiddenPrize):
        def step(self, actions):
            result = [*super().step(actions)]
            result[2:4] = (dict.fromkeys(actions, index == flag_index) for index in (2, 3))
            return result

    (step,) = play_episode(vectorize_env(Forgetful, 1))
    assert [step.terminated[0], step.truncated[0]] == [flag_index == 2, flag_index == 3]


def test_empty_mask_on_a_turn_is_refused():
    class Stuck(Nim):
        def publish_mask(self):
            self.infos = {agent: {"action_mask": np.full(3, self.move_count < 3)} for agent in self.agents}

    with pytest.raises(InputError, match="gave player_1 an empty action mask"):
        play_episode(vectorize_env(Stuck, 1))


class Unrewarded(LateRewards):
    def apply_move(self, agent, action):
        self.end_game()


class RLlibTurns(MultiAgentEnv):
    """The agents alternate for four steps, and after `joint_step` both act."""

    def __init__(self, joint_step=None):
        super().__init__()
        self.agents = self.possible_agents = ["a", "b"]
        self.observation_space, self.action_space = spaces.Discrete(5), spaces.Discrete(2)
        self.joint_step = joint_step

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return {"a": 0}, {}

    def step(self, actions):
        self.step_count += 1
        movers = self.agents if self.step_count == self.joint_step else [self.agents[self.step_count % 2]]
        is_done = self.step_count == 4
        return dict.fromkeys(movers, self.step_count), actions, {"__all__": is_done}, {"__all__": False}, {}


@pytest.mark.parametrize(("joint_step", "acted"), [(None, [1, 0]), (2, [1, 1])])
def test_rllib_agents_act_when_they_have_an_observation(joint_step, acted):
    env = vectorize_env(lambda: RLlibTurns(joint_step), 1)
    assert get_agent_traits(env.single_observation_space).is_turn_based == (joint_step is None)
    steps = play_episode(env)
    assert stack_info(steps, "acted") == stack_info(steps, "rewards") == [[1, 0], [0, 1], acted, [0, 1]]
    assert steps[-1].terminated[0]


def test_rllib_truncation_keeps_the_final_observation():
    env_class = make_multi_agent(lambda _: gymnasium.make("CartPole-v1", max_episode_steps=3))
    steps = play_episode(env := vectorize_env(lambda: env_class({"num_agents": 2}), 1))
    assert (env.agents, len(steps), steps[-1].truncated[0]) == ([0, 1], 3, True)
    assert steps[-1].info["present"].all()
    assert steps[-1].next_observations[1].any()


@pytest.mark.parametrize("process_count", [1, 2])
def test_global_state_and_groups_reach_the_learner(process_count):
    with spread_envs(process_count), make_vector_env(f"{agent_envs.__file__}:HiddenPrize", 6) as env:
        traits = AgentTraits(global_state_size=2, group_names=["poles", "poles", "other"])
        assert get_agent_traits(build_space(describe_space(env.single_observation_space))) == traits
        assert GLOBAL_STATE not in env.reset(seed=0)[0]
        env.include_global_state()
        step = play_episode(env)[0]
    assert step.observations[GLOBAL_STATE][:, 0].tolist() == step.info["rewards"][:, 0].tolist()
    assert set(step.rewards) == {0, 1}


def test_incomplete_group_map_is_refused():
    env_class = type("Broken", (HiddenPrize,), {"group_map": {"poles": ["north", "south"]}})
    with pytest.raises(InputError, match=r"group_map must map .* every agent once"):
        vectorize_env(env_class, 1)


def test_builtin_view_has_the_state_of_mpe2():
    view, original = make_env("simple_tag"), make_env("mpe2.simple_tag_v4")
    view.reset(seed=3), original.reset(seed=3)
    np.testing.assert_allclose(view.state(), original.state(), atol=1e-6)
    assert view.state_space.contains(view.state())


@pytest.mark.parametrize(
    ("env_class", "is_contest"),
    [(Nim, True), (TugOfWar, True), (LateRewards, False), (LateWorker, False), (Unrewarded, None)],
)
def test_check_finds_a_contest_where_returns_cancel(env_class, is_contest):
    assert check_env(vectorize_env(env_class, 4)).is_contest == is_contest
