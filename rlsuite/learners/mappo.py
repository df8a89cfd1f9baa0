"""MAPPO (Yu et al. 2022) and IPPO (de Witt et al. 2020): PPO's learner over an axis of agents."""

from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.agents import GLOBAL_STATE
from rlsuite.core.types import State, TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.returns import compute_turn_advantages
from rlsuite.data.rollout_buffer import ExploreFunction, Rollout
from rlsuite.data.tensors import to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.opponent_pool import OpponentPool
from rlsuite.learners.ppo import ClippedObjectiveLearner
from rlsuite.learners.settings import CONTEST_POOL_SHARE, MAPPOSettings
from rlsuite.models.agent_groups import resolve_group_names
from rlsuite.models.agent_policies import AgentPolicies
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.normalization import fit_loose_inputs


class MAPPOLearner(ClippedObjectiveLearner[MAPPOSettings]):
    has_central_critic: ClassVar[bool] = True

    def adapt_spec(self, spec: NetworkSpec) -> NetworkSpec:
        options = {
            "agent_groups": resolve_group_names(spec.observation_space, spec.action_space, self.settings.groups),
            "shared": self.settings.share_weights,
            "central_critic": self.has_central_critic,
        }
        return super().adapt_spec(spec._replace(options={**spec.options, **options}))

    def build_components(self) -> None:
        super().build_components()
        self._network = network = cast(AgentPolicies, self.policy.network)
        memberships = [np.isin(range(len(network.agents)), indices) for indices in network.list_slots()]
        self._slot_agents = to_tensors(np.array(memberships, float), self.device)
        """[slot, agent]: 1 where the slot serves the agent."""
        share = self.settings.pool_share
        if share is None:
            share = CONTEST_POOL_SHARE if network.is_turn_based else 0
        group_names = cast(list[str], self.spec.options["agent_groups"])
        self._pool = OpponentPool(self.policy, self.settings, share, group_names, self._slot_agents) if share else None

    def make_explore_function(self, collector: RolloutCollector, length: int) -> ExploreFunction:
        critic, agent_count = self._network.critic, len(self._network.agents)
        if self._network.is_turn_based and length <= agent_count:
            raise InputError(
                f"train_batch_size={self.settings.train_batch_size} gives each environment {length} move(s) per "
                f"batch, and {agent_count} players need more than {agent_count}: raise it, or lower num_envs"
            )
        if critic and GLOBAL_STATE in critic.input_keys and GLOBAL_STATE not in collector.observations:
            collector.env.include_global_state()
            collector.observations = collector.env.observe()
        explore = self.bind_noise(self._network.sample_noise(collector.observations, self.rng, length))
        return self._pool.wrap_explore(explore, self.rng) if self._pool else explore

    def estimate_advantages(self, rollout: Rollout, values: Tensor, next_values: Tensor) -> TensorBatch:
        acted, present, waiting = map(rollout.get_info, ("acted", "present", "waiting"))
        advantages, is_complete = compute_turn_advantages(
            rollout.get_info("rewards"),
            (values @ self._slot_agents) * acted,
            (next_values @ self._slot_agents) * present,
            rollout.done[..., None],
            waiting,
            self.settings.gamma,
            self.settings.lambda_,
        )
        is_trained = acted & is_complete & rollout.active_mask[..., None]
        if self._pool:
            is_trained &= ~self._pool.opponent_mask
        advantages = (advantages * is_trained) @ self._slot_agents.T
        weights = (is_trained.double() @ self._slot_agents.T).float()
        return {"advantages": advantages, "value_targets": advantages + values, "weights": weights}

    def get_loss_mask(self, batch: TensorBatch) -> Tensor:
        return batch["weights"]

    def train_on_batch(self, batch: TensorBatch) -> None:
        if not self.update_count:
            self._fit_normalizers(batch)
        if self._pool:
            self._pool.record_policy(self.rng)
        super().train_on_batch(batch)

    def _fit_normalizers(self, batch: TensorBatch) -> None:
        """PettingZoo's bounds are often missing or loose. The heads are still zero, so no output changes."""
        observations = batch["observations"]
        # Weights from --init-from depend on the scale that they came with.
        if self.has_initial_policy or self.spec.options.keys() & {"center", "half_range"}:
            return
        with fit_loose_inputs(self._network), torch.no_grad():
            if "initial_state" in batch:
                self._network.unroll_sequences(observations, batch["initial_state"], batch["episode_start"])
            else:
                self._network(observations)

    def get_inference_state(self) -> State:
        return super().get_inference_state() | ({"opponent": self._pool.opponent.get_weights()} if self._pool else {})

    def set_inference_state(self, state: State) -> None:
        super().set_inference_state(state)
        if self._pool and "opponent" in state:
            self._pool.opponent.set_weights(state["opponent"])

    def get_training_state(self) -> State:
        return super().get_training_state() | ({"pool": self._pool.get_state()} if self._pool else {})

    def set_training_state(self, state: State) -> None:
        super().set_training_state(state)
        if self._pool and "pool" in state:
            self._pool.set_state(state["pool"])


class IPPOLearner(MAPPOLearner):
    has_central_critic = False
