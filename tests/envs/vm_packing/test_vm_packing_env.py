import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from or_gym.envs.classic_or import vmpacking

from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_env, make_vector_env
from rlsuite.envs.vm_packing.env import MEMORY


@given(
    seed=st.integers(0, 2**32),
    machine_count=st.sampled_from([6, 50]),
    policy=st.sampled_from(["best_fit", "random_legal", "random"]),
)
def test_steps_match_or_gym(seed, machine_count, policy):
    env = make_env("VMPacking-v0", n_pms=machine_count)
    reference = vmpacking.VMPackingEnv(env_config={"n_pms": machine_count})
    observation, _ = env.reset(seed=seed)
    reference.generate_demand = lambda: np.column_stack([np.arange(72) / 72, env.batch.demands[0]])
    reference.reset()
    rng, terminated = np.random.default_rng(seed), False
    while not terminated:
        legal_actions = np.flatnonzero(observation["action_mask"])
        action = {
            "best_fit": legal_actions[observation["state"][legal_actions, MEMORY].argmax()],
            "random_legal": rng.choice(legal_actions),
            "random": rng.integers(machine_count),
        }[policy]
        observation, reward, terminated, _, _ = env.step(action)
        expected_observation, expected_reward, expected_done, _ = reference.step(action)
        for key, expected in expected_observation.items():
            np.testing.assert_allclose(observation[key], expected, atol=1e-6)
        is_infeasible = not expected_done and not expected_observation["action_mask"].any()
        assert reward == pytest.approx(expected_reward - 1000 * is_infeasible, abs=1e-4)
        assert terminated == (expected_done or is_infeasible)


def test_demand_distribution_matches_or_gym():
    env, reference = make_vector_env("VMPacking-v0", 500), vmpacking.VMPackingEnv()
    env.reset(seed=0)
    np.random.seed(0)
    demands = env.demands.reshape(-1, 2)
    expected = np.concatenate([reference.generate_demand()[:, 1:] for _ in range(500)])
    assert set(demands[:, 1]) == set(expected[:, 1])
    np.testing.assert_allclose([demands.mean(0), demands.std(0)], [expected.mean(0), expected.std(0)], rtol=0.03)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_departing_vm_frees_its_exact_load_and_empty_machine_switches_off(seed):
    env, hosts, switch_off_count = make_vector_env("VMPacking-v1", 1), [], 0
    first_legal_policy = make_rule_policy(lambda observations: observations["action_mask"].argmax(1))
    for step_index, step in enumerate(RolloutCollector(env, seed).finish_episodes(first_legal_policy)):
        hosts.append(step.actions[0])
        loads = np.zeros((50, 2))
        for vm, host in enumerate(hosts):
            loads[host] += env.demands[0, vm] * (env.departures[0, vm] > step_index)
        state = step.next_observations["state"][0, :-1]
        assert np.array_equal(state, np.column_stack([loads.any(1), loads]).astype(np.float32))
        switch_off_count += (state[:, 0] < step.observations["state"][0, :-1, 0]).sum()
    assert step_index == 71
    assert switch_off_count > 0
