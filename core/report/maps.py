"""Pictures of the raster and of the scores, with features drawn on them in grid coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from shapely import Geometry

from ..data import style
from ..data.arrays import Floats
from ..data.bands import Bands
from ..data.scores import Spread
from .page import finish, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

SIDE_INCHES = 5.2
TOO_SMALL = 0.02  # of the picture's side; a smaller feature gets a ring
MAX_LINES, MAX_VERTICES = 10_000, 50_000  # of the outlines in an overlay
TAGS_TURN = 0.75  # of the width, beyond which a tag goes to the left of its shape
MAX_DRAWN = 2000
SHADOW = 0.3  # of white, towards which the darkest quarter of a chip is lifted
HAZE = 0.15  # of white, the most that is taken from a chip in which nothing is black
MAX_GAIN = 8  # of a chip over its scene; more would show noise as detail


@dataclass(frozen=True, eq=False)
class Outlines:
    """Shapes to draw in one colour. The first few may have tags to write beside them."""

    colour: str
    shapes: Sequence[Geometry]
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Frame:
    """A raster's size in pixels, and a pixel's width in metres if that is known.

    One pixel of the picture stands for a square of `step` by `step` of the raster's.
    """

    width: int
    height: int
    step: int
    metres: float | None


@dataclass(frozen=True)
class Key:
    """A colour scale: four stops, with the label and the colour of each."""

    stops: Sequence[float]
    labels: Sequence[str]
    colours: Sequence[str] = style.RAMP

    @classmethod
    def of(cls, spread: Spread) -> Key:
        return cls(spread.stops, spread.stop_labels)

    def colours_of(self, values: Floats) -> Floats:
        """Turn an image of values into RGBA."""
        return _ramp(self.colours)(np.interp(values, self.stops, np.linspace(0, 1, 4)))


def stretch_of(colours: Floats, bands: Bands) -> Floats:
    """Return the values of the colours of some `bands` that become black and white, with headroom.

    A photograph's colours share them, or it would be tinted. Other bands differ in gain and haze.
    """
    valid = colours[~np.isnan(colours).any(axis=-1)]
    low, high = np.percentile(valid, [0.5, 99], axis=0) if len(valid) else np.zeros((2, 3))
    if bands.is_photograph:
        low, high = np.full(3, low.min()), np.full(3, high.max())
    return np.array([low, high + 0.3 * (high - low)])


def in_colour(colours: Floats, stretch: Floats) -> Floats:
    """Turn an image of three bands into RGBA. Nodata is clear."""
    return _rgba(_shares(colours, stretch))


def chip_in_colour(colours: Floats, stretch: Floats | None) -> Floats:
    """Turn a close-up into RGBA, in the balance of any scene's `stretch` but exposed by itself.

    It loses its haze, its shadows are lifted, and its highlights are kept. A pixel's three colours
    get the same factor.
    """
    if stretch is None:
        stretch = np.nan_to_num([[np.fmin.reduce(colours, None)], [np.fmax.reduce(colours, None)]])
    shares = _shares(colours, stretch)
    is_valid = ~np.isnan(shares).any(axis=-1)
    if not is_valid.any():
        return _rgba(shares)
    darkest = np.percentile(shares[is_valid], 1)
    shares = (shares - min(darkest, 0.8 * darkest, HAZE)).clip(0)
    brightness = shares.max(axis=-1, keepdims=True)
    shadow, top = np.percentile(brightness[is_valid], [25, 99.9])
    gain = SHADOW / np.clip(shadow, SHADOW / MAX_GAIN, SHADOW)
    return _rgba(shares * gain / (1 + (gain - 1 / max(top, 1)) * brightness))


def on_ramp(scores: Floats, spread: Spread) -> Floats:
    """Turn an image of scores into RGBA, on the colour ramp that suits their spread."""
    return Key.of(spread).colours_of(scores)


def draw_map(
    rgba: Floats, frame: Frame, overlays: Sequence[Outlines], scale: Key | None = None
) -> str:
    """Draw overlays on an image of the whole raster, and return it as a data URI.

    With a `scale`, the image is of values, and gets that key to its colours.
    """
    shape = np.array([frame.width, frame.height]) / max(frame.width, frame.height)
    width, height = SIDE_INCHES * shape * (1.8 if shape[1] < 0.5 else 1)
    axes = new_axes(max(width, 3.5), height + 0.5)
    extent = (0, rgba.shape[1] * frame.step, rgba.shape[0] * frame.step, 0)
    axes.imshow(rgba, extent=extent, origin="upper", interpolation="nearest")
    for overlay in overlays:
        _draw_overlay(axes, overlay, frame)
    axes.set(xlim=(0, frame.width), ylim=(frame.height, 0), xticks=[], yticks=[])
    axes.set_facecolor("#e4e7ec")
    _draw_scale(axes, frame)
    key = axes.inset_axes((0.1, -0.22 / height, 0.8, 0.12 / height))
    ramp = _ramp(scale.colours if scale else style.RAMP)
    key.imshow(ramp(np.linspace(0, 1, 256))[None], extent=(0, 3, 0, 1), aspect="auto")
    key.set_xticks(range(4), scale.labels if scale else ["0"] * 4)
    key.set_yticks([])
    if not scale:  # it still takes its room, so that two maps stand level
        key.images[0].set_alpha(0)
        key.spines[:].set_alpha(0)
        key.tick_params(colors="none")
    return finish(axes)


def svg_path(outline: Geometry) -> str:
    """Return an SVG path a little outside an outline, or the line would hide a lone pixel."""
    rings = shapely.get_rings(shapely.get_parts(outline.buffer(0.7, join_style="mitre")))
    return " ".join("M" + "L".join(f"{x:.8g} {y:.8g}" for x, y in ring.coords) for ring in rings)


def _shares(colours: Floats, stretch: Floats) -> Floats:
    low, high = stretch
    return np.asarray((colours - low) / np.where(high > low, high - low, 1))


def _rgba(shares: Floats) -> Floats:
    return np.dstack([np.nan_to_num(shares.clip(0, 1) ** 0.8), ~np.isnan(shares).any(axis=-1)])


def _ramp(colours: Sequence[str]) -> Colormap:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("scores", colours)


def _draw_overlay(axes: Axes, overlay: Outlines, frame: Frame) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgb
    from matplotlib.patheffects import withStroke

    least = TOO_SMALL * max(frame.width, frame.height)
    shapes = np.array(list(overlay.shapes)[:MAX_DRAWN], dtype=object)
    left, top, right, bottom = shapely.bounds(shapes).reshape(-1, 4).T
    is_small = np.maximum(right - left, bottom - top) < least
    x, y = (left + right) / 2, (top + bottom) / 2
    rings = axes.scatter(x[is_small], y[is_small], 110, "none", edgecolors=overlay.colour)
    path = _outline_path(shapes[~is_small], least / 20)
    is_dark = np.dot(to_rgb(overlay.colour), (0.3, 0.59, 0.11)) < 0.45
    halo = [withStroke(linewidth=2.4, foreground="#ffffffd0" if is_dark else "#000000a0")]
    for drawn in (rings, axes.add_collection(LineCollection([path], colors=overlay.colour))):
        drawn.set(linewidth=1.2, path_effects=halo)
    is_leftward = right > TAGS_TURN * frame.width
    beside = np.where(is_small, x, np.where(is_leftward, left, right))
    for tag, turns, *place in zip(overlay.tags, is_leftward, beside, y):
        offset, side = ((-6, 3), "right") if turns else ((6, 3), "left")
        text = axes.annotate(
            tag, (place[0], place[1]), offset, textcoords="offset points", ha=side, parse_math=False
        )
        text.set(color=overlay.colour, fontsize=9, path_effects=halo, in_layout=False, clip_on=True)


def _outline_path(shapes: np.ndarray, step: float) -> Floats:
    """Return the outlines as one path with NaN between them, and no detail under a step."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    lines = np.concatenate([shapely.get_rings(parts), parts[shapely.get_dimensions(parts) == 1]])
    lines = lines[np.argsort(-shapely.length(lines), kind="stable")[:MAX_LINES]]
    points, owners = shapely.get_coordinates(lines, return_index=True)
    is_first, is_last = np.diff(owners, prepend=-1) > 0, np.diff(owners, append=len(lines)) > 0
    has_moved = np.diff(points // step, axis=0, prepend=np.nan).any(axis=1)
    moves = np.flatnonzero(has_moved)
    is_kept = is_first | is_last
    is_kept[moves[:: len(moves) // MAX_VERTICES + 1]] = True
    return np.insert(points[is_kept], np.flatnonzero(is_last[is_kept]) + 1, np.nan, axis=0)


def _draw_scale(axes: Axes, frame: Frame) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    unit, size = ("m", frame.metres) if frame.metres else ("pixels", 1.0)
    room = frame.width * size / 4
    power = 10 ** np.floor(np.log10(room))
    length = power * max(step for step in (1, 2, 5) if step * power <= room * 1.001)
    title = f"{length:,.10g} {unit}"
    bar = AnchoredSizeBar(axes.transData, length / size, title, "lower left", 0.3, 0.4, 3)
    bar.patch.set(alpha=0.75, linewidth=0)
    axes.add_artist(bar)
