"""A section's small charts. Each is an image of its own, so that they stack on a narrow screen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from rlsuite.core.terminal import strip_control_characters
from rlsuite.problems.figures import COLORS, GRAY, encode_figure, make_tick_formatter, open_figure
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, Reference
from rlsuite.reporting.page.grouping import Group, find_searched_settings
from rlsuite.reporting.page.tables import shorten_text
from rlsuite.reporting.plots import AXIS_LABELS, REFERENCE_STYLES, draw_curves, read_curves

_MIN_LOG_RATIO, _MAX_CATEGORY_COUNT, _MAX_TICK_CHARACTERS = 8, 5, 36
# In inches.
_CHARACTER_WIDTH, _BOTTOM_MARGIN, _MARGIN = 0.09, 0.5, 0.2


class LegendEntry(NamedTuple):
    name: str
    color: str
    line_style: str


class Curves(NamedTuple):
    pictures: list[CaptionedImage]
    legend: list[LegendEntry]
    is_validation: bool
    """Otherwise they are the returns in training, because no validation has ended."""


def render_curves(
    groups: Sequence[Group], description: ProblemDescription, references: Sequence[Reference]
) -> Curves | None:
    curves = [read_curves(group.run.path, group.point.trials) for group in groups]
    logged_names = {name for seeds in curves for curve in seeds if curve[-1]["env_steps"] for name in curve[-1]}
    if is_validation := "evaluation/score" in logged_names:
        y_name, y_label, sign = "evaluation/score", description.metric, description.sign
    elif "episode/return" in logged_names:
        y_name, y_label, sign, references = "episode/return", "return in training", 1, []
    else:
        return None
    pictures = []
    for x_name, x_label in AXIS_LABELS.items():
        with open_figure(4.7, 2.9, layout=None) as figure:
            axes = figure.subplots()
            draw_curves(axes, curves, (x_name, y_name), [reference.score for reference in references], sign)
            axes.set_ylabel(y_label)
            pictures.append(_encode_chart(figure, axes, f"{y_label} against {x_label}"))
    is_multi_run = len({group.run_name for group in groups}) > 1
    legend = [
        LegendEntry(group.name if is_multi_run else group.point.label or "policy", color, "solid")
        for group, seeds, color in zip(groups, curves, COLORS, strict=False)
        if seeds
    ]
    if len(groups) > len(COLORS):
        legend.append(LegendEntry(f"{len(groups) - len(COLORS):,} more", GRAY, "solid"))
    legend += [
        LegendEntry(reference.name, "", style) for reference, style in zip(references, REFERENCE_STYLES, strict=False)
    ]
    return Curves(pictures, legend, is_validation)


def render_setting_charts(groups: Sequence[Group], description: ProblemDescription) -> list[CaptionedImage]:
    """Return for each searched setting the validation score of each point against its value."""
    colors = [COLORS[index] if index < len(COLORS) else GRAY for index in range(len(groups))]
    # The best point is drawn last.
    points = [pair for pair in zip(groups, colors, strict=True) if math.isfinite(pair[0].point.validation_score)][::-1]
    scores = [group.point.validation_score * description.sign for group, _ in points]
    pictures = []
    for name in find_searched_settings([group for group, _ in points]):
        with open_figure(3.4, 2.5, layout=None) as figure:
            axes = figure.subplots()
            positions = _set_up_axis(axes, [group for group, _ in points], name)
            fills = [color if group.is_finished else "white" for group, color in points]
            axes.scatter(positions, scores, 36, fills, edgecolors=[color for _, color in points], linewidths=1.4)
            axes.set(xlabel=strip_control_characters(name), ylabel=description.metric)
            axes.yaxis.set_major_formatter(make_tick_formatter())
            axes.locator_params("y", nbins=5)
            axes.margins(0.1)
            axes.grid()
            pictures.append(_encode_chart(figure, axes, f"{description.metric} against {name}"))
    return pictures


def _set_up_axis(axes: Axes, groups: Sequence[Group], name: str) -> Sequence[float]:
    """Return each group's x position. A few values are evenly spaced categories, and more get a numeric axis."""
    texts = [group.format_setting(name) for group in groups]
    values = [group.point.trials[0].settings.get(name) for group in groups]
    numbers = [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    is_numeric = len(numbers) == len(groups)
    categories = sorted(set(texts), key=float if is_numeric else str)
    if is_numeric and len(categories) > _MAX_CATEGORY_COUNT:
        if 0 < _MIN_LOG_RATIO * min(numbers) <= max(numbers):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(numbers) < 100 * min(numbers) else (1,)))
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.locator_params("x", nbins=4)
        axes.xaxis.set_major_formatter(make_tick_formatter())
        return numbers
    max_length = max(_MAX_TICK_CHARACTERS // len(categories), 8)
    labels = [shorten_text(strip_control_characters(text), max_length) for text in categories]
    axes.set_xticks(range(len(categories)), labels, size=8)
    axes.set_xlim(-0.5, len(categories) - 0.5)
    return list(map(categories.index, texts))


def _encode_chart(figure: Figure, axes: Axes, caption: str) -> CaptionedImage:
    """A layout engine would draw the chart twice, which doubles the time."""
    label_length = max(map(len, axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))))
    width, height = figure.get_size_inches()
    left = min(0.42 + _CHARACTER_WIDTH * label_length, width / 2)
    figure.subplots_adjust(left / width, _BOTTOM_MARGIN / height, 1 - _MARGIN / width, 1 - _MARGIN / height)
    return CaptionedImage(encode_figure(figure, "svg"), "svg", caption)
