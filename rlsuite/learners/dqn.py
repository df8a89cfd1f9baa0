"""DQN (Mnih et al. 2015) with action masks, and with double, dueling and n-step options."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from rlsuite.core.spaces import MASKED, get_action_mask, restore_state_keys
from rlsuite.core.types import ArrayTree, State, TensorBatch, TensorTree
from rlsuite.learners.execution.backend import Backend, LossFunction
from rlsuite.learners.off_policy import OffPolicyLearner, compute_td_targets
from rlsuite.learners.settings import DQNSettings
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.distributions import MaskedCategorical


def _compute_q(backend: Backend, observations: TensorTree, with_values: bool = True) -> MaskedCategorical:
    outputs = backend.compute_outputs(observations, with_values=with_values).outputs
    return MaskedCategorical(outputs, get_action_mask(observations))


def _sample_actions(
    policy: Backend, observations: TensorTree, state: None, episode_start: None, noise: tuple[Tensor, Tensor]
) -> tuple[Tensor, None, None]:
    return _compute_q(policy, observations, with_values=False).sample_epsilon_greedy(*noise), None, None


@dataclass(eq=False)
class DQNUpdate:
    policy: Backend
    target: Backend
    is_double: bool
    loss: LossFunction

    def __call__(self, batch: TensorBatch) -> TensorBatch:
        columns = {name: batch[name] for name in ("observations", "actions")}
        return self.policy.apply_gradient_step(self.loss, columns | {"targets": self.compute_targets(batch)})

    def compute_targets(self, batch: TensorBatch) -> Tensor:
        """Return the TD targets [batch], maximised over the legal next actions only."""
        observations = batch["next_observations"]
        next_q = _compute_q(self.target, observations)
        if self.is_double:
            next_actions = _compute_q(self.policy, observations, with_values=False).get_mode()
            next_values = next_q.logits.gather(1, next_actions[:, None])[:, 0]
        else:
            next_values = next_q.logits.amax(1)
        # Where no action is legal the episode is over.
        return compute_td_targets(
            batch["rewards"], batch["discounts"], [torch.where(next_values > MASKED, next_values, 0)]
        )


class DQNLearner(OffPolicyLearner[DQNSettings]):
    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        return spec._replace(output_type="dueling" if self.settings.dueling else "scores")

    def build_components(self) -> None:
        super().build_components()
        settings, policy = self.settings, self.policy
        if settings.target_update_every:
            self.targets["policy"] = policy.create_target()
        loss = partial(policy.losses.compute_dqn_loss, use_huber=settings.td_loss == "huber")
        self.actor = partial(_sample_actions, policy)
        self.update_function = DQNUpdate(
            policy, self.targets.get("policy", policy), settings.double_q and bool(self.targets), loss
        )

    @property
    def epsilon(self) -> float:
        start, end = self.settings.epsilon_start, self.settings.epsilon_end
        return end + (start - end) * max(1 - self.step_count / self.settings.epsilon_steps, 0)

    def sample_noise(self, observations: TensorTree) -> ArrayTree:
        noise = super().sample_noise(observations)
        return self.rng.random(len(noise)) < self.epsilon, noise

    def train_on_transitions(self, batch: TensorBatch | None = None) -> None:
        self.run_update(self.update_function, batch)
        if self.targets and self.update_count % self.settings.target_update_every == 0:
            self.policy.update_target(self.targets["policy"], self.settings.tau)

    def set_training_state(self, state: State) -> None:
        # A stored run may have flattened the `Dict` observations whose keys the network now takes.
        columns = dict(state["replay"]["columns"])
        for name in columns.keys() & {"observations", "next_observations"}:
            columns[name] = restore_state_keys(self.spec.observation_space, columns[name])
        super().set_training_state(state | {"replay": state["replay"] | {"columns": columns}})

    def get_metrics(self) -> dict[str, float]:
        return super().get_metrics() | {"epsilon": self.epsilon}
