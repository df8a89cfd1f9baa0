"""The style and the encoding that all figures share. Import this late, because Matplotlib is slow to import."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter

from rlsuite.core.number_format import format_number

COLORS = ("#2563eb", "#ea7a17", "#15966b", "#d6336c", "#7c4dcc", "#0e9bb5", "#a37b00", "#8a5a44")
"""For lines, in this order. The policy has the first."""
GRAY, DARK_GRAY = "#c3c9d4", "#3d4656"
_STYLE: dict[Any, Any] = {
    # A `$` in a user's name is not mathematics, and text stays text in an SVG.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rlsuite",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], DARK_GRAY),
    **dict.fromkeys(["xtick.color", "ytick.color"], GRAY),
}


@contextmanager
def open_figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    """Yield a figure with that size in inches. The style holds inside the block, so encode the figure there."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width, height), layout=layout)


def encode_figure(figure: Figure, image_format: str, **options: Any) -> bytes:
    metadata = {"Date": None} if image_format == "svg" else None
    figure.savefig(content := io.BytesIO(), format=image_format, dpi=110, metadata=metadata, **options)
    return content.getvalue()


def make_tick_formatter() -> FuncFormatter:
    """Return a formatter without an offset or an exponent."""
    return FuncFormatter(lambda value, _: format_number(round(value, 12), 8))
