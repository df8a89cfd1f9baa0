"""Hypothesis strategies for action spaces as users declare them."""

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

_SHAPES = st.sampled_from([(1,), (3,), (2, 2)])
_STARTS = st.integers(-3, 3)

DISCRETE_LEAVES = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 4), start=_STARTS),
    st.builds(spaces.MultiBinary, _SHAPES),
    st.builds(
        lambda shape, start, dtype: spaces.MultiDiscrete(
            2 + np.arange(np.prod(shape)).reshape(shape), dtype, start=np.full(shape, start)
        ),
        _SHAPES,
        _STARTS,
        st.sampled_from([np.int64, np.int32]),
    ),
)
BOX_LEAVES = st.builds(
    lambda low, shape, dtype: spaces.Box(low, low + 5, shape, dtype),
    _STARTS,
    _SHAPES,
    st.sampled_from([np.float32, np.float64, np.int16]),
)


def _make_containers(children):
    lists = st.lists(children, min_size=1, max_size=3)
    # The keys are not in alphabetical order.
    return lists.map(spaces.Tuple) | lists.map(lambda parts: spaces.Dict(list(zip("zam", parts, strict=False))))


ACTION_SPACES = st.recursive(DISCRETE_LEAVES | BOX_LEAVES, _make_containers, max_leaves=5)
