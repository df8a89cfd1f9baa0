"""What `custom_env` changes for Knapsack-v3, where the offers move a return far more than a good policy does."""

from dataclasses import replace

from rlsuite.core.types import FlatConfig
from rlsuite.experiment import Task
from rlsuite.problems.knapsack.online import choose_episode_count

ENV_ID = "Knapsack-v3"
# The critic cannot see how many offers remain, so the advantages come from whole episodes on equal offers.
PPO_PRESET: FlatConfig = {
    **{"gamma": 1, "lambda_": 1, "group_size": 8, "entropy_coeff": 0.03},
    **{"num_envs": 256, "train_batch_size": 12_800, "minibatch_size": 1600, "num_epochs": 1},
    **{"lr": 0.005, "lr_halving_steps": 1_000_000},
}
PPO_REASON = "the offers decide most of a return, so rollouts of equal offers share a baseline"


def adapt_task(task: Task) -> Task:
    """Return `task` with enough episodes to tell good policies apart, and with groups that stay in step."""
    episode_count = choose_episode_count(task.env_config)
    has_groups = task.learner.get("group_size", 1) > 1 and "end_when_full" not in task.env_config
    return replace(
        task,
        training_only={"end_when_full": False} if has_groups else {},
        evaluate_every=2_000_000,
        evaluation={"episode_count": episode_count, "validation_episode_count": episode_count // 2},
    )
