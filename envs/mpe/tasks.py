"""The four particle tasks of Lowe et al. (2017). Settings, observations, rewards and seeding are those of mpe2."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from rlsuite.envs.mpe.particles import Entity, ParticleEnv, ParticleSettings, make_movable_entity
from rlsuite.envs.multi_agent import JointOutcome
from rlsuite.envs.rendering import BLUE, GRAY, GREEN, RED, Color

_MAX_ENTITIES = 100
LISTENER_RADIUS, TARGET_RADIUS = 0.075, 0.04
GOAL_RADIUS = 0.08
TOUCH_REWARD = 10


def _make_team(prefix: str, count: int, entity: Entity) -> dict[str, Entity]:
    return {f"{prefix}_{index}": entity for index in range(count)}


class SpreadSettings(ParticleSettings):
    N: int = Field(3, ge=1, le=_MAX_ENTITIES)
    local_ratio: float = Field(0.5, ge=0, le=1)


class Spread(ParticleEnv):
    """Cover every landmark.

    The shared penalty is each landmark's distance to its nearest agent, and the local one the agent's collision count.
    """

    settings_class = SpreadSettings
    settings: SpreadSettings

    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        agents = _make_team("agent", self.settings.N, make_movable_entity(0.15, collides=True))
        return agents, [Entity(0.05)] * self.settings.N

    def compute_observations(self) -> Sequence[np.ndarray]:
        # mpe2 includes the other agents' messages, which are always zero in this task.
        messages = np.zeros((self.num_envs, self.agent_count, 2 * (self.agent_count - 1)), order="F")
        return list(self.concatenate_features(*self.get_agent_states(), *self.get_relative_positions(), messages))

    def compute_rewards(self) -> np.ndarray:
        total_distances = self.distances[:, :, self.agent_count :].min(1).sum(1, keepdims=True)
        local_ratio = self.settings.local_ratio
        return -(1 - local_ratio) * total_distances - local_ratio * self.find_collisions().sum(2)


class _GoalEnv(ParticleEnv):
    """The goal is one landmark, which is sampled for each episode."""

    goal_indices: np.ndarray
    """[env]: the goal's index among the landmarks."""

    def restart_agents(self, env_indices: np.ndarray) -> None:
        landmark_count = len(self.entities) - self.agent_count
        self.goal_indices[env_indices] = self.np_random.integers(landmark_count, size=len(env_indices))
        super().restart_agents(env_indices)

    def select_goal(self, values: np.ndarray) -> np.ndarray:
        """Return the goal's entries [env, agent, ...] of `values` [env, agent, entity, ...]."""
        return values[np.arange(self.num_envs), :, self.agent_count + self.goal_indices]


class SpeakerListener(_GoalEnv):
    """The speaker observes the goal's color and sends a message of size 3 to the listener, which can move.

    Both are penalized by the listener's squared distance to the goal.
    """

    settings_class = ParticleSettings
    _MESSAGE_SIZE = 3
    _LANDMARK_COLORS = (RED, GREEN, BLUE)
    _OBSERVED_COLORS = (0.15 + 0.5 * np.eye(3)).astype(np.float32)

    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        self.goal_indices = np.zeros(self.num_envs, np.int64)
        self._messages = np.zeros((self.num_envs, self._MESSAGE_SIZE))
        agents = {"speaker_0": Entity(LISTENER_RADIUS), "listener_0": make_movable_entity(LISTENER_RADIUS)}
        return agents, [Entity(TARGET_RADIUS)] * 3

    def count_actions(self, agent: Entity) -> int:
        return super().count_actions(agent) if agent.acceleration else self._MESSAGE_SIZE

    def restart_agents(self, env_indices: np.ndarray) -> None:
        self._messages[env_indices] = 0
        super().restart_agents(env_indices)

    def advance_agents(self, actions: dict[str, np.ndarray]) -> JointOutcome:
        self._messages[:] = self.decode_actions(actions["speaker_0"], np.eye(self._MESSAGE_SIZE))
        return super().advance_agents(actions)

    def compute_observations(self) -> Sequence[np.ndarray]:
        listener_features = [self.velocities[:, 1], self.offsets[:, 1, 2:].reshape(-1, 6), self._messages]
        return self._OBSERVED_COLORS[self.goal_indices], np.concatenate(listener_features, axis=1, dtype=np.float32)

    def compute_rewards(self) -> np.ndarray:
        return -(self.select_goal(self.distances)[:, [1, 1]] ** 2)

    def get_colors(self, env_index: int) -> list[Color]:
        goal_color = self._LANDMARK_COLORS[self.goal_indices[env_index]]
        red, green, blue = ((channel + 255) // 2 for channel in goal_color)
        return [GRAY, (red, green, blue), *self._LANDMARK_COLORS]


class AdversarySettings(ParticleSettings):
    N: int = Field(2, ge=1, le=_MAX_ENTITIES)


class Adversary(_GoalEnv):
    """The adversary is penalized by its distance to the goal, which it does not observe.

    The other agents' reward is that distance minus the smallest of their own distances to the goal.
    """

    settings_class = AdversarySettings
    settings: AdversarySettings

    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        self.goal_indices = np.zeros(self.num_envs, np.int64)
        agent = make_movable_entity(0.15)
        agents = {"adversary_0": agent._replace(color=RED), **_make_team("agent", self.settings.N, agent)}
        return agents, [Entity(GOAL_RADIUS)] * self.settings.N

    def compute_observations(self) -> Sequence[np.ndarray]:
        adversary, *agents = self.concatenate_features(self.select_goal(self.offsets), *self.get_relative_positions())
        return [adversary[:, 2:], *agents]

    def compute_rewards(self) -> np.ndarray:
        distances = self.select_goal(self.distances)
        team_rewards = distances[:, 0] - distances[:, 1:].min(1)
        return np.stack([-distances[:, 0], *[team_rewards] * self.settings.N], axis=1)

    def get_colors(self, env_index: int) -> list[Color]:
        colors = super().get_colors(env_index)
        colors[self.agent_count + self.goal_indices[env_index]] = GREEN
        return colors


class TagSettings(ParticleSettings):
    num_good: int = Field(1, ge=1, le=_MAX_ENTITIES)
    num_adversaries: int = Field(3, ge=1, le=_MAX_ENTITIES)
    num_obstacles: int = Field(2, ge=0, le=_MAX_ENTITIES)


class Tag(ParticleEnv):
    """Predators chase faster prey. A collision gives every predator +10 and that prey -10.

    Prey are also penalized near and beyond the boundary.
    """

    settings_class = TagSettings
    settings: TagSettings

    def build_entities(self) -> tuple[dict[str, Entity], list[Entity]]:
        settings = self.settings
        predator = Entity(0.075, RED, collides=True, acceleration=3, max_speed=1)
        prey = Entity(0.05, GREEN, collides=True, acceleration=4, max_speed=1.3)
        agents = _make_team("adversary", settings.num_adversaries, predator)
        agents |= _make_team("agent", settings.num_good, prey)
        return agents, [Entity(0.2, collides=True)] * settings.num_obstacles

    def sample_positions(self, episode_count: int) -> np.ndarray:
        positions = super().sample_positions(episode_count)
        positions[:, self.agent_count :] *= 0.9
        return positions

    def compute_observations(self) -> Sequence[np.ndarray]:
        observations = []
        features = self.concatenate_features(*self.get_agent_states(), *self.get_relative_positions())
        for agent_features, others in zip(features, self.other_agents, strict=True):
            prey_velocities = self.velocities[:, others[others >= self.settings.num_adversaries]]
            prey_velocities = prey_velocities.reshape(self.num_envs, prey_velocities[0].size)
            observations.append(np.concatenate([agent_features, prey_velocities], axis=1, dtype=np.float32))
        return observations

    def compute_rewards(self) -> np.ndarray:
        predator_count = self.settings.num_adversaries
        prey = slice(predator_count, self.agent_count)
        touch_rewards = TOUCH_REWARD * self.find_collisions()[:, prey, :predator_count].sum(2)
        coordinates = np.abs(self.positions[:, prey])
        boundary_penalties = np.where(
            coordinates < 1, 10 * np.maximum(coordinates - 0.9, 0), np.exp(np.minimum(2 * coordinates - 2, np.log(10)))
        )
        predator_rewards = touch_rewards.sum(1, keepdims=True).repeat(predator_count, 1)
        return np.hstack([predator_rewards, -touch_rewards - boundary_penalties.sum(2)])
