"""Plays the start of a multi-agent episode at random, to find what the environment does not declare."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import ActionConverter
from rlsuite.core.agents import AgentTraits
from rlsuite.core.space_tree import RawValue
from rlsuite.core.spaces import sample_random_actions
from rlsuite.core.tree import stack_rows
from rlsuite.envs.adapters.legacy import SeededCalls, complete_reset_result, complete_step_result
from rlsuite.envs.adapters.turn_taking import AECView, RLlibView
from rlsuite.envs.masks import MASK
from rlsuite.envs.observations import ObservationPreprocessor
from rlsuite.errors import InputError

_MAX_PROBE_STEPS = 1000
_GROUPS_ATTRIBUTE = "group_map"


class AgentProbe(NamedTuple):
    traits: AgentTraits
    has_info_mask: dict[str, bool]
    """By agent, for those that acted."""


def probe_agents(env: Any, calls: SeededCalls, name: str) -> AgentProbe:
    """Step until every agent has had a turn, since a late one shows only then whether its `info` has a mask."""
    observations, infos = complete_reset_result(calls.reset(seed=0))
    state = read_global_state(env)
    has_info_mask: dict[str, bool] = {}
    max_acting_count, has_waited, rng = 0, False, np.random.default_rng(0)
    # Only a whole episode shows whether an RLlib environment's agents always take turns.
    may_take_turns = isinstance(env, RLlibView)
    for _ in range(_MAX_PROBE_STEPS):
        has_info_mask = {agent: MASK in infos.get(agent, {}) for agent in env.agents} | has_info_mask
        max_acting_count = max(max_acting_count, len(env.agents))
        has_waited |= may_take_turns and bool(env.waiting_agents)
        is_complete = len(has_info_mask) >= len(env.possible_agents)
        if is_complete and not (may_take_turns and max_acting_count == 1):
            break
        actions = {agent: _sample_action(env, agent, observations, infos, rng, name) for agent in env.agents}
        observations, _, terminated, truncated, infos = complete_step_result(calls.step(actions), name)
        if all(np.any(terminated.get(agent)) or np.any(truncated.get(agent)) for agent in env.agents):
            break
    is_turn_based = isinstance(env, AECView) or (has_waited and max_acting_count == 1)
    traits = AgentTraits(is_turn_based, 0 if state is None else len(state), _read_group_names(env, name))
    return AgentProbe(traits, has_info_mask)


def read_global_state(env: Any) -> np.ndarray | None:
    """Return `env.state()` as a vector, or None if the environment has none that works."""
    # Many environments have an attribute of that name for their own use.
    if not callable(getattr(env.unwrapped, "state", None)):
        return None
    space: Any = getattr(env.unwrapped, "state_space", None)
    is_structured = isinstance(space, spaces.Space) and not isinstance(space, spaces.Box)
    try:
        return np.array(spaces.flatten(space, env.state()) if is_structured else env.state(), np.float32).ravel()
    except Exception:
        # PettingZoo's own raises. No actor reads it, so one that fails must not keep an environment from training.
        return None


def _sample_action(
    env: Any, agent: str, observations: RawValue, infos: RawValue, rng: np.random.Generator, name: str
) -> RawValue:
    converter, mask = ActionConverter(env.action_space(agent), name), infos.get(agent, {}).get(MASK)
    preprocessor = ObservationPreprocessor(env.observation_space(agent), converter, mask is not None)
    if agent not in observations:
        raise InputError(f"{name} lists {agent} in its agents, but returned no observation for it")
    batch = stack_rows([preprocessor.convert_observation(observations[agent], mask)])
    return converter.decode_rows(sample_random_actions(converter.space, batch, rng))[0]


def _read_group_names(env: Any, name: str) -> list[str] | None:
    if not (groups := getattr(env.unwrapped, _GROUPS_ATTRIBUTE, None)):
        return None
    is_mapping = isinstance(groups, Mapping)
    pairs = [(agent, str(group)) for group, agents in groups.items() for agent in agents] if is_mapping else []
    if len(pairs) != len(env.possible_agents) or dict(pairs).keys() != set(env.possible_agents):
        raise InputError(f"{name}.{_GROUPS_ATTRIBUTE} must map each group's name to its agents, with every agent once")
    return list(map(dict(pairs).__getitem__, env.possible_agents))
