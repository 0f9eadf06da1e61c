"""The outlines and the areas of objects that are known by their pixels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.windows import Window
from shapely import Geometry, MultiPolygon, Polygon

from ...data.arrays import Floats, Indices
from ...progress import check_cancelled
from ..raster.grid import Grid


def trace(
    tiles: Iterable[tuple[Indices, Indices, Indices]], count: int, grid: Grid
) -> tuple[np.ndarray, Floats]:
    """Return a multipolygon on the grid for each of so many objects, and its square metres.

    Each tile gives the rows and columns of some pixels, and the object, from 0, that each is in.
    """
    pieces: list[list[Geometry]] = [[] for _ in range(count)]
    areas = np.zeros(count)
    for rows, columns, owners in tiles:
        areas += np.bincount(owners, _pixel_areas(rows, columns, grid), count)
        for owner, polygon in _polygons(rows, columns, owners):
            check_cancelled()
            pieces[owner].append(polygon)
    outlines = np.empty(count, dtype=object)
    for number, parts in enumerate(pieces):
        check_cancelled()
        whole = shapely.make_valid(parts[0])
        if len(parts) > 1:  # simplifying by 0 drops the corners that the tiles' seams left
            whole = shapely.union_all(shapely.make_valid(parts)).simplify(0)
        outlines[number] = MultiPolygon(list(shapely.get_parts(whole)))
    return outlines, areas


def _pixel_areas(rows: Indices, columns: Indices, grid: Grid) -> Floats:
    top, left = int(rows.min()), int(columns.min())
    window = Window.from_slices((top, int(rows.max()) + 1), (left, int(columns.max()) + 1))
    return grid.areas_in(window)[rows - top, columns - left]


def _polygons(rows: Indices, columns: Indices, owners: Indices) -> Iterator[tuple[int, Polygon]]:
    """Yield each piece of an object, with that object's number.

    GDAL's time goes by the size of the image, which would be nearly all empty. So each stretch of
    empty rows or columns is shrunk to one, and the corners are put back afterwards.
    """
    ys, image_rows = _without_gaps(rows)
    xs, image_columns = _without_gaps(columns)
    image = np.full((len(ys), len(xs)), -1, np.int32)
    image[image_rows, image_columns] = owners
    # A ring round pixels that meet only at a corner would be invalid, so they are traced apart.
    for shape, owner in shapes(image, image >= 0, connectivity=4):
        rings = [np.array(ring, np.intp) for ring in shape["coordinates"]]
        shell, *holes = (np.column_stack([xs[ring[:, 0]], ys[ring[:, 1]]]) for ring in rings)
        yield int(owner), Polygon(shell, holes)


def _without_gaps(lines: Indices) -> tuple[Indices, Indices]:
    """Return the edges of some rows or columns, and the position of each line among those."""
    first = lines.min()
    is_edge = np.zeros(lines.max() - first + 2, bool)
    is_edge[lines - first] = True
    is_edge[lines - first + 1] = True
    positions = np.cumsum(is_edge) - 1
    return first + np.flatnonzero(is_edge), positions[lines - first]
