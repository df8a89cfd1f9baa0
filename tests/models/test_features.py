import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsuite.core.tree import concatenate_rows, map_tree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.models.features.knapsack import compute_item_features
from rlsuite.models.features.knapsack_dense import compute_dense_item_features
from rlsuite.problems.knapsack.problem import KnapsackProblem


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_dense_knapsack_features_equal_compiled_features(seed):
    env = make_vector_env("FreshKnapsack-v0", 4, {"sizes": [3, 30], "classes": ["weak", "strong"]})
    policy = make_random_policy(env.single_action_space, np.random.default_rng(seed))
    steps = RolloutCollector(env, seed).collect_steps(policy, 20)
    observations = map_tree(torch.from_numpy, concatenate_rows([step.observations for step in steps]))
    dense_features, is_legal = compute_dense_item_features(observations), observations["action_mask"] != 0
    assert dense_features.isfinite().all()
    torch.testing.assert_close(dense_features[is_legal], compute_item_features(observations), atol=1e-4, rtol=0)


def test_lowest_rank_feature_packs_as_ratio_greedy():
    problem, rank_column = KnapsackProblem("FreshKnapsack-v0", {"sizes": 30}, episode_count=20), 8

    def select_lowest_rank(observations):
        return np.where(
            observations["action_mask"],
            compute_dense_item_features(map_tree(torch.from_numpy, observations))[..., rank_column],
            np.inf,
        ).argmin(1)

    score = problem.evaluate(make_rule_policy(select_lowest_rank), seed=0, final=True)["score"]
    references = problem.compute_references(seed=0)
    assert score == references["ratio_greedy"] < references["optimum"]
