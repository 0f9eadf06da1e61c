"""Figures that end as data URIs. pyplot and rcParams are global, so neither is touched."""

import base64
from io import BytesIO
from typing import TYPE_CHECKING

from ..data.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DPI = 130
INK, ACCENT, MUTED = "#1d2430", "#d9480f", "#7d8797"


def new_axes(width: float, height: float) -> "Axes":
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained").subplots()


def new_chart(x_title: str, y_title: str, height: float = 3.2) -> "Axes":
    axes = new_axes(9.5, height)
    axes.set(xlabel=x_title, ylabel=y_title, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e9ecf1")
    return axes


def finish(axes: "Axes") -> str:
    """Return the axes' figure, with a legend above if anything has a label."""
    if labels := axes.get_legend_handles_labels()[1]:
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncol=min(len(labels), 5), frameon=False
        )
    buffer, figure = BytesIO(), axes.get_figure()
    figure.savefig(buffer, format="png", dpi=DPI, metadata={"Software": None})  # type: ignore[union-attr]
    return _uri(buffer)


def image_uri(rgba: Floats) -> str:
    from matplotlib.image import imsave

    buffer = BytesIO()
    imsave(buffer, rgba, format="png", origin="upper", metadata={"Software": None})  # type: ignore[dict-item]
    return _uri(buffer)


def _uri(buffer: BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
