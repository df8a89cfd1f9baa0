from rlsuite.envs import make_env


def test_terminal_reward_is_the_flag():
    env = make_env("Corridor-v0", length=3)
    for seed in range(8):
        (position, flag), _ = env.reset(seed=seed)
        assert (position, env.step(1)[1:3]) == (0, (flag, True))


def test_episode_is_truncated_after_20_penalized_steps():
    env = make_env("Corridor-v0", length=1001)
    env.reset(seed=0)
    steps = [env.step(index % 2)[1:4] for index in range(20)]
    assert steps == [(-0.01, False, False)] * 19 + [(-0.01, False, True)]
