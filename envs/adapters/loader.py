"""Loads a third-party environment: a Gymnasium id, `module:id`, `file.py:Class` or a PettingZoo module."""

import contextlib
import importlib
import importlib.util
import pkgutil
import re
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rlsuite.core.json_values import parse_text_values
from rlsuite.core.registry import load_object, split_file_spec
from rlsuite.core.signatures import get_parameters
from rlsuite.core.types import EnvConfig
from rlsuite.envs.adapters.gymnasium import is_rllib_multi_agent
from rlsuite.envs.adapters.seeded import EnvCreator
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.envs.batched import STEP_LIMIT_ATTRIBUTE, BatchedEnv, UnbatchedEnv
from rlsuite.errors import InputError

type EnvFactory = Callable[..., Any]
"""An environment's class, or a function that constructs one from settings."""

STEP_LIMIT_KEY = "max_episode_steps"
_MPE_MODULE_PATTERN = re.compile(r"(?:pettingzoo\.mpe|mpe2)\.(\w+?)(?:_v\d+)?")


def find_creator(spec: str, env_config: Mapping[str, object]) -> EnvCreator:
    """Return a function that creates environment `spec` with `env_config`, as Gymnasium or PettingZoo defines one.

    Where a vectorized implementation exists, the function returns its `as_single_env()`.
    """
    config = parse_text_values(dict(env_config))
    if (step_limit := config.get(STEP_LIMIT_KEY)) is not None:
        if not isinstance(step_limit, int | float) or step_limit < 1 or step_limit % 1:
            raise InputError(f"env.{STEP_LIMIT_KEY}={step_limit!r} must be a positive integer")
        config[STEP_LIMIT_KEY] = int(step_limit)
    if split_file_spec(spec):
        make_env = partial(_make_from_factory, load_object(spec))
    elif spec.startswith("or_gym:"):
        from rlsuite.envs.adapters.or_gym import OrGymEnv

        make_env = partial(_make_from_factory, partial(OrGymEnv, spec.removeprefix("or_gym:")))
    elif _is_module_name(spec):
        make_env = partial(_make_from_factory, _find_pettingzoo_factory(spec))
    else:
        make_env = partial(_make_from_registry, _find_gymnasium_spec(spec))
    return partial(_create_env, make_env, spec, config)


def names_external_code(spec: str) -> bool:
    """Whether creating environment `spec` imports a file or a module other than those that rlsuite depends on."""
    if ":" in spec:
        return spec.rpartition(":")[0] not in ("or_gym", "or_gymnasium")
    return _is_module_name(spec) and not _MPE_MODULE_PATTERN.fullmatch(spec)


def _is_module_name(spec: str) -> bool:
    return ":" not in spec and ("." in spec or (spec.isidentifier() and importlib.util.find_spec(spec) is not None))


def _create_env(make_env: Callable[[EnvConfig], UnbatchedEnv], spec: str, config: EnvConfig) -> UnbatchedEnv:
    try:
        env = make_env(dict(config))
    except InputError:
        raise
    except gymnasium.error.Error as error:
        raise InputError(f"{spec}: {error}") from None
    except (TypeError, AssertionError, ValueError, KeyError, AttributeError) as error:
        if not config:
            raise
        raise InputError(f"{spec} cannot be made with the settings {config}: {error!r}") from None
    if config.get(STEP_LIMIT_KEY):
        setattr(env, STEP_LIMIT_ATTRIBUTE, config[STEP_LIMIT_KEY])
    return env


def _call_factory(factory: EnvFactory, config: EnvConfig) -> Any:
    """Pass `config` as one dict, which is RLlib's convention, or as keywords, which is Gymnasium's."""
    first_parameter = next(iter(get_parameters(factory)), None)
    return factory(config) if first_parameter in ("config", "env_config") else factory(**config)


def _make_from_factory(factory: EnvFactory, config: EnvConfig) -> UnbatchedEnv:
    if isinstance(factory, type) and issubclass(factory, BatchedEnv):
        render_mode = config.pop("render_mode", None)
        if STEP_LIMIT_KEY not in factory.settings_class.model_fields:
            config.pop(STEP_LIMIT_KEY, None)
        return factory(1, config).as_single_env(render_mode)
    step_limit = None if STEP_LIMIT_KEY in get_parameters(factory) else config.pop(STEP_LIMIT_KEY, None)
    if isinstance(factory, type) and issubclass(factory, gymnasium.vector.VectorEnv):
        batch = VectorEnvAdapter(1, lambda num_envs: _call_factory(factory, {**config, "num_envs": num_envs}))
        return batch.as_single_env()
    env = _call_factory(factory, config)
    is_single_agent = isinstance(env, gymnasium.Env) and not is_rllib_multi_agent(env)
    return gymnasium.wrappers.TimeLimit(env, step_limit) if step_limit and is_single_agent else env


def _find_gymnasium_spec(spec: str) -> EnvSpec:
    module_name, _, env_id = spec.rpartition(":")
    if module_name:
        _import_module(module_name)
    try:
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        raise InputError(f"unknown environment {spec!r}: {error} If your code registers it, use module:id.") from None


def _make_from_registry(spec: EnvSpec, config: EnvConfig) -> UnbatchedEnv:
    if str(spec.entry_point).startswith("or_gymnasium.") and (keys := config.keys() - {STEP_LIMIT_KEY, "render_mode"}):
        is_adapted = spec.name in ("NetworkManagement", "PortfolioOpt")
        raise InputError(
            f"env.{min(keys)} would have no effect, because or-gymnasium's constructors discard all settings: "
            f"{f'use --env or_gym:{spec.id}' if is_adapted else 'remove it'}, "
            "or set the attribute in a subclass of your own (--env file.py:Class)"
        )
    if spec.vector_entry_point and not spec.additional_wrappers and "render_mode" not in config:
        # The vector entry point may accept fewer settings than the single one.
        with contextlib.suppress(TypeError):
            return VectorEnvAdapter(
                1, lambda num_envs: gymnasium.make_vec(spec, num_envs, "vector_entry_point", **config)
            ).as_single_env()
    step_limit = config.pop(STEP_LIMIT_KEY, None)
    return gymnasium.make(spec, step_limit, disable_env_checker=True, **config)


def _find_pettingzoo_factory(spec: str) -> EnvFactory:
    if match := _MPE_MODULE_PATTERN.fullmatch(spec):
        module_names = (f"mpe2.{module.name}" for module in pkgutil.iter_modules(_import_module("mpe2").__path__))
        current_name = next((name for name in module_names if re.fullmatch(rf"mpe2\.{match[1]}_v\d+", name)), spec)
        if current_name != spec:
            raise InputError(f"{spec} is now called {current_name}")
    if spec.endswith(".py"):
        raise InputError(f"name the class too, as in {spec}:MyEnv")
    module = _import_module(spec)
    if not callable(factory := getattr(module, "parallel_env", None) or getattr(module, "env", None)):
        raise InputError(
            f"{spec} has neither of PettingZoo's functions parallel_env and env: use {spec}:ID or FILE.py:Class"
        )
    return factory


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        is_extra_missing = getattr(error, "name", None) == "or_gymnasium"
        hint = ": pip install or-gymnasium" if is_extra_missing else ""
        raise InputError(f"cannot import {name}: {error}{hint}") from None
