"""`frame_stack`: each state with those before it, as [frame, ...] from the oldest. The mask is the present one."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from rlsuite.core.agents import ACTING, get_agent_traits, list_agents
from rlsuite.core.spaces import Space, get_observation_state
from rlsuite.core.tree import map_tree
from rlsuite.core.types import ArrayTree

MIN_FRAME_BYTES = 128
"""From this size on, replay stores each uint8 frame once. A smaller one would save less than its index entry costs."""


def stack_frame_space(observation_space: Space, frame_count: int, is_multi_agent: bool) -> Space:
    if frame_count == 1:
        return observation_space
    if is_multi_agent:
        agent_spaces = observation_space.items()
        joint = spaces.Dict([(agent, stack_frame_space(space, frame_count, False)) for agent, space in agent_spaces])
        joint.agent_traits = get_agent_traits(observation_space)  # type: ignore[attr-defined]
        return joint
    if not isinstance(observation_space, spaces.Dict):
        return batch_space(observation_space, frame_count)
    stacked_space = copy.deepcopy(observation_space)
    stacked_space["state"] = batch_space(observation_space["state"], frame_count)
    return stacked_space


def append_frames(
    stacked: ArrayTree | None,
    observations: ArrayTree,
    episode_start: np.ndarray | None = None,
    *,
    frame_count: int,
    is_multi_agent: bool,
) -> ArrayTree:
    """Return new arrays with `observations` as the last frame of `stacked`. An episode's first state fills them all."""
    if is_multi_agent:
        append, stacked = partial(append_frames, frame_count=frame_count, is_multi_agent=False), stacked or {}
        frames = dict(observations)
        for index, agent in enumerate(list_agents(observations)):
            starts = episode_start
            if ACTING in stacked:
                # An agent that joins late begins its frames then.
                starts = ~stacked[ACTING][:, index] | (False if episode_start is None else episode_start)
            frames[agent] = append(stacked.get(agent), observations[agent], starts)
        return frames

    def append_frame(frame: np.ndarray, previous: np.ndarray | None = None) -> np.ndarray:
        if previous is None:
            return frame[:, None].repeat(frame_count, axis=1)
        frames = np.concatenate([previous[:, 1:], frame[:, None]], axis=1)
        if episode_start is not None:
            frames[episode_start] = frame[episode_start, None]
        return frames

    previous_states = () if stacked is None else (get_observation_state(stacked),)
    states = map_tree(append_frame, get_observation_state(observations), *previous_states)
    return observations | {"state": states} if isinstance(observations, dict) else states


type FrameAppender = Callable[..., ArrayTree]
"""`append_frames` with its keywords bound."""
