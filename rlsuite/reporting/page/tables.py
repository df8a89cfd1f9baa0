"""The tables that compare a problem's runs and searched points."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from rlsuite.core.number_format import format_number
from rlsuite.problems.comparison import format_difference, format_verdict
from rlsuite.problems.presentation import ProblemDescription
from rlsuite.reporting.page.grouping import (
    Group,
    compute_bootstrap_interval,
    find_differing_settings,
    find_searched_settings,
    list_test_scores,
)
from rlsuite.reporting.page.score_format import ScoreFormatter

_MAX_CELL_LENGTH = 60


class Table(NamedTuple):
    headers: list[str]
    rows: list[list[str]]

    def drop_empty_columns(self) -> "Table":
        indices = [index for index in range(len(self.headers)) if any(row[index] for row in self.rows)]
        return Table(
            [self.headers[index] for index in indices], [[row[index] for index in indices] for row in self.rows]
        )


def build_score_table(groups: Sequence[Group], description: ProblemDescription) -> Table:
    """Return a row for each group. The scores come early, where a narrow screen shows them."""
    scores = [trial.validation_score for group in groups for trial in group.point.trials]
    scores += [score for group in groups for score in list_test_scores(group)]
    # With many points, telling all scores apart would take more decimals than they deserve.
    formatter = ScoreFormatter(description, [score for score in scores if score is not None][:10])
    searched_names, is_multi_run = find_searched_settings(groups), len({group.run_name for group in groups}) > 1
    rows = []
    for group in groups:
        trials, test_scores = group.point.trials, list_test_scores(group)
        interval, validation_score = compute_bootstrap_interval(test_scores), group.point.validation_score
        rows.append(
            [
                group.run_name if is_multi_run or not searched_names else "",
                formatter.format_score(fmean(test_scores)) if test_scores else "",
                formatter.format_range(interval) if interval else "",
                formatter.format_score(validation_score) if math.isfinite(validation_score) else "",
                *(shorten_text(group.format_setting(name)) for name in searched_names),
                "; ".join(map(formatter.format_score, test_scores)) if len(trials) > 1 else "",
                f"{fmean(trial.env_steps for trial in trials):,.0f}",
                format_number(fmean(trial.train_seconds for trial in trials), 2),
                ", ".join(dict.fromkeys(trial.status for trial in trials)),
            ]
        )
    headers = ["run", "test", "95% interval", "validation", *searched_names, "by seed", "steps", "seconds", "status"]
    return Table(headers, rows).drop_empty_columns()


def build_comparison_table(groups: Sequence[Group]) -> Table:
    rows = [
        [group.name, str(trial.seed), name, format_difference(comparison), format_verdict(name, comparison)]
        for group in groups
        for trial in group.point.trials
        for name, comparison in (trial.model_extra or {}).get("comparisons", {}).items()
    ]
    return Table(["run", "seed", "baseline", "policy minus baseline", "result"], rows)


def build_settings_table(groups: Sequence[Group]) -> Table:
    """Return a row for each differing setting that the score table lacks, and a column for each distinct group."""
    searched_names = find_searched_settings(groups)
    names = [name for name in find_differing_settings(groups) if name not in searched_names]
    columns: dict[tuple[str, ...], list[Group]] = {}
    for group in groups:
        columns.setdefault((group.run_name, *map(group.format_setting, names)), []).append(group)
    headers = [first.run_name if others else first.name for first, *others in columns.values()]
    rows = [[name, *(shorten_text(column[index]) for column in columns)] for index, name in enumerate(names, 1)]
    return Table(["setting", *headers], rows)


def shorten_text(text: str, max_length: int = _MAX_CELL_LENGTH) -> str:
    """Keep the end, in which paths differ."""
    return text if len(text) <= max_length else f"\N{HORIZONTAL ELLIPSIS}{text[1 - max_length :]}"
