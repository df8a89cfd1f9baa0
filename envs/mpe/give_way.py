"""Four agents cross a junction whose arms are 1.6 agents wide, each to the arm opposite its own.

Observation: the agent's velocity and position, the offset to its goal, and the other agents' offsets and velocities.
Action: as in the particle tasks. Agents and walls are rigid, so two agents cannot pass each other in an arm.
Reward, shared by all: the decrease in the agents' total distance to their goals, plus 1 on success.
Episode end: terminated when all four are within `GOAL_TOLERANCE` of their goals; truncated after `max_cycles` steps.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from rlsuite.envs.mpe.particles import TIME_STEP, Entity, ParticleEnv, ParticleSettings, compute_norms
from rlsuite.envs.rendering import BACKGROUND, BLUE, GRAY, GREEN, RED, YELLOW, Canvas

RADIUS, ARM_HALF_WIDTH, ARM_LENGTH = 0.125, 0.2, 1.0
GOAL_TOLERANCE = 0.15
SUCCESS_REWARD = 1
_ARM_DIRECTIONS = np.array([[-1, 0], [0, -1], [1, 0], [0, 1]], float)
_GOALS = -0.75 * _ARM_DIRECTIONS
_COLORS = (BLUE, GREEN, RED, YELLOW)
_CONTACT_ITERATIONS = 4


class GiveWaySettings(ParticleSettings):
    max_cycles: int = Field(100, ge=1, le=100_000)


class GiveWay(ParticleEnv):
    settings_class = GiveWaySettings

    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        self._progress = np.zeros(self.num_envs)
        """The decrease in the total distance to the goals in the last step."""
        agents = [Entity(RADIUS, color, acceleration=2, max_speed=0.6) for color in _COLORS]
        return {f"agent_{index}": agent for index, agent in enumerate(agents)}, []

    def sample_positions(self, episode_count: int) -> np.ndarray:
        shape = episode_count, self.agent_count, 1
        longitudinal = self.np_random.uniform(0.45, ARM_LENGTH - RADIUS, shape)
        lateral = self.np_random.uniform(RADIUS - ARM_HALF_WIDTH, ARM_HALF_WIDTH - RADIUS, shape)
        return longitudinal * _ARM_DIRECTIONS + lateral * _ARM_DIRECTIONS[:, ::-1]

    def integrate_motion(self, forces: np.ndarray) -> None:
        previous_positions = self.positions
        self.update_velocities(forces)
        positions = _resolve_wall_contacts(previous_positions + TIME_STEP * self.velocities)
        for _ in range(_CONTACT_ITERATIONS):
            positions = _resolve_wall_contacts(_resolve_agent_contacts(positions))
        self.positions, self.velocities = positions, (positions - previous_positions) / TIME_STEP
        self._progress = (compute_norms(_GOALS - previous_positions) - compute_norms(_GOALS - positions)).sum(1)

    def is_solved(self) -> np.ndarray:
        return compute_norms(_GOALS - self.positions).max(1) < GOAL_TOLERANCE

    def compute_rewards(self) -> np.ndarray:
        return (self._progress + SUCCESS_REWARD * self.is_solved())[:, None].repeat(self.agent_count, 1)

    def compute_observations(self) -> Sequence[np.ndarray]:
        _, agent_offsets = self.get_relative_positions()
        features = *self.get_agent_states(), _GOALS - self.positions, agent_offsets
        return list(self.concatenate_features(*features, self.velocities[:, self.other_agents]))

    def render_frame(self, env_index: int) -> np.ndarray:
        canvas = Canvas(1.05 * ARM_LENGTH, 1.05 * ARM_LENGTH, GRAY)
        canvas.draw_rectangle((0, 0), (ARM_LENGTH, ARM_HALF_WIDTH), BACKGROUND)
        canvas.draw_rectangle((0, 0), (ARM_HALF_WIDTH, ARM_LENGTH), BACKGROUND)
        for goal, color in zip(_GOALS, _COLORS, strict=True):
            canvas.draw_circle(goal, GOAL_TOLERANCE, color, filled=False)
        for position, color in zip(self.positions[env_index], _COLORS, strict=True):
            canvas.draw_circle(position, RADIUS, color)
        return canvas.to_array()


def _resolve_agent_contacts(positions: np.ndarray) -> np.ndarray:
    """Return `positions` [env, agent, 2] with each of two overlapping agents moved back by half the overlap."""
    offsets = positions[:, None] - positions[:, :, None]
    distances = np.maximum(compute_norms(offsets), 1e-9)
    return positions - np.einsum("rab,rabx->rax", np.maximum(RADIUS / distances - 0.5, 0), offsets)


def _resolve_wall_contacts(positions: np.ndarray) -> np.ndarray:
    """Return `positions` [env, agent, 2] projected out of the walls.

    After reflection into the first quadrant, the only wall is the region where both coordinates exceed the half width.
    """
    reflected = np.minimum(np.abs(positions), ARM_LENGTH - RADIUS)
    wall_offsets = reflected - np.maximum(reflected, ARM_HALF_WIDTH)
    clearances = np.maximum(compute_norms(wall_offsets), 1e-9)[..., None]
    return np.copysign(1, positions) * (reflected + wall_offsets * np.maximum(RADIUS / clearances - 1, 0))
