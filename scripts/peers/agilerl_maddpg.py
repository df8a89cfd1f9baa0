"""AgileRL's MADDPG on mpe2's simple_spread. A job with a `target` is timed to that score.

The environments step in this process, which on two cores is faster than AgileRL's one process for each.
"""

import time

import numpy as np
import torch
from agilerl.algorithms import MADDPG
from agilerl.components.data import MultiAgentTransition, transition_to_tensordict
from agilerl.components.replay_buffer import ReplayBuffer
from mpe2 import simple_spread_v4
from protocol import SteadyStateTimer, configure_torch, print_result, read_job

ENV_COUNT, EPISODE_STEPS = 16, 25
EVALUATION_INTERVAL_SECONDS = 10
NETWORK_CONFIG = {
    "latent_dim": 64,
    "encoder_config": {"hidden_size": [64], "layer_norm": False},
    "head_config": {"hidden_size": [64], "layer_norm": False},
}


def stack_by_agent(dicts):
    return {agent: np.array([values[agent] for values in dicts], np.float32) for agent in dicts[0]}


def run_episodes(agent, envs, seeds=None):
    """Run one episode in every environment, and yield each batch of transitions."""
    observations = stack_by_agent([env.reset(seed=seeds and seeds[index])[0] for index, env in enumerate(envs)])
    for _ in range(EPISODE_STEPS):
        actions, raw_actions = agent.get_action(observations)
        steps = [env.step({name: batch[index] for name, batch in actions.items()}) for index, env in enumerate(envs)]
        next_observations, rewards, terminated = (
            stack_by_agent([step[field_index] for step in steps]) for field_index in range(3)
        )
        yield {
            "obs": observations,
            "action": raw_actions,
            "reward": rewards,
            "next_obs": next_observations,
            "done": terminated,
        }
        observations = next_observations


def compute_greedy_return(agent, envs):
    agent.set_training_mode(False)
    seed_batches = [[*range(start, start + len(envs))] for start in range(0, 96, len(envs))]
    rewards = [list(step["reward"].values()) for seeds in seed_batches for step in run_episodes(agent, envs, seeds)]
    return EPISODE_STEPS * float(np.mean(rewards))


def make_envs():
    return [simple_spread_v4.parallel_env(continuous_actions=True) for _ in range(ENV_COUNT)]


def generate_rounds(agent, envs):
    """Train without end, and yield the total environment steps after each step from the first update on."""
    replay_buffer, step_count = ReplayBuffer(200_000), 0
    while True:
        for step in run_episodes(agent, envs):
            transition = transition_to_tensordict(MultiAgentTransition(**step))
            transition.batch_size = torch.Size([len(envs)])
            replay_buffer.add(transition)
            step_count += len(envs)
            if step_count >= agent.batch_size:
                for _ in range(step_count // agent.learn_step - (step_count - len(envs)) // agent.learn_step):
                    agent.learn(replay_buffer.sample(agent.batch_size))
                yield step_count


def train_to_target(agent, rounds, target, timeout):
    """Evaluation is excluded from the result's `train_seconds`."""
    evaluation_envs, seconds, best_score = make_envs(), 0, -np.inf
    while seconds < timeout and best_score < target:
        agent.set_training_mode(True)
        start_time = time.perf_counter()
        while time.perf_counter() - start_time < min(timeout, EVALUATION_INTERVAL_SECONDS):
            step_count = next(rounds)
        seconds += time.perf_counter() - start_time
        best_score = max(best_score, compute_greedy_return(agent, evaluation_envs))
    return {"train_seconds": seconds, "env_steps": step_count, "score": best_score, "target": target}


def main():
    job = read_job()
    configure_torch()
    torch.manual_seed(job["seed"])
    envs = make_envs()
    agent_ids = envs[0].possible_agents
    spaces = [list(map(envs[0].observation_space, agent_ids)), list(map(envs[0].action_space, agent_ids))]
    agent = MADDPG(*spaces, agent_ids, vect_noise_dim=len(envs), net_config=NETWORK_CONFIG, **job["settings"])
    agent.set_training_mode(True)
    rounds = generate_rounds(agent, envs)
    if "target" in job:
        print_result(train_to_target(agent, rounds, job["target"], job["time"]))
    else:
        print_result(SteadyStateTimer(job["time"]).time_rounds(lambda: next(rounds)))


if __name__ == "__main__":
    main()
