import torch
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.core.tree import select_rows
from rlsuite.data.returns import NStepWindow, compute_discounted_sums
from rlsuite.data.rollout_buffer import concatenate_batches


def test_discounted_sums_stop_at_episode_end():
    done = torch.tensor([[False], [True], [False]])
    assert compute_discounted_sums(torch.ones(3, 1), done, 0.5).ravel().tolist() == [1.5, 1, 1]


def build_steps(done, start, stop):
    """Step `t` of one environment has observation `t` and reward `t + 1`."""
    times, flags = torch.arange(start, stop)[:, None], torch.tensor(done[start:stop])[:, None]
    columns = {"observations": times, "next_observations": times + 1, "rewards": times + 1.0}
    return columns | {"done": flags, "terminated": flags, "active_mask": torch.ones_like(flags)}


@given(st.lists(st.booleans(), min_size=24, max_size=24), st.integers(2, 5), *[st.sampled_from([1, 2, 3, 6])] * 2)
def test_n_step_transitions_are_independent_of_rollout_length_and_checkpoints(done, length, first_count, second_count):
    window, batches = NStepWindow(length, 0.5), []
    window.allocate_ring(build_steps(done, 0, first_count))
    batches += [window.append_steps(build_steps(done, time, time + first_count)) for time in range(0, 12, first_count)]
    state, window = window.get_state(), NStepWindow(length, 0.5)
    window.set_state(state, second_count)
    batches += [window.append_steps(build_steps(done, t, t + second_count)) for t in range(12, 24, second_count)]
    rows = concatenate_batches(batches)
    assert rows["active_mask"].tolist() == [False] * (length - 1) + [True] * (25 - length)
    for start in range(25 - length):
        end = next((time for time in range(start, start + length) if done[time]), start + length - 1)
        row = select_rows(rows, start + length - 1)
        assert (row["observations"], row["next_observations"]) == (start, end + 1)
        assert row["rewards"] == sum((time + 1) * 0.5 ** (time - start) for time in range(start, end + 1))
        assert row["discounts"] == (0 if done[end] else 0.5**length)
