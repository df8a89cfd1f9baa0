from functools import partial

import numpy as np

from rlsuite.envs import make_vector_env
from rlsuite.evaluation.decoding import decode_beam, decode_rollouts

# The complete packings are {0} and {1, 2}.
ENV_CONFIG = {"item_weights": [6, 5, 5], "item_values": [7, 5, 5], "max_weight": 10}
make_env = partial(make_vector_env, "Knapsack-v1", env_config=ENV_CONFIG)


def compute_logits(observations):
    return np.where(observations["action_mask"], np.log([0.4, 0.35, 0.25]), -np.inf)


def test_greedy_sequence_comes_first():
    assert decode_rollouts(make_env, compute_logits, 1, ignore_order=True) == [[0]]
    assert decode_rollouts(make_env, compute_logits, 3, ignore_order=True) == [[0], [0], [1, 2]]


def test_beam_merges_permutations_only_if_order_is_ignored():
    assert decode_beam(make_env(5), compute_logits, ignore_order=False) == [[0], [1, 2], [2, 1]]
    assert list(map(sorted, decode_beam(make_env(5), compute_logits, ignore_order=True))) == [[0], [1, 2]]


def test_beam_adds_probabilities_of_merged_sequences():
    env = make_vector_env("Knapsack-v0", 2, {"item_weights": [1, 1], "item_values": [1, 1], "max_weight": 2})
    # [0, 0] has probability 0.36, and [0, 1] and [1, 0] have 0.24 each.
    sequences = decode_beam(env, lambda batch: np.log([[0.6, 0.4]] * len(batch["state"])), ignore_order=True)
    assert list(map(sorted, sequences)) == [[0, 1], [0, 0]]
