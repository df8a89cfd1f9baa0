import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.data.policies import make_random_policy, make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.routing.instance import Layout
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.routing.feasibility import check_routes
from rlsuite.problems.routing.instance import Instance

NAMES = ["RoutingTSP-v0", "RoutingCVRP-v0"]


def make_fixed_env(layout, **env_config):
    env = make_vector_env(NAMES[layout.capacity > 0], 1, {"nodes": len(layout.points), **env_config})
    env.fixed_layout = layout
    return env


@pytest.mark.parametrize("name", NAMES)
@given(st.integers(1, 30), st.integers(2, 7), st.integers(0, 2**32), st.booleans())
def test_any_actions_give_feasible_routes_whose_length_is_minus_the_return(name, nodes, neighbors, seed, is_legal):
    env_config = {"nodes": nodes, "neighbors": neighbors, "clustered_share": 0.5, "varied_share": 0.5}
    env, rng = make_vector_env(name, 4, env_config), np.random.default_rng(seed)
    unmasked_policy = make_rule_policy(lambda _: rng.integers(env.single_action_space.n, size=4))
    results = run_episodes(env, make_random_policy(env.single_action_space, rng) if is_legal else unmasked_policy, seed)
    assert results.lengths.tolist() == [nodes] * 4
    assert not (is_legal and results.illegal_action_count)
    for index, episode_return in enumerate(results.returns):
        instance = Instance.from_layout(env.get_layout(index))
        check_routes(instance, routes := instance.convert_layout_routes(env.get_routes(index)))
        assert instance.compute_length(routes) == pytest.approx(-episode_return, abs=1e-4)


def test_mask_allows_an_exact_fill_and_no_more():
    env = make_fixed_env(Layout(np.array([[0.9, 0], [0.8, 0], [0.7, 0]]), np.array([6, 5, 4]), 10), neighbors=2)
    assert env.reset(seed=0)[0]["action_mask"].tolist() == [[1, 0, 0, 0, 0, 0]]
    observations, rewards, *_ = env.step([0])
    assert (observations["action_mask"].tolist(), rewards[0]) == ([[1, 0, 1, 0, 1, 1]], pytest.approx(-1.8))
    assert env.step([2])[0]["action_mask"].tolist() == [[0, 0, 0, 0, 1, 0]]
    *_, terminated, _, info = env.step([0])
    assert (terminated[0], info["illegal_action"][0], env.get_routes(0)) == (True, True, [[0, 2], [1]])


@pytest.mark.parametrize("capacity", [0, 12])
def test_features_do_not_depend_on_rotation_or_scale(capacity):
    rng = np.random.default_rng(0)
    points, demands = rng.random((30, 2)) - 0.5, rng.integers(1, 5, 30) * (capacity > 0)
    transformed_points = 0.3 * points @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    features = []
    for env in (make_fixed_env(Layout(entry, demands, capacity)) for entry in (points, transformed_points)):
        env.reset(seed=0)
        features.append([env.step([0])[0]["state"] for _ in range(20)])
    assert np.std(features[0]) > 0.3
    np.testing.assert_allclose(*features, atol=5e-3)


@pytest.mark.parametrize("name", NAMES)
def test_group_shares_an_instance_and_not_its_start(name):
    env = make_vector_env(name, 8, {"nodes": 10})
    env.reset(seed=0)
    env.restart_in_groups(4)
    env.step([0] * 8)
    points = [env.get_layout(index).points.tolist() for index in range(8)]
    assert points[0] == points[3] != points[4] == points[7]
    assert len(set(env.node_ids[:4, -1].tolist())) == 4


def test_default_vehicles_are_the_standard_ones():
    env = make_vector_env("RoutingCVRP-v0", 1)
    env.reset(seed=0)
    layout = env.get_layout(0)
    assert (layout.capacity, len(layout.demands), set(layout.demands.tolist())) == (50, 100, set(range(1, 10)))
    with pytest.raises(InputError, match="'capacity'"):
        make_vector_env("RoutingTSP-v0", 1, {"capacity": 50})
