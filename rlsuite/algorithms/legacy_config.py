"""Loads the config of a 0.1.0 checkpoint, which may hold settings that were ignored and are now refused."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback

from rlsuite.algorithms import supported_settings as rules
from rlsuite.storage.migration import upgrade_env_config, upgrade_model_options


def upgrade_state(state: Mapping[str, Any], config: Any) -> dict[str, Any]:
    """Return `state` without the settings that had no effect on its training. `config` is of the target class."""
    defaults, supported = config.get_defaults(), config.get_supported_settings()
    old_defaults = vars(AlgorithmConfig())
    dropped_names: list[str] = []

    def select_settings(values: Mapping[str, Any], names: Collection[str], *baselines: Any) -> dict[str, Any]:
        changed = [set(rules.find_unsupported(values, baseline, names)) for baseline in baselines]
        dropped_names.extend(set.intersection(*changed) - {"simple_optimizer"})
        return {name: value for name, value in values.items() if name in names}

    upgraded = select_settings(state, {*supported, "class"}, defaults, old_defaults)
    upgraded["env_config"] = upgrade_env_config(state["env"], state["env_config"])
    # `fcnet_hiddens` was ignored too, so the stored weights do not have its shape.
    model_names = {"custom_model_config"} if config.algo == "maddpg" else {"custom_model_config", "custom_model"}
    model_defaults = defaults["model"] | {"custom_model": "actors"}
    model = select_settings(state["model"], model_names, model_defaults, old_defaults["model"])
    options = model.get("custom_model_config") or {}
    model["custom_model_config"] = upgrade_model_options(
        select_settings(options, options.keys() - {"head", "shared"}, {})
    )
    upgraded["model"] = defaults["model"] | model

    has_workers = state["evaluation_interval"] or state["evaluation_num_env_runners"]
    overrides = dict(state["evaluation_config"] or {})
    names = {*rules.EVALUATION_SETTINGS, "explore"} if has_workers else ()
    upgraded["evaluation_config"] = {"explore": False} | select_settings(overrides, names, {"explore": False})
    if state["evaluation_duration_unit"] != "episodes" or state["evaluation_duration"] == "auto":
        del upgraded["evaluation_duration"]

    callbacks_class = state["callbacks_class"]
    if hooks := rules.find_unsupported_hooks(callbacks_class):
        dropped_names.extend(hooks)
        base_hooks = {hook: getattr(RLlibCallback, hook) for hook in hooks}
        is_class = isinstance(callbacks_class, type)
        upgraded["callbacks_class"] = type("Callbacks", (callbacks_class,), base_hooks) if is_class else RLlibCallback
    if dropped_names:
        logging.getLogger(__name__).warning("Ignoring unsupported checkpoint settings: %s", sorted(dropped_names))
    return upgraded
