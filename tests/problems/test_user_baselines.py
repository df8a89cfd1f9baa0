"""`--baseline` without training: the rule's inputs, its errors and the paired comparison."""

import textwrap

import numpy as np
import pytest

from rlsuite.core.agents import list_agents
from rlsuite.core.seeding import TEST_SEED
from rlsuite.data.policies import make_rule_policy
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task, find_experiment
from rlsuite.problems.comparison import compare_scores, format_verdict
from rlsuite.problems.vm_packing import select_best_fit
from rlsuite.runner.plan import plan_new_run

ENV_SOURCE = """
import gymnasium, numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

class Guess(gymnasium.Env):
    '''Three steps, or one after the hint 0. Repeating the hint earns 1, and action 3 is masked.'''
    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict(hint=spaces.Discrete(3), action_mask=spaces.Box(0, 1, (4,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.secret = int(self.np_random.integers(3))
        self.steps_left = 3 if self.secret else 1
        return self.observe(), {}

    def observe(self):
        return {"hint": self.secret, "action_mask": np.float32([1, 1, 1, 0]) * (self.steps_left > 0)}

    def step(self, action):
        reward = (action == self.secret) / (3 if self.secret else 1)
        self.steps_left -= 1
        return self.observe(), reward, self.steps_left == 0, False, {}

class Guesses(SyncVectorEnv):
    def __init__(self, num_envs):
        super().__init__([Guess] * num_envs)
"""


@pytest.fixture
def write_rule(tmp_path):
    """Return a function that writes `rules.py`, with the environments above, and returns the spec of its `rule`."""

    def write_source(source):
        (tmp_path / "rules.py").write_text(ENV_SOURCE + textwrap.dedent(source))
        return f"{tmp_path}/rules.py:rule"

    return write_source


def play_rule(name, baseline, **settings):
    """Return the experiment, and the results of its `baseline`."""
    experiment = find_experiment(name).parse_settings({"baseline": baseline, **settings})
    return experiment, experiment.play_baselines(TEST_SEED)


@pytest.mark.parametrize("env_class", ["Guess", "Guesses"])
@pytest.mark.parametrize(
    "source",
    [
        "def rule(observation, offset=0):\n    assert observation['action_mask'].any()\n    return observation['hint']",
        "def rule(observation, env):\n    assert type(env) is Guess\n    return np.array([env.secret])",
    ],
)
def test_rule_gets_raw_observations_and_its_env_during_episodes_only(write_rule, env_class, source):
    spec = write_rule(source)
    _, results = play_rule("custom_env", spec, env=spec.replace(":rule", f":{env_class}"), episodes=20)
    assert results.episode_scores == {"rule": [1] * 20}


def test_rule_acts_in_the_format_of_a_nested_action_space(write_rule):
    spec = write_rule("""
        class Nested(Guess):
            action_space = spaces.Dict(choice=spaces.Discrete(4, start=5), force=spaces.Box(0, 1, (1,)))

            def step(self, action):
                return super().step(action["choice"] - 5 if action["force"][0] == 0.5 else 3)

        def rule(observation):
            return {"choice": observation["hint"] + 5, "force": 0.5}

        def masked_rule(observation):
            return {"choice": 8, "force": 0.5}
    """)
    settings = {"env": spec.replace(":rule", ":Nested"), "episodes": 5}
    assert play_rule("custom_env", spec, **settings)[1].references == {"rule": 1}
    with pytest.raises(InputError, match="the action mask forbids"):
        play_rule("custom_env", spec.replace(":rule", ":masked_rule"), **settings)


def test_rule_reads_one_row_of_a_native_vector_env(write_rule):
    spec = write_rule("""
        def rule(observation, env):
            assert np.allclose(env.state, observation, atol=1e-6) and env.gravity == 9.8
            return observation[2] + observation[3] > 0
    """)
    # The state is [4, env], so four episodes make its axes ambiguous.
    assert play_rule("custom_env", spec, env="CartPole-v1", episodes=4)[1].references["rule"] > 300


def test_rule_plays_the_episodes_of_the_policy(write_rule):
    spec = write_rule("""
        from rlsuite.problems.vm_packing import select_best_fit
        def rule(observation):
            return select_best_fit({key: array[None] for key, array in observation.items()})[0]
    """)
    experiment, results = play_rule("vm_packing_mask", spec, episodes=5)
    metrics = results.compare_policy(experiment.evaluate(make_rule_policy(select_best_fit), TEST_SEED, final=True))
    assert len(set(results.episode_scores["rule"])) == 5
    assert metrics["comparisons"] == {
        "rule": {"difference": 0, "interval": [0, 0], "episodes": 5, "beats_baseline": False}
    }
    assert "episode_scores" not in metrics


@pytest.mark.parametrize(
    ("name", "settings", "episode_count"),
    [
        ("knapsack_mask", {}, 1),
        ("knapsack_general", {"instances": 3}, 3),
        ("corridor_reinforce", {"env.length": 5}, 6),
        ("snake_dqn", {"games": 2, "observation": "classic"}, 2),
        ("maddpg", {"env": "simple_speaker_listener", "episodes": 3, "env.continuous_actions": False}, 3),
    ],
)
def test_rule_is_scored_in_each_builtin_problem(write_rule, name, settings, episode_count):
    spec = write_rule("""
        def rule(observation, env):
            return observation["action_mask"].argmax() if isinstance(observation, dict) else 0
    """)
    experiment, results = play_rule(name, spec, **settings)

    def select_first_legal(observations):
        if isinstance(observations, dict) and "action_mask" not in observations:
            return {agent: select_first_legal(observations[agent]) for agent in list_agents(observations)}
        return (
            observations["action_mask"].argmax(1)
            if isinstance(observations, dict)
            else np.zeros(len(observations), int)
        )

    expected = experiment.evaluate(make_rule_policy(select_first_legal), TEST_SEED, final=True)["score"]
    assert (results.references["rule"], len(results.episode_scores["rule"])) == (pytest.approx(expected), episode_count)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def rule(observation): return observation['cue']", r"rule raised KeyError at rules.py:\d+: 'cue'"),
        ("def rule(observation): return 3", "returned 3, which the action mask forbids"),
        ("def rule(observation): return 4", r"returned 4, which is not an action of Discrete\(4\)"),
        ("def rule(observation): return 0.5", "returned 0.5, which is not an action"),
        ("def rule(observation): pass", "returned None, which is not an action"),
        ("def rule(): return 0", r"rule\(\) must take \(observation\) or \(observation, env\)"),
        ("def rule(observation, env, info): return 0", "must take"),
        ("def rules(observation): return 0", "did you mean 'rules'"),
        ("class rule: pass", "must be a function"),
    ],
)
def test_faulty_rule_is_explained(write_rule, source, message):
    spec = write_rule(source)
    with pytest.raises(InputError, match=message):
        play_rule("custom_env", spec, env=spec.replace(":rule", ":Guess"), episodes=2)


def test_duplicate_and_reserved_names_are_refused(write_rule):
    spec = write_rule("def rule(observation): return 0\nratio_greedy = bound = rule")
    for names, message in (("rule rule", "two functions called rule"), ("ratio_greedy", "rename"), ("bound", "rename")):
        baseline = [spec.replace(":rule", f":{name}") for name in names.split()]
        with pytest.raises(InputError, match=message):
            plan_new_run(find_experiment("knapsack_mask"), {"baseline": baseline}).prepare_references()


def test_rule_is_refused_where_episodes_cannot_be_paired(write_rule):
    class OwnScore(Experiment):
        def define(self):
            return Task("Corridor-v0")

        def evaluate(self, policy, seed, final):
            return super().evaluate(policy, seed, final) | {"score": 7}

    spec = write_rule("def rule(observation): return 0")
    with pytest.raises(InputError, match="needs a score for each episode"):
        OwnScore.parse_settings({"baseline": spec}).play_baselines(0)
    with pytest.raises(InputError, match="not supported in pong"):
        play_rule("maddpg", spec, env="pong", episodes=2)


@pytest.mark.parametrize(
    "settings", [{"baseline": ["shared", "a.py:rule"]}, {"baseline": "shared", "baselines": "a.py:rule"}]
)
def test_reinforce_setting_and_rules_share_the_key(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiment = find_experiment("corridor_reinforce").parse_settings(settings)
    assert (experiment.learner, experiment.baselines) == ({"baseline": "shared"}, [f"{tmp_path}/a.py:rule"])
    with pytest.raises(InputError, match="--set baseline=shared"):
        find_experiment("corridor_reinforce").parse_settings({"baselines": ["shared"]})


@pytest.mark.parametrize(
    ("policy_scores", "center", "verdict"),
    [
        ([13, 24, 35], 4, "beats rule."),
        ([11, 22, 33], 2, "does not beat rule: the difference is within the noise."),
        ([5, 16, 27], -4, "does not beat rule: it is worse."),
    ],
)
def test_interval_is_paired_and_uses_students_t(policy_scores, center, verdict):
    comparison = compare_scores(policy_scores, [10, 20, 30])
    # The differences have a standard deviation of 1, and t is 4.3027 for two degrees of freedom.
    assert comparison["interval"] == pytest.approx([center - 2.4841, center + 2.4841], abs=1e-4)
    assert format_verdict("rule", comparison) == f"The policy {verdict}"
