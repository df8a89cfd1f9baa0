import numpy as np
import optree
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rlsuite.errors import InputError
from rlsuite.storage.state_file import read_state, write_state

DTYPES = st.sampled_from([bool, np.int8, np.uint8, np.int16, np.int32, np.int64, np.uint64, np.float32, np.float64])
ARRAYS = arrays(DTYPES, array_shapes(min_dims=0, min_side=0))
# The state of NumPy's generator has 128-bit integers.
SCALARS = st.none() | st.booleans() | st.integers(-(2**128), 2**128) | st.floats() | st.text()
NODES = st.recursive(
    SCALARS | ARRAYS | ARRAYS.map(np.transpose) | ARRAYS.map(np.flip).map(np.asarray),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=8,
)


def describe_leaf(leaf):
    return (leaf.dtype, leaf.shape, leaf.tobytes()) if isinstance(leaf, np.ndarray) else repr(leaf)


@given(state=st.dictionaries(st.text(), NODES, max_size=4))
def test_round_trip_preserves_structure_dtypes_and_values(tmp_path_factory, state):
    write_state(path := tmp_path_factory.getbasetemp() / "state.safetensors", state)
    assert optree.tree_map(describe_leaf, read_state(path)) == optree.tree_map(describe_leaf, state)


@pytest.mark.parametrize("value", [object(), {1, 2}, np.array([None])], ids=["object", "set", "object array"])
def test_value_that_is_not_plain_data_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="plain data"):
        write_state(tmp_path / "state.safetensors", {"value": value})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("fault", ["truncated", "no metadata", "missing tensor"])
def test_damaged_file_raises_input_error(tmp_path, fault):
    write_state(path := tmp_path / "state.safetensors", {"weights": np.ones(100)})
    contents = {
        "truncated": path.read_bytes()[:-1],
        "no metadata": safetensors.numpy.save({"0": np.ones(1)}),
        "missing tensor": safetensors.numpy.save({"1": np.ones(1)}, {"structure": '{"weights": {"__array__": "0"}}'}),
    }
    path.write_bytes(contents[fault])
    with pytest.raises(InputError, match=r"cannot read .*state\.safetensors"):
        read_state(path)
