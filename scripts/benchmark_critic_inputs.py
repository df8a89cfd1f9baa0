"""How much a centralised critic can know that a local one cannot: scripts/run scripts/benchmark_critic_inputs.py

Both regress the first agent's discounted return under the scripted policies, with a third of the actions random.
"""

import numpy as np
import torch
from benchmark_utils import join_formatted, print_header, print_row

from rlsuite.core.process import prepare_process
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.data.returns import compute_discounted_sums
from rlsuite.envs import make_vector_env
from rlsuite.models.layers import MLP
from rlsuite.problems.multi_agent.rules import RULES
from rlsuite.problems.multi_agent.scripted import make_scripted_policy

EPISODE_COUNT, TEST_EPISODE_COUNT, UPDATE_COUNT, BATCH_SIZE = 20_000, 4000, 3000, 512
GAMMA, RANDOM_SHARE = 0.95, 1 / 3


def collect_episodes(env_name: str, seed: int) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Return each agent's observations with its actions and the step, and the first agent's returns, as [time, env]."""
    env, rng = make_vector_env(env_name, EPISODE_COUNT), np.random.default_rng(seed)
    script = make_scripted_policy(RULES[env_name].script, env.single_action_space)
    random_policy = make_random_policy(env.single_action_space, rng)

    def select_actions(*arguments: object) -> tuple[dict[str, np.ndarray], None]:
        choices = script(*arguments)[0], random_policy(*arguments)[0]
        masks = rng.random((len(env.agents), EPISODE_COUNT, 1)) < RANDOM_SHARE
        return {
            agent: np.where(mask, choices[1][agent], choices[0][agent])
            for agent, mask in zip(env.agents, masks, strict=True)
        }, None

    steps = list(RolloutCollector(env, seed).finish_episodes(select_actions))
    times = np.broadcast_to(np.linspace(0, 1, len(steps))[:, None, None], (len(steps), EPISODE_COUNT, 1))
    rows = ([np.hstack([step.observations[agent], step.actions[agent]]) for step in steps] for agent in env.agents)
    rewards = torch.tensor(np.array([step.info["rewards"][:, 0] for step in steps]))
    returns = compute_discounted_sums(rewards, torch.zeros_like(rewards, dtype=torch.bool), GAMMA)
    return [torch.tensor(np.concatenate([array, times], axis=2)).float() for array in rows], returns.float()


def fit_returns(inputs: torch.Tensor, returns: torch.Tensor) -> float:
    """Return the explained variance on held-out episodes, for a network of the critics' size."""
    targets = (returns - returns.mean()) / returns.std()
    train_inputs, train_targets = (tensor[:, TEST_EPISODE_COUNT:].flatten(0, 1) for tensor in (inputs, targets))
    network = MLP([inputs.shape[2], 64, 64, 1])
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for update in range(UPDATE_COUNT):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - update / UPDATE_COUNT)
        indices = torch.randint(len(train_targets), (BATCH_SIZE,))
        optimizer.zero_grad()
        (network(train_inputs[indices])[:, 0] - train_targets[indices]).square().mean().backward()
        optimizer.step()
    with torch.no_grad():
        return 1 - float((network(inputs[:, :TEST_EPISODE_COUNT])[..., 0] - targets[:, :TEST_EPISODE_COUNT]).var())


def main() -> None:
    prepare_process(threads=1)
    print_header("Task", "Local, by seed", "Centralised, by seed")
    for env_name in ("simple_tag", "simple_adversary"):
        results = []
        for seed in range(3):
            torch.manual_seed(seed)
            inputs, returns = collect_episodes(env_name, seed)
            results.append([fit_returns(tensor, returns) for tensor in (inputs[0], torch.cat(inputs, dim=2))])
        print_row([env_name, *(join_formatted(column, ".2f") for column in zip(*results, strict=True))])


if __name__ == "__main__":
    main()
