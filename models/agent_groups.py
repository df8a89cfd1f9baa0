"""Agents of one type form a group, whose networks are stacked."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from gymnasium import spaces

from rlsuite.core.agents import get_agent_traits
from rlsuite.core.spaces import Space, count_outputs, find_bounded_entries, get_state_space
from rlsuite.errors import InputError


@dataclass
class AgentGroup:
    name: str
    observation_space: Space
    action_space: Space
    agents: list[str]

    @property
    def observation_size(self) -> int:
        return spaces.flatdim(get_state_space(self.observation_space))

    @property
    def action_size(self) -> int:
        return count_outputs(self.action_space)

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.action_space, spaces.Discrete)


def validate_agent_actions(action_space: Space) -> None:
    for agent, space in action_space.items():
        is_bounded_box = isinstance(space, spaces.Box) and find_bounded_entries(space).all()
        if not (isinstance(space, spaces.Discrete) or is_bounded_box):
            raise InputError(
                f"MADDPG needs Discrete or bounded Box actions, and {agent} has {space}: declare finite bounds, or "
                "use --algo mappo"
            )


def resolve_group_names(observation_space: Space, action_space: Space, requested_names: Sequence[str]) -> list[str]:
    """Return each agent's group: the requested one, or else the environment's, or else one from the agents' names."""
    agents = list(action_space)
    if not (names := list(requested_names or get_agent_traits(observation_space).group_names or ())):
        groups = find_agent_groups(observation_space, action_space)
        # Agents whose names match may differ in their spaces.
        name_counts = Counter(group.name for group in groups)
        by_agent = {
            agent: group.name if name_counts[group.name] == 1 else str(group.agents[0])
            for group in groups
            for agent in group.agents
        }
        return [by_agent[agent] for agent in agents]
    if len(names) != len(agents):
        raise InputError(f"groups has {len(names)} name(s), but needs one for each of {', '.join(map(str, agents))}")
    return names


def list_sides(agents: Sequence[str], group_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the agents of each side of a contest, by its name: each group, or each agent if there is one group."""
    sides: dict[str, list[str]] = {}
    for agent, name in zip(agents, group_names if len(set(group_names)) > 1 else agents, strict=True):
        sides.setdefault(str(name), []).append(agent)
    return sides


def list_policy_members(
    observation_space: Space, action_space: Space, group_names: Sequence[str], share_weights: bool
) -> list[list[str]]:
    """Return the agents of each network."""
    if not share_weights:
        return [[agent] for agent in action_space]
    groups = find_agent_groups(observation_space, action_space, group_names)
    for first, second in combinations(groups, 2):
        if first.name == second.name:
            raise InputError(
                f"{first.agents[0]} and {second.agents[0]} are both in group {first.name}, but their spaces differ: "
                "set other groups, or share_weights=false"
            )
    return [group.agents for group in groups]


def find_agent_groups(
    observation_space: Space, action_space: Space, group_names: Sequence[str] | None = None
) -> list[AgentGroup]:
    """Group the agents with equal spaces and `group_names`: by default the environment's, or else their own stems."""
    groups: list[AgentGroup] = []
    names = group_names or get_agent_traits(observation_space).group_names
    names = names or [re.sub(r"[_-]?\d+$", "", str(agent)) for agent in action_space]
    for name, (agent, space) in zip(names, action_space.items(), strict=True):
        key = name, observation_space[agent], space
        matches = [group for group in groups if (group.name, group.observation_space, group.action_space) == key]
        if matches:
            matches[0].agents.append(agent)
        else:
            groups.append(AgentGroup(*key, [agent]))
    return groups
