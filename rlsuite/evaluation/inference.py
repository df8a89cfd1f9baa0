"""Converts a caller's observations and actions, for `TrainedPolicy.act` and for RLlib's inference calls."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import ActionConverter
from rlsuite.core.space_json import SpaceDescription, build_space, describe_space
from rlsuite.core.space_tree import RawValue, drop_non_numeric
from rlsuite.core.spaces import (
    Space,
    find_empty_masks,
    get_action_mask,
    get_observation_state,
    get_state_entries,
    get_state_keys,
    get_state_space,
)
from rlsuite.core.tree import concatenate_rows, count_rows, map_tree
from rlsuite.core.types import ArrayTree
from rlsuite.envs.masks import MASK, is_flag_key
from rlsuite.envs.observations import SINGLE_AGENT_KEY, ObservationPreprocessor
from rlsuite.errors import InputError
from rlsuite.evaluation.state_shapes import get_state_shape, is_state_compatible
from rlsuite.settings import validate_name
from rlsuite.storage.records import PreprocessorDescription

_FLOAT32_MAX = np.finfo(np.float32).max


class ObservationConverter:
    """Converts raw or preprocessed observations to a batch in `observation_space`, which is the network's.

    `preprocessors` comes from `describe_preprocessors`, and `raw_action_spaces` from `describe_raw_actions`. With
    `supports_variable_size`, the state's shape may differ from `observation_space` as `is_state_compatible` allows.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        preprocessors: Iterable[PreprocessorDescription],
        supports_variable_size: bool,
        raw_action_spaces: Mapping[str, SpaceDescription] | None = None,
    ) -> None:
        self.is_multi_agent = isinstance(action_space, spaces.Dict)
        self._observation_spaces = (
            dict(observation_space) if self.is_multi_agent else {SINGLE_AGENT_KEY: observation_space}
        )
        self._action_spaces = dict(action_space) if self.is_multi_agent else {SINGLE_AGENT_KEY: action_space}
        self._supports_variable_size = supports_variable_size
        self._raw_spaces = dict(self._observation_spaces)
        self.action_converters = {
            agent: ActionConverter(build_space(description))
            for agent in self._action_spaces
            if (description := (raw_action_spaces or {}).get(str(agent)))
        }
        """By agent, where the environment's actions differ from the network's."""
        self._preprocessors: dict[str, ObservationPreprocessor] = {}
        for agent, description, has_separate_mask in preprocessors:
            self._raw_spaces[agent] = raw_space = build_space(description)
            self._preprocessors[agent] = ObservationPreprocessor(
                raw_space,
                self.action_converters.get(agent) or ActionConverter(self._action_spaces[agent]),
                has_separate_mask,
                keeps_keys=bool(get_state_keys(self._observation_spaces[agent])),
                supports_variable_size=supports_variable_size,
            )

    def has_observation_keys(self, mapping: Mapping[Any, RawValue]) -> bool:
        """Whether `mapping` is an observation, as opposed to observations by the caller's own IDs."""
        if self.is_multi_agent:
            return any(agent in mapping for agent in self._action_spaces)
        candidates = self._raw_spaces[SINGLE_AGENT_KEY], self._observation_spaces[SINGLE_AGENT_KEY]
        return any(isinstance(space, spaces.Dict) and mapping.keys() >= space.keys() for space in candidates)

    def convert_observation(self, observation: RawValue, info: RawValue = None) -> tuple[ArrayTree, bool]:
        """Return a batch [batch, ...], and whether `observation` had no batch axis. `info` is a mask, or holds one."""
        if not self.is_multi_agent:
            return self._convert_agent(SINGLE_AGENT_KEY, observation, info)
        if not isinstance(observation, dict) or not observation:
            raise InputError(f"this policy takes a dict by agent: {', '.join(map(str, self._action_spaces))}")
        batch, batch_sizes = {}, set()
        for agent, agent_observation in observation.items():
            validate_name("agent", agent, self._action_spaces)
            batch[agent], is_single = self._convert_agent(agent, agent_observation, _get_entry(info, agent))
            batch_sizes.add((count_rows(batch[agent]), is_single))
        if len(batch_sizes) > 1:
            raise InputError(f"the observations of {', '.join(map(str, batch))} must have the same batch size")
        return batch, is_single

    def convert_rows(self, observations: list[RawValue], infos: RawValue = None) -> ArrayTree:
        """Return a batch [batch, ...] from a list of single `observations`, with `infos` as in `get_info_row`."""
        rows = [self.convert_observation(row, get_info_row(infos, index)) for index, row in enumerate(observations)]
        if not rows or not all(is_single for _, is_single in rows):
            raise InputError("a list of observations must hold one or more single observations")
        shapes = [map_tree(np.shape, batch) for batch, _ in rows]
        if any(shape != shapes[0] for shape in shapes):
            raise InputError("the observations in a list must have the same keys and shapes")
        return concatenate_rows([batch for batch, _ in rows])

    def convert_actions(self, actions: ArrayTree, is_single: bool) -> RawValue:
        """Return the network's `actions` [batch, ...] in the environment's format, or if `is_single` the only one."""
        by_agent = dict(actions) if self.is_multi_agent else {SINGLE_AGENT_KEY: actions}
        for agent in by_agent.keys() & self.action_converters.keys():
            by_agent[agent] = self.action_converters[agent].decode_batch(by_agent[agent])
        actions = by_agent if self.is_multi_agent else by_agent[SINGLE_AGENT_KEY]
        return map_tree(lambda array: array[0] if array.ndim > 1 else array.item(), actions) if is_single else actions

    def _get_mask(self, agent: str, info: RawValue) -> RawValue:
        """Return `info` if it is a mask, which for `Dict` actions may be a dict too, and else its mask."""
        is_batch = _is_dict_sequence(info)
        if not (is_batch or isinstance(info, dict)):
            return info
        row, converter = info[0] if is_batch else info, self.action_converters.get(agent)
        action_keys = set(converter.raw_space) if converter and isinstance(converter.raw_space, spaces.Dict) else set()
        has_separate_mask = agent in self._preprocessors and self._preprocessors[agent].has_separate_mask
        return info if has_separate_mask and row and row.keys() <= action_keys else _get_entry(info, MASK)

    def _convert_agent(self, agent: str, observation: RawValue, info: RawValue) -> tuple[ArrayTree, bool]:
        space, raw_space = self._observation_spaces[agent], self._raw_spaces[agent]
        preprocessor, mask = self._preprocessors.get(agent), self._get_mask(agent, info)
        is_raw = preprocessor is not None and not _is_preprocessed(observation, space, raw_space)
        # Conversion would hide a NaN: in a mask it becomes "allowed", and in an integer array some number.
        suffix = "" if agent == SINGLE_AGENT_KEY else f"[{agent!r}]"
        has_omitted_entries = preprocessor and is_raw and preprocessor.omitted_entries
        numbers = _drop_non_numeric(observation, raw_space) if has_omitted_entries else observation
        _validate_finite(numbers, f"observation{suffix}")
        _validate_finite(mask, f"{MASK}{suffix}", is_mask=True)
        if preprocessor and is_raw:
            observation = preprocessor.convert_single_or_batch(_transpose_rows(observation, raw_space), mask)
        elif preprocessor and isinstance(space, spaces.Dict) and not isinstance(observation, dict) and mask is not None:
            if np.ndim(observation) == len(get_state_space(space).shape):
                mask = preprocessor.mask_converter.convert_mask(mask)
            observation = {"state": observation, MASK: mask}
        batch = _to_arrays(observation, space)
        keys = get_state_keys(space)
        first_entry = get_state_entries(get_observation_state(batch), keys)[0]
        if is_single := first_entry.ndim == len(get_state_entries(get_state_space(space), keys)[0].shape):
            batch = map_tree(lambda array: array[None], batch)
        self._validate_batch(agent, batch, is_single)
        return batch, is_single

    def _validate_batch(self, agent: str, batch: ArrayTree, is_single: bool) -> None:
        space, state = self._observation_spaces[agent], get_observation_state(batch)
        expected_shape = get_state_shape(space)
        shape = {key: state[key].shape[1:] for key in state} if isinstance(state, dict) else state.shape[1:]
        if not is_state_compatible(shape, expected_shape, self._supports_variable_size):
            raise InputError(f"this policy takes states of shape {expected_shape}, not {shape}")
        batch_size, *other_sizes = {len(entry) for entry in get_state_entries(state, get_state_keys(space))}
        if other_sizes:
            raise InputError(f"the entries {', '.join(state)} must have the same batch size")
        if (mask := get_action_mask(batch)) is None:
            return
        # Where the item count differs from training, the mask's length does too.
        mask_shape = (batch_size, *(space[MASK].shape if shape == expected_shape else mask.shape[-1:]))
        if mask.shape != mask_shape:
            axes = slice(1 if is_single else 0, None)
            raise InputError(f"{MASK} has shape {mask.shape[axes]}, but must have {mask_shape[axes]}")
        # A batch may hold finished episodes, whose actions are discarded.
        if is_single and find_empty_masks(self._action_spaces[agent], mask).any():
            raise InputError("the action mask allows nothing: the episode is over")


def describe_preprocessors(preprocessors: Mapping[str, ObservationPreprocessor]) -> list[PreprocessorDescription]:
    """Return the JSON data from which `ObservationConverter` rebuilds an environment's `preprocessors`."""
    return [
        (agent, preprocessor.raw_space_description, preprocessor.has_separate_mask)
        for agent, preprocessor in preprocessors.items()
        if not preprocessor.is_identity
    ]


def describe_raw_actions(preprocessors: Mapping[str, ObservationPreprocessor]) -> dict[str, SpaceDescription]:
    """Return the action spaces of an environment with these `preprocessors`, where they are not canonical."""
    converters = {agent: preprocessor.action_converter for agent, preprocessor in preprocessors.items()}
    return {
        str(agent): describe_space(converter.raw_space)
        for agent, converter in converters.items()
        if not converter.is_identity
    }


def get_info_row(infos: RawValue, index: int, is_mask: bool = False) -> RawValue:
    """Return row `index` of `infos`: a sequence of `info` dicts, or a vector environment's dict of arrays."""
    if isinstance(infos, dict):
        return {
            key: get_info_row(value, index, is_mask or key == MASK)
            for key, value in infos.items()
            if (is_mask or key == MASK or type(value) is dict) and not is_flag_key(key, infos)
        }
    try:
        return None if infos is None else infos[index]
    except (IndexError, TypeError):
        raise InputError(f"info has no entry for observation {index}") from None


def _is_dict_sequence(value: RawValue) -> bool:
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_sequence and len(value) > 0 and isinstance(value[0], dict)


def _get_entry(info: RawValue, key: str) -> RawValue:
    if _is_dict_sequence(info):
        entries = [row.get(key) for row in info]
        return None if any(entry is None for entry in entries) else entries
    if info is not None and not isinstance(info, dict):
        raise InputError(f"info must be a dict with the key {key!r}, not {type(info).__name__}")
    return None if info is None else info.get(key)


def _is_preprocessed(observation: RawValue, space: Space, raw_space: Space) -> bool:
    """The dtype distinguishes a one-hot vector from a batch of as many `Discrete` observations."""
    mask = None
    if isinstance(observation, dict):
        if not isinstance(space, spaces.Dict) or observation.keys() != space.keys():
            return False
        observation, mask = observation["state"], observation.get(MASK)
        if get_state_keys(space):
            return isinstance(observation, dict)
    elif isinstance(raw_space, spaces.Box) or isinstance(observation, tuple) or get_state_keys(space):
        return False
    try:
        state, state_space = np.asarray(observation), get_state_space(space)
        # A mask with one part per factor is raw.
        has_flat_mask = mask is None or np.ndim(mask) == 1 + state.ndim - len(state_space.shape)
    except ValueError:
        return False
    has_dtype = state.dtype.kind == "f" or state.dtype == state_space.dtype
    return has_flat_mask and has_dtype and state_space.shape in (state.shape, state.shape[1:])


def _drop_non_numeric(observation: RawValue, raw_space: Space) -> RawValue:
    try:
        return drop_non_numeric(raw_space, observation)
    except (LookupError, TypeError):
        raise InputError(f"this policy takes observations from {raw_space}") from None


def _transpose_rows(observation: RawValue, raw_space: Space) -> RawValue:
    """A matrix holds one `Tuple` of scalars per row, whereas Gymnasium's batch of them is a tuple of columns."""
    is_matrix = isinstance(observation, np.ndarray) and observation.ndim == 2
    if is_matrix and isinstance(raw_space, spaces.Tuple) and all(subspace.shape == () for subspace in raw_space):
        return tuple(observation.T)
    return observation


def _to_arrays(value: RawValue, space: Space) -> ArrayTree:
    """`map_tree` would descend into an array that is given as nested lists."""
    if isinstance(space, spaces.Dict):
        if not isinstance(value, dict) or not value.keys() >= space.keys():
            raise InputError(f"this policy takes a dict of {sorted(space)}")
        return {key: _to_arrays(value[key], subspace) for key, subspace in space.items()}
    if isinstance(value, dict):
        raise InputError("this policy takes an array")
    try:
        array = np.array(value, ndmin=1)
        return array if array.dtype.kind in "biuf" else array.astype(np.float32)
    except (TypeError, ValueError):
        raise InputError(f"an observation must be an array of numbers, not {value!r:.200}") from None


def _validate_finite(value: RawValue, path: str, is_mask: bool = False) -> None:
    if value is None and is_mask:
        return
    if isinstance(value, dict):
        for key, entry in value.items():
            _validate_finite(entry, f"{path}[{key!r}]", is_mask or key == MASK)
        return
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biu":
            return
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError):
        # The entries of a `Tuple` may differ in shape. Anything else is rejected by the conversion.
        for index, entry in enumerate(value if isinstance(value, list | tuple) else ()):
            _validate_finite(entry, f"{path}[{index}]", is_mask)
        return
    # The networks compute in float32, where a larger float64 is infinite.
    if not (is_finite := np.abs(array) <= _FLOAT32_MAX).all():
        indices = tuple(np.argwhere(~is_finite)[0])
        subscripts = "".join(f"[{index}]" for index in indices)
        raise InputError(f"{path}{subscripts} is {array[indices]}, but must be a finite float32")
