import json

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from hypothesis import given
from space_strategies import ACTION_SPACES

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_json import build_space, describe_space
from rlsuite.core.space_tree import get_leaf
from rlsuite.core.spaces import find_bounded_entries, sample_random_actions, validate_actions
from rlsuite.core.tree import map_tree, stack_rows
from rlsuite.errors import InputError
from rlsuite.models.action_outputs import compute_action_outputs, list_output_names

MIXED = spaces.Dict(
    turn=spaces.Discrete(3, start=-1), tools=spaces.Tuple([spaces.Box(2, 4, (2,)), spaces.MultiBinary(2)])
)


def sample_actions(converter):
    return sample_random_actions(converter.space, np.zeros((5, 1)), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("raw_space", "expected"),
    [
        (spaces.Discrete(3, start=-1), spaces.Discrete(3)),
        (spaces.Dict(move=spaces.Tuple([spaces.Discrete(4)])), spaces.Discrete(4)),
        (spaces.MultiBinary((1, 2)), spaces.MultiDiscrete([2, 2])),
        (spaces.MultiDiscrete([[2, 3], [4, 5]]), spaces.MultiDiscrete([2, 3, 4, 5])),
        (MIXED, spaces.Tuple([spaces.MultiDiscrete([3, 2, 2]), spaces.Box(2, 4, (2,), np.float64)])),
    ],
)
def test_canonical_space(raw_space, expected):
    assert ActionConverter(raw_space).space == expected


def test_decoding_applies_offsets_in_declared_order():
    converter = ActionConverter(MIXED)
    (action,) = converter.decode_rows((np.array([[0, 1, 0]]), np.array([[2.5, 9]])))
    np.testing.assert_equal(action, {"turn": -1, "tools": ([2.5, 4], [1, 0])})
    assert list_output_names(converter) == ["action.turn", "action.tools.0", "action.tools.1"]


@given(ACTION_SPACES)
def test_decoded_actions_are_in_stored_space(raw_space):
    converter = ActionConverter(build_space(json.loads(json.dumps(describe_space(raw_space)))))
    actions = sample_actions(converter)
    assert all(action in raw_space for action in converter.decode_rows(actions))
    assert converter.decode_batch(actions) in batch_space(raw_space, 5)


@given(ACTION_SPACES)
def test_decoding_inverts_encoding(raw_space):
    raw_space.seed(0)
    converter, raw_actions = ActionConverter(raw_space), [raw_space.sample() for _ in range(3)]
    actions = validate_actions(converter.space, stack_rows([converter.encode_action(row) for row in raw_actions]), 3)
    np.testing.assert_equal(list(converter.decode_rows(actions)), raw_actions)


@given(ACTION_SPACES)
def test_torch_outputs_equal_decoded_leaves(raw_space):
    converter = ActionConverter(raw_space)
    actions = sample_actions(converter)
    outputs = compute_action_outputs(converter, map_tree(torch.from_numpy, actions))
    for leaf, tensor in zip(converter.leaves, outputs.values(), strict=True):
        expected = get_leaf(converter.decode_batch(actions), leaf.path)
        expected = expected.astype(np.float32 if expected.dtype.kind == "f" else np.int64)
        np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


def test_dtype_limits_stay_unbounded_in_container():
    limits = np.iinfo(np.int32)
    raw_space = spaces.Tuple([spaces.Box(limits.min, limits.max, (1,), np.int32), spaces.Box(0, 1, (1,))])
    assert find_bounded_entries(ActionConverter(raw_space).space).tolist() == [False, True]


@pytest.mark.parametrize("action", [2, -2, 0.5, None, [0, 1], "left"])
def test_encoding_refuses_action_outside_space(action):
    with pytest.raises(InputError, match="outside its space"):
        ActionConverter(spaces.Discrete(3, start=-1)).encode_action(action)


def test_unsupported_leaf_is_named_with_remedy():
    with pytest.raises(InputError, match=r"Chat's action\['say'\] is a Text, .*: use Discrete"):
        ActionConverter(spaces.Dict(say=spaces.Text(4), move=spaces.Discrete(2)), "Chat")
