"""Opens format 1, which version 0.1.0 wrote, by converting it in memory. No other module knows its layout."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlsuite.core.types import ArrayTree, EnvConfig, FlatConfig, State, Weights
from rlsuite.storage.records import PolicyRecord, Record, RunManifest, RunSummary, TrialManifest

RLLIB_MODULES = ("ppo", "dqn", "maddpg", "reinforce_rllib")
"""The submodules of `rlsuite.algorithms` that format 1 pickles name, and `Algorithm.from_checkpoint` imports."""

_FEATURE_NAMES = {
    "rlsuite.models.knapsack_features:InstanceFeatures": "knapsack_instance",
    "rlsuite.models.machine_features:MachineFeatures": "machines",
}
# Format 1 stored only the options that differed from these.
_DEFAULT_OPTIONS: dict[str, FlatConfig] = {
    "mlp": {"hidden": [64, 64]},
    "kp_mask": {"hidden": [64, 64], "embedding_size": 32},
    "item_scorer": {"features": "knapsack_instance", "hidden": [32, 16], "offsets": False, "feature_gain": 10.0},
    "legal_item_scorer": {"hidden": [64, 48]},
    "actors": {"hidden": [64, 64]},
}
_WEIGHT_NAMES = {
    r"(scale|center)": r"encoder.normalizer.\1",
    r"log_deviations": r"actor.log_std",
    r"(embeddings|offsets|items\..+|intent\..+)": r"actor.\1",
    r"(\d+)\.(weight|bias)_(\d+)": r"\1.layers.\3.\2",
    r"(\d+)\.mean": r"\1.normalizer.center",
    r"(\d+)\.scale": r"\1.normalizer.scale",
    r"registered\.(\d+)\.(weight|bias)_(\d+)": r"critics.\1.\3.\2",
}
_COLUMN_NAMES = {"obs": "observations", "next_obs": "next_observations", "teams": "groups"}
_ALLOWED_GLOBALS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


def upgrade_record(record_class: type[Record], content: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON `content` of a format 1 file as the fields of `record_class`."""
    if record_class is RunManifest:
        return content | {key: _drop_ignored_settings(content[key]) for key in ("given", "settings")}
    if record_class is RunSummary:
        # Ranking by the test score keeps a finished run's best trial the one that it has always been.
        trials = [
            {"validation_score": trial["score"], **trial, "settings": _drop_ignored_settings(trial["settings"])}
            for trial in content["trials"]
        ]
        return content | {"trials": trials}
    if record_class is PolicyRecord:
        options = _DEFAULT_OPTIONS[content["model"].removesuffix("_tf")] | upgrade_model_options(content["options"])
        return content | {"options": options, "env_config": upgrade_env_config(content["env"], content["env_config"])}
    if record_class is TrialManifest:
        settings = _drop_ignored_settings(content["settings"])
        return content | {"config": {"experiment": content["experiment"], "settings": settings, "task": None}}
    return content


def upgrade_env_config(env: object, env_config: Mapping[str, object]) -> EnvConfig:
    """Return `env_config` without the settings that had no effect on `env`."""
    return {name: value for name, value in env_config.items() if not _was_ignored(env, f"env.{name}")}


def _was_ignored(env: object, name: str) -> bool:
    """or-gymnasium and or-gym's PortfolioOpt discarded their settings, which are refused or applied today."""
    is_discarding = str(env).startswith(("or_gymnasium:", "or_gym:PortfolioOpt"))
    return is_discarding and name.startswith("env.") and name != "env.max_episode_steps"


def _drop_ignored_settings(settings: FlatConfig) -> FlatConfig:
    return {name: value for name, value in settings.items() if not _was_ignored(settings.get("env"), name)}


def upgrade_model_options(options: Mapping[str, Any]) -> FlatConfig:
    upgraded = {"half_range" if name == "reach" else name: value for name, value in options.items()}
    if "features" in upgraded:
        upgraded["features"] = _FEATURE_NAMES.get(upgraded["features"], upgraded["features"])
    return upgraded


def upgrade_weights(weights: Weights) -> Weights:
    """Return `weights` under today's names, in the same order. Today's names are left unchanged."""
    upgraded = {}
    for name, array in weights.items():
        if name.startswith("items.") and "intent.0.weight" not in weights:
            name = f"actor.{name.removeprefix('items.')}"
        matches = ((re.fullmatch(pattern, name), template) for pattern, template in _WEIGHT_NAMES.items())
        upgraded[next((match.expand(template) for match, template in matches if match), name)] = array
    if "scale" in weights:
        # These weights were trained on uncentred states.
        upgraded.setdefault("encoder.normalizer.center", 0 * weights["scale"])
    return upgraded


def upgrade_state_dict(_module: object, state_dict: Weights, prefix: str, *_: object) -> None:
    """`upgrade_weights` as a pre-hook of torch's `load_state_dict`."""
    weights = {name.removeprefix(prefix): state_dict.pop(name) for name in list(state_dict) if name.startswith(prefix)}
    state_dict.update({prefix + name: tensor for name, tensor in upgrade_weights(weights).items()})


def upgrade_policy_state(policy_state: State) -> State:
    """Return the `inference` and `training` states of a learner, from the state of its RLlib policy."""
    shared, private = policy_state["weights"], policy_state["private"]
    inference = {"weights": upgrade_weights(shared["network"]), "step_count": shared["steps"]}
    if statistics := shared.get("scale"):
        values = float(statistics["mean"]), float(statistics["deviation"]), statistics["batches"]
        inference["return_statistics"] = dict(zip(("mean", "std", "batch_count"), values, strict=True))
    modules = {"critics": upgrade_weights(private["critics"])} if "critics" in private else {}
    optimizers = {"policy": _upgrade_optimizer(private["optimizer"], inference["weights"])}
    if modules:
        optimizers["critics"] = _upgrade_optimizer(private["critic_optimizer"], modules["critics"])
    target_names = {"target": "policy", "target_actors": "policy", "target_critics": "critics"}
    training = {
        "modules": modules,
        "targets": {name: upgrade_weights(private[key]) for key, name in target_names.items() if key in private},
        "optimizers": optimizers,
        "rng": private["random"],
        "update_count": private.get("updates", int(optimizers["policy"]["step"])),
    }
    if replay := private.get("replay"):
        training["replay"] = {"columns": _upgrade_columns(replay["rows"]), "added_count": replay["added"]}
    return {"inference": inference, "training": training}


def _upgrade_optimizer(state: State, weights: Weights) -> State:
    """The moments were lists, in the order of the parameters among the weights."""
    names = [name for name in weights if ".normalizer." not in name]
    return {
        "step": state["step"][0],
        "first_moments": dict(zip(names, state["mean"], strict=True)),
        "second_moments": dict(zip(names, state["square"], strict=True)),
    }


def _upgrade_columns(columns: ArrayTree) -> ArrayTree:
    if not isinstance(columns, dict):
        return columns
    return {_COLUMN_NAMES.get(key, str(key)): _upgrade_columns(column) for key, column in columns.items()}


def read_pickled_checkpoint(directory: Path) -> State:
    """Return an algorithm's state. The episodes in progress were pickled objects, so new ones will begin."""
    algorithm_state = _load_restricted_pickle(directory / "algorithm_state.pkl")
    policy_state = _load_restricted_pickle(directory / "policies" / "default_policy" / "policy_state.pkl")
    try:
        return {
            "counters": dict(algorithm_state["counters"]),
            "iteration": algorithm_state["training_iteration"],
            **upgrade_policy_state(policy_state),
        }
    except (TypeError, AttributeError, LookupError) as error:
        raise ValueError(f"its pickles do not have the layout of format 1: {error!r}") from None


def _load_restricted_pickle(path: Path) -> State:
    with path.open("rb") as file:
        try:
            state = _AllowListUnpickler(file).load()
        except (pickle.UnpicklingError, EOFError, TypeError, AttributeError) as error:
            raise ValueError(f"{path.name} is damaged: {error}") from None
    if type(state) is not dict:
        raise ValueError(f"{path.name} does not hold a checkpoint's state")
    return state


class _AllowListUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and built-in containers. All other classes and functions become placeholders."""

    def find_class(self, module: str, name: str) -> object:
        if (module, name) in _ALLOWED_GLOBALS:
            return super().find_class(module, name)
        # A new class for each use, because a pickle can set attributes on it.
        return type("Placeholder", (_Placeholder,), {})


class _Placeholder(dict[object, object]):
    """Accepts whatever a pickle does to construct an object. It keeps only the items, which a `defaultdict` needs."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __call__(self, *_: object, **__: object) -> "_Placeholder":
        return _Placeholder()

    __setstate__ = append = extend = add = __call__
