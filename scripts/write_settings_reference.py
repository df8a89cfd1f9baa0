"""Rewrites the tables of docs/reference/settings.md from the settings' fields.

Usage: scripts/run scripts/write_settings_reference.py
"""

import inspect
import typing
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from rlsuite.experiment import TrialOptions, find_experiment, list_experiment_names
from rlsuite.learners import LEARNERS
from rlsuite.learners.settings import ADJUSTABLE_SETTINGS, LearnerSettings

PAGE_PATH = Path(__file__).parents[1] / "docs/reference/settings.md"
MARKER = "<!-- scripts/write_settings_reference.py writes the rest of this page. -->"


def format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def format_default(field: FieldInfo) -> str:
    """Return the default as `--set` takes it."""
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default in (None, [], ""):
        return ""
    if isinstance(default, list | tuple):
        return f"`{','.join(map(str, default))}`"
    return f"`{str(default).lower() if isinstance(default, bool) else default}`"


def format_meaning(field: FieldInfo) -> str:
    annotations = field.annotation, *typing.get_args(field.annotation)
    literals = [annotation for annotation in annotations if typing.get_origin(annotation) is typing.Literal]
    choices = format_names(choice for literal in literals for choice in typing.get_args(literal))
    return f"{field.description}. Choices: {choices}" if choices else str(field.description)


def format_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headers, ["---"] * len(headers), *rows)]
    return "\n".join(f"| {line} |" for line in lines)


def describe_algorithms() -> list[str]:
    """Return one table per class, so that a setting that several algorithms inherit is listed once."""
    algorithms_by_class: dict[type[LearnerSettings], list[str]] = {}
    for algo, entry in LEARNERS.items():
        for base in reversed(entry.load_settings_class().__mro__):
            if issubclass(base, LearnerSettings):
                algorithms_by_class.setdefault(base, []).append(algo)
    blocks = [
        "## Algorithms",
        "An algorithm takes the settings of every table that names it. If a setting is in two of them, the later one "
        'applies. "Resume" marks those that [`rlsuite resume --set`](../how-to/resume.md) may change.',
    ]
    for settings_class, algorithms in algorithms_by_class.items():
        declared_names = inspect.get_annotations(settings_class)
        rows = [
            [f"`{name}`", format_default(field), "yes" if name in ADJUSTABLE_SETTINGS else "", format_meaning(field)]
            for name, field in settings_class.model_fields.items()
            if name in declared_names
        ]
        if rows:
            title = "Every algorithm" if settings_class is LearnerSettings else format_names(algorithms)
            blocks += [f"### {title}", format_table(["Setting", "Default", "Resume", "Meaning"], rows)]
    return blocks


def describe_experiments() -> list[str]:
    blocks = [
        "## Experiments",
        "Each experiment has these flags in addition to the [common ones](commands.md#train). Its first algorithm is "
        "the default, and its time applies if you give neither `--time` nor `--steps`.",
    ]
    for experiment_name in list_experiment_names():
        experiment_class = find_experiment(experiment_name)
        blocks += [
            f"### `{experiment_name}`",
            f"Algorithms: {format_names(experiment_class.algorithms)}. "
            f"Models: {format_names(experiment_class.models)}. Time: {experiment_class.default_time:g} s.",
        ]
        rows = [
            [f"`--{name.replace('_', '-')}`", format_default(field), format_meaning(field)]
            for name, field in experiment_class.model_fields.items()
            if field.description and name not in TrialOptions.model_fields
        ]
        if rows:
            blocks.append(format_table(["Flag", "Default", "Meaning"], rows))
    return blocks


def render_page() -> str:
    introduction = PAGE_PATH.read_text().partition(MARKER)[0]
    return introduction + "\n\n".join([MARKER, *describe_algorithms(), *describe_experiments()]) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page())
