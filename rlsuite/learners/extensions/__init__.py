"""Problem-specific techniques that attach to a learner. Each is enabled by a setting that differs from its default."""

from typing import Any

from rlsuite.core.registry import load_object
from rlsuite.core.types import State, TensorBatch
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.rollout_buffer import Rollout

EXTENSIONS = {
    "restart_steps": "rlsuite.learners.extensions.restarts:Restarts",
    "self_imitation": "rlsuite.learners.extensions.self_imitation:SelfImitation",
    "novelty_bonus": "rlsuite.learners.extensions.novelty:NoveltyBonus",
    "price_budget": "rlsuite.learners.extensions.reward_shaping:BudgetShaping",
    "final_reward_scale": "rlsuite.learners.extensions.reward_shaping:TerminalRewardScaling",
    "prefill": "rlsuite.learners.extensions.prefill:Prefill",
    "schedule": "rlsuite.learners.extensions.tutorial_schedule:TutorialSchedule",
}
"""By setting, in the order in which they run. Self-imitation must see the rewards before they are shaped."""


class Extension[LearnerType]:
    """The first four hooks run in each sampler, and the next three in the process that updates."""

    def __init__(self, learner: LearnerType) -> None:
        self.learner = learner

    def before_sample(self) -> None:
        """Called first in `Learner.sample`. It may set `learner.needs_env_reset`."""

    def on_env_reset(self, collector: RolloutCollector) -> None:
        """Called when all of the collector's environments have begun new episodes."""

    def process_rollout(self, rollout: Rollout) -> None:
        """Called with each rollout before the learner reads it. It may replace `rollout.rewards`."""

    def transform_batch(self, batch: TensorBatch, collector: RolloutCollector, sampler_count: int) -> TensorBatch:
        """Return the rows that this sampler sends to the update."""
        return batch

    def before_update(self, batch: TensorBatch) -> None:
        pass

    def count_pending_updates(self, batch: TensorBatch, scheduled_count: int) -> int:
        """Return how many replayed updates an off-policy learner makes for `batch`."""
        return scheduled_count

    def after_update(self, previous_step_count: int) -> None:
        pass

    def get_state(self) -> State:
        """Return whatever depends on the episodes in progress."""
        return {}

    def set_state(self, state: State) -> None:
        pass

    def close(self) -> None:
        pass


def create_extensions(learner: Any) -> dict[str, Extension]:
    fields = type(learner.settings).model_fields
    return {
        name: load_object(spec)(learner)
        for name, spec in EXTENSIONS.items()
        if name in fields and getattr(learner.settings, name) != fields[name].default
    }
