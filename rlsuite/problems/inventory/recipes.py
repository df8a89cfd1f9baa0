"""Each inventory problem's network inputs and actions, scaled to its demand, and its PPO settings."""

from typing import NamedTuple

import numpy as np

from rlsuite.core.types import EnvConfig, FlatConfig
from rlsuite.envs.inventory.history import DemandHistory
from rlsuite.envs.inventory.lost_sales import LostSales
from rlsuite.envs.inventory.multi_echelon import MultiEchelon, ObservationLayout
from rlsuite.envs.inventory.newsvendor import FIRST_ORDER, Newsvendor
from rlsuite.models import ModelOptions

GROUP_SIZE = 8
_PPO: FlatConfig = {
    **{"lr": 0.003, "lr_halving_steps": 1_000_000, "grad_clip": 1, "advantage_smoothing": 0.8, "entropy_coeff": 0},
    **{"minibatch_size": 2048, "num_epochs": 2, "group_size": GROUP_SIZE},
}
_BATCH_STEPS = 16_384
_UNUSED = 1e15
"""A `half_range` that hides an entry from the network."""


class Recipe(NamedTuple):
    learner: FlatConfig
    model_options: ModelOptions
    model: str = "mlp"
    head_options: ModelOptions = {}  # noqa: RUF012 (a NamedTuple has no default factory)
    """The options that only `model` has."""
    training_only: EnvConfig = {}  # noqa: RUF012
    notices: tuple[str, ...] = ()


def _make_continuing_settings(lead_time: int) -> FlatConfig:
    """An order's costs begin after the lead time, so the discount must reach well beyond that."""
    return _PPO | {
        "num_envs": 512,
        "train_batch_size": _BATCH_STEPS,
        "gamma": 1 - 0.1 / (lead_time + 1),
        "lambda_": 0.8,
    }


def _make_episodic_settings(period_count: int, lambda_: float) -> FlatConfig:
    num_envs = GROUP_SIZE * max(_BATCH_STEPS // period_count // GROUP_SIZE, 4)
    return _PPO | {"num_envs": num_envs, "train_batch_size": num_envs * period_count, "gamma": 1, "lambda_": lambda_}


def make_lost_sales_recipe(env: LostSales) -> Recipe:
    mean, std, lead_time = env.settings.mean_demand, max(env.settings.demand_std, 1), env.settings.lead_time
    options = {"center": [mean + std, *[mean] * (lead_time - 1)], "half_range": [2 * std] * lead_time}
    head_options = {"initial_action": min(0.8 * mean, env.settings.order_limit / 2), "action_scale": std}
    # An untrained policy can pile up stock without limit, which only a reset removes.
    training_only = {} if "periods" in env.env_config else {"periods": 64 * (lead_time // 2 + 1)}
    return Recipe(_make_continuing_settings(lead_time), options, "ordinal", head_options, training_only)


def make_history_recipe(env: DemandHistory) -> Recipe:
    lead_time, split = env.settings.lead_time, env.settings.split_period
    demands = np.array(env.settings.history[:split]) / env.features[:split, -1]
    mean, std = float(demands.mean()), max(float(demands.std()), 0.1)
    options = {
        "center": [*[mean] * (2 * lead_time + 2), 0],
        "half_range": [*[2 * std] * (2 * lead_time + 2), _UNUSED],
        "action_center": [0.8 * mean],
        "action_half_range": [std],
    }
    season_length = len(env.forecaster.seasonal_factors)
    notice = (
        f"Tuning on the first {split:,} of {len(env.settings.history):,} periods, "
        f"with {f'a cycle of {season_length} periods' if season_length > 1 else 'no cycle'}: lead_time={lead_time} "
        f"penalty={env.settings.penalty:g} holding_cost={env.settings.holding_cost:g}."
    )
    return Recipe(_make_continuing_settings(lead_time), options, notices=(notice,))


def make_multi_echelon_recipe(env: MultiEchelon) -> Recipe:
    settings, layout = env.settings, ObservationLayout.from_settings(env.settings)
    mean = max(settings.estimate_mean_demand(), 1)
    center, half_range = np.zeros(layout.progress.stop), np.full(layout.progress.stop, 2 * mean)
    half_range[layout.stock] = np.maximum(np.divide(settings.I0, 2), 2 * mean)
    # The shipments say all that the requested orders do.
    half_range[layout.orders] = _UNUSED
    center[layout.shipments] = mean / 2
    center[layout.progress], half_range[layout.progress] = 0.5, 0.15
    order_scale = np.minimum(settings.c, mean)
    options = {
        "center": center.tolist(),
        "half_range": half_range.tolist(),
        "action_center": (0.75 * order_scale).tolist(),
        "action_half_range": order_scale.tolist(),
    }
    return Recipe(_make_episodic_settings(settings.periods, lambda_=0.9), options)


def make_newsvendor_recipe(env: Newsvendor) -> Recipe:
    settings = env.settings
    limits = [settings.p_max, settings.p_max / 2, settings.h_max, settings.k_max, settings.mu_max]
    center = np.array([*limits, *[settings.mu_max] * settings.lead_time, 1]) / 2
    half_range = np.maximum(center, 1e-3)
    max_order = min(settings.mu_max, settings.max_order_quantity)
    # Stock expires, so earlier orders matter only through the limit on their sum.
    if max_order * (settings.lead_time + 1) <= settings.max_inventory:
        half_range[FIRST_ORDER:-1] = _UNUSED
    options = {
        "hidden": [32, 32],
        "center": center.tolist(),
        "half_range": half_range.tolist(),
        "action_center": [max_order / 8],
        "action_half_range": [max_order / 4],
    }
    # An order has one reward, a lead time later. The critic's errors would hide more than they remove.
    learner = {"gamma": 1 - 0.5 / (settings.lead_time + 1), "group_size": 2, "grad_clip": None}
    learner |= {"lr": 0.01, "lr_halving_steps": 2_000_000, "num_epochs": 1, "minibatch_size": 4096}
    return Recipe(_make_episodic_settings(settings.step_limit, lambda_=1) | learner, options)
