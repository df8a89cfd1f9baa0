"""The base class of all environments, which steps a whole batch, and its adapter to a single `gymnasium.Env`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space, validate_actions
from rlsuite.core.tree import select_rows
from rlsuite.core.types import ArrayTree, State
from rlsuite.envs.observations import SINGLE_AGENT_KEY, ObservationPreprocessor
from rlsuite.errors import InputError
from rlsuite.settings import Settings

DEFAULT_MAX_EPISODE_STEPS = 10_000
"""The step limit of an environment that declares none, since a greedy policy may cycle indefinitely."""
STEP_LIMIT_ATTRIBUTE = "rlsuite_max_episode_steps"
"""The attribute that passes the setting `env.max_episode_steps` from an environment's creator to `vectorize_env`."""

type Info = dict[str, Any]
"""Gymnasium's `info` dict, or the `options` of a reset."""
type UnbatchedEnv = Any
"""A `gymnasium.Env` or a PettingZoo `ParallelEnv`, which have no common base class."""


class Outcome(NamedTuple):
    """The result of one step. All arrays, also those in `info`, are [env, ...]."""

    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class BatchedEnv(VectorEnv, ABC):
    """A `VectorEnv` whose subclass implements the dynamics as array operations over all environments.

    Without autoreset, the caller resets finished environments with `reset(options={"reset_mask": ...})`. Stepping them
    before that is allowed, but their results are undefined. Returned arrays are never modified afterwards.
    """

    settings_class: ClassVar[type[Settings]] = Settings
    render_modes: tuple[str, ...] = ()
    preprocessors: Mapping[str, ObservationPreprocessor] = MappingProxyType({})
    """An adapter's converters of third-party observations, by agent."""
    pending_reset_mask: np.ndarray | None = None
    """After a partial reset, the environments that need more steps before their episode begins."""
    max_episode_steps: int | None = None
    """Overrides the default `step_limit`."""
    episode_metrics: tuple[str, ...] = ()
    """The `info` keys whose final value is logged for each episode."""
    row_state: ClassVar[tuple[str, ...]] = ()
    """The names of the [env, ...] attributes that hold all of an episode's state."""

    def __init__(
        self, num_envs: int, env_config: Mapping[str, object], autoreset: AutoresetMode = AutoresetMode.DISABLED
    ) -> None:
        self.num_envs = num_envs
        self.env_config = dict(env_config)
        self.settings: Any = self.settings_class.from_mapping(env_config, "environment setting")
        self.metadata = {"autoreset_mode": autoreset}
        self.single_observation_space, self.single_action_space = self.build()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def is_builtin(self) -> bool:
        """Whether rlsuite implements the dynamics. Only then do all episodes end, and is `get_state` complete."""
        return not self.preprocessors and type(self).__module__.startswith("rlsuite.envs.")

    @property
    def step_limit(self) -> int | None:
        """The episode length at which a `RolloutCollector` truncates."""
        return self.max_episode_steps or (None if self.has_step_limit else DEFAULT_MAX_EPISODE_STEPS)

    @property
    def has_step_limit(self) -> bool:
        """Whether the environment is known to end every episode."""
        return self.is_builtin

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def build(self) -> tuple[Space, Space]:
        """Allocate all state from `self.settings`, and return one environment's observation and action spaces."""

    @abstractmethod
    def restart(self, env_indices: np.ndarray) -> None:
        """Start new episodes in the environments `env_indices`, sampling from `self.np_random` only."""

    @abstractmethod
    def advance(self, actions: np.ndarray) -> Outcome:
        """Apply `actions` [env, *action_shape]."""

    @abstractmethod
    def observe(self) -> ArrayTree:
        """Return the observations [env, ...] in new arrays."""

    def encode_action(self, raw_action: RawValue) -> ArrayTree:
        """Return one action in a third-party environment's own format as an element of `single_action_space`."""
        if not self.preprocessors:
            return raw_action
        if preprocessor := self.preprocessors.get(SINGLE_AGENT_KEY):
            return preprocessor.action_converter.encode_action(raw_action)
        return {
            agent: self.preprocessors[agent].action_converter.encode_action(action)
            for agent, action in raw_action.items()
        }

    def get_info_numbers(self, env_mask: np.ndarray) -> list[dict[str, float]]:
        """Return the numbers in the last step's third-party `info` for each environment in `env_mask`, or nothing."""
        return []

    def get_state(self) -> State:
        """Return a copy of a built-in environment's generator state and of its array and number attributes."""
        attributes: State = {}
        for name, value in self._list_attributes().items():
            if isinstance(value, np.ndarray):
                # Object arrays hold integers beyond int64, which only JSON can store.
                attributes[name] = value.tolist() if value.dtype == object else value.copy()
            elif isinstance(value, int | float):
                attributes[name] = value
        return {"attributes": attributes, "rng": self.np_random.bit_generator.state}

    def set_state(self, state: State) -> bool:
        """Restore `get_state()` in a reset environment. Return False, with nothing changed, if its layout differs."""
        stored, current = state["attributes"], self.get_state()["attributes"]
        if {name: np.shape(stored[name]) for name in stored} != {name: np.shape(current[name]) for name in current}:
            return False
        attributes = self._list_attributes()
        for name, value in stored.items():
            if isinstance(array := attributes[name], np.ndarray):
                # In place, because attributes may be views of each other.
                array[...] = value
            else:
                setattr(self, name, value)
        self.np_random.bit_generator.state = state["rng"]
        return True

    def _list_attributes(self) -> dict[str, object]:
        """An array of records gives a view of each field, because only arrays of numbers can be stored."""
        attributes: dict[str, object] = {}
        for name, value in vars(self).items():
            fields = isinstance(value, np.ndarray) and value.dtype.names
            attributes |= {f"{name}.{field}": value[field] for field in fields} if fields else {name: value}
        return attributes

    def copy_rows(self, source_indices: np.ndarray) -> None:
        """Make environment `i` a copy of environment `source_indices[i]`."""
        if not self.row_state:
            raise InputError(
                f"{self.name} declares no row_state, so it cannot replay an instance for a shared baseline"
            )
        for name in self.row_state:
            setattr(self, name, getattr(self, name).take(source_indices, axis=0))

    def restart_in_groups(self, group_size: int) -> None:
        """Reset all environments. Each block of `group_size` consecutive environments gets the same instance."""
        env_indices = np.arange(self.num_envs)
        self.restart(env_indices[::group_size])
        if group_size > 1:
            self.copy_rows(env_indices - env_indices % group_size)

    def reset_to_prefill_states(self) -> None:
        """Reset all environments to synthetic, informative states, from which DQN prefills its replay buffer."""
        raise InputError(f"prefill requires {self.name} to implement reset_to_prefill_states(); set prefill=0")

    def include_global_state(self) -> None:
        """Add `GLOBAL_STATE` to all later observations. Only an environment whose traits give its size has one."""
        raise NotImplementedError

    def render_frame(self, env_index: int) -> np.ndarray:
        """Return a uint8 image [height, width, 3] of environment `env_index`, if `render_modes` has `rgb_array`."""
        raise InputError(f"{self.name} does not render: it must implement render_frame(env_index)")

    def with_num_envs(self, num_envs: int) -> "BatchedEnv":
        """Return a new batch of `num_envs` environments with the same settings."""
        return type(self)(num_envs, self.env_config)

    def as_single_env(self, render_mode: str | None = None) -> UnbatchedEnv:
        """Wrap this batch, which must have `num_envs=1`, in the unbatched interface."""
        return SingleEnv(self, render_mode)

    def get_render_metadata(self, render_mode: str | None) -> dict[str, Any]:
        """Validate `render_mode`, and return the `metadata` for `as_single_env`."""
        if render_mode not in (None, *self.render_modes):
            raise ValueError(f"{self.name} has no render mode {render_mode!r}")
        return {"render_modes": list(self.render_modes), "render_fps": 15}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[ArrayTree, Info]:
        """Reset the environments in `options["reset_mask"]` [env], or all. Return all observations and no info."""
        super().reset(seed=seed)
        reset_mask = (options or {}).get("reset_mask")
        self.restart(np.arange(self.num_envs) if reset_mask is None else np.nonzero(reset_mask)[0])
        return self.observe(), {}

    def step(self, actions: ArrayTree) -> tuple[ArrayTree, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Apply `actions` [env, ...], and return `(observations, rewards, terminated, truncated, info)`."""
        actions = validate_actions(self.single_action_space, actions, self.num_envs)
        rewards, terminated, truncated, info = self.advance(actions)
        observations = self.observe()
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP and (done := terminated | truncated).any():
            final_observations = np.full(self.num_envs, None)
            for env_index in np.flatnonzero(done):
                final_observations[env_index] = select_rows(observations, env_index)
            final = {"final_obs": final_observations, "_final_obs": done, "final_info": info, "_final_info": done}
            observations, _ = self.reset(options={"reset_mask": done})
            return observations, rewards, terminated, truncated, {**info, **final}
        return observations, rewards, terminated, truncated, info


class SingleEnv(gymnasium.Env):
    """A `BatchedEnv` with `num_envs=1`, as a `gymnasium.Env`."""

    def __init__(self, batch: BatchedEnv, render_mode: str | None = None) -> None:
        self.batch = batch
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space
        self.metadata = batch.get_render_metadata(render_mode)
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[ArrayTree, Info]:
        super().reset(seed=seed)
        self.batch.np_random = self.np_random
        observations, _ = self.batch.reset()
        return select_rows(observations, 0), {}

    def step(self, action: RawValue) -> tuple[ArrayTree, float, bool, bool, Info]:
        is_mixed = isinstance(self.action_space, gymnasium.spaces.Tuple)
        actions = tuple([part] for part in action) if is_mixed else [action]
        observations, rewards, terminated, truncated, batch_info = self.batch.step(actions)
        info = {key: array[0].item() for key, array in batch_info.items()}
        return select_rows(observations, 0), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        return self.batch.render_frame(0) if self.render_mode else None

    def close(self) -> None:
        self.batch.close()
