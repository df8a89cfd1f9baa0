"""One row of a batched environment as its author knows it: raw observations and actions, and the object itself."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.vector.utils import iterate

from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.adapters.gymnasium import EnvList, SerialVectorEnv
from rlsuite.envs.adapters.vector import VectorEnvAdapter
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.multi_agent import MultiAgentEnv
from rlsuite.envs.observations import RawValue
from rlsuite.errors import InputError

type AgentObservations = dict[str | None, RawValue]
"""The observations of the agents that act next. A single-agent environment has the one key None."""


class RawView:
    """The view of a `BatchedEnv` that implements the dynamics itself. `stack` ends the view."""

    def __init__(self, env: Any, stack: ExitStack) -> None:
        self.env, self._stack = env, stack
        self.done_mask = np.zeros(env.num_envs, bool)
        """The rows whose episode has ended. The caller clears those that begin another."""
        self._record_calls("step", self._record_done)

    def get_observations(self, index: int, row: ArrayTree) -> AgentObservations:
        """`row` is what the batch observes in environment `index`."""
        return {agent: row[agent] for agent in self.env.agents} if isinstance(self.env, MultiAgentEnv) else {None: row}

    def get_env(self, index: int) -> object:
        return _RowAttributes(self._get_dynamics(self.env), self._get_dynamics(self._larger_batch), index)

    def get_action_spaces(self, agent: str | None) -> tuple[Space, Space]:
        """Return the environment's own action space, and that of `encode_action`'s results."""
        space = self.env.single_action_space if agent is None else self.env.single_action_space[agent]
        return self._get_raw_action_space(agent) or space, space

    def encode_action(self, agent: str | None, raw_action: RawValue) -> ArrayTree:
        if agent is None:
            return self.env.encode_action(raw_action)
        return self.env.encode_action({agent: raw_action})[agent]

    def _get_raw_action_space(self, agent: str | None) -> Space:
        return None

    def _get_dynamics(self, env: Any) -> Any:
        return env

    @cached_property
    def _larger_batch(self) -> BatchedEnv:
        batch = self._stack.enter_context(closing(self.env.with_num_envs(self.env.num_envs + 1)))
        batch.reset(seed=0)
        return batch

    def _record_done(self, result: tuple[Any, ...], *_: object) -> None:
        self.done_mask |= result[2] | result[3]

    def _record_calls(self, method_name: str, record: Callable[..., None]) -> None:
        """Call `record(result, *arguments)` after a method of `env`. Training thus keeps nothing for a rule's sake."""
        method = getattr(self.env, method_name)

        def call_and_record(*arguments: object, **keywords: object) -> object:
            record(result := method(*arguments, **keywords), *arguments)
            return result

        self._stack.enter_context(mock.patch.object(self.env, method_name, call_and_record))


class _SerialView(RawView):
    def get_observations(self, index: int, row: ArrayTree) -> AgentObservations:
        return {None: self.env.raw_observations[index]}

    def get_env(self, index: int) -> object:
        return _unwrap_env(self.env.envs[index])

    def _get_raw_action_space(self, agent: str | None) -> Space:
        return self.env.envs[0].action_space


class _ParallelView(RawView):
    def __init__(self, env: Any, stack: ExitStack) -> None:
        super().__init__(env, stack)
        self._observations: dict[int, AgentObservations] = {}
        self._record_calls("_store_observations", self._record_observations)

    def get_observations(self, index: int, row: ArrayTree) -> AgentObservations:
        observations = self._observations[index]
        return {agent: observations[agent] for agent in self.env.envs[index].agents if agent in observations}

    def get_env(self, index: int) -> object:
        return self.env.envs[index].unwrapped

    def _get_raw_action_space(self, agent: str | None) -> Space:
        return self.env.envs[0].action_space(agent)

    def _record_observations(self, _result: None, index: int, observations: AgentObservations, *_: object) -> None:
        self._observations[index] = observations


class _VectorView(RawView):
    def __init__(self, env: Any, stack: ExitStack) -> None:
        super().__init__(env, stack)
        self._record_calls("_convert_batch", self._record_observations)

    def get_observations(self, index: int, row: ArrayTree) -> AgentObservations:
        return {None: self._observations[index]}

    def get_env(self, index: int) -> object:
        inner = self._get_dynamics(self.env)
        if isinstance(inner, AsyncVectorEnv):
            raise InputError("--baseline cannot pass env, which is in an AsyncVectorEnv's process: drop that parameter")
        return _unwrap_env(inner.envs[index]) if isinstance(inner, SyncVectorEnv) else super().get_env(index)

    def _get_raw_action_space(self, agent: str | None) -> Space:
        return self.env._inner.single_action_space

    def _get_dynamics(self, env: Any) -> Any:
        return env._inner.unwrapped

    def _record_observations(self, _result: ArrayTree, observations: RawValue, *_: object) -> None:
        self._observations = list(iterate(self.env._inner.observation_space, observations))


@contextmanager
def open_raw_view(env: BatchedEnv) -> Iterator[RawView]:
    """Yield the view of `env`, which follows its resets and steps from now on."""
    view_classes = {SerialVectorEnv: _SerialView, EnvList: _ParallelView, VectorEnvAdapter: _VectorView}
    view_class = next((view for adapter, view in view_classes.items() if isinstance(env, adapter)), RawView)
    with ExitStack() as stack:
        yield view_class(env, stack)


class _RowAttributes:
    """The attributes of `batch`, reduced to row `index` where they have one entry per environment.

    Those are the ones that are longer in `larger_batch`. A table of 100 items in a batch of 100 is not.
    """

    def __init__(self, batch: object, larger_batch: object, index: int) -> None:
        self.__batch, self.__larger_batch, self.__index = batch, larger_batch, index

    def __getattr__(self, name: str) -> object:
        value, larger_value = getattr(self.__batch, name), getattr(self.__larger_batch, name, None)
        if callable(value):
            raise AttributeError(f"env.{name}() would act on a whole batch; read the environment's attributes instead")
        if isinstance(value, list) and isinstance(larger_value, list) and len(larger_value) == len(value) + 1:
            return value[self.__index]
        if isinstance(value, np.ndarray) and isinstance(larger_value, np.ndarray):
            row_count = self.__batch.num_envs  # type: ignore[attr-defined]
            for axis, sizes in enumerate(zip(value.shape, larger_value.shape, strict=False)):
                if sizes == (row_count, row_count + 1):
                    return value.take(self.__index, axis)
        return value


class _WrapperAttributes:
    """The attributes of all layers of a wrapped environment, which Gymnasium's wrappers do not forward."""

    def __init__(self, env: gymnasium.Wrapper) -> None:
        self.__env = env

    def __getattr__(self, name: str) -> object:
        return self.__env.get_wrapper_attr(name)


def _unwrap_env(env: gymnasium.Env) -> object:
    """Remove the wrappers that the user did not write, such as the time limit."""
    while isinstance(env, gymnasium.Wrapper) and type(env).__module__.startswith(
        ("gymnasium.wrappers.common", "rlsuite.envs.")
    ):
        env = env.env
    return _WrapperAttributes(env) if isinstance(env, gymnasium.Wrapper) else env
