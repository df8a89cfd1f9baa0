"""The classical rules of online bin packing. Each maps masked observations to actions [env]."""

import numpy as np

from rlsuite.core.types import ArrayTree
from rlsuite.envs.bin_packing.env import COUNTS, ITEM_SIZE


def select_best_fit(observations: ArrayTree) -> np.ndarray:
    """Return the level of the fullest bin in which the item fits, or 0 if there is none."""
    mask = observations["action_mask"]
    return mask.shape[1] - 1 - mask[:, ::-1].argmax(1)


def select_sum_of_squares(observations: ArrayTree) -> np.ndarray:
    """Return the level that minimises the sum of the squared counts of open bins. The highest level wins a tie."""
    counts, sizes = observations["state"][:, COUNTS], observations["state"][:, ITEM_SIZE].astype(np.int64)
    capacity = counts.shape[1]
    env_indices, levels = np.divmod(np.flatnonzero(observations["action_mask"] != 0), capacity)
    new_levels = levels + sizes[env_indices]
    # A count that goes from n to n ± 1 changes the sum by 1 ± 2n. Empty and full bins are not in the sum.
    removal = np.where(levels > 0, 1 - 2 * counts[env_indices, levels], 0)
    addition = np.where(new_levels < capacity, 1 + 2 * counts[env_indices, new_levels % capacity], 0)
    changes = np.full(counts.shape, np.inf, np.float32)
    changes[env_indices, capacity - 1 - levels] = removal + addition
    return capacity - 1 - changes.argmin(1)


RULES = {"best_fit": select_best_fit, "sum_of_squares": select_sum_of_squares}
