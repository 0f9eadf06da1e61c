"""Which pixels a set of geometries holds. Coordinates here are columns and rows."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import shapely
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Flags, Indices
from ...progress import check_cancelled
from .edges import HAIR, Edges, has_width
from .shapes import are_intricate, batches, owned_parts, ranges, simple_parts, widen

HALF_DIAGONAL = math.sqrt(0.5)  # a disc of this radius always holds a pixel's centre
PROBE_SIDE = 64
CELL_SIDE = 256


class Region:
    """The pixels that some `geometries` hold, once grown by a `margin` in pixels.

    Polygons hold the pixels whose centres they cover, as elsewhere in GIS. Points, lines, polygons
    too thin to be sure of a centre, and the shapes that are flagged as `touching`, hold those that
    they touch.
    """

    def __init__(
        self, geometries: Iterable[Geometry], touching: bool | Flags = False, margin: float = 0.0
    ) -> None:
        given = np.array(list(geometries), dtype=object)
        parts, owners = owned_parts(given)
        if margin:
            parts, parents = owned_parts(widen(parts, margin))
            owners = owners[parents]
        self._touching = np.broadcast_to(np.asarray(touching, bool), len(given))[owners]
        if margin <= HALF_DIAGONAL:  # or none can be thin
            self._touching[~self._touching] = _are_thin(parts[~self._touching])
        self._tree, self._edges = shapely.STRtree(parts), Edges(parts)
        self._bounds = shapely.bounds(parts)
        self._bounds[self._touching & has_width(parts)] += [HAIR, HAIR, -HAIR, -HAIR]

    @property
    def parts(self) -> np.ndarray:
        """The simple shapes that make it up."""
        return np.asarray(self._tree.geometries)

    def extent(self, within: Window) -> Window:
        """Return the region's bounds, clipped to a window. They may hold no pixel."""
        if not len(self._tree):
            return Window(0, 0, 0, 0)
        bounds = np.floor(
            np.r_[self._bounds[:, :2].min(axis=0), self._bounds[:, 2:].max(axis=0) + 1]
        )
        x0, y0, x1, y1 = _box(within)
        left, top, right, bottom = np.clip(bounds, [x0, y0] * 2, [x1, y1] * 2).astype(int).tolist()
        return Window(left, top, right - left, bottom - top)

    def lies_within(self, window: Window) -> bool:
        """Return whether the region stays inside a `window`, give or take half a pixel."""
        left, top, right, bottom = _box(window)
        starts, ends = self._bounds[:, :2], self._bounds[:, 2:]
        return bool(((starts + 0.5 >= [left, top]) & (ends - 0.5 <= [right, bottom])).all())

    def meets(self, patches: Indices) -> Flags:
        """Flag the `patches`, each a row of left, top, width and height, that may hold a pixel."""
        left, top, width, height = patches.T
        boxes = shapely.box(left, top, left + width, top + height)
        near, own = self._tree.query(boxes)
        parts = self._tree.geometries[own]
        is_met = are_intricate(parts)
        is_met[~is_met] = shapely.intersects(boxes[near[~is_met]], parts[~is_met])
        return np.isin(np.arange(len(boxes)), near[is_met])

    def covers(self, window: Window) -> Flags:
        """Flag the region's pixels in a `window`."""
        near = self._tree.query(shapely.box(*_box(window)))
        if not len(near):
            return np.zeros((window.height, window.width), bool)
        inside = self._edges.inside(window, near)
        return inside | self._edges.along(window, near[self._touching[near]])


def _are_thin(shapes: np.ndarray) -> Flags:
    """Flag the simple shapes that may hold no pixel's centre, and so take all that they touch."""
    # The ground within a distance of the outline has at most this area. Only the rest need a test.
    rim = HALF_DIAGONAL * shapely.length(shapes) + 2 * shapely.get_num_interior_rings(shapes)
    is_thin = shapely.area(shapes) <= rim
    doubted = np.flatnonzero(is_thin & (shapely.get_dimensions(shapes) == 2))
    is_intricate = are_intricate(shapes[doubted])
    plain = doubted[~is_intricate]
    for some in batches(shapes[plain]):
        is_thin[plain[some]] = shapely.is_empty(shapely.buffer(shapes[plain[some]], -HALF_DIAGONAL))
    for at in doubted[is_intricate]:
        is_thin[at] = not _holds_a_whole_pixel(shapes[at])
    return np.asarray(is_thin)


def _holds_a_whole_pixel(polygon: Geometry) -> bool:
    """Look in the middle of an intricate polygon, and then all along its outline."""
    edges = Edges(np.array([polygon]))
    only = np.zeros(1, np.intp)
    middle = np.reshape(polygon.bounds, (2, 2)).mean(axis=0)
    corners = np.unique(edges.starts // PROBE_SIDE, axis=0) * PROBE_SIDE
    for left, top in np.vstack([middle - PROBE_SIDE / 2, corners]).astype(int).tolist():
        window = Window(left, top, PROBE_SIDE, PROBE_SIDE)
        if (edges.inside(window, only) & ~edges.along(window, only)).any():
            return True
    return False


def held_pixels(shapes: np.ndarray, touching: bool) -> tuple[Indices, Indices]:
    """Return the pixels that each of many small, simple shapes holds, by the rules of `Region`.

    The first array numbers the shapes, and the second has a row and a column for each pixel.
    """
    corners = np.floor(shapely.bounds(shapes)).astype(np.intp)
    widths, heights = (corners[:, 2:] - corners[:, :2] + 1).T
    sizes = widths * heights
    owners = np.repeat(np.arange(len(shapes)), sizes)
    y, x = np.divmod(ranges(np.zeros_like(sizes), sizes), widths[owners])
    y, x = y + corners[owners, 1], x + corners[owners, 0]
    shapely.prepare(shapes)
    is_held = shapely.contains_xy(shapes[owners], x + 0.5, y + 0.5)
    touches = np.full(len(shapes), True) if touching else _are_thin(shapes)
    rest = np.flatnonzero(touches[owners] & ~is_held)
    inset = np.where(has_width(shapes), HAIR, 0)[owners[rest]]
    boxes = shapely.box(x[rest] + inset, y[rest] + inset, x[rest] + 1 - inset, y[rest] + 1 - inset)
    is_held[rest] = shapely.intersects(shapes[owners[rest]], boxes)
    return owners[is_held], np.column_stack([y, x])[is_held]


def overlaps(shapes: Iterable[Geometry], others: Iterable[Geometry]) -> Flags:
    """Flag the `shapes` that have more than an edge in common with any of the `others`."""
    listed = np.array(list(shapes), dtype=object)
    (parts, owners), theirs = owned_parts(listed), simple_parts(others)
    near, own = shapely.STRtree(theirs).query(parts)
    is_intricate = are_intricate(theirs[own])
    # A query indexes the edges of what it is given, so each intricate shape is given, not sought.
    asked = np.unique(near[~is_intricate])
    tree = shapely.STRtree(_without_edges(theirs[np.unique(own[~is_intricate])]))
    is_met = np.zeros(len(parts), bool)
    for some in batches(parts[asked]):
        is_met[asked[some][tree.query(parts[asked[some]], predicate="intersects")[0]]] = True
    sought = np.unique(near[is_intricate])
    tree = shapely.STRtree(_without_edges(parts[sought]))
    for other in theirs[np.unique(own[is_intricate])]:
        check_cancelled()
        is_met[sought[tree.query(other, predicate="intersects")]] = True
    return np.isin(np.arange(len(listed)), owners[is_met])


def _without_edges(shapes: np.ndarray) -> np.ndarray:
    """To share an edge is not to overlap. An intricate shape is left as it is."""
    inner = shapes.copy()
    plain = np.flatnonzero(has_width(shapes) & ~are_intricate(shapes))
    inner[plain] = widen(shapes[plain], -HAIR)
    return np.where(shapely.is_empty(inner), shapes, inner)


def _box(window: Window) -> tuple[int, int, int, int]:
    left, top = window.col_off, window.row_off
    return left, top, left + window.width, top + window.height


def in_reading_order(shapes: Iterable[Geometry | None]) -> Indices:
    """Order `shapes` by the cell that each starts in, so that a file's tile is decoded once."""
    corners = shapely.bounds(np.array(list(shapes), dtype=object))[:, :2]
    return np.lexsort(np.floor(corners / CELL_SIDE).T)
