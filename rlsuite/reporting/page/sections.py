"""Assembles one section for each problem, and renders the page."""

import base64
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import jinja2

from rlsuite.core.json_values import format_value
from rlsuite.core.registry import split_file_spec
from rlsuite.core.terminal import strip_control_characters
from rlsuite.problems.presentation import CaptionedImage
from rlsuite.reporting.page.answer import Answer, build_answer, select_main_references
from rlsuite.reporting.page.best_trial import BestTrial
from rlsuite.reporting.page.charts import Curves, render_curves, render_setting_charts
from rlsuite.reporting.page.commands import list_commands
from rlsuite.reporting.page.grouping import Group, split_by_problem
from rlsuite.reporting.page.tables import Table, build_comparison_table, build_score_table, build_settings_table

_MAX_VALUE_LENGTH = 40


class Section(NamedTuple):
    title: str
    qualifiers: list[str]
    """The input files and settings that make this problem differ from others with the same title."""
    best: BestTrial
    answer: Answer
    curves: Curves | None
    setting_charts: list[CaptionedImage]
    trial_count: int
    scores: Table
    comparisons: Table
    settings: Table
    commands: dict[str, str]


def render_page(groups: Sequence[Group], trust_code: bool) -> str:
    """Return the page from its style sheet on."""
    problems = split_by_problem(groups)
    examples = [problem_groups[0] for problem_groups in problems]
    sections = [_build_section(problem_groups, examples, trust_code) for problem_groups in problems]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_uri": _encode_data_uri, "printable": strip_control_characters}
    run_count = len({group.run_name for group in groups})
    return environment.get_template("page.html").render(sections=sections, run_count=run_count)


def _build_section(groups: Sequence[Group], examples: Sequence[Group], trust_code: bool) -> Section:
    """`examples` has one group of each problem in the report."""
    best = BestTrial(groups, trust_code)
    # A solver's mean may be over fewer instances, and a distant bound would flatten the curves.
    references = [reference for reference in select_main_references(best.references) if reference.kind != "solver"]
    references = [reference for reference in references if reference.kind != "bound"] or references
    return Section(
        title=_choose_title(best),
        qualifiers=_list_qualifiers(best, examples),
        best=best,
        answer=build_answer(best, groups),
        curves=render_curves(groups, best.description, references),
        setting_charts=render_setting_charts(groups, best.description),
        trial_count=sum(len(group.point.trials) for group in groups),
        scores=build_score_table(groups, best.description),
        comparisons=build_comparison_table(groups),
        settings=build_settings_table(groups),
        commands=list_commands(best, groups),
    )


def _choose_title(best: BestTrial) -> str:
    run, env = best.group.run, best.group.task.env
    if ":" in run.manifest.experiment:
        return run.summary.experiment
    file_spec = split_file_spec(env)
    return best.description.title or (file_spec[1] if file_spec else env) or run.summary.experiment


def _list_qualifiers(best: BestTrial, examples: Sequence[Group]) -> list[str]:
    group, settings = best.group, best.record.settings
    siblings = [other for other in examples if other.run.summary.experiment == group.run.summary.experiment]
    sibling_configs = [other.problem_config for other in siblings if other.task.env == group.task.env]
    qualifiers = [PurePath(str(settings.get(name))).name for name in best.record.inputs if name != "init_from"]
    # The title of a built-in problem may stand for several environments.
    if best.description.title and any(other.task.env != group.task.env for other in siblings):
        qualifiers.append(group.task.env)
    for name, value in group.problem_config.items():
        is_given = f"env.{name}" in settings or (name != "seed" and name in group.run.manifest.given)
        is_distinctive = any(config.get(name) != value for config in sibling_configs)
        if (is_given or is_distinctive) and len(
            text := format_value(settings.get(f"env.{name}", value))
        ) <= _MAX_VALUE_LENGTH:
            qualifiers.append(f"{name}={text}")
    return qualifiers


def _encode_data_uri(picture: CaptionedImage) -> str:
    media_type = {"svg": "image/svg+xml", "png": "image/png"}[picture.image_format]
    return f"data:{media_type};base64,{base64.b64encode(picture.content).decode()}"
