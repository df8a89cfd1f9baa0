"""The scalars and the animation that a trial logs."""

import math
import resource
import sys

import numpy as np

from rlsuite.core.types import Metrics, PolicyFunction, Weights
from rlsuite.envs import is_renderable, make_renderable_env
from rlsuite.evaluation.animation import render_preview
from rlsuite.learners.base import Learner
from rlsuite.storage.records import Task, TrialProgress


def build_scalars(
    progress: TrialProgress, learner: Learner, weights: Weights, rllib_result: Metrics
) -> dict[str, float]:
    """Return the scalars by TensorBoard tag, and update `progress.record`. NaN stands for a missing value."""
    peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    scalars = {
        "evaluation/score": math.nan if progress.score is None else progress.score,
        "train/seconds": progress.train_seconds,
        "train/steps_per_second": progress.env_steps / progress.train_seconds,
        "train/evaluation_share": progress.evaluation_seconds / progress.train_seconds,
        "train/peak_memory_mb": peak_memory / (1e6 if sys.platform == "darwin" else 1e3),
        "learner/lr": learner.get_learning_rate(learner.settings.lr),
        "learner/weight_norm": math.hypot(*(np.linalg.norm(weights[name]) for name in learner.policy.parameter_names)),
    }
    if not rllib_result:
        return scalars
    episodes = rllib_result["env_runners"]
    episode_metrics = episodes["custom_metrics"]
    if math.isfinite(max_score := episode_metrics.get("score_max", episodes["episode_reward_max"])):
        progress.record = float(max_score if progress.record is None else max(progress.record, max_score))
        scalars["episode/record"] = progress.record
    means = {name.removesuffix("_mean"): value for name, value in episode_metrics.items() if name.endswith("_mean")}
    return scalars | {
        "episode/return": episodes["episode_reward_mean"],
        "episode/return_min": episodes["episode_reward_min"],
        "episode/return_max": episodes["episode_reward_max"],
        "episode/length": episodes["episode_len_mean"],
        **{f"episode/{name}": mean for name, mean in means.items()},
        **{f"learner/{name}": value for name, value in learner.get_metrics().items()},
    }


def build_animation(task: Task, policy: PolicyFunction) -> dict[str, bytes]:
    """Return `{"animation": gif}` if the environment renders."""
    if not is_renderable(task.env, task.env_config):
        return {}
    try:
        with make_renderable_env(task.env, task.env_config) as env:
            return {"animation": render_preview(env, policy)}
    except Exception:
        # Third-party rendering often needs packages that are missing, which must not fail a trial.
        return {}
