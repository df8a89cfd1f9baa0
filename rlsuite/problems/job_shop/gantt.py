"""A schedule as a Gantt chart, whose size grows with the shop so that the bars can hold their jobs' names."""

import math
import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import hsv_to_rgb

from rlsuite.core.amounts import format_amount
from rlsuite.core.terminal import strip_control_characters
from rlsuite.problems.figures import encode_figure, open_figure
from rlsuite.problems.job_shop.instance import Booking, Instance, Schedule, compute_makespan, list_bookings

# Lengths are in inches.
_BAR_WIDTH, _ROW_HEIGHT, _MIN_WIDTH, _MAX_WIDTH, _MAX_HEIGHT = 0.3, 0.55, 10, 40, 40
_FONT_SIZE, _CHARACTER_WIDTH, _CHARACTER_HEIGHT = 7, 0.062, 0.085
_BAR_FRACTION = 0.88
_MAX_LABELS, _MAX_MACHINE_LABEL_LENGTH = 5000, 30
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def render_gantt_chart(instance: Instance, schedule: Schedule, title: str, image_format: str) -> bytes:
    bookings, makespan = list_bookings(instance, schedule), compute_makespan(instance, schedule)
    names, horizon = instance.machine_names, float(makespan) or 1
    order = sorted(range(len(names)), key=lambda machine: _get_natural_key(names[machine]))
    machine_rows = np.argsort(order)
    starts, ends = np.array([booking[:2] for booking in bookings], float).T
    rows = machine_rows[[booking.machine for booking in bookings]]
    width = float(np.clip(_BAR_WIDTH * horizon / (np.mean(ends - starts) or horizon), _MIN_WIDTH, _MAX_WIDTH))
    row_height = min(_ROW_HEIGHT, _MAX_HEIGHT / len(names))

    with open_figure(width, row_height * len(names), layout=None) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        bottoms, tops = rows - _BAR_FRACTION / 2, rows + _BAR_FRACTION / 2
        corners = np.array([[starts, bottoms], [ends, bottoms], [ends, tops], [starts, tops]]).transpose(2, 0, 1)
        colors = _get_job_colors(np.array([booking.job for booking in bookings]))
        edge_width = 0.4 if len(bookings) <= _MAX_LABELS else 0
        axes.add_collection(PolyCollection(list(corners), facecolors=colors, edgecolors="0.25", linewidths=edge_width))
        for booking, row in zip(bookings, rows, strict=True) if len(bookings) <= _MAX_LABELS else ():
            size = float(booking.end - booking.start) * width / horizon, row_height * _BAR_FRACTION
            _label_bar(axes, booking, row, strip_control_characters(instance.job_names[booking.job]), *size)
        stride = math.ceil(2 * _CHARACTER_HEIGHT / row_height)
        labels = [
            _shorten_text(strip_control_characters(names[machine]), _MAX_MACHINE_LABEL_LENGTH) for machine in order
        ]
        axes.set_yticks(range(0, len(names), stride), labels[::stride])
        axes.set(xlim=(0, horizon), ylim=(len(names) - 0.5, -0.5), xlabel="time", ylabel="machine", axisbelow=True)
        axes.locator_params("x", nbins=round(width))
        axes.tick_params(top=True, labeltop=True, right=width > _MIN_WIDTH, labelright=width > _MIN_WIDTH)
        axes.grid(axis="x", alpha=0.3)
        axes.set_title(f"{strip_control_characters(title)}: makespan {format_amount(makespan)}", loc="left")
        return encode_figure(figure, image_format, bbox_inches="tight")


def _get_natural_key(name: str) -> str:
    """M2 comes before M10."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name.casefold())


def _get_job_colors(jobs: np.ndarray) -> np.ndarray:
    """Return light colours [job, 3], which differ most between consecutive jobs."""
    return hsv_to_rgb(np.column_stack([jobs / _GOLDEN_RATIO % 1, 0.25 + 0.15 * (jobs % 3), 1 - 0.12 * (jobs % 2)]))


def _shorten_text(text: str, length: int) -> str:
    """Keep the end, in which order numbers differ."""
    return text if len(text) <= length else f"\N{HORIZONTAL ELLIPSIS}{text[1 - length :]}"


def _label_bar(axes: Axes, booking: Booking, row: int, name: str, width: float, height: float) -> None:
    """Write `name` along the bar if it fits, and else across it."""
    is_upright = width < height and width < (len(name) + 0.5) * _CHARACTER_WIDTH
    length, thickness = (height, width) if is_upright else (width, height)
    if thickness >= _CHARACTER_HEIGHT and (max_length := int(length / _CHARACTER_WIDTH)) >= min(len(name), 3):
        center = float(booking.start + booking.end) / 2
        rotation = 90 if is_upright else 0
        text = _shorten_text(name, max_length)
        axes.text(center, row, text, ha="center", va="center", rotation=rotation, size=_FONT_SIZE, in_layout=False)
