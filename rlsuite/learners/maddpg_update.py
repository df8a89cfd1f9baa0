"""One update of MADDPG. Replay holds [batch, agent, ...], and the networks take [agent, batch, ...]."""

from typing import cast

import torch
from torch import Tensor

from rlsuite.core.spaces import get_action_mask
from rlsuite.core.tree import map_tree
from rlsuite.core.types import TensorBatch
from rlsuite.learners.base import normalize_weights
from rlsuite.learners.execution.torch_backend import TorchBackend
from rlsuite.learners.losses import compute_actor_losses, compute_critic_losses
from rlsuite.learners.off_policy import compute_td_targets
from rlsuite.learners.settings import MADDPGSettings
from rlsuite.models.critics import CentralizedCritics
from rlsuite.models.distributions import MaskedCategorical
from rlsuite.models.multi_agent import MultiAgentActors

_TARGET_NOISE_CLIP_STDS = 2.5


class MADDPGUpdate:
    """Noise is [agent, batch, action_size] by group key: uniform for a discrete group, and otherwise normal."""

    def __init__(self, actors: TorchBackend, critics: TorchBackend, settings: MADDPGSettings) -> None:
        self._actors, self._critics = actors, critics
        self.target_actors, self.target_critics = actors.create_target(), critics.create_target()
        self._tau, self._output_penalty, self._target_std = map(
            actors.make_constant, (settings.tau, settings.output_penalty, settings.target_noise)
        )
        self._group_sizes = [len(group.agents) for group in cast(MultiAgentActors, actors.network).groups]

    def __call__(self, rows: TensorBatch, target_noise: TensorBatch, actor_noise: TensorBatch | None) -> TensorBatch:
        """Update the critics, and unless `actor_noise` is None the actors and all targets. Return terms [agent]."""
        actors, critics = cast(MultiAgentActors, self._actors.network), cast(CentralizedCritics, self._critics.network)
        batch = map_tree(lambda tensor: tensor.transpose(0, 1).contiguous() if tensor.ndim > 1 else tensor, rows)
        observations, acted = batch["observations"]["groups"], batch["observations"]["present"]
        states, weights = self._normalize_observations(observations), normalize_weights(acted, dim=1)
        actions = self._zero_absent_actions([batch["actions"][key] for key in actors.actors], acted)
        inputs = critics.build_inputs(states, actions)
        terms = compute_critic_losses(
            critics.compute_ensemble(inputs), self.compute_targets(batch, target_noise), weights
        )
        self._critics.optimizer.minimize_loss(terms["critic_loss"].sum())
        if actor_noise is not None:
            raw_outputs, new_actions = self._compute_actions(actors, states, observations, actor_noise)
            deltas = [new - replayed for new, replayed in zip(new_actions, actions, strict=True)]
            q_values = critics(inputs, action_deltas=deltas)
            terms |= compute_actor_losses(q_values, raw_outputs, weights, self._output_penalty)
            self._actors.optimizer.minimize_loss(terms["actor_loss"].sum())
            self._actors.update_target(self.target_actors, self._tau)
            self._critics.update_target(self.target_critics, self._tau)
        return map_tree(Tensor.detach, terms)

    @torch.no_grad()
    def compute_targets(self, batch: TensorBatch, noise: TensorBatch) -> Tensor:
        """Return r + gamma * (1 - terminated) * Q'(s', a') as [agent, batch], with a' from every target actor."""
        observations, present = batch["next_observations"]["groups"], batch["next_observations"]["present"]
        states, critics = (
            self._normalize_observations(observations),
            cast(CentralizedCritics, self.target_critics.network),
        )
        _, actions = self._compute_actions(
            cast(MultiAgentActors, self.target_actors.network), states, observations, noise
        )
        inputs = critics.build_inputs(states, self._zero_absent_actions(actions, present))
        discounts = batch["discounts"] * present.float()
        return compute_td_targets(batch["rewards"], discounts, critics.compute_ensemble(inputs))

    def _normalize_observations(self, observations: TensorBatch) -> list[Tensor]:
        actors = cast(MultiAgentActors, self._actors.network).actors
        return [actor.normalize_observations(observations[key]) for key, actor in actors.items()]

    def _zero_absent_actions(self, actions: list[Tensor], present: Tensor) -> list[Tensor]:
        masks = present.float().split(self._group_sizes)
        return [group_actions * mask[:, :, None] for group_actions, mask in zip(actions, masks, strict=True)]

    def _compute_actions(
        self, actors: MultiAgentActors, states: list[Tensor], observations: TensorBatch, noise: TensorBatch
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return each group's raw outputs, and its differentiable actions as the critics read them."""
        raw_outputs, actions = [], []
        for (key, actor), group_states in zip(actors.actors.items(), states, strict=True):
            raw_outputs.append(outputs := actor(group_states))
            if actor.group.is_discrete:
                actions.append(
                    MaskedCategorical(outputs, get_action_mask(observations[key])).sample_one_hot(noise[key])
                )
            elif key in noise:
                offsets = self._target_std * noise[key].clamp(-_TARGET_NOISE_CLIP_STDS, _TARGET_NOISE_CLIP_STDS)
                actions.append((outputs.tanh() + offsets).clamp(-1, 1))
            else:
                actions.append(outputs.tanh())
        return raw_outputs, actions
