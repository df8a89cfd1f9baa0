"""The inherited RLlib settings that take effect in our algorithms. Every other one must keep its default."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.policy.policy import PolicySpec

from rlsuite.errors import InputError
from rlsuite.models import AGENT_OPTIONS, MULTI_AGENT_MODEL, resolve_model_name
from rlsuite.models.builder import resolve_options
from rlsuite.settings import validate_name

EVALUATION_SETTINGS = frozenset(
    {
        *("env", "env_config", "seed", "stream_seed", "keep_per_episode_custom_metrics", "log_level"),
        *("num_cpus_per_env_runner", "num_gpus_per_env_runner", "custom_resources_per_env_runner"),
        "extra_python_environs_for_worker",
    }
)
"""What `evaluation_config` may override, in addition to `explore`."""
SETTINGS = EVALUATION_SETTINGS | {
    *("framework_str", "model", "callbacks_class", "env_runner_cls", "num_env_runners", "placement_strategy"),
    *("num_gpus", "num_cpus_for_main_process", "custom_resources_for_main_process", "log_sys_usage"),
    *("extra_python_environs_for_driver", "validate_env_runners_after_construction"),
    *("evaluation_interval", "evaluation_duration", "evaluation_num_env_runners", "evaluation_config"),
    *("evaluation_parallel_to_training", "custom_evaluation_function"),
    *("metrics_num_episodes_for_smoothing", "metrics_episode_collection_timeout_s", "min_time_s_per_iteration"),
    *("min_sample_timesteps_per_iteration", "min_train_timesteps_per_iteration"),
}
MODEL_SETTINGS = frozenset({"custom_model", "custom_model_config", "fcnet_hiddens"})
CALLBACK_HOOKS = (
    *("on_algorithm_init", "on_create_policy", "on_train_result"),
    *("on_evaluate_start", "on_evaluate_end", "on_checkpoint_loaded"),
)

_REMEDIES = {
    ("observation_filter",): "the network scales its inputs; to normalize them otherwise, wrap the environment",
    ("clip_rewards",): "wrap the environment in gymnasium.wrappers.ClipReward",
    ("lr_schedule",): "use lr_halving_steps",
    ("num_envs_per_env_runner",): "use training(num_envs=...)",
    ("batch_mode", "rollout_fragment_length", "train_batch_size", "_train_batch_size_per_learner"): (
        "the sample size is train_batch_size (PPO), episodes_per_update (REINFORCE), or else rollout_length"
    ),
    ("explore", "exploration_config"): "training always explores, and inference is greedy unless given explore=True",
    ("normalize_actions", "clip_actions"): "actions are always scaled and clipped to the action space",
    ("observation_space", "action_space"): "the spaces are read from the environment",
    (
        "policies",
        "policy_mapping_fn",
        "policies_to_train",
    ): "MADDPG and MAPPO hold all agents in one policy; MAPPO has groups",
    ("enable_rl_module_and_learner", "enable_env_runner_and_connector_v2"): "use RLlib's PPO with MaskedRLModule",
    ("use_lstm", "use_attention"): "set custom_model_config memory (gru or lstm) or frame_stack",
    ("post_fcnet_hiddens",): "use fcnet_hiddens",
    ("num_gpus_per_learner",): "use resources(num_gpus=...)",
    ("replay_buffer_config", "buffer_size"): "DQN, MADDPG and SAC have replay_capacity",
    ("critic_lr",): "lr is the critics' learning rate",
    ("q_model_config", "policy_model_config"): "use critic_hidden for the critics, and model for the actor",
    ("num_steps_sampled_before_learning_starts",): "DQN, MADDPG and SAC have learning_starts",
    ("training_intensity",): "DQN, MADDPG and SAC have steps_per_update",
    ("restart_failed_env_runners", "ignore_env_runner_failures"): "use Tune's FailureConfig to retry a failed trial",
    tuple(f"callbacks_{hook}" for hook in CALLBACK_HOOKS): "override the hook in a subclass of RLlibCallback",
}


def is_internal(name: str) -> bool:
    """Whether RLlib or Tune stores `name` in a config for its own use."""
    return name in ("class", "algo_class", "_is_frozen", "worker_index") or name.startswith("__")


def validate_setting_name(name: str, known_names: Collection[str], description: str = "setting") -> None:
    if name not in known_names and (remedy := _get_remedy(name)):
        raise InputError(f"{description} {name} is not supported; {remedy}")
    if name not in known_names:
        validate_name(description, name, known_names)


def find_unsupported(
    values: Mapping[str, object], defaults: Mapping[str, object], supported: Collection[str]
) -> list[str]:
    """Return the names in `values` that are unknown, or unsupported and different from their default."""
    return [
        name
        for name, value in values.items()
        if name not in supported and not is_internal(name)
        if name not in defaults or not _is_equal(name, value, defaults[name])
    ]


def validate_settings(
    values: Mapping[str, object],
    defaults: Mapping[str, object],
    supported: Collection[str],
    description: str = "setting",
) -> None:
    for name in find_unsupported(values, defaults, supported):
        validate_setting_name(name, {*defaults, *supported}, description)
        remedy = _get_remedy(name) or f"remove it, or set it to {defaults[name]!r:.100}"
        raise InputError(f"{description} {name}={values[name]!r:.100} is not supported; {remedy}")


def validate_network(model: Mapping[str, Any], framework: str, algo: str) -> None:
    default_name = MULTI_AGENT_MODEL if algo == "maddpg" else "mlp"
    name, options = model.get("custom_model") or default_name, get_network_options(model)
    if (algo == "maddpg") != (name == MULTI_AGENT_MODEL):
        raise InputError(f"custom_model={name!r} is not supported by this algorithm; remove it to use {default_name}")
    resolve_options(resolve_model_name(framework, str(name)), options)
    for option, setting in AGENT_OPTIONS.items():
        if option in options:
            raise InputError(f"custom_model_config option {option} is not supported; use {setting}")


def get_network_options(model: Mapping[str, Any]) -> dict[str, Any]:
    """Return `custom_model_config`, with `fcnet_hiddens` as its `hidden`."""
    options, sizes = dict(model.get("custom_model_config") or {}), model.get("fcnet_hiddens")
    if sizes is None:
        return options
    if not isinstance(sizes, list | tuple) or not all(
        isinstance(size, int | np.integer) and size > 0 for size in sizes
    ):
        raise InputError(f"fcnet_hiddens={sizes!r} must be a list of positive integers")
    if list(options.setdefault("hidden", sizes)) != list(sizes):
        raise InputError(f"fcnet_hiddens={sizes} conflicts with custom_model_config hidden={options['hidden']}")
    return options


def find_unsupported_hooks(callbacks_class: Any) -> list[str]:
    """Return the hooks that `callbacks_class` overrides and that our algorithms never call."""
    if not callable(callbacks_class):
        raise InputError(f"callbacks_class={callbacks_class!r} must be one subclass of RLlibCallback")
    # RLlib also accepts a function that returns an instance.
    subclass = callbacks_class if isinstance(callbacks_class, type) else type(callbacks_class())
    hooks = {name: hook for name, hook in vars(RLlibCallback).items() if name.startswith("on_")}
    return [
        name for name, hook in hooks.items() if name not in CALLBACK_HOOKS and getattr(subclass, name, hook) != hook
    ]


def _get_remedy(name: str) -> str | None:
    return next((remedy for names, remedy in _REMEDIES.items() if name in names), None)


def _is_equal(name: str, value: Any, default: Any) -> bool:
    if name == "policies" and isinstance(value, dict):
        # Serialization turns each `PolicySpec` into a tuple.
        value = {key: PolicySpec(*spec) if isinstance(spec, tuple | list) else spec for key, spec in value.items()}
    return (value == default) is True or (value == default) is np.True_
