"""The parts of a page, its figures, and their rendering."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.arrays import Floats
from ..progress import Journal
from ..version import version

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 100


@dataclass(frozen=True)
class Image:
    """`source` is a data URI. The caption also stands in for the image."""

    source: str
    caption: str


@dataclass(frozen=True)
class Chip:
    """A detection close up: in colour, in scores, and its outline as an SVG path on both."""

    title: str
    detail: str
    sources: tuple[str, str]
    view_box: str
    outline: str


@dataclass(frozen=True)
class Table:
    """`marked` rows are set off. The columns in `numeric` are aligned to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    marked: Sequence[bool] = ()


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    images: Sequence[Image] = ()
    chips: Sequence[Chip] = ()
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    """`headlines` are a few figures with their captions; `facts` describe the input."""

    title: str
    subject: str
    headlines: dict[str, str]
    sections: Sequence[Section]
    facts: dict[str, str]
    journal: Journal = field(default_factory=Journal)
    command: str = ""
    caveats: Sequence[str] = ()

    def write(self, path: Path) -> None:
        from jinja2 import Environment, StrictUndefined

        engine = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = engine.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
        when = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
        html = template.render(page=self, when=when, version=version(), max_rows=MAX_ROWS)
        path.write_text(html, encoding="utf-8", errors="replace")


def number(value: float, form: str = "#.3g") -> str:
    return "–" if math.isnan(value) else format(value, form).removesuffix(".")


def percent(share: float) -> str:
    """No estimate is sure enough for 0% or 100%."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else number(share, ".0%")


def count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'s' * (many != 1)}"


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
