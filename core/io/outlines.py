"""Numbered pixels, traced as polygons."""

from collections.abc import Iterable

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine
from shapely import Geometry, MultiPolygon, Polygon

from ..data.arrays import Indices
from ..data.scores import Tile
from ..progress import Progress


def trace(images: Iterable[tuple[Tile, Indices]], count: int, progress: Progress) -> np.ndarray:
    """Return a valid multipolygon on the grid for each number from 1 to `count`."""
    pieces: list[list[Geometry]] = [[] for _ in range(count)]
    for tile, image in images:
        origin = Affine.translation(tile.left, tile.top)
        # A ring round pixels that meet only at a corner would be invalid, so they are traced apart.
        for shape, number in shapes(image.astype(np.int32), image > 0, 4, origin):
            progress.check()
            shell, *holes = shape["coordinates"]
            pieces[int(number) - 1].append(Polygon(shell, holes))
    outlines = np.empty(count, dtype=object)
    for number, parts in enumerate(pieces):
        progress.report(number / count)
        whole = shapely.make_valid(parts[0])
        if len(parts) > 1:  # simplifying by 0 drops the corners that the tiles' seams left
            whole = shapely.union_all(shapely.make_valid(parts)).simplify(0)
        outlines[number] = MultiPolygon(list(shapely.get_parts(whole)))
    return outlines
