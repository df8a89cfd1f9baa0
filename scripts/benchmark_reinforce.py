"""The measurements in docs/problems/reinforce.md: scripts/run scripts/benchmark_reinforce.py PART"""

import argparse
import random
import statistics

import torch
from benchmark_utils import join_formatted, print_header, print_row, train_trials

from rlsuite.algorithms.reinforce import train_policy
from rlsuite.core.process import prepare_process
from rlsuite.core.types import TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_vector_env
from rlsuite.learners.losses import compute_reinforce_loss
from rlsuite.learners.reinforce import REINFORCELearner
from rlsuite.learners.settings import REINFORCESettings
from rlsuite.models.builder import NetworkSpec

SEEDS = range(3)
MAX_TRAINING_STEPS = 100_000


class MinimalCorridor:
    """The corridor as a user would write it for `train_policy`, with an unscaled position and a 0/1 flag."""

    obs_dim, n_actions = 2, 2

    def __init__(self, length: int, seed: int) -> None:
        self.length, self.rng = length, random.Random(seed)

    def reset(self, initial_state: tuple[int, int] | None = None) -> list[int]:
        self.position, self.flag = initial_state or (self.rng.randrange(1, self.length - 1), self.rng.randrange(2))
        self.step_count = 0
        return [self.position, self.flag]

    def step(self, action: int) -> tuple[list[int], float, bool]:
        self.position, self.step_count = self.position + 2 * action - 1, self.step_count + 1
        is_at_end = self.position in (0, self.length - 1)
        reward = (1 if bool(self.position) == self.flag else -1) if is_at_end else -0.01
        return [self.position, self.flag], reward, is_at_end or self.step_count == 20

    def compute_success_rate(self, policy: torch.nn.Module) -> float:
        def is_solved(initial_state: tuple[int, int]) -> bool:
            observation, done = self.reset(initial_state), False
            while not done:
                observation, reward, done = self.step(int(policy(observation).argmax()))
            return reward > 0

        return statistics.fmean(
            is_solved((position, flag)) for position in range(1, self.length - 1) for flag in (0, 1)
        )


def benchmark_train_policy() -> None:
    print_header("Length", "Solved, by seed")
    for length in (7, 15):
        envs = {seed: MinimalCorridor(length, seed) for seed in SEEDS}
        scores = [env.compute_success_rate(train_policy(env, seed=seed)) for seed, env in envs.items()]
        print_row([length, join_formatted(scores, ".0%")])


def benchmark_corridor() -> None:
    print_header("Length", "Baseline", "Solved, by seed", "Steps")
    for length, baseline in ((7, "mean"), (15, "mean"), (15, "none"), (15, "shared")):
        settings = {"steps": MAX_TRAINING_STEPS, "baseline": baseline, "env.length": length}
        trials = [train_trials("corridor_reinforce", seed=seed, **settings)[0] for seed in SEEDS]
        scores, steps = ([trial[key] for trial in trials] for key in ("score", "env_steps"))
        print_row([length, baseline, join_formatted(scores, ".0%"), join_formatted(steps, "d")])


def benchmark_gradient_variance() -> None:
    """Print the summed variance of the gradient over 200 batches of 64 episodes, during training on length 15."""
    env = make_vector_env("Corridor-v0", 64, {"length": 15})
    spec = NetworkSpec(env.single_observation_space, env.single_action_space)
    learner, collector = REINFORCELearner(spec, REINFORCESettings(), 0), RolloutCollector(env, 0)
    network = learner.policy.network

    def compute_gradient(batch: TensorBatch, use_baseline: bool) -> torch.Tensor:
        advantages = learner.compute_advantages(batch) if use_baseline else batch["returns"]
        distribution = network.build_distribution(network(batch["observations"]).outputs, batch["observations"])
        loss_inputs = batch | {"advantages": advantages.float(), "weights": 1}
        loss = compute_reinforce_loss(distribution, None, loss_inputs, entropy_coeff=0)["total_loss"]
        return torch.cat([gradient.ravel() for gradient in torch.autograd.grad(loss, list(network.parameters()))])

    print_header("Updates", "Mean return", "Variance, none", "Variance, mean", "Ratio")
    for update_count in range(41):
        if update_count in (0, 20, 40):
            collector.pop_episode_stats()
            batches = [learner.sample(collector) for _ in range(200)]
            mean_return = float(collector.pop_episode_stats()["return"].mean())
            variance, baseline_variance = (
                torch.stack([compute_gradient(batch, use_baseline) for batch in batches]).var(0).sum().item()
                for use_baseline in (False, True)
            )
            print_row([update_count, mean_return, variance, baseline_variance, variance / baseline_variance])
        learner.update(learner.sample(collector))


def main() -> None:
    parts = {
        "corridor": benchmark_corridor,
        "function": benchmark_train_policy,
        "variance": benchmark_gradient_variance,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parser.parse_args().part
    prepare_process(threads=1)
    parts[part]()


if __name__ == "__main__":
    main()
