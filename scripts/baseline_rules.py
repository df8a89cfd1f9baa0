"""The simple rules that the docs compare with: rlsuite evaluate RUN --baseline scripts/baseline_rules.py:FUNCTION"""

import numpy as np
from scipy.optimize import linear_sum_assignment

_POSITION_GAIN, _VELOCITY_GAIN = 8, 2
_CAR_FORCE, _VALLEY_POSITION = 0.18, -np.pi / 6
_BALANCE_COSINE, _ANGLE_GAIN, _ANGULAR_VELOCITY_GAIN, _ENERGY_GAIN = 0.85, 10, 2.5, 3
# The angular acceleration of the horizontal rod, 3g / 2l.
_PENDULUM_GRAVITY = 15
_MIN_FORCE = 0.5
# As [row, column] of an observation.
_PURSUIT_MOVES = np.array([[0, -1], [0, 1], [1, 0], [-1, 0]])
_rng = np.random.default_rng(0)


def steer_to_assigned_landmark(observation: np.ndarray) -> np.ndarray:
    """For simple_spread with 3 agents: match agents to landmarks by distance, and steer with a PD controller."""
    landmarks, agents = observation[4:10].reshape(3, 2), np.vstack([[0, 0], observation[10:14].reshape(2, 2)])
    _, targets = linear_sum_assignment(np.linalg.norm(agents[:, None] - landmarks, axis=2))
    x, y = _POSITION_GAIN * landmarks[targets[0]] - _VELOCITY_GAIN * observation[:2]
    return np.clip([0, -x, x, -y, y], 0, 1)


def push_with_velocity(observation: np.ndarray) -> np.ndarray:
    """For MountainCarContinuous: pump energy with a constant force in the direction of motion."""
    position, velocity = observation
    direction = np.sign(velocity) if velocity else np.sign(_VALLEY_POSITION - position)
    return np.array([_CAR_FORCE * direction])


def swing_up_and_balance(observation: np.ndarray) -> np.ndarray:
    """For Pendulum: pump energy up to that of the upright position, and there balance with a PD controller."""
    cosine, sine, velocity = observation
    if cosine > _BALANCE_COSINE:
        torque = -_ANGLE_GAIN * np.arctan2(sine, cosine) - _ANGULAR_VELOCITY_GAIN * velocity
    else:
        missing_energy = _PENDULUM_GRAVITY * (1 - cosine) - velocity**2 / 2
        torque = _ENERGY_GAIN * missing_energy * velocity
    return np.clip([torque], -2, 2)


def name_and_approach_goal(observation: np.ndarray) -> int:
    """For simple_speaker_listener with discrete actions: say the goal's index, and steer to that landmark."""
    if len(observation) == 3:
        return int(observation.argmax())
    return _approach_named_landmark(observation, observation[8:])


def exchange_goals(observation: np.ndarray) -> int:
    """For simple_reference: each agent is such a speaker, and such a listener."""
    return 5 * int(observation[8:11].argmax()) + _approach_named_landmark(observation, observation[11:14])


def _approach_named_landmark(observation: np.ndarray, message: np.ndarray) -> int:
    landmarks = observation[2:8].reshape(3, 2)
    offset = landmarks[message.argmax()] if message.any() else landmarks.mean(0)
    x, y = _POSITION_GAIN * offset - _VELOCITY_GAIN * observation[:2]
    forces = np.array([0, -x, x, -y, y])
    return int(forces.argmax()) if forces.max() > _MIN_FORCE else 0


def chase_nearest_evader(observation: np.ndarray) -> int:
    """For pursuit: step toward the nearest evader, around walls, and wander if none is in view."""
    center = len(observation) // 2
    targets = center + _PURSUIT_MOVES
    evaders = np.argwhere(observation[..., 2])
    distances = np.abs(targets[:, None] - evaders).sum(2).min(1) if len(evaders) else 0
    return int(np.argmin(distances + 100 * observation[*targets.T, 0] + _rng.random(len(targets))))


def move_at_random(observation: np.ndarray, env: object) -> int:
    """For a paired comparison with random play, in an environment whose agents have equal discrete actions."""
    return int(_rng.integers(env.action_space(env.possible_agents[0]).n))
