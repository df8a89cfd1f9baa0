import numpy as np
import optree
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.data.replay_buffer import ReplayBuffer


@given(st.integers(1, 9), st.lists(st.integers(1, 12), min_size=1, max_size=6))
def test_newest_rows_are_kept_across_checkpoints(capacity, batch_sizes):
    replay, row_count = ReplayBuffer(capacity), 0
    for batch_size in batch_sizes:
        replay.add_batch({"actions": torch.arange(row_count, row_count + batch_size)})
        state, replay, row_count = replay.get_state(), ReplayBuffer(capacity), row_count + batch_size
        replay.set_state(state)
    indices = replay.sample_indices(400, np.random.default_rng(0))
    assert set(replay.columns["actions"][indices].tolist()) == set(range(row_count)[-capacity:])


def test_columns_are_allocated_once_without_overhead():
    batch = {"actions": torch.zeros(100, dtype=torch.int64), "observations": {"state": torch.zeros(100, 11)}}
    replay, allocations = ReplayBuffer(20_000), set()
    for _ in range(600):
        replay.add_batch(batch)
        tensors = [leaf for leaf in optree.tree_leaves(vars(replay)) if isinstance(leaf, torch.Tensor)]
        allocations |= {(tensor.data_ptr(), tensor.untyped_storage().nbytes()) for tensor in tensors}
    assert sum(byte_count for _, byte_count in allocations) == 20_000 * (8 + 44)
