"""Which pixels a set of geometries holds. Coordinates here are columns and rows."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Flags, Indices
from ...progress import check_cancelled

HALF_DIAGONAL = math.sqrt(0.5)  # a disc of this radius always holds a pixel's centre
HAIR = 1e-4
SHAPES_AT_ONCE = 200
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
        flags = np.broadcast_to(np.asarray(touching, bool), len(given))
        touched, others = simple_parts(given[flags]), simple_parts(given[~flags])
        parts = np.concatenate([touched, others])
        self._touching = np.arange(len(parts)) < len(touched)
        for first in range(0, len(parts), SHAPES_AT_ONCE):
            check_cancelled()
            some = slice(first, first + SHAPES_AT_ONCE)
            shapes = shapely.buffer(parts[some], margin) if margin else parts[some]
            if len(others) and margin <= HALF_DIAGONAL:  # or none can be thin
                self._touching[some] |= _are_thin(shapes)
            shapes[self._touching[some]] = _without_edges(shapes[self._touching[some]])
            parts[some] = shapes
        self._tree = shapely.STRtree(parts)

    def extent(self, within: Window) -> Window:
        """Return the region's bounds `within` a window. They may hold no pixel."""
        if not len(self._tree):
            return Window(0, 0, 0, 0)
        bounds = np.floor(shapely.total_bounds(self._tree.geometries)) + np.array([0, 0, 1, 1])
        x0, y0, x1, y1 = _box(within)
        left, top, right, bottom = np.clip(bounds, [x0, y0] * 2, [x1, y1] * 2).astype(int).tolist()
        return Window(left, top, right - left, bottom - top)

    def lies_within(self, window: Window) -> bool:
        """Return whether the region stays inside a `window`, give or take half a pixel."""
        frame = shapely.box(*_box(window)).buffer(0.5)
        return bool(shapely.covers(frame, self._tree.geometries).all())

    def meets(self, patches: Indices) -> Flags:
        """Flag the `patches`, each a row of left, top, width and height, that the region meets."""
        left, top, width, height = patches.T
        boxes = shapely.box(left, top, left + width, top + height)
        return np.isin(np.arange(len(boxes)), self._tree.query(boxes, predicate="intersects")[0])

    def covers(self, window: Window) -> Flags:
        """Flag the region's pixels in a `window`."""
        covered = np.zeros((window.height, window.width), np.uint8)
        padded = shapely.box(*np.add(_box(window), [-1, -1, 1, 1]))
        near = self._tree.query(padded)
        for touching in (False, True):
            parts = self._tree.geometries[near[self._touching[near] == touching]]
            parts = simple_parts(shapely.intersection(parts, padded))
            if len(parts):
                origin = Affine.translation(window.col_off, window.row_off)
                rasterize(parts, out=covered, transform=origin, all_touched=touching)
        return covered > 0


def _are_thin(shapes: np.ndarray) -> Flags:
    """Flag the shapes that may hold no pixel's centre, and so take every pixel that they touch."""
    return np.asarray(shapely.is_empty(shapely.buffer(shapes, -HALF_DIAGONAL)))


def held_pixels(shapes: np.ndarray, touching: bool) -> tuple[Indices, Indices]:
    """Return the pixels that each of some small, simple `shapes` holds, by `Region` and `touching`.

    The first array numbers the shapes, and the second has a row and a column for each pixel.
    """
    corners = np.floor(shapely.bounds(shapes)).astype(np.intp)
    widths, heights = (corners[:, 2:] - corners[:, :2] + 1).T
    owners = np.repeat(np.arange(len(shapes)), sizes := widths * heights)
    y, x = np.divmod(np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners], widths[owners])
    y, x = y + corners[owners, 1], x + corners[owners, 0]
    shapely.prepare(shapes)
    is_held = shapely.contains_xy(shapes[owners], x + 0.5, y + 0.5)
    touches = np.full(len(shapes), True) if touching else _are_thin(shapes)
    rest = np.flatnonzero(touches[owners] & ~is_held)
    inset = np.where(shapely.area(shapes) > HAIR * shapely.length(shapes), HAIR, 0)[owners[rest]]
    boxes = shapely.box(x[rest] + inset, y[rest] + inset, x[rest] + 1 - inset, y[rest] + 1 - inset)
    is_held[rest] = shapely.intersects(shapes[owners[rest]], boxes)
    return owners[is_held], np.column_stack([y, x])[is_held]


def overlaps(shapes: Iterable[Geometry], others: Iterable[Geometry]) -> Flags:
    """Flag the `shapes` that have more than an edge in common with any of the `others`."""
    listed = np.array(list(shapes), dtype=object)
    tree = shapely.STRtree(_without_edges(simple_parts(others)))
    return np.isin(np.arange(len(listed)), tree.query(listed, predicate="intersects")[0])


def _without_edges(shapes: np.ndarray) -> np.ndarray:
    """To share an edge with a pixel is not to touch it."""
    inner = shapely.buffer(shapes, -HAIR)
    return np.where(shapely.is_empty(inner), shapes, inner)


def _box(window: Window) -> tuple[int, int, int, int]:
    left, top = window.col_off, window.row_off
    return left, top, left + window.width, top + window.height


def simple_parts(geometries: Iterable[Geometry]) -> np.ndarray:
    """Split multipart `geometries` and collections, however nested, and drop what is empty."""
    parts = np.array(list(geometries), dtype=object)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return parts[~shapely.is_empty(parts)]


def in_reading_order(shapes: Iterable[Geometry | None]) -> Indices:
    """Order `shapes` by the cell that each starts in, so that a file's tile is decoded once."""
    corners = shapely.bounds(np.array(list(shapes), dtype=object))[:, :2]
    return np.lexsort(np.floor(corners / CELL_SIDE).T)
