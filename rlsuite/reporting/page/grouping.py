"""Sorts the trials of several runs by the problem that they solve. Scores of two problems are not comparable."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rlsuite.core.json_values import format_value
from rlsuite.core.types import EnvConfig
from rlsuite.envs import ENVIRONMENTS
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.ranking import SearchPoint, rank_points
from rlsuite.storage.records import Task, TrialRecord
from rlsuite.storage.run_directory import RunDirectory

_RESAMPLE_COUNT = 10_000
# In a built-in environment, these change what the policy sees, and not what it is scored on.
_OBSERVATION_SETTINGS = ("mask", "observation")


class Group(NamedTuple):
    """The seeds of one point of one run."""

    run_name: str
    run: RunDirectory
    point: SearchPoint
    task: Task

    @property
    def name(self) -> str:
        return f"{self.run_name} {self.point.label}".strip()

    @property
    def is_finished(self) -> bool:
        return all(trial.status == "finished" for trial in self.point.trials)

    @property
    def problem_config(self) -> EnvConfig:
        ignored_names = _OBSERVATION_SETTINGS if self.task.env in ENVIRONMENTS else ()
        return {name: value for name, value in self.task.env_config.items() if name not in ignored_names}

    def format_setting(self, name: str) -> str:
        settings = self.point.trials[0].settings
        return format_value(settings[name]) if name in settings else ""


def read_groups(run_paths: Sequence[Path]) -> list[Group]:
    runs = {run.path.resolve(): run for run in map(RunDirectory, run_paths)}
    common_parent = os.path.commonpath([path.parent for path in runs])
    return [
        Group(str(path.relative_to(common_parent)), run, point, _read_task(run, point.trials[0]))
        for path, run in runs.items()
        for point in rank_points(run.trials)
    ]


def split_by_problem(groups: Sequence[Group]) -> list[list[Group]]:
    """Return each problem's groups, the best on the validation episodes first."""
    groups_by_problem: dict[str, list[Group]] = {}
    for group in groups:
        is_contest = bool(group.task.evaluation.get("is_contest"))
        key = [group.run.manifest.experiment, group.task.env, group.problem_config, is_contest]
        groups_by_problem.setdefault(json.dumps(key, sort_keys=True), []).append(group)
    return [
        sorted(groups, key=lambda group: (group.is_finished, group.point.validation_score), reverse=True)
        for groups in groups_by_problem.values()
    ]


def find_differing_settings(groups: Sequence[Group]) -> list[str]:
    names = dict.fromkeys(name for group in groups for name in group.point.trials[0].settings if name != "seed")
    return [name for name in names if len({group.format_setting(name) for group in groups}) > 1]


def find_searched_settings(groups: Sequence[Group]) -> list[str]:
    """Return the settings that a sweep or a grid varies among `groups`."""
    names = dict.fromkeys(name for group in groups for name in group.point.values)
    return [name for name in names if len({group.format_setting(name) for group in groups}) > 1]


def list_test_scores(group: Group) -> list[float]:
    """An unfinished trial's `score` is a validation score."""
    return [trial.score for trial in group.point.trials if trial.status == "finished" and trial.score is not None]


def compute_bootstrap_interval(scores: Sequence[float]) -> tuple[float, float] | None:
    """Return the 95% percentile interval of the mean over seeds, or None for fewer than two."""
    if len(scores) < 2:
        return None
    if len(set(scores)) == 1:
        return fmean(scores), fmean(scores)
    # Importing `scipy.stats.bootstrap` would take as long as the rest of a small report.
    means = np.random.default_rng(0).choice(scores, (_RESAMPLE_COUNT, len(scores))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _read_task(run: RunDirectory, trial: TrialRecord) -> Task:
    if task := run.read_trial(trial).manifest.config.task:
        return task
    # Format 1 stores the environment with the policy only, and a trial may have failed before it had one.
    if (policy := PolicyDirectory(run.path / trial.folder)).has_record():
        record = policy.read_record()
        return Task(record.env, record.env_config)
    env_config = {name.removeprefix("env."): value for name, value in trial.settings.items() if name.startswith("env.")}
    return Task(str(trial.settings.get("env", "")), env_config)
