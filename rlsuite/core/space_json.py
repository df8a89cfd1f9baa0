"""Gymnasium's spaces as JSON."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.core.agents import AgentTraits, get_agent_traits
from rlsuite.core.spaces import Space, get_raw_state_key

type SpaceDescription = dict[str, Any]


def describe_space(space: Space) -> SpaceDescription:
    state_key = get_raw_state_key(space)
    description = _describe_structure(space) | ({} if state_key is None else {"state_key": state_key})
    traits = get_agent_traits(space)
    return description | ({} if traits == AgentTraits() else {"agent_traits": traits._asdict()})


def build_space(description: SpaceDescription) -> Space:
    space = _build_structure(description)
    if "state_key" in description:
        space.state_key = description["state_key"]
    if "agent_traits" in description:
        space.agent_traits = AgentTraits(**description["agent_traits"])
    return space


def _describe_structure(space: Space) -> SpaceDescription:
    if isinstance(space, spaces.Dict):
        return {"parts": [(name, describe_space(subspace)) for name, subspace in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"tuple": [describe_space(subspace) for subspace in space]}
    if isinstance(space, spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"nvec": space.nvec.tolist(), "start": space.start.tolist(), "dtype": space.nvec.dtype.name}
    if isinstance(space, spaces.MultiBinary):
        return {"flags": space.shape}
    if not isinstance(space, spaces.Box):
        # Nothing reads such a leaf, but the indices of a `Tuple` depend on it.
        return {"non_numeric": type(space).__name__}
    # JSON has no infinity, so the largest finite number stands for it.
    low, high = np.nan_to_num(space.low), np.nan_to_num(space.high)
    return {"low": low.tolist(), "high": high.tolist(), "dtype": space.low.dtype.name}


def _build_structure(description: SpaceDescription) -> Space:
    if "non_numeric" in description:
        return spaces.Space()
    if "parts" in description:
        return spaces.Dict([(name, build_space(subspace)) for name, subspace in description["parts"]])
    if "tuple" in description:
        return spaces.Tuple(map(build_space, description["tuple"]))
    if "n" in description:
        return spaces.Discrete(description["n"], start=description["start"])
    if "nvec" in description:
        return spaces.MultiDiscrete(description["nvec"], description.get("dtype", "int64"), start=description["start"])
    if "flags" in description:
        return spaces.MultiBinary(description["flags"])
    dtype = np.dtype(description["dtype"])
    bounds = np.array([description["low"], description["high"]], dtype)
    if dtype.kind == "f":
        bounds[np.abs(bounds) == np.finfo(dtype).max] *= np.inf
    return spaces.Box(bounds[0, ...], bounds[1, ...], dtype=description["dtype"])
