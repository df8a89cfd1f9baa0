"""Critics of actions, which see every agent's observation and action."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import zip_longest
from typing import cast

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlsuite.core.types import TensorTree
from rlsuite.models.agent_groups import AgentGroup
from rlsuite.models.encoders import Encoder
from rlsuite.models.layers import MLP, GroupLinear, compute_product

# From this size on, a group that shares a critic is faster without a copy of the joint input for each agent.
_LARGE_GROUP_SIZE = 6


class GroupCritic(MLP):
    """Its input is its own agent, then the peers in its group, then the rest, so that a group can share one."""

    peer_indices: Tensor
    is_before_agent: Tensor

    def __init__(self, group: AgentGroup, joint_size: int, hidden: Sequence[int], shared: bool, is_local: bool) -> None:
        agent_count, agent_size = len(group.agents), group.observation_size + group.action_size
        make_layer = partial(GroupLinear, 1 if shared else agent_count)
        super().__init__([agent_size if is_local else joint_size, *hidden, 1], make_layer=make_layer)
        self._agent_size, self._is_local = agent_size, is_local
        self._is_large_group = shared and not is_local and agent_count >= _LARGE_GROUP_SIZE
        # [slot, agent]: an agent's peer in slot k is agent k if that comes before it, and otherwise agent k + 1.
        slots = torch.arange(agent_count - 1)[:, None]
        self.register_buffer("is_before_agent", (slots < torch.arange(agent_count)).float(), persistent=False)
        self.register_buffer("peer_indices", slots + 1 - self.is_before_agent.long(), persistent=False)

    def build_inputs(self, group_inputs: Tensor, other_groups: list[Tensor]) -> Tensor:
        """Return the inputs of `compute_q_values`, from each group's [agent, batch, state and action]."""
        if self._is_local:
            return group_inputs
        peers = [] if self._is_large_group else [group_inputs.index_select(0, slot) for slot in self.peer_indices]
        others = [agent.expand(len(group_inputs), -1, -1) for group in other_groups for agent in group]
        return torch.cat([group_inputs, *peers, *others], dim=2)

    def compute_q_values(self, inputs: Tensor, action_delta: Tensor | None) -> Tensor:
        """Return [agent, batch]. An `action_delta` on the agent's action has a far cheaper gradient than `inputs`."""
        weight, bias = cast(GroupLinear, self[0]).get_parameters()
        if self._is_large_group:
            agent_weight, peer_weight, other_weight = weight.tensor_split(
                [self._agent_size, self._agent_size * len(inputs)]
            )
            activations = compute_product(bias, inputs, torch.cat([agent_weight, other_weight]))
            activations = activations + self._compute_peer_terms(inputs, peer_weight)
        else:
            activations = compute_product(bias, inputs, weight)
        if action_delta is not None:
            action_weight = weight[..., self._agent_size - action_delta.shape[2] : self._agent_size, :]
            activations = compute_product(activations, action_delta, action_weight)
        return self.apply_later_layers(activations).view(len(inputs), -1)

    def _compute_peer_terms(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Only two agents ever fill a slot, so each slot takes two products and not one for every agent."""
        agents, slot_weights = inputs[:, :, : self._agent_size], weight.view(len(inputs) - 1, self._agent_size, -1)
        before, after = (torch.bmm(peers, slot_weights).flatten(1) for peers in (agents[:-1], agents[1:]))
        return torch.addmm(after.sum(0), self.is_before_agent.T, before - after).view(-1, weight.shape[1])


class CentralizedCritics(nn.Module):
    """`ensemble_size` critics per group. Those of `local_groups` see their own agent only."""

    is_compilable = True

    def __init__(
        self,
        groups: list[AgentGroup],
        hidden: Sequence[int],
        shared: bool,
        ensemble_size: int,
        local_groups: Collection[str],
    ) -> None:
        super().__init__()
        joint_size = sum((group.observation_size + group.action_size) * len(group.agents) for group in groups)
        self.ensemble_size = ensemble_size
        self.ensembles = [
            [GroupCritic(group, joint_size, hidden, shared, group.name in local_groups) for _ in range(ensemble_size)]
            for group in groups
        ]
        self.critics = nn.ModuleList(critic for ensemble in self.ensembles for critic in ensemble)

    def build_inputs(self, states: list[Tensor], actions: list[Tensor]) -> list[Tensor]:
        """Return each group's critic inputs, from `states` and `actions` [agent, batch, size] by group."""
        pairs = [torch.cat(pair, dim=2) for pair in zip(states, actions, strict=True)]
        return [
            ensemble[0].build_inputs(pairs[index], pairs[:index] + pairs[index + 1 :])
            for index, ensemble in enumerate(self.ensembles)
        ]

    def forward(self, inputs: list[Tensor], member_index: int = 0, action_deltas: Sequence[Tensor] = ()) -> Tensor:
        """Return one ensemble member's Q-values [agent, batch], with the agents in group order."""
        arguments = zip_longest(self.ensembles, inputs, action_deltas)
        return torch.cat([ensemble[member_index].compute_q_values(*rest) for ensemble, *rest in arguments])

    def compute_ensemble(self, inputs: list[Tensor], action_deltas: Sequence[Tensor] = ()) -> list[Tensor]:
        return [self(inputs, member_index, action_deltas) for member_index in range(self.ensemble_size)]


class SingleAgentCritics(CentralizedCritics):
    """The ensemble of a group with one agent, whose state is the output of `encoder`."""

    def __init__(self, encoder: Encoder, action_size: int, hidden: Sequence[int], ensemble_size: int) -> None:
        feature_space = spaces.Box(-math.inf, math.inf, (encoder.output_size,))
        group = AgentGroup("agent", feature_space, spaces.Box(-1, 1, (action_size,)), ["agent"])
        super().__init__([group], hidden, shared=True, ensemble_size=ensemble_size, local_groups=[group.name])
        self.encoder = encoder

    def encode_inputs(self, observations: TensorTree, actions: Tensor) -> Tensor:
        """Return the group's inputs [1, batch, size], for `actions` [batch, action_size]."""
        return self.build_inputs([self.encoder(observations)[None]], [actions[None]])[0]
