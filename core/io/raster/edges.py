"""The pixels inside shapes and along them, found from their edges. Points are columns and rows.

A window costs only the edges that are near it, however long the outline. A pixel is inside a
polygon if an odd number of its edges pass to the left, which also gives a sense to invalid rings.
"""

from __future__ import annotations

import numpy as np
import shapely
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices
from ...progress import check_cancelled
from .shapes import cut_lines, outlines_of, ranges

HAIR = 1e-4  # a polygon that reaches no further into a pixel only shares its edge
LINE_HAIR = 1e-9
RUN_EDGES = 256
CROSSINGS_AT_ONCE = 2**20


class Edges:
    """The outlines of some simple `parts`, in short runs."""

    def __init__(self, parts: np.ndarray) -> None:
        lines, owners = outlines_of(parts)
        runs, parents = cut_lines(lines, RUN_EDGES)
        order = np.argsort(owners[parents], kind="stable")
        self._runs, self._owners = runs[order], owners[parents][order]
        self._firsts = np.searchsorted(self._owners, np.arange(len(parts) + 1))
        self._bounds = shapely.bounds(self._runs)
        points, sizes = shapely.get_coordinates(self._runs), shapely.get_num_coordinates(self._runs)
        ends = np.cumsum(sizes)
        self._chords = np.stack([points[ends - sizes], points[ends - 1]], axis=1)
        self._is_polygon = shapely.get_dimensions(parts) == 2
        self._has_width = has_width(parts)

    @property
    def starts(self) -> Floats:
        """The first point of each run."""
        return self._chords[:, 0]

    def inside(self, window: Window, parts: Indices) -> Flags:
        """Flag the pixels whose centres lie in any of the parts, which are given by position."""
        near, beside = self._runs_at(window, parts[self._is_polygon[parts]])
        edges, owners = self._edges(near)
        # A run beside the window passes each row an odd number of times only where its chord does.
        edges, owners = np.r_[edges, self._chords[beside]], np.r_[owners, self._owners[beside]]
        return _fill(edges, owners, window)

    def along(self, window: Window, parts: Indices) -> Flags:
        """Flag the pixels that the outline of any of the parts enters."""
        touched = np.zeros((window.height, window.width), bool)
        if not len(parts):
            return touched
        edges, owners = self._edges(self._runs_at(window, parts)[0])
        has_width = self._has_width[owners]
        rows, columns = window.toranges()
        most = max(CROSSINGS_AT_ONCE // max(window.height, window.width), 1)
        for first in range(0, len(edges), most):
            check_cancelled()
            some, is_wide = edges[first : first + most], has_width[first : first + most]
            _mark(touched, window, some[:, 0], is_wide)
            _mark(touched, window, some[:, 1], is_wide)
            hairs = np.where(is_wide, HAIR, LINE_HAIR)
            for axis, span in enumerate((columns, rows)):
                for offsets in (hairs, 1 - hairs):  # just inside the two sides of a pixel
                    points, crossing = _crossings(some, axis, offsets, span)
                    _mark(touched, window, points, is_wide[crossing])
        return touched

    def _runs_at(self, window: Window, parts: Indices) -> tuple[Indices, Indices]:
        """Return the runs of some parts that may enter a window, and the others on its rows."""
        (top, bottom), (left, right) = window.toranges()
        runs = ranges(self._firsts[parts], self._firsts[parts + 1] - self._firsts[parts])
        x0, y0, x1, y1 = self._bounds[runs].T
        is_level, is_beside = (y1 >= top) & (y0 <= bottom), (x1 < left) | (x0 > right)
        return runs[is_level & ~is_beside], runs[is_level & is_beside]

    def _edges(self, runs: Indices) -> tuple[Floats, Indices]:
        """Return the two ends of each edge of some runs, and its part. A point is its own edge."""
        points, own = shapely.get_coordinates(self._runs[runs], return_index=True)
        starts = np.flatnonzero(own[:-1] == own[1:])
        lone = np.flatnonzero(np.bincount(own)[own] == 1)
        ends = np.column_stack([np.r_[starts, lone], np.r_[starts + 1, lone]])
        return points[ends], self._owners[runs[own[ends[:, 0]]]]


def has_width(shapes: np.ndarray) -> Flags:
    """Flag the `shapes` that are wider than a hair, as no point or line is."""
    return np.asarray(shapely.area(shapes) > HAIR * shapely.length(shapes))


def _levels(
    edges: Floats, axis: int, offsets: Floats | float, span: tuple[int, int]
) -> tuple[Indices, Indices]:
    """Return the first row or column whose line each edge crosses, and how many it crosses."""
    ends = edges[:, 0, axis], edges[:, 1, axis]
    first, stop = (
        np.clip(np.ceil(end - offsets), *span).astype(np.intp)
        for end in (np.minimum(*ends), np.maximum(*ends))
    )
    return first, stop - first


def _crossings(
    edges: Floats, axis: int, offsets: Floats, span: tuple[int, int]
) -> tuple[Floats, Indices]:
    """Return where edges cross a line through each row or column, and the edge of each point.

    The lines lie `offsets` into the pixels, and `span` limits the rows or columns.
    """
    first, counts = _levels(edges, axis, offsets, span)
    crossing = np.repeat(np.arange(len(edges)), counts)
    levels = ranges(first, counts) + offsets[crossing]
    start, step = edges[crossing, 0], edges[crossing, 1] - edges[crossing, 0]
    points = start + step * ((levels - start[:, axis]) / step[:, axis])[:, None]
    points[:, axis] = levels
    return points, crossing


def _fill(edges: Floats, owners: Indices, window: Window) -> Flags:
    """Along each row, a polygon holds the pixels from each odd crossing of its own to the next."""
    check_cancelled()
    left, top, width, height = window.flatten()
    counts = _levels(edges, 1, 0.5, (top, top + height))[1]
    edges, owners = edges[counts > 0], owners[counts > 0]
    if counts.sum() > CROSSINGS_AT_ONCE and height > 1:
        upper = Window(left, top, width, height // 2)
        lower = Window(left, top + upper.height, width, height - upper.height)
        return np.vstack([_fill(edges, owners, half) for half in (upper, lower)])
    points, crossing = _crossings(edges, 1, np.full(len(edges), 0.5), (top, top + height))
    rows = np.floor(points[:, 1]).astype(np.int64) - top
    columns = np.clip(np.floor(points[:, 0] + 0.5) - left, 0, width).astype(np.int64)
    size = height * (width + 1)
    places = np.sort(owners[crossing] * np.int64(size) + rows * (width + 1) + columns) % size
    changes = np.zeros(size, np.int32)
    np.add.at(changes, places[0::2], 1)
    np.add.at(changes, places[1::2], -1)
    return np.asarray(changes.cumsum(dtype=np.int32).reshape(height, -1)[:, :-1] > 0)


def _mark(touched: Flags, window: Window, points: Floats, have_width: Flags) -> None:
    """Flag the pixels that hold the points, but not for a polygon's point on their very edge."""
    cells = np.floor(points)
    is_deep = (np.abs(points - cells - 0.5) < 0.5 - HAIR / 2).all(axis=1)
    cells -= [window.col_off, window.row_off]
    is_on = ((cells >= 0) & (cells < [window.width, window.height])).all(axis=1)
    columns, rows = cells[is_on & (is_deep | ~have_width)].astype(np.intp).T
    touched[rows, columns] = True
