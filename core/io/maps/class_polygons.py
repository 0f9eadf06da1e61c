"""The patches of a class map as polygons, which GDAL traces line by line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame, GeoSeries
from rasterio.features import shapes
from rasterio.windows import Window
from shapely import Polygon

from ...data.arrays import Flags, Floats
from ...data.sources import CLASS
from ...progress import check_cancelled, steps
from ..labels.geometry import regrid, to_map
from ..output import scratch_draft
from ..raster.grid import Grid
from ..raster.layout import gdal_cache
from ..raster.masked import TILE_SIDE, tiles
from ..raster.opening import ignoring_missing_georeference, open_quietly
from ..raster.pixel_areas import SPACING_METRES
from ..raster.regions import Region
from ..raster.scene import Scene
from .areas import earlier_neighbours, new_ground
from .geotiff import Checksum, read_checksum
from .score_map import M2_PER_HA

BATCH = 500  # polygons, which are held on the grid and on the map at once
Tile = tuple[Window, Floats, Flags]  # with its classes, and which of them count


def class_polygons(maps: Sequence[Scene], first: Scene, names: Sequence[str]) -> GeoDataFrame:
    """Return a polygon for each patch, with its `class`, `value` and `hectares`, largest first.

    They are in the coordinates of the `first` map. An overlap is shown as the earlier map has it.
    """
    outlines, values, areas = [np.empty(0, object)], [], [np.empty(0)]
    for drawn, near in zip(steps(maps), earlier_neighbours([one.grid for one in maps])):
        ground = new_ground(drawn, [maps[at] for at in near])
        named = ((window, classes, is_new & (classes > 0)) for window, classes, is_new in ground)
        with _byte_copy(drawn.grid, named) as path, open_quietly(str(path)) as file:
            traced = shapes(rasterio.band(file, 1), rasterio.band(file, 2))
            while batch := [(_polygon(shape), value) for shape, value in islice(traced, BATCH)]:
                check_cancelled()
                polygons = np.array([polygon for polygon, _ in batch], object)
                values += [value for _, value in batch]
                areas.append(_square_metres(polygons, drawn.grid))
                outlines.append(to_map(regrid(polygons, drawn, first), first))
    numbers = np.array(values, np.intp)
    columns = {
        CLASS: np.array(names, object)[numbers - 1],
        "value": numbers,
        "hectares": np.concatenate(areas) / M2_PER_HA,
    }
    table = GeoDataFrame(columns, geometry=GeoSeries(np.concatenate(outlines)))
    return table.sort_values("hectares", ascending=False, kind="stable", ignore_index=True)


def _polygon(shape: dict[str, Any]) -> Polygon:
    shell, *holes = map(shapely.linearrings, shape["coordinates"])
    return shapely.polygons(shell, holes or None)


def _square_metres(polygons: np.ndarray, grid: Grid) -> Floats:
    """A pixel's area varies evenly over all but vast polygons, so the centroid's is their mean."""
    columns, rows = shapely.get_coordinates(shapely.centroid(polygons)).astype(np.intp).T
    areas = shapely.area(polygons) * grid.areas_at(rows, columns)
    bounds = shapely.bounds(polygons).reshape(-1, 4)
    metres = (bounds[:, 2:] - bounds[:, :2]) * grid.pixel_size
    for at in np.flatnonzero(metres.max(axis=1) > 2 * SPACING_METRES):
        region = Region([polygons[at]])
        areas[at] = sum(grid.area_of(window, region.covers(window)) for window in tiles(grid))
    return np.asarray(areas)


@contextmanager
def _byte_copy(grid: Grid, ground: Iterable[Tile]) -> Iterator[Path]:
    """Yield a scratch file of classes, whose second band says which pixels count."""

    def write(path: Path) -> Checksum:
        checksum, size = Checksum(), (grid.width, grid.height, 2)
        with (
            ignoring_missing_georeference(),
            rasterio.open(path, "w", "GTiff", *size, dtype="uint8", interleave="band") as file,
        ):
            for window, classes, counts in ground:
                bands = np.array([np.where(counts, classes, 0), counts], np.uint8)
                checksum.add(bands)
                file.write(bands, window=window)
        return checksum

    with scratch_draft("classes.tif") as draft, gdal_cache.claim(3 * TILE_SIDE * grid.width):
        draft.write(write, read_checksum)
        yield draft.path
