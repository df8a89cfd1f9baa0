"""Fixed opponents for the competitive tasks. Like a learned agent, each acts on its own observation."""

from collections.abc import Callable, Sequence

import numpy as np

from rlsuite.core.agents import list_agents
from rlsuite.core.spaces import Space, decode_scores
from rlsuite.core.types import ArrayTree, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import pong
from rlsuite.envs.mpe.particles import DIRECTIONS, compute_norms

type Script = Callable[[str, Sequence[str], np.ndarray], np.ndarray]
"""Maps an agent, all agents, and that agent's observations [env, size] to its forces [env, axis]."""

# Prey are repelled by the boundary where a coordinate exceeds this.
_BOUNDARY_THRESHOLD = 0.7


def make_scripted_policy(script: Script, action_space: Space) -> PolicyFunction:
    """Return a policy that follows `script` for any of the agents in the `Dict` `action_space`."""
    agents = list(action_space)

    def select_actions(observations: ArrayTree) -> ArrayTree:
        return {
            agent: _convert_forces(action_space[agent], script(agent, agents, observations[agent]))
            for agent in list_agents(observations)
        }

    return make_rule_policy(select_actions)


def follow_ball(agent: str, agents: Sequence[str], observations: np.ndarray) -> np.ndarray:
    return observations[:, -1:] * 2 * pong.HALF_HEIGHT / pong.PADDLE_SPEED


def chase_or_flee(agent: str, agents: Sequence[str], observations: np.ndarray) -> np.ndarray:
    """A predator moves toward the nearest prey. Prey are repelled by the predators and by the boundary."""
    is_prey = np.array([other.startswith("agent") for other in agents if other != agent])
    vectors = observations.reshape(len(observations), -1, 2)
    # An observation ends with the other agents' offsets and then the velocities of the prey among them.
    offsets = vectors[:, vectors.shape[1] - is_prey.sum() - len(is_prey) :][:, : len(is_prey)]
    if agent.startswith("adversary"):
        return _normalize_forces(_select_nearest(offsets[:, is_prey], compute_norms(offsets[:, is_prey])))
    predator_offsets, position = offsets[:, ~is_prey], vectors[:, 1]
    repulsion = _normalize_forces(-(predator_offsets / compute_norms(predator_offsets)[..., None] ** 3).sum(1))
    return _normalize_forces(repulsion - 6 * (position - position.clip(-_BOUNDARY_THRESHOLD, _BOUNDARY_THRESHOLD)))


def cover_or_follow(agent: str, agents: Sequence[str], observations: np.ndarray) -> np.ndarray:
    """Each agent covers the landmark with its index. The adversary moves to the landmark nearest to any agent."""
    landmark_count = len(agents) - 1
    vectors = observations.reshape(len(observations), -1, 2)[:, -2 * landmark_count :]
    landmark_offsets, agent_offsets = vectors[:, :landmark_count], vectors[:, landmark_count:]
    if agent.startswith("agent"):
        return landmark_offsets[:, agents.index(agent) - 1]
    return _select_nearest(
        landmark_offsets, compute_norms(landmark_offsets[:, :, None] - agent_offsets[:, None]).min(2)
    )


def _convert_forces(action_space: Space, forces: np.ndarray) -> np.ndarray:
    """Return the continuous or discrete actions nearest to `forces` [env, axis]. A paddle has one axis."""
    is_continuous = bool(action_space.shape)
    if forces.shape[1] == 1:
        return decode_scores(action_space, forces if is_continuous else -np.abs(forces - [-1, 0, 1]))
    projections = forces @ DIRECTIONS.T
    return decode_scores(action_space, 2 * projections - 1 if is_continuous else projections)


def _select_nearest(offsets: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return offsets[np.arange(len(offsets)), distances.argmin(1)]


def _normalize_forces(forces: np.ndarray) -> np.ndarray:
    """Scale each row so that its largest component has magnitude 1."""
    return forces / np.maximum(np.abs(forces).max(1, keepdims=True), 1e-9)
