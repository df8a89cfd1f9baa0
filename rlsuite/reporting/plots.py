"""Learning curves, with a band across seeds and the references as lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from rlsuite.core.number_format import format_number
from rlsuite.core.types import Metrics
from rlsuite.problems.figures import COLORS, DARK_GRAY, GRAY, encode_figure, make_tick_formatter, open_figure
from rlsuite.storage.files import ProgressRow, read_progress, write_output
from rlsuite.storage.ranking import rank_points
from rlsuite.storage.records import TrialRecord
from rlsuite.storage.run_directory import RunDirectory

type Curve = list[ProgressRow]
type Panel = tuple[str, str]
"""The names of the x and y scalars."""

AXIS_LABELS = {"env_steps": "environment steps", "train_seconds": "seconds of training"}
REFERENCE_STYLES: tuple[Literal["dashed", "dotted", "dashdot"], ...] = ("dashed", "dotted", "dashdot")
_MAX_POINTS, _MAX_GRAY_POINTS, _MAX_MARKED_POINTS = 300, 40, 12
# The y axis leaves out the scores in this first fraction of training, if they would stretch it by this factor.
_EARLY_FRACTION, _MAX_STRETCH = 0.25, 3


def read_curves(run_path: Path, trials: Sequence[TrialRecord]) -> list[Curve]:
    return [curve for trial in trials if (curve := read_progress(run_path / trial.folder))]


def plot_run(summary: Metrics, panels: Sequence[Panel], path: Path) -> None:
    """Write a PNG with one line for each point of the run that `summary` describes."""
    run = RunDirectory(summary["folder"])
    points, references = rank_points(run.trials), run.trials[0].reference_scores
    groups = [read_curves(run.path, point.trials) for point in points]
    legend = {point.label: Line2D([], [], color=color) for point, color in zip(points, COLORS, strict=False)}
    for (name, score), style in zip(references.items(), REFERENCE_STYLES, strict=False):
        legend[f"{name} {format_number(score)}"] = Line2D([], [], color=DARK_GRAY, ls=style, lw=1)
    with open_figure(5.5 * len(panels), 4.6) as figure:
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            draw_curves(axes, groups, panel, list(references.values()) if panel[1] == "evaluation/score" else [])
        figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=2)
        write_output(path, encode_figure(figure, "png"))


def draw_curves(
    axes: Axes, groups: Sequence[list[Curve]], panel: Panel, reference_scores: Sequence[float], sign: int = 1
) -> None:
    """Draw `sign` times each group's mean, in `COLORS` and then in grey, and the references in `REFERENCE_STYLES`."""
    (x_name, y_name), late_values = panel, [sign * score for score in reference_scores]
    for index, curves in enumerate(groups):
        has_color = index < len(COLORS)
        if not (band := _interpolate_curves(curves, panel, _MAX_POINTS if has_color else _MAX_GRAY_POINTS)):
            continue
        xs, ys = band[0], sign * band[1]
        means = np.nanmean(ys, 0)
        if not has_color:
            axes.plot(xs, means, color=GRAY, lw=0.8, zorder=2)
            continue
        marker = "o" if len(xs) <= _MAX_MARKED_POINTS else None
        axes.plot(xs, means, color=COLORS[index], marker=marker, markersize=3.5, zorder=3 if index else 4)
        if len(ys) > 1:
            axes.fill_between(xs, np.nanmin(ys, 0), np.nanmax(ys, 0), color=COLORS[index], alpha=0.15, lw=0)
        late_values += list(ys[:, int(_EARLY_FRACTION * len(xs)) :].flat)
    for score, style in zip(reference_scores, REFERENCE_STYLES, strict=False):
        axes.axhline(sign * score, color=DARK_GRAY, ls=style, lw=1)
    _fit_y_axis(axes, late_values)
    axes.set(xlabel=AXIS_LABELS[x_name], ylabel=y_name)
    axes.set_xlim(left=0)
    axes.locator_params(nbins=6)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if x_name == "env_steps" else make_tick_formatter())
    axes.yaxis.set_major_formatter(make_tick_formatter())
    axes.grid()


def _fit_y_axis(axes: Axes, late_values: Sequence[float]) -> None:
    """An untrained policy's score may be so poor that all later ones would look like one line."""
    if not late_values:
        return
    low, high = np.nanmin(late_values), np.nanmax(late_values)
    if 0 < _MAX_STRETCH * (high - low) < np.ptp(axes.get_ylim()):
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - (high - low) / 2), min(top, high + (high - low) / 2))


def _interpolate_curves(curves: list[Curve], panel: Panel, max_points: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return common x values [point] and y values [seed, point]. A seed that has stopped keeps its last value."""
    x_name, y_name = panel
    series = [pairs for curve in curves if (pairs := [(row[x_name], row[y_name]) for row in curve if y_name in row])]
    if not series:
        return None
    common_xs = np.unique([x for pairs in series for x, _ in pairs])
    common_xs = common_xs[np.unique(np.linspace(0, len(common_xs) - 1, max_points).astype(int))]
    return common_xs, np.array([np.interp(common_xs, xs, ys, left=np.nan) for xs, ys in map(np.transpose, series)])
