"""The task of `custom_env` for an environment with several agents."""

from dataclasses import replace

from rlsuite.core.spaces import Space
from rlsuite.core.types import FlatConfig
from rlsuite.envs import MULTI_AGENT
from rlsuite.errors import InputError
from rlsuite.evaluation.checker import EnvStatistics
from rlsuite.experiment import Experiment, Task
from rlsuite.experiments import _mappo, maddpg
from rlsuite.models.layout import select_model
from rlsuite.settings import as_list

_VALIDATION_STEPS = 10_000
# A game's counts are per seat and opponent.
_GAME_VALIDATION_STEPS, _GAME_FINAL_STEPS = 1000, 10_000


def define_task(
    experiment: Experiment, task: Task, spaces: tuple[Space, Space], statistics: EnvStatistics, contest: bool | None
) -> Task:
    """Return `task` with a model, the learner's settings and the evaluations. `contest` is the user's choice."""
    is_builtin, is_maddpg, length = task.env in MULTI_AGENT, experiment.algo == "maddpg", statistics.mean_episode_length
    is_contest = statistics.is_contest is not False and not (is_builtin or is_maddpg) if contest is None else contest
    if is_contest and len(spaces[1]) < 2:
        raise InputError(f"--contest needs several agents, and {task.env} has one")
    evaluation: FlatConfig = {
        "is_contest": is_contest,
        "validation_episode_count": min(max(int(_VALIDATION_STEPS / length), 4), 50),
    }
    groups = list(map(str, as_list(experiment.learner.get("groups", []))))
    if is_contest:
        evaluation["groups"] = groups
        evaluation["validation_episode_count"] = min(max(int(_GAME_VALIDATION_STEPS / length), 10), 100)
        evaluation["episode_count"] = 500 if length < _GAME_FINAL_STEPS / 250 else 100
    if is_contest and contest is None:
        task.notices.append(
            "Chose --contest: the agents' returns cancel, so the score counts wins and losses."
            if statistics.is_contest
            else "Chose --contest, although random play earned no reward. If the agents cooperate, add --no-contest."
        )
    if not is_maddpg:
        task.notices.append(_mappo.describe_agents(experiment.algo, *spaces, groups))
        task = replace(task, model=experiment.model or _select_common_model(*spaces, task.notices))
    return maddpg.apply_presets(replace(task, evaluation=evaluation), experiment.algo, spaces, is_contest)


def _select_common_model(observation_space: Space, action_space: Space, notices: list[str]) -> str:
    reasons = dict(select_model(observation_space[agent], space) for agent, space in action_space.items())
    model, reason = reasons.popitem() if len(reasons) == 1 else ("mlp", "no other one suits every agent")
    notices.append(f"Chose model={model}: {reason}.")
    return model
