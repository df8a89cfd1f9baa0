import numpy as np
import pytest
import torch
from fake_envs import BrightSide, BrightSideWithSwitch, LargestRow
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from learner_helpers import make_backend, make_learner, train_and_score

from rlsuite.core.tree import map_tree
from rlsuite.errors import InputError
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.layout import select_model
from rlsuite.models.scaling import derive_scaling_options


def make_table_space(row_count, column_count=3, **other_entries):
    table = spaces.Box(-1, 1, (row_count, column_count))
    state = spaces.Dict(table=table, **other_entries) if other_entries else table
    return spaces.Dict(state=state, action_mask=spaces.Box(0, 1, (row_count,), np.int8))


KEYED_SPACE = make_table_space(6, clock=spaces.Box(0, 1, (2,)), machines=spaces.Box(0, 1, (4, 2)))
ATTENTION = make_backend(NetworkSpec(KEYED_SPACE, spaces.Discrete(6), "attention", {"layers": 2}), 0.15)


@given(row_count=st.sampled_from([1, 2, 6, 30, 70]), machine_count=st.integers(1, 5), seed=st.integers(0, 99))
def test_attention_is_equivariant_in_the_rows_at_any_size(row_count, machine_count, seed):
    generator = torch.Generator().manual_seed(seed)
    shapes = {"table": (3, row_count, 3), "clock": (3, 2), "machines": (3, machine_count, 2)}
    state = {key: torch.rand(shape, generator=generator) for key, shape in shapes.items()}
    mask, order = torch.randint(2, (3, row_count), generator=generator), torch.randperm(row_count, generator=generator)
    observations = {"state": state, "action_mask": mask}
    reordered = state | {"table": state["table"][:, order], "machines": state["machines"].flip(1)}
    expected, output = map(
        ATTENTION.compute_outputs, (observations, {"state": reordered, "action_mask": mask[:, order]})
    )
    torch.testing.assert_close((output.outputs, output.values), (expected.outputs[:, order], expected.values))
    alone = ATTENTION.compute_outputs(map_tree(lambda tensor: tensor[:1], observations))
    torch.testing.assert_close(alone.outputs, expected.outputs[:1])
    assert row_count == 1 or expected.outputs.std(1).min() > 0


@pytest.mark.parametrize(
    ("create_env", "model", "algo", "settings"),
    [
        (LargestRow, "attention", "ppo", {"train_batch_size": 128, "minibatch_size": 64}),
        (LargestRow, "attention", "dqn", {"learning_starts": 0, "steps_per_update": 8, "train_batch_size": 64}),
        (BrightSide, "cnn", "dqn", {"learning_starts": 0, "steps_per_update": 16, "train_batch_size": 32}),
        (BrightSideWithSwitch, "cnn", "ppo", {"train_batch_size": 256, "minibatch_size": 128, "num_epochs": 2}),
    ],
)
def test_encoder_learns(create_env, model, algo, settings):
    learner, collector = make_learner(create_env, algo, model=model, lr=0.003, **settings)
    assert train_and_score(learner, collector, 0) < 0.6
    assert train_and_score(learner, collector, 35) > 0.8


def test_rollout_keeps_an_image_as_uint8_beside_other_keys():
    learner, collector = make_learner(BrightSideWithSwitch, "ppo", model="cnn", train_batch_size=64)
    assert learner.sample(collector)["observations"]["state"]["image"].dtype == torch.uint8


def test_cnn_gives_equal_outputs_for_either_position_of_the_channels():
    images, outputs = torch.randint(256, (2, 4, 20, 30, 3), dtype=torch.uint8), []
    for batch in (images, images.permute(0, 1, 4, 2, 3)):
        space = spaces.Box(0, 255, batch.shape[2:], np.uint8)
        backend = make_backend(NetworkSpec(space, spaces.Discrete(2), "cnn", {"frame_stack": 4}))
        outputs.append(backend.compute_outputs(batch).outputs)
    torch.testing.assert_close(*outputs)


@pytest.mark.parametrize("shape", [(84, 84), (210, 160, 3), (2, 5, 5), (6, 7), (1, 9, 2)])
def test_cnn_fits_its_layers_to_the_image(shape):
    backend = make_backend(NetworkSpec(spaces.Box(0, 1, shape), spaces.Discrete(3), "cnn"))
    assert backend.compute_outputs(torch.rand(2, *shape)).outputs.shape == (2, 3)


@pytest.mark.parametrize(
    ("space", "action_count", "expected"),
    [
        (make_table_space(10, 4), 10, "attention"),
        (KEYED_SPACE, 6, "attention"),
        (make_table_space(4, 4), 4, "mlp"),
        (spaces.Box(-1, 1, (5, 7)), 5, "mlp"),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), 7, "cnn"),
        (spaces.Box(0, 255, (84, 84), np.uint8), 4, "cnn"),
        (spaces.Box(0, 1, (3, 3, 2)), 9, "mlp"),
        (spaces.Box(0, 1, (4,)), 4, "mlp"),
    ],
)
def test_model_is_selected_from_the_spaces(space, action_count, expected):
    assert select_model(space, spaces.Discrete(action_count))[0] == expected


def test_all_rows_share_the_scale_of_their_column():
    options, moments = {"center": [0, 10, 0, 12], "half_range": [1, 2, 5, 2]}, np.ones((2, 4))
    derived = derive_scaling_options(make_table_space(2, 2), "attention", options, moments, has_memory=False)
    assert derived == {"center": {"state": [0, 11]}, "half_range": {"state": [5, 3]}}


def test_image_channels_are_standardized_within_a_limit():
    means, stds = np.zeros((2, 6, 6, 3))
    means[:3, :, 0], stds[:, :, 1], means[:, :, 2] = 100, 1, 7
    space = spaces.Box(0, 240, (6, 6, 3), np.uint8)
    derived = derive_scaling_options(space, "cnn", {}, (means.ravel(), stds.ravel()), has_memory=False)
    assert derived == {"center": {"state": [50, 0, 7]}, "half_range": {"state": [100, 30, 240]}}


def test_only_memory_magnifies_a_vector():
    space, moments = spaces.Box(-4, 4, (3,)), (np.zeros(3), np.array([1, 0.01, 0]))
    assert derive_scaling_options(space, "mlp", {}, moments, has_memory=False) == {}
    assert derive_scaling_options(space, "mlp", {}, moments, has_memory=True) == {"half_range": [2, 0.5, 4]}


def test_table_that_matches_the_action_count_by_chance_is_explained_and_can_be_excluded():
    space, observations = make_table_space(4, machines=spaces.Box(0, 1, (4, 2))), {"action_mask": torch.ones(1, 9)}
    observations["state"] = {"table": torch.rand(1, 9, 3), "machines": torch.rand(1, 4, 2)}
    with pytest.raises(InputError, match=r"model\.row_keys"):
        make_backend(NetworkSpec(space, spaces.Discrete(4), "attention")).compute_outputs(observations)
    backend = make_backend(NetworkSpec(space, spaces.Discrete(4), "attention", {"row_keys": "table"}))
    assert backend.compute_outputs(observations).outputs.shape == (1, 9)
