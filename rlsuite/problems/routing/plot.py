"""Routes as a map, with a panel for each method."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rlsuite.core.number_format import format_number
from rlsuite.core.terminal import strip_control_characters
from rlsuite.problems.figures import COLORS, DARK_GRAY, GRAY, encode_figure, open_figure
from rlsuite.problems.routing.instance import Instance, Routes

_MAX_LABELED_NODES, _MAX_LABEL_LENGTH = 60, 20


def render_routes(instance: Instance, solutions: Mapping[str, Routes], image_format: str) -> bytes:
    """`solutions` are by their panels' titles."""
    # In inches.
    size = float(np.clip(instance.node_count**0.5 / 5, 5, 16))
    width, height = np.ptp(instance.plane_points, axis=0)
    aspect_ratio = float(np.clip(height / (width or 1), 0.4, 1.2))
    with open_figure(size * len(solutions), size * aspect_ratio + 0.4) as figure:
        panels = figure.subplots(1, len(solutions), squeeze=False)[0]
        for axes, (title, routes) in zip(panels, solutions.items(), strict=True):
            _draw_routes(axes, instance, routes)
            route_count = "" if instance.depot is None else f", routes: {len(routes):,}"
            axes.set_title(f"{title}\nlength: {format_number(instance.compute_length(routes), 6)}{route_count}")
        return encode_figure(figure, image_format)


def _draw_routes(axes: Axes, instance: Instance, routes: Routes) -> None:
    points, depot = instance.plane_points, instance.depot
    line_width = float(np.clip(40 / instance.node_count**0.5, 0.6, 1.6))
    if depot is None:
        routes = [[*routes[0], routes[0][0]]]
    else:
        # In colour, the many lines to the depot would hide the rest.
        legs = [points[[depot, route[index]]] for route in routes for index in (0, -1)]
        axes.add_collection(LineCollection(legs, colors=GRAY, linewidths=line_width / 2))
        axes.plot(*points[depot], "s", color=DARK_GRAY, markersize=8, zorder=3)
        # Neighbouring routes then get different colours.
        routes = sorted(routes, key=lambda route: np.arctan2(*(points[route].mean(0) - points[depot])))
    colors = [COLORS[index % len(COLORS)] for index in range(len(routes))]
    axes.add_collection(LineCollection([points[route] for route in routes], colors=colors, linewidths=line_width))
    node_colors = [color for route, color in zip(routes, colors, strict=True) for _ in route]
    x, y = points[np.concatenate(routes)].T
    axes.scatter(x, y, s=6 * line_width**2, c=node_colors, linewidths=0, zorder=2)
    for name, point in zip(instance.names, points, strict=True) if instance.node_count <= _MAX_LABELED_NODES else ():
        label = strip_control_characters(name)[:_MAX_LABEL_LENGTH]
        axes.annotate(label, point, (3, 3), textcoords="offset points", fontsize=7)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
