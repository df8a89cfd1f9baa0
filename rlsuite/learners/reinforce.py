"""REINFORCE (Williams 1992) on whole episodes, with action masks."""

import math
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.tree import map_tree
from rlsuite.core.types import PolicyState, TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.device_episodes import can_run_on_device, collect_device_episodes
from rlsuite.data.returns import compute_discounted_sums, subtract_group_mean
from rlsuite.data.rollout_buffer import concatenate_batches, take_rows
from rlsuite.data.tensors import to_tensors
from rlsuite.envs.kernel_env import KernelEnv
from rlsuite.errors import InputError
from rlsuite.learners.base import Learner, normalize_weights
from rlsuite.learners.execution.backend import Backend
from rlsuite.learners.losses import compute_reinforce_loss
from rlsuite.learners.settings import REINFORCESettings
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.distributions import MaskedCategorical

_MIN_KEEP_PROBABILITY = 1e-3


def _sample_actions(
    policy: Backend, observations: TensorTree, state: PolicyState, episode_start: Tensor | None, noise: Tensor
) -> tuple[Tensor, PolicyState, TensorBatch]:
    outputs, _, state = policy.compute_outputs(observations, state, episode_start, with_values=False)
    distribution = cast(MaskedCategorical, policy.network.build_distribution(outputs, observations))
    actions, log_probs = distribution.sample_with_log_prob(noise)
    return actions, state, {"log_probs": log_probs}


class REINFORCELearner(Learner[REINFORCESettings]):
    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        return spec._replace(output_type="scores")

    def build_components(self) -> None:
        self.actor = partial(_sample_actions, self.policy)
        self._loss = partial(compute_reinforce_loss, entropy_coeff=self.settings.entropy_coeff)
        # Every round of episodes begins with its own reset.
        self.needs_env_reset = False
        if self.settings.keep_rate and self.policy.network.is_stateful:
            raise InputError("memory learns from whole sequences, which keep_rate would thin out: set keep_rate=none")

    def sample_batch(self, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        round_count = math.ceil(self.settings.episodes_per_update / sampler_count / collector.env.num_envs)
        return concatenate_batches([self._collect_episodes(collector) for _ in range(round_count)])

    def _collect_episodes(self, collector: RolloutCollector) -> TensorBatch:
        """Run one episode in every environment. The shared baseline is already subtracted from `returns`."""
        collector.reset_all_envs(self.settings.instance_group_size)
        network = self.policy.network
        if can_run_on_device(collector.env, self.device) and not network.is_stateful and network.frame_count == 1:
            return self._collect_on_device(collector)
        rollout = self.collect_rollout(collector, length=None)
        columns = {"returns": self._compute_returns(torch.where(rollout.active_mask, rollout.rewards, 0), rollout.done)}
        if self.settings.keep_rate:
            columns["log_probs"] = rollout.get_extra("log_probs")
        return rollout.build_batch(columns, drop_padding=True)

    def _collect_on_device(self, collector: RolloutCollector) -> TensorBatch:
        length = cast(KernelEnv, collector.env).episode_length
        noise = to_tensors(np.stack([self.sample_noise(collector.observations) for _ in range(length)]), self.device)

        def act(observations: TensorTree, time: int) -> TensorBatch:
            actions, _, extras = self.executor.call(self.actor, observations, None, None, noise[time])
            return {"actions": actions, **extras}

        columns, rewards = collect_device_episodes(collector, act, self.device)
        active_mask = torch.ones_like(rewards, dtype=torch.bool)
        columns |= {"returns": self._compute_returns(rewards, ~active_mask), "active_mask": active_mask}
        return map_tree(lambda tensor: tensor.flatten(0, 1), columns)

    def _compute_returns(self, rewards: Tensor, done: Tensor) -> Tensor:
        returns = compute_discounted_sums(rewards, done, self.settings.gamma)
        if (group_size := self.settings.instance_group_size) == 1:
            return returns
        # Rollouts of one instance diverge at once, so only their whole returns are comparable.
        return subtract_group_mean(returns[0], group_size).expand_as(returns)

    def compute_advantages(self, batch: TensorBatch) -> Tensor:
        returns, active_mask = batch["returns"], batch["active_mask"]
        if self.settings.baseline != "mean":
            return returns
        return returns - (returns * active_mask).sum() / active_mask.sum()

    def train_on_batch(self, batch: TensorBatch) -> None:
        advantages, weights = self.compute_advantages(batch), normalize_weights(batch["active_mask"])
        # Adam ignores the scale. Dividing it out gives `entropy_coeff` the same meaning in any units.
        root_mean_square = (advantages.square() * weights).mean().sqrt()
        divisor = root_mean_square + 1e-9 * batch["returns"].abs().max()
        advantages = (advantages / torch.where(divisor > 0, divisor, 1)).float()
        batch = batch | {"advantages": advantages, "weights": weights}
        if self.settings.keep_rate:
            batch = self._thin_rows(batch, self.settings.keep_rate)
        # The row count changes with every batch, so this step is always eager.
        terms = self.policy.apply_gradient_step(self._loss, batch)
        self.record_update(terms | {"advantage_size": root_mean_square})

    def _thin_rows(self, batch: TensorBatch, keep_rate: float) -> TensorBatch:
        """A near-certain action has almost no gradient, but costs as much. The weights keep the loss unbiased."""
        probabilities = (-keep_rate * batch["log_probs"].expm1()).clamp(_MIN_KEEP_PROBABILITY, 1)
        # One row is always kept, so that the batch is never empty.
        probabilities[-1] = 1
        draws = to_tensors(self.rng.random(len(probabilities), np.float32), self.device)
        indices = (draws < probabilities).nonzero()[:, 0]
        weights = batch["weights"] / probabilities * (len(indices) / len(probabilities))
        return take_rows(batch | {"weights": weights}, indices)
