"""Accepts `reset` and `step` as they were written before Gym 0.26."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.random import mtrand

from rlsuite.core.signatures import get_parameters
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Info
from rlsuite.errors import InputError

type StepResult = tuple[RawValue, RawValue, RawValue, RawValue, Info]


@contextlib.contextmanager
def replace_numpy_generator(bit_generator: np.random.BitGenerator) -> Iterator[None]:
    """Make the functions of `np.random` draw from `bit_generator` during this block."""
    global_bit_generator, state = mtrand.get_bit_generator(), np.random.get_state(legacy=False)
    mtrand.set_bit_generator(bit_generator)
    try:
        yield
    finally:
        mtrand.set_bit_generator(global_bit_generator)
        # Replacing the generator discards the second normal sample of a pair. Restoring a whole state is slow.
        if state["has_gauss"]:
            np.random.set_state(state)


def _takes_keyword(function: Callable[..., object], name: str) -> bool:
    parameters = get_parameters(function)
    return name in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


class SeededCalls:
    """Calls `env.reset` and `env.step` of any kind of environment.

    If `reset` takes no `seed`, it seeds `env.seed()`, `env.np_random`, and private copies of the global generators.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self._takes_seed, self._takes_options = (_takes_keyword(env.reset, name) for name in ("seed", "options"))
        self.step: Callable[[RawValue], RawValue] = env.step
        if not self._takes_seed:
            self._seed_generators(None)
            self.step = self._step_with_private_generators

    def reset(self, seed: int | None = None, options: Info | None = None) -> RawValue:
        keywords = {"options": options} if options is not None and self._takes_options else {}
        if self._takes_seed:
            return self._env.reset(seed=seed, **keywords)
        if seed is not None:
            self._seed_generators(seed)
        with self._use_private_generators():
            if seed is not None:
                self._seed_env(seed)
            return self._env.reset(**keywords)

    def _step_with_private_generators(self, action: RawValue) -> RawValue:
        with self._use_private_generators():
            return self._env.step(action)

    def _seed_generators(self, seed: int | None) -> None:
        self._bit_generator, self._random_state = np.random.MT19937(seed), random.Random(seed).getstate()

    def _seed_env(self, seed: int) -> None:
        env = getattr(self._env, "unwrapped", self._env)
        if isinstance(rng := getattr(env, "np_random", None), np.random.RandomState):
            rng.seed(seed)
        elif isinstance(rng, np.random.Generator):
            env.np_random = np.random.default_rng(seed)
        if callable(getattr(env, "seed", None)):
            env.seed(seed)

    @contextlib.contextmanager
    def _use_private_generators(self) -> Iterator[None]:
        global_state = random.getstate()
        random.setstate(self._random_state)
        try:
            with replace_numpy_generator(self._bit_generator):
                yield
        finally:
            self._random_state = random.getstate()
            random.setstate(global_state)


def complete_reset_result(result: RawValue, observation_space: Space = None) -> tuple[RawValue, Info]:
    """Return `(observation, info)`, also if `result` is the observation alone."""
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        return result, {}
    # An observation may itself be a pair that ends with a dict.
    last_space = observation_space[-1] if isinstance(observation_space, spaces.Tuple) else None
    return (result, {}) if isinstance(last_space, spaces.Dict) and last_space.keys() == result[1].keys() else result


def complete_step_result(result: RawValue, env_name: str) -> StepResult:
    """Return Gymnasium's five values, also for `(observation, reward, done, info)`."""
    if not (isinstance(result, tuple | list) and len(result) in (4, 5) and isinstance(result[-1], Mapping)):
        raise InputError(
            f"{env_name}.step must return (observation, reward, terminated, truncated, info), where info is a dict"
        )
    if len(result) == 5:
        return tuple(result)
    observation, reward, done, info = result
    if isinstance(done, Mapping):
        return observation, reward, done, dict.fromkeys(done, False), info
    truncated = np.logical_and(done, info.get("TimeLimit.truncated", False))
    return observation, reward, np.logical_xor(done, truncated), truncated, info


class CurrentAPI(gymnasium.Wrapper):
    """Gives `env` the signatures of Gymnasium. After one step that already has them, it adds no cost to a step."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._calls = SeededCalls(env)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[RawValue, Info]:
        return complete_reset_result(self._calls.reset(seed, options), getattr(self.env, "observation_space", None))

    def step(self, action: RawValue) -> StepResult:
        result = self._calls.step(action)
        completed = complete_step_result(result, type(self.unwrapped).__name__)
        if len(result) == 5:
            self.step = self._calls.step  # type: ignore[method-assign,assignment]
        return completed


def adapt_env(env: gymnasium.Env) -> gymnasium.Env:
    """Return `env` with `CurrentAPI` beneath the wrappers whose `reset` takes a seed, since they pass it on."""
    if isinstance(env, CurrentAPI):
        return env
    if not (isinstance(env, gymnasium.Wrapper) and _takes_keyword(env.reset, "seed")):
        return CurrentAPI(env)
    env.env = adapt_env(env.env)
    return env if type(env).__module__.startswith("gymnasium.") else CurrentAPI(env)
