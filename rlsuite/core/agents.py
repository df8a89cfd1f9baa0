"""What a multi-agent environment tells a learner beyond each agent's own observation."""

from typing import NamedTuple

from rlsuite.core.types import ArrayTree

# An adapter puts these two beside the agents' observations. They are not part of its observation space.
ACTING = "__acting__"
"""[env, agent]: the agents whose next action applies. Without this entry, all do."""
GLOBAL_STATE = "__state__"
"""[env, size]: the flattened result of `state()`, once a centralised critic has asked for it."""


class AgentTraits(NamedTuple):
    """It is an attribute of the observation space, because RLlib passes a policy nothing but the spaces."""

    is_turn_based: bool = False
    """Whether one agent acts at a time."""
    global_state_size: int = 0
    group_names: list[str] | None = None
    """One per agent, if the environment declares groups."""


def get_agent_traits(observation_space: object) -> AgentTraits:
    return getattr(observation_space, "agent_traits", AgentTraits())


def list_agents(observations: ArrayTree) -> list[str]:
    return [key for key in observations if key not in (ACTING, GLOBAL_STATE)]
