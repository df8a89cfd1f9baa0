"""`price_budget` and `final_reward_scale`, which change the rewards inside the learner only."""

import torch

from rlsuite.data.rollout_buffer import Rollout
from rlsuite.errors import InputError
from rlsuite.learners.dqn import DQNLearner
from rlsuite.learners.extensions import Extension


class BudgetShaping(Extension):
    """Subtracts each step's `info["budget_used"]`, times the rollout's mean reward per budget.

    Every episode uses one whole budget, so no episode changes rank. The cost of a step then shows at once, which a
    critic would need many episodes to learn.
    """

    def process_rollout(self, rollout: Rollout) -> None:
        if "budget_used" not in rollout.steps[0].info:
            raise InputError("price_budget=true requires info['budget_used'], which this environment does not give")
        budgets = rollout.get_info("budget_used")
        total_budget = budgets.sum()
        rollout.rewards = rollout.rewards - budgets * rollout.rewards.sum() / torch.where(
            total_budget > 0, total_budget, 1
        )


class TerminalRewardScaling(Extension[DQNLearner]):
    """Multiplies the reward of a step that terminates."""

    def process_rollout(self, rollout: Rollout) -> None:
        scaled_rewards = rollout.rewards * self.learner.settings.final_reward_scale
        rollout.rewards = torch.where(rollout.terminated, scaled_rewards, rollout.rewards)
