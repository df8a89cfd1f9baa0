"""PPO with action masks, for Discrete, MultiDiscrete and Box actions."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import optree
import torch
from torch import Tensor

from rlsuite.core.tree import append_dimensions, count_rows, map_tree
from rlsuite.core.types import ArrayTree, PolicyState, State, TensorBatch, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.returns import compute_gae, subtract_group_mean
from rlsuite.data.rollout_buffer import ExploreFunction, Rollout, take_rows
from rlsuite.data.tensors import to_tensors
from rlsuite.learners.base import Learner
from rlsuite.learners.execution.backend import Backend, LossFunction
from rlsuite.learners.settings import ClippedObjectiveSettings, PPOSettings
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.network import SingleAgentNetwork

_MIN_STATISTICS_RATE = 0.05


class ReturnStatistics:
    """Moving averages of the value targets. The critic predicts standardised returns, so it learns in any units."""

    def __init__(self, device: str, mean: float = 0, std: float = 1, batch_count: int = 0) -> None:
        self.mean, self.std = torch.tensor([mean, std], dtype=torch.float64, device=device)
        self.batch_count = batch_count

    def add_batch(self, targets: Tensor, weights: Tensor) -> None:
        self.batch_count += 1
        rate = max(1 / self.batch_count, _MIN_STATISTICS_RATE)
        batch_mean, batch_variance = _compute_moments(targets, weights)
        shift = batch_mean - self.mean
        variance = (1 - rate) * (self.std.square() + rate * shift.square()) + rate * batch_variance
        self.mean = self.mean + rate * shift
        self.std = _replace_zero(torch.maximum(variance.sqrt(), 1e-3 * self.mean.abs()))

    def get_state(self) -> State:
        return {"mean": float(self.mean), "std": float(self.std), "batch_count": self.batch_count}


def _compute_moments(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weighted mean and variance, for `weights` whose mean is 1. Equal values give exactly 0."""
    origin = values.flatten()[:1].sum()
    offsets = values - origin
    mean = (offsets * weights).mean()
    return origin + mean, ((offsets - mean).square() * weights).mean()


def _replace_zero(divisor: Tensor) -> Tensor:
    return torch.where(divisor > 0, divisor, 1)


def _sample_actions(
    policy: Backend, observations: TensorTree, state: PolicyState, episode_start: Tensor | None, noise: Tensor
) -> tuple[Tensor, PolicyState, TensorBatch]:
    outputs, values, state = policy.compute_outputs(observations, state, episode_start)
    actions, log_probs = policy.network.build_distribution(outputs, observations).sample_with_log_prob(noise)  # type: ignore[attr-defined]
    return actions, state, {"log_probs": log_probs, "values": values}


def _train_on_minibatch(policy: Backend, loss: LossFunction, batch: TensorBatch, indices: Tensor | None) -> TensorBatch:
    return policy.apply_gradient_step(loss, batch if indices is None else take_rows(batch, indices))


class ClippedObjectiveLearner[SettingsType: ClippedObjectiveSettings](Learner[SettingsType]):
    """All of PPO that does not depend on the number of agents."""

    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        return spec._replace(output_type="actor_critic")

    def build_components(self) -> None:
        coefficients = {
            name: self.policy.make_constant(getattr(self.settings, name))
            for name in ("clip_param", "vf_loss_coeff", "entropy_coeff")
        }
        self.actor = partial(_sample_actions, self.policy)
        self._update = partial(
            _train_on_minibatch, self.policy, partial(self.policy.losses.compute_ppo_loss, **coefficients)
        )
        self._statistics = ReturnStatistics(self.device)
        self._advantage_std = torch.zeros((), dtype=torch.float64, device=self.device)
        self._minibatch_terms: list[TensorBatch] = []

    @abstractmethod
    def make_explore_function(self, collector: RolloutCollector, length: int) -> ExploreFunction:
        """Return what acts in a rollout of `length` steps."""

    @abstractmethod
    def estimate_advantages(self, rollout: Rollout, values: Tensor, next_values: Tensor) -> TensorBatch:
        """Return the columns `advantages`, `value_targets` and `weights`, in the shape of `values` [time, env, ...]."""

    def bind_noise(self, noise: ArrayTree) -> ExploreFunction:
        """Act on one draw of `noise` [time, env, ...], because a draw costs a fifth as much as a compiled step."""
        leaves, structure = optree.tree_flatten(to_tensors(noise, self.device))
        step_noise = map(structure.unflatten, zip(*leaves, strict=True))
        return lambda observations, state, starts: self.run_actor(observations, state, starts, next(step_noise))

    def get_loss_mask(self, batch: TensorBatch) -> Tensor:
        """Return which advantages and value targets count in their statistics."""
        return batch["active_mask"]

    def sample_batch(self, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        length = math.ceil(self.settings.train_batch_size / sampler_count / collector.env.num_envs)
        rollout = self.collect_rollout(collector, length, self.make_explore_function(collector, length))
        values = self._denormalize_values(rollout.get_extra("values"))
        columns = self.estimate_advantages(rollout, values, self._compute_next_values(rollout, values))
        return rollout.build_batch({"log_probs": rollout.get_extra("log_probs"), **columns})

    def _compute_next_values(self, rollout: Rollout, values: Tensor) -> Tensor:
        next_values = torch.cat([values[1:], self.compute_values(*rollout.get_next_inputs(-1))[None]])
        # A truncated episode bootstraps from its final observation, and not from the next episode's first.
        is_truncated = np.array([step.truncated for step in rollout.steps[:-1]])
        if self.settings.bootstrap_truncated and is_truncated.any():
            times, env_indices = is_truncated.nonzero()
            inputs = [rollout.get_next_inputs(time, env_indices[times == time]) for time in np.unique(times)]
            final_values = self.compute_values(*map_tree(lambda *tensors: torch.cat(tensors), *inputs))
            next_values[to_tensors((times, env_indices), self.device)] = final_values
        is_final = rollout.terminated if self.settings.bootstrap_truncated else rollout.done
        return next_values.masked_fill_(append_dimensions(is_final, values.ndim), 0)

    def compute_values(self, observations: TensorTree, state: PolicyState = None) -> Tensor:
        """Return the critic's values [batch] in the environment's units."""
        return self._denormalize_values(self.policy.compute_outputs(observations, state).values)

    def _denormalize_values(self, values: TensorTree) -> Tensor:
        return values.double() * self._statistics.std + self._statistics.mean

    def train_on_batch(self, batch: TensorBatch) -> None:
        active_mask, loss_mask, statistics = batch["active_mask"], self.get_loss_mask(batch).double(), self._statistics
        active_fraction = loss_mask.mean().clamp(min=torch.finfo().tiny)
        statistics.add_batch(batch["value_targets"], weights := loss_mask / active_fraction)
        mean, variance = _compute_moments(batch["advantages"], weights)
        # Dividing by a batch's own std shrinks the batches with a rare, large loss, which favours risky actions.
        smoothing = self.settings.advantage_smoothing * (self._advantage_std > 0).double()
        self._advantage_std = smoothing * self._advantage_std + (1 - smoothing) * variance.sqrt()
        self._critic_sample = (
            batch["value_errors" if "value_errors" in batch else "advantages"],
            batch["value_targets"],
            weights,
        )
        batch = {name: column for name, column in batch.items() if name not in ("active_mask", "value_errors")} | {
            "advantages": ((batch["advantages"] - mean) / _replace_zero(self._advantage_std)).float(),
            "value_targets": ((batch["value_targets"] - statistics.mean) / statistics.std).float(),
            "weights": batch["weights"] / active_fraction,
        }
        row_count = count_rows(batch)
        minibatch_count = min(max(active_mask.numel() // self.settings.minibatch_size, 1), row_count)
        minibatches = self._sample_minibatches(row_count, minibatch_count)
        self._minibatch_terms = [self.executor.call(self._update, batch, indices) for indices in minibatches]
        self.update_count += len(minibatches)

    def get_metrics(self) -> dict[str, float]:
        """The loss terms are means over all minibatches of the last batch."""
        if not self._minibatch_terms:
            return {}
        errors, targets, weights = self._critic_sample
        error_variance, target_variance = (float(_compute_moments(values, weights)[1]) for values in (errors, targets))
        means = map_tree(lambda *terms: float(torch.stack(terms).mean()), *self._minibatch_terms)
        return means | {"explained_variance": 1 - error_variance / target_variance if target_variance else math.nan}

    def _sample_minibatches(self, row_count: int, minibatch_count: int) -> Sequence[Tensor | None]:
        """Return those of all epochs. They are copied to the device at once, since a later copy could wait for it."""
        if minibatch_count == 1:
            return [None] * self.settings.num_epochs
        orders = to_tensors(
            np.array([self.rng.permutation(row_count) for _ in range(self.settings.num_epochs)]), self.device
        )
        return [indices for order in orders for indices in order.tensor_split(minibatch_count)]

    def reset_statistics(self) -> None:
        self._statistics.batch_count = 0
        self._advantage_std.zero_()

    def get_training_state(self) -> State:
        return super().get_training_state() | {"advantage_std": float(self._advantage_std)}

    def set_training_state(self, state: State) -> None:
        super().set_training_state(state)
        self._advantage_std.fill_(state.get("advantage_std", 0))

    def get_inference_state(self) -> State:
        return super().get_inference_state() | {"return_statistics": self._statistics.get_state()}

    def set_inference_state(self, state: State) -> None:
        super().set_inference_state(state)
        self._statistics = ReturnStatistics(self.device, **state["return_statistics"])


class PPOLearner(ClippedObjectiveLearner[PPOSettings]):
    def make_explore_function(self, collector: RolloutCollector, length: int) -> ExploreFunction:
        codec = cast(SingleAgentNetwork, self.policy.network).codec
        return self.bind_noise(codec.sample_noise((length, collector.env.num_envs), self.rng))

    def estimate_advantages(self, rollout: Rollout, values: Tensor, next_values: Tensor) -> TensorBatch:
        settings = self.settings
        advantages = compute_gae(rollout.rewards, values, next_values, rollout.done, settings.gamma, settings.lambda_)
        columns = {"advantages": advantages, "value_targets": advantages + values}
        if settings.group_size > 1:
            # Environments with the same arrivals share most of their variance (Mao et al. 2019).
            columns |= {"advantages": subtract_group_mean(advantages, settings.group_size), "value_errors": advantages}
        return columns | {"weights": rollout.active_mask.float()}
