"""How each built-in multi-agent task is scored."""

from dataclasses import dataclass

import numpy as np

from rlsuite.envs.mpe import tasks
from rlsuite.evaluation.matches import MatchResults, MetricsFunction
from rlsuite.problems.multi_agent import scripted


@dataclass(frozen=True)
class TaskRules:
    """The defaults apply to a user's environment."""

    reference_env: str | None = None
    """The original implementation, in which the final score is measured."""
    compute_metrics: MetricsFunction = lambda *_: {}
    script: scripted.Script | None = None
    """The fixed opponent of a competitive task. Cooperative tasks have none."""


def _compute_listener_metrics(results: MatchResults, _agent_index: int) -> dict[str, float]:
    squared_distances = -results.final_rewards[:, 0]
    return {"touching": float(np.mean(squared_distances < (tasks.LISTENER_RADIUS + tasks.TARGET_RADIUS) ** 2))}


def _compute_adversary_metrics(results: MatchResults, _agent_index: int) -> dict[str, float]:
    adversary_distances = -results.final_rewards[:, 0]
    agent_distances = adversary_distances - results.final_rewards[:, 1]
    return {
        "agents_at_goal": float(np.mean(agent_distances < 2 * tasks.GOAL_RADIUS)),
        "adversary_at_goal": float(np.mean(adversary_distances < 2 * tasks.GOAL_RADIUS)),
    }


def _compute_tag_metrics(results: MatchResults, _agent_index: int) -> dict[str, float]:
    return {"touches": float(results.returns[:, 0].mean() / tasks.TOUCH_REWARD)}


def _compute_give_way_metrics(results: MatchResults, _agent_index: int) -> dict[str, float]:
    return {"all_arrived": float(results.terminated.mean())}


def _compute_pong_metrics(results: MatchResults, agent_index: int) -> dict[str, float]:
    win_count, decided_count = np.sum(results.returns[:, agent_index] > 0), results.terminated.sum()
    return {"won": float(win_count / max(decided_count, 1)), "decided": float(results.terminated.mean())}


RULES = {
    "simple_spread": TaskRules("mpe2.simple_spread_v4"),
    "simple_speaker_listener": TaskRules("mpe2.simple_speaker_listener_v4", _compute_listener_metrics),
    "simple_adversary": TaskRules("mpe2.simple_adversary_v3", _compute_adversary_metrics, scripted.cover_or_follow),
    "simple_tag": TaskRules("mpe2.simple_tag_v4", _compute_tag_metrics, scripted.chase_or_flee),
    "give_way": TaskRules(compute_metrics=_compute_give_way_metrics),
    "pong": TaskRules(compute_metrics=_compute_pong_metrics, script=scripted.follow_ball),
}
