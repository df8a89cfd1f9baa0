"""Greedy, sampled and beam decoding: what a policy constructs in an environment with `Discrete` actions."""

from collections.abc import Callable

import numpy as np
import scipy

from rlsuite.core.spaces import count_outputs, get_action_mask
from rlsuite.core.tree import select_rows
from rlsuite.core.types import ArrayTree, PolicyFunction
from rlsuite.data.collector import TransitionBatch
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.batched import BatchedEnv
from rlsuite.evaluation.episodes import EpisodeResults, run_episodes

type LogitsFunction = Callable[[ArrayTree], np.ndarray]
"""Maps a batch of observations to masked logits [batch, action_count]."""

# Equivalent sequences are merged, so filling the beam takes more candidates than its width.
_CANDIDATES_PER_SLOT = 8
# Any large odd number makes a polynomial hash, modulo 2**64, depend on the order of the actions.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def record_actions(
    env: BatchedEnv, policy: PolicyFunction, seed: int, accepted_key: str | None = None
) -> tuple[list[list[int]], EpisodeResults]:
    """Run one episode in each environment, and return each one's actions, and the results.

    With `accepted_key`, only the steps at which that `info` entry is true are recorded.
    """
    actions, masks = [], []

    def record_step(step: TransitionBatch) -> None:
        actions.append(step.actions)
        masks.append(step.active_mask & step.info[accepted_key] if accepted_key else step.active_mask)

    results = run_episodes(env, policy, seed, on_step=record_step)
    sequences = [row[mask].tolist() for row, mask in zip(np.transpose(actions), np.transpose(masks), strict=True)]
    return sequences, results


def make_sampling_policy(
    compute_logits: LogitsFunction, temperatures: np.ndarray, rng: np.random.Generator
) -> PolicyFunction:
    """Return a policy that samples each action at its entry of `temperatures` [env]. At 0 it is greedy."""

    def sample_actions(observations: ArrayTree) -> np.ndarray:
        logits = compute_logits(observations)
        return (logits + temperatures[:, None] * rng.gumbel(size=logits.shape)).argmax(1)

    return make_rule_policy(sample_actions)


def decode_rollouts(
    make_env: Callable[[int], BatchedEnv], compute_logits: LogitsFunction, rollout_count: int, ignore_order: bool
) -> list[list[int]]:
    """Return up to `rollout_count` action sequences: the greedy one, so that more are never worse, and then a beam's.

    `make_env(num_envs)` returns a batch in which every environment has the same instance.
    """
    with make_env(1) as env:
        sequences = [decode_greedy(env, compute_logits)]
    if rollout_count > 1:
        with make_env(rollout_count - 1) as env:
            sequences += decode_beam(env, compute_logits, ignore_order)
    return sequences


def decode_greedy(env: BatchedEnv, compute_logits: LogitsFunction) -> list[int]:
    """Return the actions of the episode that always takes the highest logit, in a batch of one."""
    policy = make_rule_policy(lambda observations: compute_logits(observations).argmax(1))
    return record_actions(env, policy, seed=0)[0][0]


def decode_beam(env: BatchedEnv, compute_logits: LogitsFunction, ignore_order: bool) -> list[list[int]]:
    """Return the complete action sequences of a beam search of width `env.num_envs`.

    Partial sequences are ranked by probability, not by reward, and each complete one narrows the beam by 1. With
    `ignore_order`, permutations of a sequence are merged and their probabilities added. `env` must be deterministic.
    """
    observations, _ = env.reset(seed=0)
    width, env_indices = env.num_envs, np.arange(1)
    prefixes, hashes, log_probs = np.zeros((1, 0), np.int32), np.zeros(1, np.uint64), np.zeros(1)
    action_count = count_outputs(env.single_action_space)
    action_hashes = np.random.default_rng(0).integers(2**64, size=action_count, dtype=np.uint64)
    sequences: list[list[int]] = []
    while len(env_indices):
        beam_observations = select_rows(observations, env_indices)
        logits = compute_logits(beam_observations).astype(np.float64)
        scores = scipy.special.log_softmax(logits, axis=1) + log_probs[:, None]
        candidates = _select_candidates(scores, get_action_mask(beam_observations), _CANDIDATES_PER_SLOT * width)
        parents, actions = np.divmod(candidates, action_count)

        if not ignore_order:
            hashes = hashes * _HASH_MULTIPLIER
        hashes, first_indices, group_indices = np.unique(
            hashes[parents] + action_hashes[actions], return_index=True, return_inverse=True
        )
        log_probs = np.full(len(hashes), -np.inf)
        np.logaddexp.at(log_probs, group_indices, scores.flat[candidates])
        best_groups = np.argsort(-log_probs, kind="stable")[: width - len(sequences)]
        parents, actions = parents[first_indices[best_groups]], actions[first_indices[best_groups]]
        prefixes = np.column_stack([prefixes[parents], actions.astype(np.int32)])

        # The environments beyond the beam repeat its steps, and are ignored.
        env.copy_rows(np.resize(env_indices[parents], width))
        observations, _, terminated, truncated, _ = env.step(np.resize(actions, width))
        is_complete = (terminated | truncated)[: len(actions)]
        sequences += prefixes[is_complete].tolist()
        env_indices = np.flatnonzero(~is_complete)
        prefixes = prefixes[env_indices]
        hashes, log_probs = hashes[best_groups[env_indices]], log_probs[best_groups[env_indices]]
    return sequences


def _select_candidates(scores: np.ndarray, mask: np.ndarray | None, max_count: int) -> np.ndarray:
    """Return the flat indices of the `max_count` highest `scores` [beam, action_count] that `mask` allows."""
    candidates = np.arange(scores.size) if mask is None else np.flatnonzero(mask)
    if len(candidates) <= max_count:
        return candidates
    return candidates[np.argpartition(-scores.flat[candidates], max_count)[:max_count]]
