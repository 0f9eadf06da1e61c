"""The outlines and the areas of objects that are known by their pixels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import shapely
from pandas import DataFrame
from rasterio.features import shapes
from rasterio.windows import Window
from shapely import Geometry, MultiPolygon, Polygon

from ...data.arrays import Floats, Indices
from ...data.scores import Pixels
from ...progress import check_cancelled
from .score_map import ScoreMap


def trace(surface: ScoreMap, tiles: Iterable[Pixels], count: int) -> DataFrame:
    """Return a row for each of so many objects, whose pixels come tile by tile.

    It has the `outline` as a multipolygon on the grid, the `area_m2` and `pixels`, and the `score`,
    `row` and `column` of the best pixel.
    """
    pieces: list[list[Geometry]] = [[] for _ in range(count)]
    areas, sizes = np.zeros(count), np.zeros(count, np.intp)
    bests = [np.empty((0, 4))]
    for rows, columns, owners in tiles:
        top, left = int(rows.min()), int(columns.min())
        window = Window.from_slices((top, int(rows.max()) + 1), (left, int(columns.max()) + 1))
        inside = rows - top, columns - left
        areas += np.bincount(owners, surface.scene.grid.areas_in(window)[inside], count)
        sizes += np.bincount(owners, minlength=count)
        scores = surface.tile(window).scores[inside]
        bests.append(_best_of_each(np.column_stack([owners, scores, rows, columns])))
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
    best = DataFrame(_best_of_each(np.vstack(bests))[:, 1:], columns=["score", "row", "column"])
    return best.assign(area_m2=areas, pixels=sizes, outline=outlines)


def _best_of_each(pixels: Floats) -> Floats:
    """Of rows of object, score, row and column, keep each object's highest, or the first such."""
    owners, scores, rows, columns = pixels.T
    order = np.lexsort((columns, rows, -scores, owners))
    return pixels[order[np.unique(owners[order], return_index=True)[1]]]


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
