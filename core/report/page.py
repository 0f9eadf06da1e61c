"""A report's page: its parts, the wording of its numbers, and the look of its charts."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from .. import log
from ..data.arrays import Floats
from ..progress import Journal
from ..version import version

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 100
NAME_LENGTH = 28  # the most of a class's name that a chart or a long table shows
DPI = 130
INK, ACCENT = "#1d2430", "#d9480f"


@dataclass(frozen=True)
class Image:
    """A picture as a data URI. The caption is also its alternative text."""

    source: str
    caption: str


@dataclass(frozen=True)
class Chip:
    """A detection close up.

    The sources are data URIs of it in colour and in scores. Its outline is an SVG path, which is
    drawn on both.
    """

    title: str
    detail: str
    sources: tuple[str, str]
    view_box: str
    outline: str


@dataclass(frozen=True)
class Table:
    """Rows of text. Marked rows are set off, and numeric columns are aligned right.

    No more than the `most` rows are shown.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    marked: Sequence[bool] = ()
    most: int = MAX_ROWS


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, and any images, chips and table."""

    title: str
    text: Sequence[str] = ()
    images: Sequence[Image] = ()
    chips: Sequence[Chip] = ()
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    """A whole report.

    Args:
        title, subject: What kind of report it is, and the raster that it is about.
        headlines, sections: A few figures by their captions, and the body under them.
        answer: What it opens with, in a line and then a paragraph.
        facts, journal: What the input was, and what the job said.
        command, caveats: The command that repeats the run, and what to know before using it.
    """

    title: str
    subject: str
    headlines: dict[str, str]
    sections: Sequence[Section]
    facts: dict[str, str]
    journal: Journal = field(default_factory=Journal)
    command: str = ""
    caveats: Sequence[str] = ()
    answer: tuple[str, str] | None = None

    def html(self) -> str:
        """Return the page as one HTML document that needs no other file."""
        from jinja2 import Environment, StrictUndefined

        engine = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = engine.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
        when = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
        return template.render(page=self, when=when, version=version())


def number(value: float, form: str = "#.3g") -> str:
    """Format a number, or write a dash for NaN."""
    return "–" if math.isnan(value) else format(value, form).removesuffix(".")


def area_text(area: float) -> str:
    return log.figure(area, 3)


def percent(share: float) -> str:
    """Write a share as a percentage. No estimate is sure enough for 0% or 100%."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else number(share, ".0%")


def count(many: int, noun: str) -> str:
    """Write a count with its noun, as in "3 bags"."""
    return f"1 {noun}" if many == 1 else f"{many:,} {noun}s"


def new_axes(width: float, height: float) -> Axes:
    """Return the axes of a new figure, whose size is in inches."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained").subplots()


def new_chart(x_title: str, y_title: str, height: float = 3.2) -> Axes:
    """Return a chart as wide as the page. Its height is in inches."""
    axes = new_axes(9.5, height)
    axes.set(xlabel=x_title, ylabel=y_title, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e9ecf1")
    return axes


def finish(axes: Axes) -> str:
    """Return the figure as a data URI, with a legend if anything has a label."""
    if labels := axes.get_legend_handles_labels()[1]:
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncol=min(len(labels), 5), frameon=False
        )
    buffer, figure = BytesIO(), axes.get_figure()
    figure.savefig(buffer, format="png", dpi=DPI, metadata={"Software": None})  # type: ignore[union-attr]
    return _uri(buffer)


def image_uri(rgba: Floats) -> str:
    """Return an `rgba` image as the data URI of a PNG."""
    from matplotlib.image import imsave

    buffer = BytesIO()
    imsave(buffer, rgba, format="png", origin="upper", metadata={"Software": None})  # type: ignore[dict-item]
    return _uri(buffer)


def _uri(buffer: BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
