"""A packing as a picture: each item by its weight and value, and the share of the capacity that is used."""

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.terminal import strip_control_characters
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.problems.figures import COLORS, DARK_GRAY, GRAY, encode_figure, make_tick_formatter, open_figure
from rlsuite.problems.presentation import CaptionedImage

_MAX_LABELED_ITEMS, _MAX_LABEL_LENGTH, _MAX_VECTOR_ITEMS = 25, 24, 500


def render_packing(instance: Instance, counts: list[int], caption: str) -> CaptionedImage:
    """`counts` has the packed copies of each item."""
    weights, values = np.array(instance.weights, float), np.array(instance.values, float)
    is_packed, is_large = np.array(counts) > 0, len(counts) > _MAX_VECTOR_ITEMS
    with open_figure(9, 4.2) as figure:
        capacity_axes, axes = figure.subplots(2, height_ratios=[1, 12])
        loads = (weights * np.array(counts, float))[is_packed]
        edges = np.concatenate([[0], loads.cumsum()])
        capacity_axes.axvspan(0, edges[-1], color=COLORS[0], lw=0)
        capacity_axes.vlines([] if is_large else edges[1:-1], 0, 1, "white", lw=0.8)
        capacity_axes.set(xlim=(0, float(instance.capacity) or 1), ylim=(0, 1), xticks=[], yticks=[], facecolor=GRAY)
        weight, capacity, value = (
            format_number(float(amount), 6)
            for amount in (instance.compute_weight(counts), instance.capacity, instance.compute_value(counts))
        )
        capacity_axes.set_title(f"weight {weight} of {capacity}, value {value}")
        for mask, name, color in ((~is_packed, "left out", GRAY), (is_packed, "packed", COLORS[0])):
            label = f"{name}: {np.count_nonzero(mask):,}"
            axes.scatter(weights[mask], values[mask], 8 if is_large else 36, color, label=label, rasterized=is_large)
        if len(counts) <= _MAX_LABELED_ITEMS:
            names = instance.names or [f"item {index}" for index in range(len(counts))]
            for name, count, *position in zip(names, counts, weights, values, strict=True):
                label = strip_control_characters(name)[:_MAX_LABEL_LENGTH] + (f" ({count:,})" if count > 1 else "")
                axes.annotate(label, tuple(position), (5, 4), textcoords="offset points", size=8, color=DARK_GRAY)
        axes.margins(0.1)
        axes.set(xlabel="an item's weight", ylabel="its value")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(make_tick_formatter())
        axes.grid()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return CaptionedImage(encode_figure(figure, "svg"), "svg", caption)
