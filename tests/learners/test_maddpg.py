import copy
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from fake_envs import MaskedBanditPair
from gymnasium import spaces
from learner_helpers import make_learner, randomize_weights
from pettingzoo import ParallelEnv

from rlsuite.core.tree import select_rows
from rlsuite.envs import make_env


def make_maddpg(env_name, env_config=None, **settings):
    return make_learner(partial(make_env, env_name, env_config), "maddpg", **{"num_envs": 8, **settings})


def copy_member_weights(module, member_index):
    """Return one agent's weights and biases as new leaf tensors."""
    return [parameter[member_index].detach().clone().requires_grad_() for parameter in module.parameters()]


def apply_mlp(weights, inputs):
    for index in range(0, len(weights), 2):
        inputs = (inputs.relu() if index else inputs) @ weights[index] + weights[index + 1]
    return inputs


def assert_first_adam_step(loss, old_weights, new_weights, lr=1e-3):
    """Adam's first step is `lr` times the gradient's sign."""
    for old, gradient, new in zip(old_weights, torch.autograd.grad(loss, old_weights), new_weights, strict=True):
        is_significant = gradient.abs() > 1e-5
        assert is_significant.any()
        torch.testing.assert_close((old - new)[is_significant], lr * gradient.sign()[is_significant], atol=1e-5, rtol=0)


@pytest.mark.parametrize("local_critics", [[], ["adversary"]])
@pytest.mark.parametrize("env_name", ["simple_adversary", "simple_tag"])
def test_stacked_update_equals_per_agent_reference(env_name, local_critics):
    settings = {"local_critics": local_critics, "gamma": 0.9, "output_penalty": 0, "tau": 0.25, "rollout_length": 30}
    learner, collector = make_maddpg(env_name, **settings)
    batch, groups = learner.sample(collector), learner.actors.groups
    batch["discounts"][::2] = 0
    # Skip fitting the normalisers, and make the targets differ from the online networks.
    learner.update_count = 1
    for parameter in [
        *learner.targets["policy"].network.parameters(),
        *learner.targets["critics"].network.parameters(),
    ]:
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    networks = learner.actors, learner.critics, learner.targets["policy"].network, learner.targets["critics"].network
    old_actors, old_critics, target_actors, target_critics = copy.deepcopy(networks)
    learner.train_on_transitions(batch)

    # An agent is a pair of its group's index and its index in that group.
    agents = [(index, member) for index, group in enumerate(groups) for member in range(len(group.agents))]
    states, next_states, actions = (
        {agent: column[str(agent[0])][:, agent[1]] for agent in agents}
        for column in (batch["observations"]["groups"], batch["next_observations"]["groups"], batch["actions"])
    )

    def copy_actor(actors, agent):
        return copy_member_weights(actors.actors[str(agent[0])], agent[1])

    def copy_critic(critics, agent):
        return copy_member_weights(critics.ensembles[agent[0]][0], agent[1])

    def compute_q(weights, agent, states, actions):
        others = sorted(set(agents) - {agent}, key=lambda other: (other[0] != agent[0], other))
        order = [agent] if groups[agent[0]].name in local_critics else [agent, *others]
        return apply_mlp(weights, torch.cat([column[key] for key in order for column in (states, actions)], 1))[:, 0]

    next_actions = {agent: apply_mlp(copy_actor(target_actors, agent), next_states[agent]).tanh() for agent in agents}
    for index, agent in enumerate(agents):
        next_q = compute_q(copy_critic(target_critics, agent), agent, next_states, next_actions).detach()
        targets = batch["rewards"][:, index] + batch["discounts"] * next_q
        old_critic, new_critic = copy_critic(old_critics, agent), copy_critic(learner.critics, agent)
        critic_loss = (compute_q(old_critic, agent, states, actions) - targets).square().mean()
        logged_loss = learner.get_metrics()[f"critic_loss/{learner.agents[index]}"]
        assert logged_loss == pytest.approx(critic_loss.item(), rel=1e-4)
        assert_first_adam_step(critic_loss, old_critic, new_critic)

        old_actor = copy_actor(old_actors, agent)
        new_actions = actions | {agent: apply_mlp(old_actor, states[agent]).tanh()}
        actor_loss = -compute_q(new_critic, agent, states, new_actions).mean()
        assert_first_adam_step(actor_loss, old_actor, copy_actor(learner.actors, agent))


@pytest.mark.parametrize("adversary_count", [3, 6])
@pytest.mark.parametrize("hidden", [[8], [64, 64]])
def test_shared_critic_input_order_is_agent_then_peers_then_other_groups(adversary_count, hidden):
    learner, _ = make_maddpg(
        "simple_tag", {"num_adversaries": adversary_count}, share_weights=True, critic_hidden=hidden
    )
    generator, critics, groups = torch.Generator().manual_seed(0), learner.critics, learner.actors.groups
    states, actions, deltas = (
        [torch.randn(len(group.agents), 7, getattr(group, size), generator=generator) for group in groups]
        for size in ("observation_size", "action_size", "action_size")
    )
    q_values = critics(critics.build_inputs(states, actions), action_deltas=deltas)
    weights = copy_member_weights(critics.ensembles[0][0], 0)
    for agent in range(adversary_count):
        others = [(0, peer) for peer in range(adversary_count) if peer != agent] + [(1, 0)]
        other_inputs = [column[group][member] for group, member in others for column in (states, actions)]
        inputs = torch.cat([states[0][agent], actions[0][agent] + deltas[0][agent], *other_inputs], 1)
        torch.testing.assert_close(q_values[agent], apply_mlp(weights, inputs)[:, 0])


def test_soft_update_covers_parameters_and_buffers():
    learner, collector = make_maddpg("simple_spread", tau=0.25, rollout_length=10)
    learner.update_count = 1
    learner.actors.actors["0"].normalizer.center += 4
    old_weights = copy.deepcopy(learner.targets["policy"].network.state_dict())
    learner.train_on_transitions(learner.sample(collector))
    for name, online in learner.actors.state_dict().items():
        torch.testing.assert_close(
            learner.targets["policy"].network.state_dict()[name], 0.75 * old_weights[name] + 0.25 * online
        )
    assert (learner.targets["policy"].network.actors["0"].normalizer.center == 1).all()


def test_twin_critics_use_the_minimum_target_and_actor_updates_are_delayed():
    learner, collector = make_maddpg("simple_spread", twin_q=True, policy_delay=2, gamma=0.5, learning_starts=0)
    for critic, q_value in zip(learner.targets["critics"].network.ensembles[0], (10, 4), strict=True):
        critic[-1].weight.data[:], critic[-1].bias.data[:] = 0, q_value
    batch, targets, compute_targets = learner.sample(collector), [], learner.update_function.compute_targets
    learner.update_function.compute_targets = lambda *inputs: targets.append(compute_targets(*inputs)) or targets[-1]
    learner.replay.add_batch(batch)
    weight = learner.actors.actors["0"].layers[0].weight
    for updates_actors in (False, True):
        old_weight = weight.clone()
        learner.train_on_transitions(batch)
        assert (old_weight != weight).any() == updates_actors
    np.testing.assert_allclose(targets[0].T, batch["rewards"] + 0.5 * 4, rtol=1e-6)


class DepartingAgents(ParallelEnv):
    """`early` terminates at step 1. At step 3, `late` terminates and `truncated` is truncated."""

    metadata, possible_agents = {"name": "DepartingAgents"}, ["early", "late", "truncated"]

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def reset(self, seed=None, options=None):
        self.agents, self.step_count = list(self.possible_agents), 0
        return {agent: np.float32([0]) for agent in self.agents}, {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.step_count += 1
        terminated = {agent: self.step_count == {"early": 1, "late": 3}.get(agent) for agent in actions}
        truncated = {agent: agent == "truncated" and self.step_count == 3 for agent in actions}
        self.agents = [agent for agent in actions if not (terminated[agent] or truncated[agent])]
        observations = {agent: np.float32([self.step_count]) for agent in actions}
        return observations, dict.fromkeys(actions, 1.0), terminated, truncated, {}


def test_departed_agent_stays_in_joint_transitions_and_adds_no_loss():
    learner, collector = make_learner(DepartingAgents, "maddpg", num_envs=1, rollout_length=4)
    batch = learner.sample(collector)
    assert batch["observations"]["present"].int().tolist() == [[1, 1, 1], [0, 1, 1], [0, 1, 1], [1, 1, 1]]
    assert batch["next_observations"]["present"].int().tolist() == [[0, 1, 1], [0, 1, 1], [0, 0, 1], [0, 1, 1]]
    assert collector.pop_episode_stats()["length"].tolist() == [3]
    learner.update_count, old_weights = 1, learner.policy.get_weights()
    learner.train_on_transitions(select_rows(batch, slice(1, 3)))
    assert learner.get_metrics()["critic_loss/early"] == 0 < learner.get_metrics()["critic_loss/late"]
    new_weights = learner.policy.get_weights()
    assert {name[0] for name in new_weights if (new_weights[name] != old_weights[name]).any()} == {"1", "2"}


@pytest.mark.parametrize("share_weights", [False, True])
@pytest.mark.parametrize(
    "create_env",
    [partial(make_env, "simple_tag"), partial(make_env, "simple_tag", continuous_actions=False), MaskedBanditPair],
    ids=["continuous", "discrete", "masked"],
)
def test_any_subset_of_agents_acts_as_in_the_joint_policy(create_env, share_weights):
    learner, collector = make_learner(create_env, "maddpg", num_envs=5, share_weights=share_weights)
    observations, agents = collector.observations, learner.agents
    joint_actions, _ = randomize_weights(learner.policy, 0.2).select_greedy_actions(observations)
    for subset in [agents[1:2], agents[-1:], agents[::-2], agents[::-1]]:
        subset_observations = {agent: observations[agent] for agent in subset}
        actions, _ = learner.policy.select_greedy_actions(subset_observations)
        assert set(actions) == set(subset)
        for agent in subset:
            np.testing.assert_allclose(actions[agent], joint_actions[agent], atol=1e-5)
        for step_count in (0, learner.settings.learning_starts):
            learner.step_count = step_count
            actions, _ = learner.select_exploring_actions(subset_observations)
            assert set(actions) == set(subset)
            assert all(actions[agent] in collector.env.action_space[agent] for agent in subset)


def test_update_is_independent_of_the_hash_seed():
    program = (
        "from learner_helpers import make_learner; from rlsuite.envs import make_env\n"
        "learner, collector = make_learner(lambda: make_env('mpe2.simple_tag_v4'), 'maddpg', num_envs=2)\n"
        "learner.update_count = 1; learner.train_on_transitions(learner.sample(collector))\n"
        "print(learner.get_metrics())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=Path(__file__).parents[1], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert b"mean_q/agent_0" in first
