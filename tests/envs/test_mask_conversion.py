import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import assume, given
from space_strategies import ACTION_SPACES

from rlsuite.core.actions import list_factor_sizes
from rlsuite.envs.masks import MaskConverter, split_masks
from rlsuite.errors import InputError

KEYED = spaces.Dict(move=spaces.Discrete(3), aim=spaces.Box(-1, 1), fire=spaces.Discrete(2))


def make_structured_mask(space, factor_masks):
    if isinstance(space, spaces.Dict):
        return {key: make_structured_mask(subspace, factor_masks) for key, subspace in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(make_structured_mask(subspace, factor_masks) for subspace in space)
    parts = [next(factor_masks) for _ in list_factor_sizes(space)]
    return parts[0] if isinstance(space, spaces.Discrete) else parts or None


@given(ACTION_SPACES)
def test_every_form_gives_the_concatenated_mask(space):
    rng = np.random.default_rng(0)
    assume(parts := [rng.random(size) < 0.5 for size in list_factor_sizes(space)])
    expected = np.concatenate(parts).astype(np.int8)
    for mask in (expected.tolist(), parts, tuple(parts), make_structured_mask(space, iter(parts))):
        np.testing.assert_array_equal(MaskConverter(space).convert_mask(mask), expected, strict=True)


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (KEYED, {"fire": [0, 1], "move": [1, 0, 1]}, [1, 0, 1, 0, 1]),
        (KEYED, {"fire": [0, 1]}, [1, 1, 1, 0, 1]),
        (KEYED, [None, None, [1, 0]], [1, 1, 1, 1, 0]),
        (spaces.MultiBinary(2), np.array([[1, 0], [1, 1]]), [1, 0, 1, 1]),
    ],
)
def test_mask_follows_order_of_space(space, mask, expected):
    assert MaskConverter(space).convert_mask(mask).tolist() == expected


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (spaces.MultiDiscrete([2, 3]), [[1, 1, 1], [1, 1]], r"lengths \[3, 2\].* lengths \[2, 3\]"),
        (spaces.MultiBinary(3), [1, 1, 1], "needs length 6"),
        (KEYED, {"jump": [1]}, r"has the keys \['jump'\]"),
        (KEYED, {"fire": [1]}, "needs length 2"),
        (spaces.Discrete(2), "ab", "booleans or numbers"),
    ],
)
def test_invalid_mask_is_explained(space, mask, message):
    with pytest.raises(InputError, match=message):
        MaskConverter(space).convert_mask(mask)


def test_batch_may_have_one_matrix_per_factor():
    first, second = np.array([[1, 0], [0, 1]]), np.array([[1, 1, 0], [0, 1, 1]])
    converter = MaskConverter(spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)))
    for masks in ([first, second], (first, second), {"b": second, "a": first}, np.hstack([first, second])):
        rows = [converter.convert_mask(mask).tolist() for mask in split_masks(masks, 2)]
        assert rows == [[1, 0, 1, 1, 0], [0, 1, 0, 1, 1]]
