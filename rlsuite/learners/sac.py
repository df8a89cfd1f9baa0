"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018), n-step targets and pink exploration noise."""

import copy
from functools import partial
from typing import cast

import numpy as np
from torch import Tensor, nn

from rlsuite.core.spaces import count_outputs
from rlsuite.core.tree import count_rows
from rlsuite.core.types import PolicyState, TensorBatch, TensorTree
from rlsuite.data.rollout_buffer import Decision
from rlsuite.data.tensors import to_tensors
from rlsuite.learners.execution.backend import seed_torch
from rlsuite.learners.execution.torch_backend import TorchBackend
from rlsuite.learners.off_policy import OffPolicyLearner
from rlsuite.learners.pink_noise import PinkNoise
from rlsuite.learners.sac_update import SACUpdate, Temperature
from rlsuite.learners.settings import SACSettings
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.critics import SingleAgentCritics
from rlsuite.models.network import Network, PolicyNetwork
from rlsuite.models.squashed_gaussian import SquashedGaussian


def _sample_actions(
    policy: TorchBackend, observations: TensorTree, state: None, episode_start: None, noise: tuple[Tensor, Tensor]
) -> tuple[Tensor, None, None]:
    distribution = policy.network.build_distribution(policy.compute_outputs(observations).outputs, observations)
    return cast(SquashedGaussian, distribution).sample_with_min_std(*noise), None, None


class SACLearner(OffPolicyLearner[SACSettings]):
    policy: TorchBackend

    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        return spec._replace(output_type="squashed_gaussian")

    def build_components(self) -> None:
        super().build_components()
        settings, action_size = self.settings, count_outputs(self.spec.action_space)
        self.actor = partial(_sample_actions, self.policy)
        self._noise = PinkNoise(action_size, settings.noise_correlation_steps, self.device)
        # A shared encoder would let the actor's gradient change what the critics read.
        encoder = copy.deepcopy(cast(PolicyNetwork, self.policy.network).encoder)
        with seed_torch(self.rng):
            networks = SingleAgentCritics(encoder, action_size, settings.critic_hidden, 2 if settings.twin_q else 1)
        critics = self._add_module("critics", networks)
        temperature = self._add_module("temperature", Temperature(settings.initial_alpha))
        target_entropy = -action_size if settings.target_entropy is None else settings.target_entropy
        self.update_function = SACUpdate(self.policy, critics, temperature, settings, target_entropy)
        self.targets["critics"] = self.update_function.target_critics

    def _add_module(self, name: str, network: nn.Module) -> TorchBackend:
        self.modules[name] = backend = TorchBackend(cast(Network, network), self.device)
        backend.prepare_training(self.settings)
        return backend

    def get_initial_learning_rates(self) -> dict[str, float]:
        return {"policy": self.settings.actor_lr, "critics": self.settings.lr, "temperature": self.settings.alpha_lr}

    @property
    def min_std(self) -> float:
        """Where actions have a cost, the policy's own std collapses before it has found a sparse reward."""
        return self.settings.exploration_noise * max(1 - self.step_count / self.settings.exploration_steps, 0)

    def explore_actions(
        self, observations: TensorTree, state: PolicyState, episode_start: np.ndarray | None, is_eager: bool = False
    ) -> Decision:
        """The policy's `state` is that of the noise, so the collector keeps it and a checkpoint stores it."""
        if episode_start is None:
            episode_start = np.zeros(count_rows(observations), bool)
        noise, state = self._noise.sample_step(state, episode_start, self.rng)
        min_std = noise.new_full((1,), self.min_std)
        return self.run_actor(observations, None, None, (noise, min_std), is_eager)._replace(state=state)

    def count_scheduled_updates(self, step_count: int) -> int:
        return self.settings.updates_per_step * super().count_scheduled_updates(step_count)

    def train_on_transitions(self, batch: TensorBatch | None = None) -> None:
        settings = self.settings
        shape = settings.train_batch_size if batch is None else count_rows(batch), count_outputs(self.spec.action_space)
        target_noise, actor_noise = to_tensors(self.rng.standard_normal((2, *shape), np.float32), self.device)
        updates_actor = (
            self.update_count >= settings.critic_warm_up_updates
            and (self.update_count + 1) % settings.policy_delay == 0
        )
        self.run_update(self.update_function, batch, target_noise, actor_noise if updates_actor else None)
