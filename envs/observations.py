"""The observation format that networks take: a `Box`, or a dict of `state` and any `action_mask`.

`ObservationPreprocessor` converts third-party observations to it, and built-in environments produce it directly.
"""

import copy
from operator import itemgetter

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_json import describe_space
from rlsuite.core.space_tree import (
    NUMERIC_SPACES,
    RawValue,
    format_path,
    get_leaf,
    list_leaves,
    list_numeric_leaves,
    map_numeric_leaves,
)
from rlsuite.core.spaces import Space
from rlsuite.core.tree import stack_rows
from rlsuite.core.types import ArrayTree
from rlsuite.envs.masks import MASK, MaskConverter, split_masks
from rlsuite.envs.states import StateConverter
from rlsuite.errors import InputError

SINGLE_AGENT_KEY = ""
"""The agent ID in a single-agent environment."""
_EMBEDDINGS = "avail_actions"


class ObservationPreprocessor:
    """Converts one agent's observations from the raw `observation_space` to `self.space`.

    The mask is the observation's `action_mask` entry or, with `has_separate_mask`, an argument of each call. A `Dict`
    with several other numeric entries gives a keyed state, or without `keeps_keys` a flat one. With
    `supports_variable_size`, the caller validates the shapes.
    """

    def __init__(
        self,
        observation_space: Space,
        action_converter: ActionConverter,
        has_separate_mask: bool,
        keeps_keys: bool = True,
        supports_variable_size: bool = False,
    ) -> None:
        self.raw_space, self.has_separate_mask = observation_space, has_separate_mask
        self.raw_space_description = describe_space(observation_space)
        self.action_converter = action_converter
        self.mask_converter = MaskConverter(action_converter.raw_space, supports_variable_size)
        self.omitted_entries = [
            f"observation{format_path(path)} ({type(leaf).__name__})"
            for path, leaf in list_leaves(observation_space)
            if not isinstance(leaf, NUMERIC_SPACES)
        ]
        """The non-numeric leaves, which the network does not see."""
        if not list_numeric_leaves(observation_space):
            raise InputError(
                f"the {', '.join(self.omitted_entries) or 'observation'} has no numbers of a fixed shape: encode it as "
                "a Box or Discrete, for example in a gymnasium.ObservationWrapper"
            )

        subspaces = dict(observation_space) if isinstance(observation_space, spaces.Dict) else {}
        self._has_mask_entry = subspaces.pop(MASK, None) is not None
        self._embedding_space = subspaces.pop(_EMBEDDINGS, None) if self._has_mask_entry else None
        self._is_masked = (self._has_mask_entry or has_separate_mask) and self.mask_converter.size > 0
        subspaces = {key: subspace for key, subspace in subspaces.items() if list_numeric_leaves(subspace)}
        converters = {
            str(key): StateConverter(subspace, (key,), supports_variable_size) for key, subspace in subspaces.items()
        }
        if len(converters) > 1 and keeps_keys:
            self._entry_converters, self._convert_state = converters, self._convert_entries
            # `Dict` keeps the order of a list of pairs, which is the order of flattening.
            state_space = spaces.Dict([(key, converter.space) for key, converter in converters.items()])
        else:
            raw_state_space = spaces.Dict(list(subspaces.items())) if subspaces else observation_space
            converter = StateConverter(raw_state_space, (), supports_variable_size)
            if len(converters) == 1:
                (converter,) = converters.values()
            self._convert_state, state_space = converter.convert_state, converter.space
        self._is_dict = self._is_masked or isinstance(state_space, spaces.Dict)
        self.is_identity = isinstance(observation_space, spaces.Box) and observation_space.shape != ()
        self.is_identity &= not self._is_masked
        """Whether the conversion changes at most the dtype."""

        entries: dict[str, Space] = {"state": state_space}
        if self._is_masked:
            entries[MASK] = spaces.Box(0, 1, (self.mask_converter.size,), np.int8)
            if self._embedding_space is not None:
                entries[_EMBEDDINGS] = self._embedding_space
        self.space: Space = spaces.Dict(entries) if self._is_dict else state_space
        if len(converters) == 1:
            # A uint8 `Box` is still the environment's own object.
            self.space = copy.copy(self.space)
            (self.space.state_key,) = converters

    def convert_observation(self, observation: RawValue, mask: RawValue = None, is_final: bool = False) -> ArrayTree:
        """Return one `observation` in new arrays, because some environments modify theirs in place.

        `mask` is the separate mask. It may be missing if `is_final`, since no action follows a final observation.
        """
        state = self._convert_state(observation)
        if not self._is_masked:
            if mask is not None and self.mask_converter.size:
                raise InputError("got an action mask, but `reset` returned none; `reset` must provide one too")
            return {"state": state} if self._is_dict else state
        if self._has_mask_entry:
            mask = observation.get(MASK)
        if mask is None and is_final:
            mask = np.ones(self.mask_converter.size)
        embeddings = {} if self._embedding_space is None else {_EMBEDDINGS: np.array(observation[_EMBEDDINGS])}
        return {MASK: self.mask_converter.convert_mask(mask), "state": state, **embeddings}

    def convert_batch(
        self, observations: RawValue, masks: RawValue = None, is_final: np.ndarray | None = None
    ) -> ArrayTree:
        """Convert `observations` in a Gymnasium vector environment's layout, with `masks` as in `split_masks`."""
        if self.is_identity:
            batch = np.array(observations, self.space.dtype)
            return batch if batch.ndim > 1 else batch[:, None]
        batch_size = len(get_leaf(observations, list_numeric_leaves(self.raw_space)[0][0]))
        rows = [map_numeric_leaves(itemgetter(index), self.raw_space, observations) for index in range(batch_size)]
        flags = np.zeros(batch_size, bool) if is_final is None else is_final
        return stack_rows(list(map(self.convert_observation, rows, split_masks(masks, batch_size), flags)))

    def convert_single_or_batch(self, observation: RawValue, mask: RawValue) -> ArrayTree:
        """Convert a batch if every array in `observation` has an extra axis, and else a single observation."""
        expects_mask_argument = self.has_separate_mask and not self._has_mask_entry
        if expects_mask_argument and isinstance(observation, dict) and MASK in observation:
            # The caller has put the separate mask and the raw observation into one dict.
            entries = dict(observation)
            mask = entries.pop(MASK)
            observation = entries if isinstance(self.raw_space, spaces.Dict) else next(iter(entries.values()), None)
        leaves = list_numeric_leaves(self.raw_space)
        # A single observation's mask may have one row per factor.
        leaves = [(path, leaf) for path, leaf in leaves if path[:1] != (MASK,)] or leaves
        try:
            has_batch_axis = [np.ndim(get_leaf(observation, path)) > len(leaf.shape) for path, leaf in leaves]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"this policy takes observations from {self.raw_space}") from None
        return (self.convert_batch if all(has_batch_axis) else self.convert_observation)(observation, mask)

    def _convert_entries(self, observation: RawValue) -> ArrayTree:
        return {key: converter.convert_state(observation) for key, converter in self._entry_converters.items()}


def make_masked_space(state_space: spaces.Box, action_count: int) -> spaces.Dict:
    """Return or-gym's observation space: `state_space`, and two binary vectors of length `action_count`."""
    mask_space = spaces.Box(0, 1, (action_count,), np.int8)
    return spaces.Dict(action_mask=mask_space, avail_actions=mask_space, state=state_space)


def make_masked_observation(state: np.ndarray, mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return or-gym's observations for `state` [env, ...] and a boolean `mask` [env, action_count]."""
    return {MASK: mask.astype(np.int8), _EMBEDDINGS: np.ones(mask.shape, np.int8), "state": state}
