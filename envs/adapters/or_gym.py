"""An environment of the or-gym 0.5.0 package, as a `gymnasium.Env`."""

import contextlib
import importlib.util
import io
import pkgutil
import warnings
from collections.abc import Iterator

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space, get_action_mask
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree, EnvConfig
from rlsuite.envs import ENVIRONMENTS
from rlsuite.envs.adapters.legacy import replace_numpy_generator
from rlsuite.envs.adapters.or_gym_settings import construct_env
from rlsuite.envs.batched import Info
from rlsuite.errors import InputError
from rlsuite.settings import validate_name


class OrGymEnv(gymnasium.Env):
    """The observation space is unbounded, because or-gym violates its own bounds. An empty mask ends the episode."""

    def __init__(self, name: str, env_config: EnvConfig) -> None:
        self.metadata = {"name": f"or_gym:{name}"}
        env_class = _find_env_class(name)
        # or-gym samples its instance in the constructor. This seed makes it the same in every copy and on every worker.
        self._bit_generator = np.random.MT19937(env_config.get("seed", 0))
        try:
            with self._isolate_global_state(), warnings.catch_warnings(action="ignore"):
                self._env = construct_env(name, env_class, env_config)
                self._share_generator()
                observation = _to_float32(self._env.reset())
                self.action_space = _convert_space(self._env.action_space)
                self.action_space.seed(0)
                self._env.step(self.action_space.sample())
        except InputError:
            raise
        except Exception as error:
            if env_config:
                # This raises if the environment also fails with its default settings.
                OrGymEnv(name, {})
                raise InputError(f"or-gym's {name} cannot be made with the settings {env_config}: {error}") from None
            builtin_hint = f", or ours: --env {name}" if name in ENVIRONMENTS else ""
            raise InputError(
                f"or-gym's {name} is broken ({type(error).__name__}: {error!s:.80}). "
                f"Try its port (pip install or-gymnasium): --env or_gymnasium:{name}{builtin_hint}"
            ) from None
        boxes: Space = map_tree(lambda array: spaces.Box(-np.inf, np.inf, array.shape), observation)
        self.observation_space = spaces.Dict(boxes) if isinstance(boxes, dict) else boxes

    @contextlib.contextmanager
    def _isolate_global_state(self) -> Iterator[None]:
        """Replace NumPy's global generator, which all copies would otherwise share, and discard or-gym's prints."""
        with replace_numpy_generator(self._bit_generator), contextlib.redirect_stdout(None):
            yield

    def _share_generator(self) -> None:
        """PortfolioOpt draws its prices from an `np_random` of its own, which it seeds from the operating system."""
        self._env.np_random = np.random.Generator(self._bit_generator)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[ArrayTree, Info]:
        if seed is not None:
            self._bit_generator = np.random.MT19937(seed)
            self._share_generator()
        with self._isolate_global_state():
            return _to_float32(self._env.reset()), {}

    def step(self, action: RawValue) -> tuple[ArrayTree, float, bool, bool, Info]:
        with self._isolate_global_state():
            observation, reward, done, _ = self._env.step(action)
        mask = get_action_mask(observation)
        terminated = bool(done or (mask is not None and not mask.any()))
        return _to_float32(observation), reward, terminated, False, {}


def _to_float32(observation: RawValue) -> ArrayTree:
    # `map_tree` would descend into an array that is given as a list or a tuple.
    if isinstance(observation, dict):
        return {key: _to_float32(value) for key, value in observation.items()}
    return np.array(observation, np.float32)


def _find_env_class(name: str) -> type:
    if not importlib.util.find_spec("or_gym"):
        raise InputError("or-gym is not installed: pip install gym==0.26.2 networkx && pip install --no-deps or-gym")
    # Importing gym prints a deprecation notice in every process.
    with contextlib.redirect_stderr(io.StringIO()):
        importlib.import_module("or_gym")
    registry = importlib.import_module("gym.envs").registry
    entry_points = {
        env_id: spec.entry_point for env_id, spec in registry.items() if str(spec.entry_point).startswith("or_gym.")
    }
    validate_name("or-gym environment", name, entry_points)
    return pkgutil.resolve_name(entry_points[name])


def _convert_space(gym_space: Space) -> Space:
    if hasattr(gym_space, "nvec"):
        return spaces.MultiDiscrete(gym_space.nvec)
    if hasattr(gym_space, "n"):
        return spaces.Discrete(gym_space.n)
    return spaces.Box(gym_space.low, gym_space.high, dtype=gym_space.dtype)
