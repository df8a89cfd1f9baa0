import numpy as np

from rlsuite.envs import make_vector_env, pong


def test_contact_point_sets_rebound_angle():
    env = make_vector_env("pong", 3)
    env.reset(seed=0)
    env._ball_x[:], env._ball_vx[:], env._ball_vy[:] = pong.MAX_BALL_X - 1, 1, 0
    env._ball_y[:] = pong.PADDLE_HALF_HEIGHT * np.array([0, 0.9, 1.1])
    _, _, terminated, _, info = env.step({agent: np.zeros((3, 1)) for agent in env.agents})
    assert (terminated.tolist(), info["rewards"][2].tolist()) == ([False, False, True], [1, -1])
    assert env._ball_vy[0] == 0
    assert env._ball_vy[1] > 2 * pong.PADDLE_SPEED
