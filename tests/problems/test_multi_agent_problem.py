import numpy as np

from rlsuite.data.policies import make_random_policy
from rlsuite.problems.multi_agent.problem import MultiAgentProblem, TournamentProblem
from rlsuite.problems.multi_agent.scripted import follow_ball, make_scripted_policy


def test_pong_is_zero_sum_and_script_beats_random_actions():
    with MultiAgentProblem("pong", {}, episode_count=300).open_evaluator("pong", seed=0, final=True) as evaluator:
        action_space = evaluator.env.single_action_space
        script = make_scripted_policy(follow_ball, action_space)
        opponent = make_random_policy(action_space, np.random.default_rng([0, 1]))
        assert all(match["won"] > 0.6 for match in evaluator.evaluate_sides(script, opponent, "random"))
        left, right = evaluator.evaluate_sides(script, script, "itself")
    assert (left["return"] + right["return"], left["decided"] > 0) == (0, True)


def test_only_final_tournament_has_additional_opponents():
    policy = MultiAgentProblem("pong", {}).make_baseline_policies()["random"]
    problem = TournamentProblem("pong", {}, 4, 2, load_opponent=lambda: policy)
    for final, expected in [(False, ["scripted"]), (True, ["scripted", "random", "itself", "rival"])]:
        assert [match["against"] for match in problem.evaluate(policy, 0, final)["matches"][::2]] == expected
    assert list(problem.compute_references(seed=0)) == ["random"]


def test_task_with_many_agents_is_not_scored_in_the_slow_original():
    final_envs = [MultiAgentProblem("simple_spread", {"N": agent_count}).final_env for agent_count in (6, 7)]
    assert final_envs == ["mpe2.simple_spread_v4", "simple_spread"]
