"""REINFORCE as three plain functions, which start no Ray."""

from collections.abc import Sequence
from contextlib import closing
from typing import cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from rlsuite import algorithms
from rlsuite.core.seeding import make_seed_sequence
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.data.returns import compute_discounted_sums
from rlsuite.envs.adapters.gymnasium import SerialVectorEnv
from rlsuite.envs.adapters.minimal import MinimalEnv, MinimalEnvAdapter
from rlsuite.envs.batched import BatchedEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.learners.losses import compute_reinforce_loss
from rlsuite.learners.reinforce import REINFORCELearner
from rlsuite.learners.settings import REINFORCESettings
from rlsuite.models import ModelOptions
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.distributions import MaskedCategorical
from rlsuite.models.network import PolicyNetwork

_NORMALIZER_EPISODE_COUNT = 32


def returns_to_go(rewards: Sequence[float], gamma: float) -> Tensor:
    """Return each step's discounted return [time], for the `rewards` of one episode."""
    column = torch.tensor(np.array(rewards, np.float64))[:, None]
    return compute_discounted_sums(column, torch.zeros_like(column, dtype=torch.bool), gamma)[:, 0].float()


def reinforce_loss(logits: Tensor, actions: Tensor | Sequence[int], returns: Tensor | Sequence[float]) -> Tensor:
    """Return `-mean(log_prob * (returns - returns.mean()))` for `logits` [..., action]. `returns` get no gradient."""
    logits = torch.as_tensor(logits) * 1.0
    # A column of returns would otherwise broadcast against the row of log-probabilities, and give a loss of 0.
    choices, weights = (torch.as_tensor(values).reshape(logits.shape[:-1]) for values in (actions, returns))
    weights = weights.detach().to(logits)
    batch = {"actions": choices.long(), "advantages": weights - weights.mean(), "weights": 1}
    # The distribution's gradient needs finite logits, and a caller may mask with minus infinity.
    distribution = MaskedCategorical(logits.clamp(min=torch.finfo(logits.dtype).min))
    return compute_reinforce_loss(distribution, None, batch, entropy_coeff=0)["policy_loss"]


def train_policy(
    env: MinimalEnv, updates: int = 80, seed: int | None = None, max_episode_steps: int = 1000, **settings: object
) -> nn.Module:
    """Return a module from an observation, or a batch, to logits. `settings` are the algorithm's.

    Without a `seed` it draws one from torch, so `torch.manual_seed` repeats it too. `env` keeps its own randomness.
    """
    if min(updates, max_episode_steps) < 1 or (seed or 0) < 0:
        raise InputError(f"{updates=} and {max_episode_steps=} must be positive, and {seed=} not negative")
    if settings.get("baseline") == "shared":
        raise InputError("the shared baseline repeats an instance, which `reset()` cannot do: choose mean or none")
    # There is one environment only: copies of it might share a random stream, or be impossible.
    learner_settings = REINFORCESettings.from_mapping(
        {"episodes_per_update": 16, "lr": 0.01, **settings, "num_envs": 1}
    )
    root_seed = int(torch.randint(2**62, ())) if seed is None else seed
    learner_seed, env_seed = make_seed_sequence(root_seed, "learner").spawn(2)
    vector_env = SerialVectorEnv(1, lambda: MinimalEnvAdapter(env, max_episode_steps))
    options = {"hidden": [32], **_measure_observations(vector_env, np.random.default_rng(env_seed))}
    spec = NetworkSpec(vector_env.single_observation_space, vector_env.single_action_space, "mlp", options)
    learner, collector = REINFORCELearner(spec, learner_settings, learner_seed), RolloutCollector(vector_env, 0)
    with closing(learner):
        for _ in range(updates):
            learner.update(learner.sample(collector))
    return _LogitsModule(cast(PolicyNetwork, learner.policy.network))


def _measure_observations(env: BatchedEnv, rng: np.random.Generator) -> ModelOptions:
    """Return the normaliser's options from random episodes, so that one learning rate suits any units."""
    observations: list[np.ndarray] = []
    run_episodes(
        env,
        make_random_policy(env.single_action_space, rng),
        seed=0,
        episode_count=_NORMALIZER_EPISODE_COUNT,
        on_step=lambda step: observations.extend([step.observations[0], step.next_observations[0]]),
    )
    # Half the range, since dividing by the std would amplify flags that are rarely set.
    return {"center": np.mean(observations, axis=0).tolist(), "half_range": (np.ptp(observations, axis=0) / 2).tolist()}


class _LogitsModule(nn.Module):
    def __init__(self, network: PolicyNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, observation: Tensor | ArrayLike) -> Tensor:
        states = torch.as_tensor(observation, device=next(self.parameters()).device)
        return self.network(states.reshape(-1, states.shape[-1])).outputs.reshape(*states.shape[:-1], -1)


def __getattr__(name: str) -> type:
    """`REINFORCE` and `REINFORCEConfig`, the RLlib classes, load on first use."""
    if name not in ("REINFORCE", "REINFORCEConfig"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(algorithms, name)
