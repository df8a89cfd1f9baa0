import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.snake import rules

LEFT, FORWARD, RIGHT = range(3)
HEADING_VECTORS = [(0, -1), (1, 0), (0, 1), (-1, 0)]


def make_reset_env(num_envs=1, seed=0, food=None, **settings):
    env = make_vector_env("Snake-v0", num_envs, settings)
    env.reset(seed=seed)
    if food:
        set_food_position(env, food)
    return env


def set_food_position(env, position):
    env.games[:, rules.FOOD] = (position[1] + 1) * env.stride + position[0] + 1


def apply_actions(env, *actions):
    """Apply `actions` in turn, and return the last step's reward, terminated, truncated and info."""
    for action in actions:
        _, reward, terminated, truncated, info = env.step([action])
    return reward[0], terminated[0], truncated[0], {key: array[0] for key, array in info.items()}


def test_initial_length_is_3_and_food_adds_reward_score_and_length():
    env = make_reset_env(food=(16, 11))
    assert env.get_body_positions(0) == [(14, 12), (15, 12), (16, 12)]
    reward, terminated, _, info = apply_actions(env, LEFT)
    assert (reward, terminated, info["score"], len(env.get_body_positions(0))) == (10, False, 1, 4)


def test_wall_collision_terminates_with_penalty():
    env = make_reset_env(food=(0, 0))
    assert apply_actions(env, *[FORWARD] * 15)[:2] == (0, False)
    reward, terminated, _, info = apply_actions(env, FORWARD)
    assert (reward, terminated, info["hit_wall"]) == (-10, True, True)


@pytest.mark.parametrize(("food_count", "collides"), [(1, False), (2, True)])
def test_body_collision_excludes_the_vacated_tail_cell(food_count, collides):
    env = make_reset_env()
    for index in range(food_count):
        set_food_position(env, (17 + index, 12))
        apply_actions(env, FORWARD)
    set_food_position(env, (0, 0))
    assert apply_actions(env, RIGHT, RIGHT, RIGHT)[3]["hit_body"] == collides


@pytest.mark.parametrize(("settings", "timeout"), [({}, 64), ({"starve_per_length": 5}, 15)])
def test_starvation_truncates_with_starve_penalty(settings, timeout):
    env = make_reset_env(food=(0, 0), width=8, height=8, starve_penalty=-3, **settings)
    assert apply_actions(env, *[RIGHT] * (timeout - 1))[:3] == (0, False, False)
    reward, terminated, truncated, info = apply_actions(env, RIGHT)
    assert (reward, terminated, truncated, info["starved"]) == (-3, False, True, True)


def test_full_board_terminates_as_win():
    env, done = make_reset_env(width=4, height=4), False
    cycle = [(0, 2), (1, 2), (2, 2), (2, 1), (1, 1), (0, 1), (0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (3, 2), (3, 3)]
    cycle += [(2, 3), (1, 3), (0, 3)]
    while not done:
        head = env.get_body_positions(0)[-1]
        heading = HEADING_VECTORS.index(tuple(np.subtract(cycle[(cycle.index(head) + 1) % 16], head)))
        reward, done, starved, info = apply_actions(env, (heading - env.games[0, rules.HEADING] + 1) % 4)
        assert not starved
    assert (reward, info["won"], info["score"]) == (10, True, 13)


def test_classic_observation_values():
    env = make_reset_env(width=3, height=3, observation="classic", food=(0, 0))
    assert env.observe()[0].tolist() == [0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1]


def test_relative_observation_is_rotation_invariant():
    east, north = (
        make_reset_env(observation="relative", food=(20, 15)),
        make_reset_env(observation="relative", food=(19, 7)),
    )
    apply_actions(north, LEFT)
    assert east.observe().tolist() == north.observe().tolist() == [[0, 0, 0, 0, 1, 1, 0]]


@given(st.integers(0, 2**32), st.integers(3, 7), st.integers(3, 6))
def test_spatial_observation_matches_scipy_region_labels(seed, width, height):
    env, rng = make_reset_env(seed=seed, width=width, height=height), np.random.default_rng(seed)
    for _ in range(80):
        observation, body, food = env.observe()[0], env.get_body_positions(0), env.get_food_position(0)
        assert len(set(body)) == len(body)
        assert food not in body
        assert (np.abs(np.diff(body, axis=0)).sum(1) == 1).all()
        free = np.pad(np.ones((width, height), bool), ((0, 1), (0, 1)))
        free[tuple(np.transpose(body[1:]))] = False
        regions, _ = ndimage.label(free)
        for action in range(3):
            region = regions[tuple(np.add(body[-1], HEADING_VECTORS[(env.games[0, rules.HEADING] + action - 1) % 4]))]
            assert observation[action] == (region == 0)
            expected = [(regions == region).sum() / free.sum(), regions[body[0]] == region, regions[food] == region]
            assert observation[13 + 8 * action + np.array([3, 5, 7])] == pytest.approx(
                np.array(expected) * bool(region)
            )
        _, terminated, truncated, _ = apply_actions(
            env, (rng.random(3) + observation[3:6] - 3 * observation[:3]).argmax()
        )
        if terminated or truncated:
            env.reset()


def test_curriculum_advances_with_score_except_in_rehearsal_envs():
    env, board_sizes = make_reset_env(num_envs=2, curriculum=True, rehearsal=0.5), []
    for _ in range(5):
        board_sizes.append(env.games[:, [rules.WIDTH, rules.HEIGHT]].tolist())
        env.games[1, rules.LENGTH] = 3 + sum(board_sizes[-1][1])
        env.step([FORWARD, FORWARD])
        env.reset()
    assert [second for _, second in board_sizes] == [[10, 8], [16, 12], [20, 16], [32, 24], [32, 24]]
    assert all(first == [10, 8] for first, _ in board_sizes)


@pytest.mark.parametrize("size", [3, 20])
def test_prefill_states_are_valid_and_often_adjacent_to_food_and_walls(size):
    env = make_reset_env(num_envs=400, width=size, height=size, observation="classic")
    env.reset_to_prefill_states()
    bodies, foods = (
        np.array([env.get_body_positions(index) for index in range(400)]),
        [env.get_food_position(index) for index in range(400)],
    )
    assert 0 <= bodies.min() <= bodies.max() < size
    assert (np.abs(bodies[:, -1] - foods).sum(1) == 1).mean() > 0.4
    assert env.observe()[:, :3].any(1).mean() > 0.4


def test_rendered_food_position():
    image = make_reset_env(food=(31, 0)).render_frame(0)
    rows, columns = np.nonzero((image[..., 0] > 200) & (image[..., 1] < 100))
    assert (image.dtype, rows.max() < 30, columns.min() > 620) == (np.uint8, True, True)


def test_grid_shows_the_walls_the_ordered_body_and_the_food():
    env = make_vector_env("Snake-v0", 8, {"observation": "grid", "width": 5, "height": 4})
    collector = RolloutCollector(env, seed=0)
    for step in collector.collect_steps(make_random_policy(env.single_action_space, np.random.default_rng(0)), 30):
        assert env.observation_space.contains(step.next_observations)
        for index, image in enumerate(collector.observations):
            board, body = image[1:-1, 1:-1].transpose(2, 1, 0), env.get_body_positions(index)
            assert (image[:, :, 0] == 255).sum() == 6 * 7 - 4 * 5 + 1
            assert np.count_nonzero(board[0]) == len(body)
            assert (np.diff([int(board[0][position]) for position in body]) > 0).all()
            positions = [list(map(tuple, np.argwhere(channel))) for channel in board[1:]]
            assert positions == [[body[-1]], [body[-2]], [env.get_food_position(index)]]
