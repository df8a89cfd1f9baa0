"""`self_imitation` (Oh et al. 2018), for one fixed instance whose return does not depend on the order of actions."""

import copy

import numpy as np
import torch

from rlsuite.core.spaces import count_outputs
from rlsuite.core.tree import concatenate_rows, count_rows, map_tree, select_rows
from rlsuite.core.types import ArrayTree, State, TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_rule_policy
from rlsuite.data.rollout_buffer import Rollout
from rlsuite.data.tensors import copy_to_tensors
from rlsuite.envs.batched import BatchedEnv
from rlsuite.errors import InputError
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.learners.extensions import Extension
from rlsuite.learners.ppo import PPOLearner

# A check runs two single episodes. An interval of this many episode lengths keeps it a small part of training.
_CHECK_INTERVAL_EPISODES = 32
_MAX_CORRECTIONS = 64
_MIN_ROWS_PER_CORRECTION = 8
_STATE_ATTRIBUTES = (
    "action_counts",
    "best_counts",
    "best_return",
    "greedy_return",
    "steps_until_check",
    "corrections",
    "returns",
)


class SelfImitation(Extension[PPOLearner]):
    """Keeps the best sampled episode, and clones its actions where the greedy policy departs from it.

    Policy gradients raise the mean return, which one rare episode barely moves. Here only the best one counts.
    """

    _env: BatchedEnv | None = None

    def on_env_reset(self, collector: RolloutCollector) -> None:
        env, network = collector.env, self.learner.policy.network
        if network.is_stateful or network.frame_count > 1 or env.single_action_space.shape:
            raise InputError("self_imitation requires Discrete actions and a stateless model; set self_imitation=0")
        self._env = self._env or env.with_num_envs(1)
        self.action_counts = np.zeros((env.num_envs, count_outputs(env.single_action_space)), np.int32)
        self.returns = np.zeros(env.num_envs)
        self.best_counts, self.best_return, self.greedy_return = self.action_counts[0].copy(), -np.inf, -np.inf
        self.steps_until_check = 0
        self.corrections: ArrayTree | None = None

    def process_rollout(self, rollout: Rollout) -> None:
        env_indices = np.arange(len(self.returns))
        for step in rollout.steps:
            self.action_counts[env_indices, step.actions] += ~step.info.get("illegal_action", np.False_)
            self.returns += step.rewards
            if (done := step.done).any():
                index = np.where(done, self.returns, -np.inf).argmax()
                if self.returns[index] > self.best_return:
                    self.best_counts, self.best_return = self.action_counts[index].copy(), float(self.returns[index])
                self.action_counts[done] = self.returns[done] = 0
        self.steps_until_check -= len(rollout.steps) * len(env_indices)

    def transform_batch(self, batch: TensorBatch, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        """Replace a few sampled rows by corrections, which only the cloning term learns from."""
        self._refresh_corrections()
        row_count, cloning_weights = count_rows(batch), torch.zeros_like(batch["weights"])
        count = min(count_rows(self.corrections), row_count // _MIN_ROWS_PER_CORRECTION) if self.corrections else 0
        if count:
            rows = copy_to_tensors(select_rows(self.corrections, slice(count)), self.learner.device)
            rows |= {"log_probs": cloning_weights[:count], "weights": cloning_weights[:count]}
            batch = batch | map_tree(
                lambda new, old: torch.cat([new, old[count:]]), rows, {name: batch[name] for name in rows}
            )
            cloning_weights[:count] = self.learner.settings.self_imitation * row_count / count
        return batch | {"cloning_weights": cloning_weights}

    def _refresh_corrections(self) -> None:
        assert self._env
        if self.steps_until_check <= 0 and self._is_greedy_worse():
            greedy_return = run_episodes(self._env, self.learner.policy.select_greedy_actions, seed=0).returns[0]
            self.greedy_return = max(self.greedy_return, float(greedy_return))
            self.corrections = self._find_corrections(self._env) if self._is_greedy_worse() else None
            self.steps_until_check = _CHECK_INTERVAL_EPISODES * int(self.best_counts.sum())

    def _is_greedy_worse(self) -> bool:
        # The same rewards added in another order may differ in the last digit.
        is_equal = np.isclose(self.best_return, self.greedy_return, rtol=1e-13, atol=0)
        return self.best_return > self.greedy_return and not is_equal

    def _find_corrections(self, env: BatchedEnv) -> ArrayTree | None:
        """Take the best episode's actions in the policy's preferred order, so that only real errors remain."""
        remaining_counts, corrections, error_count = self.best_counts.copy(), list[ArrayTree](), 0

        def select_action(observations: ArrayTree) -> np.ndarray:
            nonlocal error_count
            logits = self.learner.policy.compute_logits(observations)
            if not remaining_counts.any():
                return logits.argmax(1)
            action = np.where(remaining_counts > 0, logits, -np.inf).argmax(1)
            remaining_counts[action] -= 1
            if action != logits.argmax(1):
                # A reservoir sample bounds the memory of a long episode.
                slot = error_count if error_count < _MAX_CORRECTIONS else self.learner.rng.integers(error_count + 1)
                error_count += 1
                if slot < _MAX_CORRECTIONS:
                    corrections[slot : slot + 1] = [{"observations": observations, "actions": action}]
            return action

        run_episodes(env, make_rule_policy(select_action), seed=0)
        return concatenate_rows(corrections) if corrections else None

    def get_state(self) -> State:
        return {name: getattr(self, name) for name in _STATE_ATTRIBUTES}

    def set_state(self, state: State) -> None:
        vars(self).update({name: copy.deepcopy(state[name]) for name in _STATE_ATTRIBUTES})

    def close(self) -> None:
        if self._env:
            self._env.close()
