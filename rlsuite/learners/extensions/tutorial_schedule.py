"""`schedule=tutorial`: the update schedule of the well-known Snake tutorial."""

from rlsuite.core.tree import count_rows, select_rows
from rlsuite.core.types import TensorBatch
from rlsuite.learners.extensions import Extension
from rlsuite.learners.off_policy import OffPolicyLearner


class TutorialSchedule(Extension[OffPolicyLearner]):
    """One update on each new transition, and one replayed batch whenever an episode ends."""

    def before_update(self, batch: TensorBatch) -> None:
        for index in range(count_rows(batch)):
            self.learner.train_on_transitions(select_rows(batch, slice(index, index + 1)))

    def count_pending_updates(self, batch: TensorBatch, scheduled_count: int) -> int:
        return int(batch["done"].sum())
