"""`novelty_bonus`: count-based exploration, for rewards that random actions seldom reach."""

import numpy as np
import optree

from rlsuite.core.spaces import get_observation_state
from rlsuite.core.types import State, TensorTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.rollout_buffer import Rollout
from rlsuite.data.tensors import to_arrays, to_tensors
from rlsuite.learners.extensions import Extension
from rlsuite.learners.ppo import PPOLearner

_TABLE_BITS = 20
_FADING_REWARD_COUNT = 100


def compute_slots(observations: TensorTree, batch_rank: int) -> np.ndarray:
    """Hash each state into the count table, with multipliers that are equal in every process."""
    hashes = np.zeros((), np.uint64)
    for index, array in enumerate(to_arrays(optree.tree_leaves(get_observation_state(observations)))):
        codes = np.ascontiguousarray(array).reshape(*array.shape[:batch_rank], -1).view(np.uint8)
        multipliers = np.random.default_rng(index).integers(2**64, size=codes.shape[-1], dtype=np.uint64)
        # Unlike a product, this converts the bytes in chunks and not all at once.
        hashes = hashes + np.einsum("...i,i", codes, multipliers)
    return (hashes >> np.uint64(64 - _TABLE_BITS)).astype(np.int64)


class NoveltyBonus(Extension[PPOLearner]):
    """Reaching a state for the first time in an episode earns `novelty_bonus / sqrt(count)`.

    `count` is the number of visits in all of training, so the bonus fades. Its mean is subtracted, which keeps it
    from paying for a longer episode. It would still outweigh rare rewards, so it also falls to 0 over the first
    hundred positive ones.
    """

    def __init__(self, learner: PPOLearner) -> None:
        super().__init__(learner)
        self._counts, self.reward_count = np.zeros(2**_TABLE_BITS, np.int64), 0

    def on_env_reset(self, collector: RolloutCollector) -> None:
        self._visited_slots = [set[int]() for _ in range(collector.env.num_envs)]

    def process_rollout(self, rollout: Rollout) -> None:
        if self.reward_count >= _FADING_REWARD_COUNT:
            return
        scale = self.learner.settings.novelty_bonus * (1 - self.reward_count / _FADING_REWARD_COUNT)
        self.reward_count += sum(int(np.count_nonzero(step.rewards > 0)) for step in rollout.steps)
        last_slots = compute_slots(rollout.get_next_inputs(-1)[0], batch_rank=1)
        slots = np.vstack([compute_slots(rollout.observations, batch_rank=2), last_slots])
        np.add.at(self._counts, slots[1:], 1)
        done, is_first_visit = np.array([step.done for step in rollout.steps]), np.zeros(slots[1:].shape, bool)
        for env_index, (visited, env_slots) in enumerate(zip(self._visited_slots, slots.T.tolist(), strict=True)):
            for time, is_done in enumerate(done[:, env_index].tolist()):
                visited.add(env_slots[time])
                if is_done:
                    visited.clear()
                elif env_slots[time + 1] not in visited:
                    is_first_visit[time, env_index] = True
        bonuses = scale * is_first_visit / np.sqrt(self._counts[slots[1:]])
        rollout.rewards = rollout.rewards + to_tensors((bonuses - bonuses.mean()) * ~done, self.learner.device)

    def get_state(self) -> State:
        slots = np.flatnonzero(self._counts)
        visited = list(map(sorted, self._visited_slots))
        return {"slots": slots, "counts": self._counts[slots], "visited": visited, "reward_count": self.reward_count}

    def set_state(self, state: State) -> None:
        self._counts[:], self.reward_count = 0, state["reward_count"]
        self._counts[state["slots"]], self._visited_slots = state["counts"], list(map(set, state["visited"]))
