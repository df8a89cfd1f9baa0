import numpy as np
import torch
from fake_envs import BrightSide
from hypothesis import given, settings
from hypothesis import strategies as st
from learner_helpers import make_learner

from rlsuite.core.tree import select_rows
from rlsuite.data.replay_buffer import ReplayBuffer, gather_transitions
from rlsuite.data.rollout_buffer import concatenate_batches


def sample_transitions(frame_count, n_step, length, iteration_count):
    options = {"model": "cnn", "model_options": {"frame_stack": frame_count}, "n_step": n_step, "num_envs": 4}
    learner, collector = make_learner(lambda: BrightSide(length), "dqn", **options)
    return [learner.sample(collector) for _ in range(iteration_count)]


def read_all_rows(replay):
    return gather_transitions(replay.columns, replay.frames, torch.arange(len(replay)))


@settings(max_examples=15)
@given(frame_count=st.integers(1, 4), n_step=st.integers(1, 3), length=st.integers(1, 6), capacity=st.integers(1, 50))
def test_replay_returns_the_images_that_were_added(frame_count, n_step, length, capacity):
    batches, replay = sample_transitions(frame_count, n_step, length, 20), ReplayBuffer(capacity, "cpu", frame_count)
    for batch in batches:
        replay.add_batch(batch)
    expected = select_rows(concatenate_batches(batches), np.roll(np.arange(80 - capacity, 80), 80 % capacity))
    torch.testing.assert_close(read_all_rows(replay), expected)

    restored = ReplayBuffer(capacity, "cpu", frame_count)
    for _ in range(2):
        restored.set_state(replay.get_state())
        torch.testing.assert_close(read_all_rows(restored), expected)


def test_each_frame_is_stored_once_and_released_with_its_last_transition():
    replay = ReplayBuffer(200, "cpu", frame_count=4)
    for batch in sample_transitions(frame_count=4, n_step=3, length=50, iteration_count=250):
        replay.add_batch(batch)
    (frames,) = replay.get_state()["frames"].values()
    assert frames.dtype == np.uint8
    # Each of the 4 environments adds a final frame, and the edges of its oldest stack and its newest n steps.
    assert 200 < len(frames) <= 200 + 4 * (2 + 4 + 3)


def test_checkpoint_with_whole_images_in_its_columns_is_restored():
    batch, replay = concatenate_batches(sample_transitions(1, 1, 5, 10)), ReplayBuffer(100)
    replay.set_state({"columns": {name: column.numpy() for name, column in batch.items()}, "added_count": 40})
    torch.testing.assert_close(read_all_rows(replay), batch)
