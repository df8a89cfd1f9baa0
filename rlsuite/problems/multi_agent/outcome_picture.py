"""A game's wins, draws and losses against each opponent, as stacked bars."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import Metrics
from rlsuite.problems.figures import COLORS, DARK_GRAY, GRAY, encode_figure, open_figure
from rlsuite.problems.presentation import CaptionedImage

_MIN_LABELED_SHARE = 0.06
_STYLES = {"win": (COLORS[0], "white"), "draw": (GRAY, DARK_GRAY), "loss": (COLORS[1], "white")}


def render_outcomes(matches: Sequence[Metrics]) -> CaptionedImage:
    with open_figure(9, 0.8 + 0.34 * len(matches)) as figure:
        axes, rows, lefts = figure.subplots(), np.arange(len(matches)), np.zeros(len(matches))
        for outcome, (color, text_color) in _STYLES.items():
            shares = np.array([match[outcome] for match in matches])
            bars = axes.barh(rows, shares, left=lefts, color=color, label=outcome)
            labels = [f"{share:.0%}" if share >= _MIN_LABELED_SHARE else "" for share in shares]
            axes.bar_label(bars, labels, label_type="center", color=text_color, size=9)
            lefts += shares
        axes.set_yticks(rows, [strip_control_characters("against {against}, as {seat}".format(**m)) for m in matches])
        axes.set(xlim=(0, 1), ylim=(len(matches) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return CaptionedImage(encode_figure(figure, "svg"), "svg", "The policy's test games, by opponent and seat.")
