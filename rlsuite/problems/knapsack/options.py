"""Resolves a user's flags and `env.KEY` settings into one knapsack instance."""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from pydantic import Field

from rlsuite.core.amounts import Amount
from rlsuite.core.types import EnvConfig
from rlsuite.envs.knapsack.instance import Instance, Variant
from rlsuite.envs.knapsack.settings import KnapsackSettings, make_env_config
from rlsuite.errors import InputError
from rlsuite.problems.knapsack.items_file import read_items
from rlsuite.problems.tables.reader import TableSettings

WORKED_EXAMPLE = {"item_weights": [1, 12, 2, 1, 4], "item_values": [2, 4, 2, 1, 10], "max_weight": 15}
MAX_TRAINING_ITEMS = 10_000
MAX_TRAINING_EPISODE_STEPS = 10_000
_ITEM_SETTINGS = ("N", "item_weights", "item_values", "seed", "randomize_params_on_reset")


class ItemsSettings(TableSettings):
    """The flags of every command that reads an items file."""

    capacity: Amount | None = Field(None, description="the maximum total weight; a benchmark file includes its own")
    variant: Variant | None = Field(None, description="copies of each item: one, up to its limit, or any number")


def resolve_instance(
    flags: ItemsSettings, items_path: Path | None, env_config: EnvConfig
) -> tuple[Instance, KnapsackSettings]:
    """Return the instance in `items_path`, or in `env_config`, or else the worked example, and its settings."""
    user_settings, capacity = KnapsackSettings.from_mapping(env_config, "environment setting"), flags.capacity
    if "max_weight" in env_config:
        if capacity is not None:
            raise InputError("--capacity and env.max_weight both give the capacity: drop one")
        capacity = user_settings.max_weight
    if items_path:
        if conflicts := [name for name in (*_ITEM_SETTINGS, "item_limits") if name in env_config]:
            raise InputError(f"--items and env.{conflicts[0]} both describe the items: drop one")
        instance = read_items(items_path, capacity, flags.variant, flags.decimal)
        return instance, KnapsackSettings.from_mapping(env_config | make_env_config(instance))
    if not any(name in env_config for name in _ITEM_SETTINGS):
        env_config = WORKED_EXAMPLE | env_config
    if capacity is not None:
        env_config = env_config | {"max_weight": capacity}
    settings = KnapsackSettings.from_mapping(env_config)
    default_variant: Variant = "bounded" if settings.item_limits else "unbounded"
    return settings.make_instance(flags.variant or default_variant), settings


def validate_training_size(instance: Instance, settings: KnapsackSettings) -> None:
    """Raise `InputError` if `instance` has too many items, or too long an episode, to train on."""
    item_count = len(instance.weights)
    if item_count > MAX_TRAINING_ITEMS:
        raise InputError(f"there are {item_count:,} items, and training takes {MAX_TRAINING_ITEMS:,} at most")
    if settings.randomize_params_on_reset and not settings.item_weights:
        # The longest episode then has the smallest weights that can be drawn.
        instance = replace(instance, weights=[Decimal(1)] * item_count)
    if (step_count := instance.compute_max_episode_steps()) > MAX_TRAINING_EPISODE_STEPS:
        raise InputError(
            f"an episode could pack {step_count:,} copies one by one, and training takes "
            f"{MAX_TRAINING_EPISODE_STEPS:,} at most: lower the capacity, or bundle the lightest items"
        )
