"""One update of SAC. The critics' inputs and values have a leading agent axis of size 1."""

import math
from functools import reduce
from typing import cast

import torch
from torch import Tensor, nn

from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorBatch, TensorTree
from rlsuite.learners.execution.torch_backend import TorchBackend
from rlsuite.learners.losses import compute_critic_losses, compute_soft_actor_losses
from rlsuite.learners.off_policy import compute_td_targets
from rlsuite.learners.settings import SACSettings
from rlsuite.models.critics import SingleAgentCritics
from rlsuite.models.squashed_gaussian import SquashedGaussian


class Temperature(nn.Module):
    """The weight of the entropy. Learning its logarithm keeps it positive."""

    def __init__(self, initial_alpha: float) -> None:
        super().__init__()
        self.log_alpha = nn.Parameter(torch.full((1,), math.log(initial_alpha)))


class SACUpdate:
    """Noise is standard normal, [batch, action_size]."""

    def __init__(
        self,
        actor: TorchBackend,
        critics: TorchBackend,
        temperature: TorchBackend,
        settings: SACSettings,
        target_entropy: float,
    ) -> None:
        self._actor, self._critics, self._temperature = actor, critics, temperature
        self.target_critics = critics.create_target()
        self._tau, self._target_entropy = map(actor.make_constant, (settings.tau, target_entropy))

    @property
    def _log_alpha(self) -> Tensor:
        return cast(Temperature, self._temperature.network).log_alpha

    def __call__(self, batch: TensorBatch, target_noise: Tensor, actor_noise: Tensor | None) -> TensorBatch:
        """Update the critics and their targets, and unless `actor_noise` is None the actor and the temperature."""
        critics = cast(SingleAgentCritics, self._critics.network)
        targets = self.compute_targets(batch, target_noise)
        with self._critics.enter_training_mode():
            inputs = critics.encode_inputs(batch["observations"], batch["actions"])
        terms = compute_critic_losses(critics.compute_ensemble([inputs]), targets, weights=1)
        self._critics.optimizer.minimize_loss(terms["critic_loss"].sum())
        self._critics.update_target(self.target_critics, self._tau)
        if actor_noise is not None:
            with self._actor.enter_training_mode():
                actions, log_probs = self._sample_actions(batch["observations"], actor_noise)
            # The features are those from before the critics' step, which saves a pass through their encoder.
            ensemble = critics.compute_ensemble([inputs.detach()], [(actions - batch["actions"])[None]])
            q_values = reduce(torch.minimum, ensemble)[0]
            terms |= compute_soft_actor_losses(q_values, log_probs, self._log_alpha, self._target_entropy)
            self._actor.optimizer.minimize_loss(terms["actor_loss"])
            self._temperature.optimizer.minimize_loss(terms.pop("alpha_loss"))
        return map_tree(Tensor.detach, terms)

    @torch.no_grad()
    def compute_targets(self, batch: TensorBatch, noise: Tensor) -> Tensor:
        """Return r + discount * (min Q'(s', a') - alpha * log pi(a' | s')) as [1, batch], with a' from the actor."""
        critics = cast(SingleAgentCritics, self.target_critics.network)
        actions, log_probs = self._sample_actions(batch["next_observations"], noise)
        ensemble = critics.compute_ensemble([critics.encode_inputs(batch["next_observations"], actions)])
        entropy_bonuses = -self._log_alpha.exp() * log_probs
        return compute_td_targets(batch["rewards"], batch["discounts"], [q + entropy_bonuses for q in ensemble])

    def _sample_actions(self, observations: TensorTree, noise: Tensor) -> tuple[Tensor, Tensor]:
        network = self._actor.network
        distribution = network.build_distribution(network(observations).outputs, observations)
        return cast(SquashedGaussian, distribution).sample_with_log_prob(noise)
