"""MADDPG (Lowe et al. 2017), with the twin critics and delayed actors of MATD3 (Ackermann et al. 2019) as options."""

from functools import partial
from typing import cast

import numpy as np
from torch import Tensor
from torch.nn import functional

from rlsuite.core.spaces import get_observation_state
from rlsuite.core.tree import count_rows
from rlsuite.core.types import PolicyState, TensorBatch, TensorTree
from rlsuite.data.rollout_buffer import Decision, Rollout, take_rows
from rlsuite.data.tensors import to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.execution.backend import seed_torch
from rlsuite.learners.execution.torch_backend import TorchBackend
from rlsuite.learners.maddpg_update import MADDPGUpdate
from rlsuite.learners.off_policy import OffPolicyLearner
from rlsuite.learners.settings import MADDPGSettings
from rlsuite.models import MULTI_AGENT_MODEL
from rlsuite.models.agent_groups import AgentGroup
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.critics import CentralizedCritics
from rlsuite.models.multi_agent import MultiAgentActors, stack_agents
from rlsuite.models.network import Network
from rlsuite.settings import validate_name

_NORMALIZER_SAMPLE_SIZE = 2000


def _sample_actions(
    policy: TorchBackend, std: Tensor, observations: TensorTree, state: None, episode_start: None, noise: TensorBatch
) -> tuple[TensorBatch, None, None]:
    actors, outputs = cast(MultiAgentActors, policy.network), policy.compute_outputs(observations).outputs
    return actors.build_distribution(outputs, observations, std).sample(noise), None, None


def _convert_steps(groups: list[AgentGroup], agent_indices: Tensor, steps: TensorBatch) -> TensorBatch:
    """Stack the agents of each group. `agent_indices` puts the environment's order of agents into the groups'."""
    acted, present, rewards = (
        steps["info"][key].index_select(2, agent_indices) for key in ("acted", "present", "rewards")
    )
    observations, next_observations = (
        {str(index): stack_agents(steps[name], group.agents, dim=2) for index, group in enumerate(groups)}
        for name in ("observations", "next_observations")
    )
    actions = {
        key: functional.one_hot(steps["actions"][key], group.action_size).float()
        if group.is_discrete
        else steps["actions"][key].clamp(-1, 1)
        for key, group in zip(observations, groups, strict=True)
    }
    return {
        "observations": {"groups": observations, "present": acted},
        "next_observations": {"groups": next_observations, "present": present},
        "actions": actions,
        "rewards": rewards,
        "terminated": steps["terminated"],
        # An n-step return stops where any agent departs. `present` then marks the agents that bootstrap.
        "done": steps["done"] | steps["info"]["agent_departed"],
        "active_mask": steps["active_mask"],
    }


class MADDPGLearner(OffPolicyLearner[MADDPGSettings]):
    policy: TorchBackend

    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        options = {**spec.options, "shared": self.settings.share_weights}
        return spec._replace(model=MULTI_AGENT_MODEL, options=options, output_type="scores")

    def build_components(self) -> None:
        settings = self.settings
        self.actors = cast(MultiAgentActors, self.policy.network)
        groups = self.actors.groups
        self.agents = [agent for group in groups for agent in group.agents]
        agent_indices = np.array([list(self.spec.action_space).index(agent) for agent in self.agents])
        self.convert_steps = partial(_convert_steps, groups, to_tensors(agent_indices, self.device))
        self.actor = partial(_sample_actions, self.policy, self.policy.make_constant(settings.exploration_noise))
        super().build_components()

        group_names = [group.name for group in groups]
        for name in settings.local_critics:
            validate_name("agent group", name, [*group_names, "all"])
        local_groups = group_names if "all" in settings.local_critics else settings.local_critics
        with seed_torch(self.rng):
            ensemble_size = 2 if settings.twin_q else 1
            self.critics = CentralizedCritics(
                groups, settings.critic_hidden, settings.share_weights, ensemble_size, local_groups
            )
        self.modules["critics"] = critics = TorchBackend(cast(Network, self.critics), self.device)
        critics.prepare_training(settings)
        self.update_function = update = MADDPGUpdate(self.policy, critics, settings)
        self.targets |= {"policy": update.target_actors, "critics": update.target_critics}

    def get_initial_learning_rates(self) -> dict[str, float]:
        return {"policy": self.settings.actor_lr, "critics": self.settings.lr}

    def explore_actions(
        self, observations: TensorTree, state: PolicyState, episode_start: np.ndarray | None, is_eager: bool = False
    ) -> Decision:
        if self.step_count < self.settings.learning_starts:
            return self.sample_uniform_actions(observations)
        return super().explore_actions(observations, state, episode_start, is_eager)

    def get_step_columns(self, rollout: Rollout) -> TensorBatch:
        if any(step.info["waiting"].any() for step in rollout.steps):
            raise InputError("MADDPG needs every agent that is in an episode to act in each step: use --algo mappo")
        info = {key: rollout.get_info(key) for key in ("acted", "present", "rewards", "agent_departed")}
        return super().get_step_columns(rollout) | {"info": info}

    def train_on_transitions(self, batch: TensorBatch | None = None) -> None:
        settings = self.settings
        if not self.update_count:
            self._fit_normalizers()
        batch_size = settings.train_batch_size if batch is None else count_rows(batch)
        target_noise = self._sample_update_noise(batch_size, is_smoothed=settings.target_noise > 0)
        updates_actors = (self.update_count + 1) % settings.policy_delay == 0
        actor_noise = self._sample_update_noise(batch_size, is_smoothed=False) if updates_actors else None
        self.run_update(self.update_function, batch, target_noise, actor_noise)

    def _fit_normalizers(self) -> None:
        """PettingZoo's spaces seldom have bounds, so the scale comes from a sample."""
        indices = self.replay.sample_indices(_NORMALIZER_SAMPLE_SIZE, self.rng)
        sample = take_rows(self.replay.columns["observations"]["groups"], indices)
        for actors in (self.actors, cast(MultiAgentActors, self.targets["policy"].network)):
            for key, actor in actors.actors.items():
                # Weights from --init-from depend on the scale that they came with.
                if not actor.normalizer.center.any() and (actor.normalizer.scale == 1).all():
                    actor.normalizer.fit_to_sample(get_observation_state(sample[key]).flatten(2).flatten(0, 1))

    def _sample_update_noise(self, batch_size: int, is_smoothed: bool) -> TensorBatch:
        """Return noise for the discrete groups, and with `is_smoothed` for the others too."""
        noise = {}
        for key, actor in self.actors.actors.items():
            shape = len(actor.group.agents), batch_size, actor.group.action_size
            if actor.group.is_discrete:
                noise[key] = self.rng.random(shape, np.float32)
            elif is_smoothed:
                noise[key] = self.rng.standard_normal(shape, np.float32)
        return to_tensors(noise, self.device) if noise else {}

    def get_metrics(self) -> dict[str, float]:
        return super().get_metrics() | {
            f"{name}/{agent}": value
            for name, term in self._loss_terms.items()
            for agent, value in zip(self.agents, term.tolist(), strict=True)
        }
