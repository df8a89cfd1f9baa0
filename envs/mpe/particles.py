"""The particle world of Mordatch and Abbeel (2018), with mpe2's constants, batched.

Action: five values in [0, 1], or one of five choices: no-op, left, right, down, up.
Episode end: truncated after `max_cycles` steps.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.multi_agent import AgentSpaces, JointOutcome, MultiAgentEnv
from rlsuite.envs.rendering import BLUE, GRAY, Canvas, Color
from rlsuite.settings import Settings

TIME_STEP = 0.1
_DAMPING = 0.25
_CONTACT_FORCE, _CONTACT_MARGIN = 100.0, 1e-3
DIRECTIONS = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], float)


class ParticleSettings(Settings):
    max_cycles: int = Field(25, ge=1, le=100_000)
    continuous_actions: bool = True


class Entity(NamedTuple):
    """An agent or a landmark."""

    radius: float
    color: Color = GRAY
    collides: bool = False
    acceleration: float = 0
    """0 makes the entity immovable."""
    max_speed: float = np.inf


def make_movable_entity(radius: float, color: Color = BLUE, collides: bool = False) -> Entity:
    """Return an entity with mpe2's default acceleration."""
    return Entity(radius, color, collides, acceleration=5)


class ParticleEnv(MultiAgentEnv):
    """`entities` lists the agents, then the landmarks. `positions` and `velocities` are [env, entity, 2].

    Arrays are in Fortran order, which NumPy's results inherit. Its inner loops then run over all environments, several
    times faster than over two coordinates.
    """

    settings: ParticleSettings
    render_modes = ("rgb_array",)

    @abstractmethod
    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        """Allocate the task's own state, and return the agents by name and the landmarks."""

    @abstractmethod
    def compute_observations(self) -> Sequence[np.ndarray]:
        """Return one array [env, feature] per agent."""

    @abstractmethod
    def compute_rewards(self) -> np.ndarray:
        """Return the rewards [env, agent] for the step that has just been integrated."""

    def build_agents(self) -> AgentSpaces:
        agents, landmarks = self.build_entities()
        self.entities = [*agents.values(), *landmarks]
        self.agent_count = agent_count = len(agents)
        self.positions = np.zeros((self.num_envs, len(self.entities), 2), order="F")
        self.velocities = np.zeros_like(self.positions)
        self._step_counts = np.zeros(self.num_envs, np.int64)
        radii, _, collides, accelerations, max_speeds = map(np.array, zip(*self.entities, strict=True))
        self._accelerations, self._max_speeds = accelerations[:agent_count, None], max_speeds[:agent_count, None]
        self._contact_distances = radii[:agent_count, None] + radii
        is_self = np.eye(agent_count, len(self.entities), dtype=bool)
        self._can_collide = collides[:agent_count, None] & collides & ~is_self
        self.other_agents = np.nonzero(~is_self[:, :agent_count])[1].reshape(agent_count, -1)
        """[agent, agent - 1]: the indices of all other agents, in ascending order."""
        self._update_distances()
        return {
            name: (spaces.Box(-np.inf, np.inf, observations.shape[1:], np.float32), self._make_action_space(agent))
            for (name, agent), observations in zip(agents.items(), self.compute_observations(), strict=True)
        }

    def count_actions(self, agent: Entity) -> int:
        return len(DIRECTIONS)

    def _make_action_space(self, agent: Entity) -> Space:
        action_count = self.count_actions(agent)
        return spaces.Box(0, 1, (action_count,)) if self.settings.continuous_actions else spaces.Discrete(action_count)

    def decode_actions(self, actions: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return [env, size] for `effects` [action, size]: the chosen row, or their sum weighted by `actions`."""
        return actions.clip(0, 1) @ effects if self.settings.continuous_actions else effects.take(actions, axis=0)

    def restart_agents(self, env_indices: np.ndarray) -> None:
        self.positions[env_indices] = self.sample_positions(len(env_indices))
        self.velocities[env_indices] = self._step_counts[env_indices] = 0
        self._update_distances()

    def sample_positions(self, episode_count: int) -> np.ndarray:
        """Return initial positions [episode_count, entity, 2]."""
        return self.np_random.uniform(-1, 1, (episode_count, len(self.entities), 2))

    def advance_agents(self, actions: dict[str, np.ndarray]) -> JointOutcome:
        controls = np.zeros((self.num_envs, self.agent_count, 2), order="F")
        for index, agent in enumerate(self.agents):
            if self.entities[index].acceleration:
                controls[:, index] = self.decode_actions(actions[agent], DIRECTIONS)
        self.integrate_motion(controls * self._accelerations)
        self._update_distances()
        self._step_counts += 1
        terminated = self.is_solved()
        truncated = ~terminated & (self._step_counts >= self.settings.max_cycles)
        return JointOutcome(self.compute_rewards(), terminated, truncated)

    def is_solved(self) -> np.ndarray:
        """Return a mask [env] of the episodes that terminate in success."""
        return np.zeros(self.num_envs, bool)

    def integrate_motion(self, forces: np.ndarray) -> None:
        """Apply `forces` [env, agent, 2] for one time step by explicit Euler integration, as mpe2 does."""
        if self._can_collide.any():
            forces = forces + self._compute_contact_forces()
        self.positions += TIME_STEP * self.velocities
        self.update_velocities(forces)

    def update_velocities(self, forces: np.ndarray) -> None:
        """Apply damping, `forces` [env, agent, 2] and the speed limits."""
        velocities = (1 - _DAMPING) * self.velocities[:, : self.agent_count] + TIME_STEP * forces
        if np.isfinite(self._max_speeds).any():
            velocities /= np.maximum(compute_norms(velocities)[..., None] / self._max_speeds, 1)
        self.velocities[:, : self.agent_count] = velocities

    def _compute_contact_forces(self) -> np.ndarray:
        depths = (self._contact_distances - self.distances) / _CONTACT_MARGIN
        # Farther apart, the force is below 1e-18, and the logarithm is most of a step's cost.
        is_near = self._can_collide & (depths > -40)
        penetrations = _CONTACT_MARGIN * np.logaddexp(0, depths, out=np.zeros_like(depths), where=is_near)
        coefficients = -_CONTACT_FORCE * penetrations / np.maximum(self.distances, 1e-12)
        return np.einsum("rab,rabx->rax", coefficients, self.offsets)

    def _update_distances(self) -> None:
        self.offsets = np.subtract(self.positions[:, None], self.positions[:, : self.agent_count, None], order="F")
        """[env, agent, entity, 2]: the vector from each agent to each entity."""
        self.distances = compute_norms(self.offsets)

    def find_collisions(self) -> np.ndarray:
        """Return a mask [env, agent, entity] of the pairs that overlap."""
        return self._can_collide & (self.distances < self._contact_distances)

    def get_relative_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets to the landmarks and to the other agents, each [env, agent, entity, 2]."""
        agent_indices = np.arange(self.agent_count)[:, None]
        return self.offsets[:, :, self.agent_count :], self.offsets[:, agent_indices, self.other_agents]

    def get_agent_states(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the agents' velocities and positions, each [env, agent, 2]."""
        return self.velocities[:, : self.agent_count], self.positions[:, : self.agent_count]

    def concatenate_features(self, *features: np.ndarray) -> np.ndarray:
        """Flatten and concatenate `features` [env, agent, ...] into [agent, env, feature]."""
        # With the environments innermost, as they are in memory, only the last copy transposes.
        columns = [
            array.transpose(*range(1, array.ndim), 0).reshape(self.agent_count, array[0, 0].size, self.num_envs)
            for array in features
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32).mT.copy()

    def observe(self) -> ArrayTree:
        return dict(zip(self.agents, self.compute_observations(), strict=True))

    def get_colors(self, env_index: int) -> list[Color]:
        """Return each entity's color in environment `env_index`."""
        return [entity.color for entity in self.entities]

    def render_frame(self, env_index: int) -> np.ndarray:
        extent = max(1.25, np.abs(self.positions[env_index]).max() + 0.2)
        canvas = Canvas(extent, extent)
        circles = zip(self.positions[env_index], self.entities, self.get_colors(env_index), strict=True)
        # The largest are drawn first, so that none is occluded.
        for position, entity, color in sorted(circles, key=lambda circle: -circle[1].radius):
            canvas.draw_circle(position, entity.radius, color)
        return canvas.to_array()


def compute_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norms [...] of `vectors` [..., 2]."""
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
