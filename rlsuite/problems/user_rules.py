"""Plays a user's `--baseline` function, which takes one raw observation at a time, as a `PolicyFunction`."""

import copy
import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.core.agents import ACTING
from rlsuite.core.code_specs import get_spec_name
from rlsuite.core.registry import load_object
from rlsuite.core.signatures import get_parameters
from rlsuite.core.spaces import Space, get_action_mask, get_factor_slices, sample_random_actions
from rlsuite.core.tree import map_tree, select_rows
from rlsuite.core.types import ArrayTree, PolicyFunction, PolicyState
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.observations import RawValue
from rlsuite.errors import InputError
from rlsuite.problems.raw_view import RawView, open_raw_view


class UserRule:
    """It works inside `attach_env` only, because a `PolicyFunction` gets neither raw observations nor environments."""

    def __init__(self, spec: str) -> None:
        self.name = get_spec_name(spec)
        self._function = _load_function(spec)
        self._takes_env = _count_arguments(self._function, self.name) == 2
        self._view: RawView | None = None
        self._rng = np.random.default_rng(0)

    @contextmanager
    def attach_env(self, env: BatchedEnv) -> Iterator[None]:
        try:
            with open_raw_view(env) as self._view:
                yield
        finally:
            self._view = None

    def __call__(
        self, observations: ArrayTree, state: PolicyState, episode_start: np.ndarray
    ) -> tuple[ArrayTree, PolicyState]:
        if (view := self._view) is None:
            raise InputError(
                f"--baseline {self.name} cannot play here, because this experiment's evaluate runs its own episodes: "
                "run them through Problem.run_policy, or return the rule's score from references()"
            )
        # The function never sees a finished episode, whose row needs some action nevertheless.
        actions = sample_random_actions(view.env.single_action_space, observations, self._rng)
        view.done_mask &= ~episode_start
        for index in np.flatnonzero(~view.done_mask).tolist():
            row = select_rows(observations, index)
            env_arguments = [view.get_env(index)] if self._takes_env else []
            for agent, observation in view.get_observations(index, copy.deepcopy(row)).items():
                # In a match, the other seats belong to the policy.
                if agent is not None and ACTING in row and not row[ACTING][view.env.agents.index(agent)]:
                    continue
                raw_action = self._call_function(observation, *env_arguments)
                action = self._encode_action(view, agent, raw_action, row if agent is None else row[agent])
                _set_row(actions if agent is None else actions[agent], index, action)
        return actions, state

    def _call_function(self, *arguments: object) -> RawValue:
        try:
            return self._function(*arguments)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            # The last frame in the function's own file is the line to correct, also if a library raised.
            locations = [
                f" at {Path(frame.filename).name}:{frame.lineno}"
                for frame in frames
                if frame.filename == frames[0].filename
            ]
            raise InputError(
                f"--baseline {self.name} raised {type(error).__name__}{''.join(locations[-1:])}: {error}"
            ) from error

    def _encode_action(self, view: RawView, agent: str | None, raw_action: RawValue, row: ArrayTree) -> ArrayTree:
        raw_space, space = view.get_action_spaces(agent)
        try:
            is_valid = raw_space.contains(cast_action := _cast_action(raw_space, raw_action))
        except (TypeError, ValueError, LookupError, OverflowError):
            is_valid = False
        if is_valid:
            action = view.encode_action(agent, cast_action)
            if not _is_masked(space, action, get_action_mask(row)):
                return action
        reason = "the action mask forbids" if is_valid else f"is not an action of {raw_space}"
        suffix = "" if agent is None else f" for {agent}"
        raise InputError(f"--baseline {self.name} returned {raw_action!r:.100}{suffix}, which {reason}")


def attach_policy(policy: PolicyFunction, env: BatchedEnv) -> AbstractContextManager[None]:
    """Let `policy` read `env` inside the returned context, if it is a `UserRule`. Enter it before the reset."""
    return policy.attach_env(env) if isinstance(policy, UserRule) else nullcontext()


def _load_function(spec: str) -> Callable[..., RawValue]:
    try:
        function = load_object(spec)
    except InputError as error:
        raise InputError(f"--baseline: {error}") from None
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"--baseline {spec} cannot be imported: {error}") from None
    if not callable(function) or isinstance(function, type):
        raise InputError(f"--baseline {spec} must be a function, not {function!r:.100}")
    return function


def _count_arguments(function: Callable[..., RawValue], name: str) -> int:
    """A second parameter with a default is the rule's own, such as a threshold, unless it is called `env`."""
    try:
        signature = inspect.Signature(list(get_parameters(function).values()))
    except ValueError:
        # Some functions that are implemented in C have none.
        return 1
    for count in (2, 1) if list(signature.parameters)[1:2] == ["env"] else (1, 2):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count
    raise InputError(f"--baseline {name}{signature} must take (observation) or (observation, env)")


def _cast_action(space: Space, action: RawValue) -> RawValue:
    """Return `action` in the dtypes of `space`, so that a list, a bool or a float64 is judged by its value."""
    if isinstance(space, spaces.Dict):
        return {key: _cast_action(space[key], part) for key, part in dict(action).items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_cast_action(subspace, part) for subspace, part in zip(space, action, strict=True))
    array = np.asarray(action)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise TypeError("expected finite numbers")
    cast_array = array.astype(space.dtype)
    if space.dtype.kind != "f" and (cast_array != array).any():
        raise ValueError("expected integers")
    return cast_array.reshape(space.shape)[()] if array.size == 1 else cast_array


def _is_masked(space: Space, action: Any, mask: np.ndarray | None) -> bool:
    if isinstance(space, spaces.Tuple):
        # The discrete factors precede the continuous entries.
        space, action = space[0], action[0]
    if mask is None or not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return False
    choices = zip(get_factor_slices(space), np.ravel(action), strict=True)
    return not all(mask[factor][choice] for factor, choice in choices)


def _set_row(batch: ArrayTree, index: int, row: ArrayTree) -> None:
    map_tree(lambda array, value: array.__setitem__(index, value), batch, row)
