import numpy as np

from rlsuite.core.agents import ACTING
from rlsuite.core.spaces import sample_random_actions
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.evaluation.animation import render_episode
from rlsuite.evaluation.matches import MatchEvaluator


def test_stateful_policy_has_separate_state_per_side():
    env, rng = make_vector_env("simple_tag", 2, {"max_cycles": 3}), np.random.default_rng(0)
    step_counts = {"adversary_0": [], "agent_0": []}

    def count_steps(observations, state, episode_start):
        agent = env.agents[observations[ACTING][0].argmax()]
        state = state or {agent: np.zeros(2, int)}
        counts = np.where(episode_start, 0, state[agent]) + 1
        step_counts[agent].append(counts[0])
        return sample_random_actions(env.single_action_space, observations, rng), {agent: counts}

    evaluator = MatchEvaluator(env, 4, 0, lambda *_: {})
    matches = evaluator.evaluate_sides(count_steps, count_steps, "itself")
    assert [match["side"] for match in matches] == ["adversary", "agent"]
    # Two matches, each with two batches of episodes.
    assert step_counts == {"adversary_0": [1, 2, 3] * 4, "agent_0": [1, 2, 3] * 4}


def test_caption_of_a_contest_has_each_sides_return():
    env = make_vector_env("pong", 1)
    env.reset(seed=0)
    *_, (_, caption) = render_episode(env, make_random_policy(env.single_action_space, np.random.default_rng(0)), 1000)
    assert caption.endswith(("Returns paddle_0 1, paddle_1 -1", "Returns paddle_0 -1, paddle_1 1"))
