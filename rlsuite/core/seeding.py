"""Random streams that never overlap, whatever the seed, the worker and the purpose."""

from typing import Literal, get_args

import numpy as np

Purpose = Literal["learner", "environment", "validation", "test", "recheck"]
"""`validation` selects policies and trials. `test` scores them afterwards, and `recheck` scores a sweep's best."""


def make_seed_sequence(seed: int | None, purpose: Purpose, worker_index: int = 0) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(get_args(Purpose).index(purpose), worker_index))


def derive_seed(seed: int | None, purpose: Purpose, worker_index: int = 0) -> int:
    """Return the stream as one integer, which is all that Gymnasium takes."""
    return int(make_seed_sequence(seed, purpose, worker_index).generate_state(1, np.uint64)[0])


# Every trial is scored on the same episodes, so that scores are comparable.
VALIDATION_SEED = derive_seed(0, "validation")
TEST_SEED = derive_seed(0, "test")
RECHECK_SEED = derive_seed(0, "recheck")
