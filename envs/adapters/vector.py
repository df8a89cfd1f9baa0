"""A third-party `VectorEnv` with any autoreset mode, in the batched interface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import Space, sample_random_actions
from rlsuite.core.tree import map_tree, select_rows, stack_rows
from rlsuite.core.types import ArrayTree
from rlsuite.envs.adapters.legacy import SeededCalls, complete_reset_result, complete_step_result
from rlsuite.envs.adapters.step_values import extract_numbers, select_env_info, to_vector
from rlsuite.envs.batched import BatchedEnv, Info, Outcome
from rlsuite.envs.masks import MASK, MASK_METHOD, split_masks
from rlsuite.envs.observations import SINGLE_AGENT_KEY, ObservationPreprocessor


class VectorEnvAdapter(BatchedEnv):
    """A `VectorEnv` steps all sub-environments at once, so a finished one keeps running until the caller resets it.

    One that cannot be reset individually is in `pending_reset_mask` until its next episode starts or all are reset.
    `_latest` has the inner environment's current observations. `_observations`, which the caller sees, differs from it
    where the inner environment has already replaced a final observation.
    """

    def __init__(self, num_envs: int, create_env: Callable[[int], VectorEnv]) -> None:
        self._create_env, self._inner = create_env, create_env(num_envs)
        try:
            self._autoreset_mode = AutoresetMode(self._inner.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
            self.render_modes = tuple(self._inner.metadata.get("render_modes", ()))
            super().__init__(num_envs, {})
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str:
        return type(self._inner.unwrapped).__name__

    @property
    def has_step_limit(self) -> bool:
        spec = self._inner.spec
        return bool(spec and spec.max_episode_steps) or self._has_attribute("_max_episode_steps")

    def _has_attribute(self, name: str) -> bool:
        """Whether the inner environment consists of `gymnasium.Env` objects that have attribute `name`."""
        inner = self._inner.unwrapped
        return isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and inner.call("has_wrapper_attr", name)[0]

    def build(self) -> tuple[Space, Space]:
        inner: Any = self._inner
        self._action_converter = ActionConverter(inner.single_action_space, self.name)
        self._calls = SeededCalls(inner)
        self._info: Info = {}
        self._query_masks = getattr(inner, MASK_METHOD, None)
        if self._query_masks is None and self._has_attribute(MASK_METHOD):
            self._query_masks = lambda: list(inner.unwrapped.call(MASK_METHOD))
        has_separate_mask = self._query_masks is not None or MASK in self._reset_inner(seed=0)[1]
        self._preprocessor = ObservationPreprocessor(
            inner.single_observation_space, self._action_converter, has_separate_mask
        )
        self.preprocessors = {SINGLE_AGENT_KEY: self._preprocessor}
        # Other implementations may ignore `reset_mask` and reset every sub-environment.
        self._supports_partial_reset = self._autoreset_mode is AutoresetMode.DISABLED or isinstance(
            inner, SyncVectorEnv | AsyncVectorEnv
        )
        self._done, self._episode_start = np.zeros((2, self.num_envs), bool)
        return self._preprocessor.space, self._action_converter.space

    def _reset_inner(self, seed: int | None = None, options: Info | None = None) -> tuple[RawValue, Info]:
        return complete_reset_result(self._calls.reset(seed, options), self._inner.single_observation_space)

    def restart(self, env_indices: np.ndarray) -> None:
        reset_mask = np.zeros(self.num_envs, bool)
        reset_mask[env_indices] = True
        if len(env_indices) == self.num_envs:
            observations, info = self._reset_inner(seed=int(self.np_random.integers(2**31)))
            self._latest = self._convert_batch(observations, info, ~reset_mask)
            self._done, self._episode_start = ~reset_mask, reset_mask
        elif self._supports_partial_reset and (mid_episode := reset_mask & ~self._episode_start & ~self._done).any():
            self._reset_subset(mid_episode)
        self._observations = self._latest
        self.pending_reset_mask = reset_mask & ~self._episode_start

    def advance(self, actions: ArrayTree) -> Outcome:
        if self._observations is not self._latest:
            # These actions were chosen for a final observation, and the next episode's mask may forbid them.
            legal_actions = sample_random_actions(
                self.single_action_space, select_rows(self._latest, self._done), self.np_random
            )
            actions = _replace_rows(actions, self._done, legal_actions)
        result = self._calls.step(self._action_converter.decode_batch(actions))
        if len(result) != 5:
            result = complete_step_result(result, self.name)
        observations, rewards, terminated, truncated, info = result
        outcome = Outcome(np.array(rewards, float), np.array(terminated, bool), np.array(truncated, bool), {})
        if not outcome.rewards.shape == outcome.terminated.shape == outcome.truncated.shape == (self.num_envs,):
            outcome = self._reshape_outcome(outcome)
        self._info = info
        done = outcome.terminated | outcome.truncated
        self._episode_start = self._done if self._autoreset_mode is AutoresetMode.NEXT_STEP else done
        self._observations = self._latest = self._convert_batch(observations, info, done)
        self._done = done
        if self._autoreset_mode is AutoresetMode.SAME_STEP and done.any():
            masks = self._get_info_masks(info.get("final_info", {}))
            final_observations = [
                self._preprocessor.convert_observation(info["final_obs"][index], masks[index], is_final=True)
                for index in np.flatnonzero(done)
            ]
            self._observations = _replace_rows(self._latest, done, stack_rows(final_observations))
        elif self._autoreset_mode is AutoresetMode.DISABLED and done.any():
            self._reset_subset(done)
        return outcome

    def _reshape_outcome(self, outcome: Outcome) -> Outcome:
        rewards, terminated, truncated = (
            to_vector(getattr(outcome, name), self.num_envs, f"{self.name}'s {name}") for name in Outcome._fields[:3]
        )
        return Outcome(rewards, terminated != 0, truncated != 0, {})

    def get_info_numbers(self, env_mask: np.ndarray) -> list[dict[str, float]]:
        if not self._info:
            return []
        final_info = self._info.get("final_info") if isinstance(self._info, Mapping) else None
        numbers = []
        for index in np.flatnonzero(env_mask).tolist():
            # After an autoreset in the same step, the other entries describe the next episode.
            info = final_info if final_info is not None and self._done[index] else self._info
            numbers.append(extract_numbers(select_env_info(info, index, self.num_envs)))
        return numbers

    def _reset_subset(self, reset_mask: np.ndarray) -> None:
        """The `info` of a partial reset has no masks for the other sub-environments, so their rows are kept."""
        observations, info = self._reset_inner(options={"reset_mask": reset_mask.copy()})
        initial_observations = select_rows(self._convert_batch(observations, info, ~reset_mask), reset_mask)
        self._latest = _replace_rows(self._latest, reset_mask, initial_observations)
        self._episode_start = self._episode_start | reset_mask

    def _convert_batch(self, observations: RawValue, info: Info, is_mask_optional: np.ndarray) -> ArrayTree:
        if self._preprocessor.is_identity:
            return self._preprocessor.convert_batch(observations)
        masks = self._query_masks() if self._query_masks else self._get_info_masks(info)
        return self._preprocessor.convert_batch(observations, masks, is_mask_optional)

    def _get_info_masks(self, info: Info | Sequence[Info | None]) -> list[RawValue]:
        """Return a mask or None per sub-environment. `info["_action_mask"]` marks a vector `info`'s valid rows."""
        if not isinstance(info, dict):
            return [(entry or {}).get(MASK) for entry in info]
        masks, is_valid = split_masks(info.get(MASK), self.num_envs), info.get(f"_{MASK}")
        return [mask if is_valid is None or is_valid[index] else None for index, mask in enumerate(masks)]

    def observe(self) -> ArrayTree:
        return self._observations

    def with_num_envs(self, num_envs: int) -> BatchedEnv:
        return VectorEnvAdapter(num_envs, self._create_env)

    def close_extras(self, **_: object) -> None:
        # The attribute is missing if `create_env` raised.
        if hasattr(self, "_inner"):
            self._inner.close()


def _replace_rows(batch: ArrayTree, row_mask: np.ndarray, replacements: ArrayTree) -> ArrayTree:
    """Return a copy of `batch` in which the rows selected by `row_mask` are `replacements`."""
    result = map_tree(np.copy, batch)
    map_tree(lambda array, rows: array.__setitem__(row_mask, rows), result, replacements)
    return result
