"""Copies of a slow environment, spread over several processes. The results equal those of one process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from rlsuite.core.spaces import Space
from rlsuite.core.tree import concatenate_rows, select_rows
from rlsuite.core.types import ArrayTree
from rlsuite.core.worker_pool import RemoteObjects
from rlsuite.envs.adapters.seeded import SeededBatch
from rlsuite.envs.batched import BatchedEnv, Outcome

# Not a context variable, because an evaluation's greenlet would begin without it.
_process_count = 1


@contextmanager
def spread_envs(process_count: int) -> Iterator[None]:
    """Spread the batches of third-party environments that are made in this block over `process_count` processes."""
    global _process_count
    previous_count, _process_count = _process_count, process_count
    try:
        yield
    finally:
        _process_count = previous_count


def get_process_count() -> int:
    return _process_count


def _reset_shard(shard: SeededBatch, env_indices: np.ndarray, seeds: Sequence[int | None]) -> ArrayTree:
    shard.reset_envs(env_indices, seeds)
    return shard.observe()


def _include_global_state(shard: SeededBatch) -> ArrayTree:
    shard.include_global_state()
    return shard.observe()


def _step_shard(shard: SeededBatch, actions: ArrayTree) -> tuple[Outcome, ArrayTree]:
    return shard.advance(actions), shard.observe()


class ShardedEnv(SeededBatch):
    """Each process has one batch from `create_shard(num_envs)`. A local batch of one describes them all."""

    def __init__(self, num_envs: int, create_shard: Callable[[int], SeededBatch]) -> None:
        self._create_shard = create_shard
        with create_shard(1) as example:
            self._spaces = example.single_observation_space, example.single_action_space
            self._name, self._has_step_limit = example.name, example.has_step_limit
            self.preprocessors, self.episode_metrics = example.preprocessors, example.episode_metrics
            self.agents = getattr(example, "agents", None)
        self._shard_indices = np.array_split(np.arange(num_envs), min(_process_count, num_envs))
        self._shards = RemoteObjects(create_shard, [(len(indices),) for indices in self._shard_indices])
        super().__init__(num_envs, {})

    @property
    def name(self) -> str:
        return self._name

    @property
    def has_step_limit(self) -> bool:
        return self._has_step_limit

    def build(self) -> tuple[Space, Space]:
        return self._spaces

    def reset_envs(self, env_indices: np.ndarray, seeds: Sequence[int | None]) -> None:
        arguments = []
        for indices in self._shard_indices:
            positions = np.flatnonzero(np.isin(env_indices, indices))
            arguments.append(
                (env_indices[positions] - indices[0], [seeds[position] for position in positions.tolist()])
            )
        self._observations: Sequence[ArrayTree] = self._shards.call_function(_reset_shard, arguments)

    def advance(self, actions: ArrayTree) -> Outcome:
        arguments = [(select_rows(actions, indices),) for indices in self._shard_indices]
        outcomes, self._observations = zip(*self._shards.call_function(_step_shard, arguments), strict=True)
        return concatenate_rows(outcomes)

    def observe(self) -> ArrayTree:
        return concatenate_rows(self._observations)

    def include_global_state(self) -> None:
        self._observations = self._shards.call_function(_include_global_state, [()] * len(self._shard_indices))

    def get_info_numbers(self, env_mask: np.ndarray) -> list[dict[str, float]]:
        arguments = [(env_mask[indices],) for indices in self._shard_indices]
        results = self._shards.call_function(lambda shard, mask: shard.get_info_numbers(mask), arguments)
        return [numbers for result in results for numbers in result]

    def with_num_envs(self, num_envs: int) -> BatchedEnv:
        return ShardedEnv(num_envs, self._create_shard) if num_envs > 1 else self._create_shard(1)

    def close_extras(self, **_: object) -> None:
        # The attribute is missing if the constructor raised.
        if hasattr(self, "_shards"):
            self._shards.close()
