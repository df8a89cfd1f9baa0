"""Third-party `gymnasium.Env` objects as a `BatchedEnv`."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import gymnasium
import numpy as np

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space
from rlsuite.core.tree import stack_rows
from rlsuite.core.types import ArrayTree
from rlsuite.envs.adapters.legacy import adapt_env
from rlsuite.envs.adapters.seeded import EnvCreator, SeededBatch
from rlsuite.envs.adapters.sharded import ShardedEnv, get_process_count
from rlsuite.envs.adapters.step_values import extract_numbers, to_number
from rlsuite.envs.batched import STEP_LIMIT_ATTRIBUTE, BatchedEnv, Info, Outcome, UnbatchedEnv
from rlsuite.envs.masks import MASK, MASK_METHOD
from rlsuite.envs.observations import SINGLE_AGENT_KEY, ObservationPreprocessor
from rlsuite.errors import InputError


class EnvList(SeededBatch):
    """A batch of `num_envs` separate objects from `create_env`, which are stepped sequentially."""

    def __init__(self, num_envs: int, create_env: EnvCreator) -> None:
        self._create_env = create_env
        self.envs: list[UnbatchedEnv] = []
        try:
            self.envs.extend(create_env() for _ in range(num_envs))
            self.render_modes = tuple(getattr(self.envs[0], "metadata", {}).get("render_modes", ()))
            super().__init__(num_envs, {})
        except BaseException:
            self.close()
            raise

    def close_extras(self, **_: object) -> None:
        # The stack closes the remaining environments even if one of them raises.
        with ExitStack() as stack:
            while self.envs:
                stack.callback(self.envs.pop().close)

    @property
    def name(self) -> str:
        env = self.envs[0].unwrapped
        return getattr(env, "metadata", {}).get("name") or type(env).__name__

    def get_time_limit(self) -> int | None:
        """Return the episode length at which the environment is known to truncate."""
        return self.max_episode_steps

    def render_frame(self, env_index: int) -> np.ndarray:
        return self.envs[env_index].render()

    def with_num_envs(self, num_envs: int) -> BatchedEnv:
        return type(self)(num_envs, self._create_env)


class SerialVectorEnv(EnvList):
    """The action mask comes from the observation, or else from `action_masks()`, or else from `info`."""

    raw_observations: list[RawValue]
    """Each environment's latest observation, exactly as it returned it."""

    @property
    def has_step_limit(self) -> bool:
        return self.envs[0].has_wrapper_attr("_max_episode_steps")

    def get_time_limit(self) -> int | None:
        return self.envs[0].get_wrapper_attr("_max_episode_steps") if self.has_step_limit else self.max_episode_steps

    def build(self) -> tuple[Space, Space]:
        first_env = self.envs[0]
        self._adapted_envs = [adapt_env(env) for env in self.envs]
        self._mask_methods = [
            env.get_wrapper_attr(MASK_METHOD) for env in self.envs if env.has_wrapper_attr(MASK_METHOD)
        ]
        if not all(map(callable, self._mask_methods)):
            raise InputError(f"{self.name}.{MASK_METHOD} is not callable: make it a method that returns the mask")
        _, info = self._adapted_envs[0].reset(seed=0)
        for name in ("observation_space", "action_space"):
            if not isinstance(space := getattr(first_env, name, None), gymnasium.Space):
                raise InputError(f"{self.name}.{name} is {space!r:.80}: set it to a space from gymnasium.spaces")
        self._action_converter = ActionConverter(first_env.action_space, self.name)
        has_separate_mask = bool(self._mask_methods) or MASK in info
        preprocessor = ObservationPreprocessor(first_env.observation_space, self._action_converter, has_separate_mask)
        self.preprocessors = {SINGLE_AGENT_KEY: preprocessor}
        self._convert_observation = preprocessor.convert_observation
        self._observations: list[ArrayTree] = [None] * self.num_envs
        self.raw_observations = [None] * self.num_envs
        self._infos: list[Info] = [{}] * self.num_envs
        self._done = np.ones(self.num_envs, bool)
        return preprocessor.space, self._action_converter.space

    def reset_envs(self, env_indices: np.ndarray, seeds: Sequence[int | None]) -> None:
        for index, seed in zip(env_indices, seeds, strict=True):
            self._store_observation(index, *self._adapted_envs[index].reset(seed=seed))
        self._done[env_indices] = False

    def advance(self, actions: ArrayTree) -> Outcome:
        rewards, terminated, truncated = np.zeros(self.num_envs), self._done.copy(), np.zeros(self.num_envs, bool)
        env_actions = self._action_converter.decode_rows(actions)
        for index in np.flatnonzero(~self._done).tolist():
            observation, reward, is_terminated, is_truncated, info = self._adapted_envs[index].step(env_actions[index])
            try:
                rewards[index] = reward
                may_be_final = bool(is_terminated or is_truncated)
            except (TypeError, ValueError):
                rewards[index], may_be_final = to_number(reward, f"{self.name}'s reward"), True
            if may_be_final:
                # `[False]` is true too.
                terminated[index] = self._to_flag(is_terminated, "terminated")
                truncated[index] = self._to_flag(is_truncated, "truncated")
            self._store_observation(index, observation, info, may_be_final and (terminated[index] or truncated[index]))
        self._done = terminated | truncated
        return Outcome(rewards, terminated, truncated, {})

    def _to_flag(self, value: RawValue, name: str) -> bool:
        if value is None or isinstance(value, bool | np.bool_):
            return bool(value)
        return bool(to_number(value, f"{self.name}'s {name} flag"))

    def _store_observation(self, env_index: int, observation: RawValue, info: Info, is_final: bool = False) -> None:
        mask = self._mask_methods[env_index]() if self._mask_methods else info.get(MASK)
        self.raw_observations[env_index], self._infos[env_index] = observation, info
        self._observations[env_index] = self._convert_observation(observation, mask, is_final)

    def get_info_numbers(self, env_mask: np.ndarray) -> list[dict[str, float]]:
        return [extract_numbers(self._infos[index]) for index in np.flatnonzero(env_mask).tolist()]

    def observe(self) -> ArrayTree:
        return stack_rows(self._observations)


def vectorize_env(create_env: EnvCreator, num_envs: int) -> BatchedEnv:
    """Return a batch of `num_envs` environments like `create_env()`.

    An unwrapped `BatchedEnv.as_single_env()` gives a native batch. Copies of any other environment are stepped
    sequentially, in each of the processes that `spread_envs` allows.
    """
    original: UnbatchedEnv = create_env()
    original = getattr(original, "par_env", original)
    try:
        batch = _replicate_env(_adapt_interface(original), lambda: _adapt_interface(create_env()), num_envs)
    finally:
        if hasattr(original, "close"):
            original.close()
    if step_limit := vars(original).get(STEP_LIMIT_ATTRIBUTE):
        batch.max_episode_steps = step_limit
    return batch


def is_rllib_multi_agent(env: object) -> bool:
    """This goes by name, so that other environments need not import Ray."""
    return any(base.__module__ == "ray.rllib.env.multi_agent_env" for base in type(env).__mro__)


def _adapt_interface(env: UnbatchedEnv) -> UnbatchedEnv:
    """Return any kind of multi-agent environment as a `ParallelEnv`, and anything else as it is."""
    env = getattr(env, "par_env", env)
    if isinstance(env, gymnasium.Env) and not is_rllib_multi_agent(env):
        return env
    from pettingzoo import AECEnv

    from rlsuite.envs.adapters.turn_taking import AECView, RLlibView

    if isinstance(env, AECEnv):
        return AECView(env)
    return RLlibView(env) if is_rllib_multi_agent(env) else env


def _replicate_env(prototype: UnbatchedEnv, create_env: EnvCreator, num_envs: int) -> BatchedEnv:
    if isinstance(batch := vars(prototype).get("batch"), BatchedEnv):
        return batch.with_num_envs(num_envs)
    if isinstance(prototype, gymnasium.Env):
        return _make_env_list(SerialVectorEnv, num_envs, create_env)
    from pettingzoo import ParallelEnv

    from rlsuite.envs.adapters.pettingzoo import SerialParallelEnv

    if not isinstance(prototype, ParallelEnv):
        raise InputError(
            f"{type(prototype).__name__} is neither a gymnasium.Env nor a PettingZoo ParallelEnv or AECEnv: "
            "subclass one of them"
        )
    return _make_env_list(SerialParallelEnv, num_envs, create_env)


def _make_env_list(list_class: type[EnvList], num_envs: int, create_env: EnvCreator) -> BatchedEnv:
    if min(get_process_count(), num_envs) == 1:
        return list_class(num_envs, create_env)
    return ShardedEnv(num_envs, partial(list_class, create_env=create_env))
