import numpy as np
import pytest

from rlsuite.envs import make_env
from rlsuite.errors import InputError


def collect_rewards(name, actions, seed=0, **settings):
    env = make_env(f"or_gym:{name}", settings)
    env.reset(seed=seed)
    results = [env.step(np.full(env.action_space.shape, action, env.action_space.dtype)) for action in actions]
    assert results[-1][2]
    return [result[1] for result in results]


def test_portfolio_settings_take_effect():
    settings = {"asset_price_means": [[2, 4]], "asset_price_var": 0, "buy_cost": 0.5, "initial_cash": "50"}
    assert collect_rewards("PortfolioOpt-v0", [10, 0], **settings) == [0, 50 - 10 * 2 * 1.5 + 10 * 4]


def test_portfolio_prices_follow_the_seed():
    first, repeated, other = (collect_rewards("PortfolioOpt-v0", [5, 5], seed, step_limit=2) for seed in (1, 1, 2))
    assert first == repeated != other


def test_network_settings_take_effect():
    settings = {"num_periods": 2, "user_D": [130, 0]}
    lost = collect_rewards("NetworkManagement-v1", [0, 0], **settings)
    backlogged = collect_rewards("NetworkManagement-v1", [0, 0], **settings, backlog=True, alpha=0.5)
    # The retailer has 100 units, and owes the other 30 at 0.1 each.
    assert backlogged == pytest.approx([lost[0], 0.5 * (lost[1] - 3)])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("or_gym:PortfolioOpt-v0", {"step_limit": 11}, "asset_price_means needs"),
        ("or_gym:PortfolioOpt-v0", {"cash": 1}, "'cash'"),
        ("or_gym:NetworkManagement-v0", {"user_D": [1]}, "num_periods=30"),
        ("or_gym:NetworkManagement-v0", {"seed_int": 1}, "use --seed"),
        ("or_gymnasium:NetworkManagement-v0", {"alpha": 0.9}, "use --env or_gym:NetworkManagement-v0"),
    ],
)
def test_setting_without_effect_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        make_env(name, settings)
