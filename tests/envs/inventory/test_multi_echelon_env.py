import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from or_gym.envs.supply_chain import inventory_management as or_gym

from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.inventory.multi_echelon import ObservationLayout
from rlsuite.errors import InputError

REFERENCE_CLASSES = {
    "InvManagement-v0": or_gym.InvManagementBacklogEnv,
    "InvManagement-v1": or_gym.InvManagementLostSalesEnv,
}


@st.composite
def chain_configs(draw):
    stage_count = draw(st.integers(1, 4))

    def draw_list(elements, extra_count=0):
        return draw(st.lists(elements, min_size=stage_count + extra_count, max_size=stage_count + extra_count))

    costs = st.floats(0, 3)
    return {
        **{"periods": 12, "alpha": draw(st.floats(0.5, 1)), "p": draw(st.integers(0, 9))},
        **{"I0": draw_list(st.integers(0, 90)), "c": draw_list(st.integers(1, 60)), "L": draw_list(st.integers(0, 4))},
        **{"r": draw_list(costs, 1), "k": draw_list(costs, 1), "h": draw_list(costs)},
    }


@pytest.mark.parametrize("name", REFERENCE_CLASSES)
@given(config=chain_configs().filter(lambda config: any(config["L"])), seed=st.integers(0, 2**32))
@example(config={}, seed=0)
def test_steps_match_or_gym(name, config, seed):
    env, rng = make_env(name, config), np.random.default_rng(seed)
    observation, _ = env.reset(seed=seed)
    layout = ObservationLayout.from_settings(env.batch.settings)
    with pytest.MonkeyPatch.context() as patch:
        # or-gym uses a name that NumPy 2 has removed.
        patch.setattr(np, "Inf", np.inf, raising=False)
        reference = REFERENCE_CLASSES[name](**config, dist=5, user_D=env.batch.demands[0].astype(float))
        np.testing.assert_array_equal(observation[: layout.orders.stop], reference.reset())
        np.testing.assert_array_equal(env.action_space.high, reference.action_space.high)
        for period in range(reference.num_periods):
            action = rng.random(env.action_space.shape) * env.action_space.high * rng.choice([0.3, 1])
            observation, reward, terminated, truncated, _ = env.step(action)
            expected_observation, expected_reward, expected_done, _ = reference.step(action)
            np.testing.assert_array_equal(observation[: layout.orders.stop], expected_observation)
            np.testing.assert_array_equal(observation[layout.backlog], reference.B[period])
            pipelines = np.split(observation[layout.shipments], np.cumsum(reference.lead_time)[:-1])
            assert [pipeline.sum() for pipeline in pipelines] == reference.T[period + 1].tolist()
            assert reward == pytest.approx(expected_reward, abs=1e-6)
            assert (terminated, truncated) == (expected_done, False)
            assert observation[-1] == pytest.approx((period + 1) / reference.num_periods)


def test_chain_without_lead_times_sells_a_shipment_at_once():
    config = {"I0": [0], "c": [9], "L": [0], "h": [0.25], "r": [1, 0.5], "k": [1, 1], "periods": 1}
    env = make_env("InvManagement-v1", config, dist=5, user_D=[4])
    env.reset(seed=0)
    assert env.step([6])[1] == 4 * 2 - 6 * 0.5 - 2 * 0.25


@pytest.mark.parametrize(
    ("dist", "parameters", "mean"),
    [(1, {"mu": "7"}, 7), (2, {"n": 10, "p": 0.3}, 3), (3, {"low": 2, "high": 5}, 3), (4, {"p": 0.25}, 4)],
)
def test_demand_follows_its_distribution(dist, parameters, mean):
    env = make_vector_env("InvManagement-v1", 500, {"dist": dist, "dist_param": parameters})
    env.reset(seed=0)
    assert env.demands.mean() == pytest.approx(mean, rel=0.03)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"L": "1,2"}, "env.L has 2 entries"),
        ({"dist": 2}, "keys n, p"),
        ({"dist": 4, "dist_param": {"p": 2}}, "dist_param"),
        ({"user_D": [1] * 30}, "set env.dist=5"),
        ({"dist": 5, "user_D": [1, 2]}, "2 demands"),
    ],
)
def test_inconsistent_settings_are_refused(config, message):
    with pytest.raises(InputError, match=message):
        make_vector_env("InvManagement-v0", 1, config)
