"""The ground that several maps cover between them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import shapely
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices
from ..raster.grid import Grid
from ..raster.masked import flags_on, tiles
from ..raster.scene import Scene
from .score_map import M2_PER_HA

MARGIN = 0.02  # of a box, for a curved edge that bulges between the points that outline it


def hectares_of(maps: Sequence[Scene], kind: Callable[[Floats], Floats], count: int) -> Floats:
    """Return the hectares that each kind of value covers on some maps.

    `kind` takes values to numbers from 0 to under `count`. An overlap counts once, as the earlier
    map shows it. Nodata does not count.
    """
    totals = np.zeros(count)
    for values, areas in _values_and_areas(maps):
        totals += np.bincount(kind(values).astype(np.intp), areas, count)
    return totals / M2_PER_HA


def covered_hectares(maps: Sequence[Scene]) -> tuple[float, float]:
    """Return the hectares that some maps of percent cover show as covered, and those in all."""
    covered = mapped = 0.0
    for values, areas in _values_and_areas(maps):
        covered += float(values @ areas) / 100
        mapped += float(areas.sum())
    return covered / M2_PER_HA, mapped / M2_PER_HA


def _values_and_areas(maps: Sequence[Scene]) -> Iterator[tuple[Floats, Floats]]:
    """Yield the values and square metres of the valid pixels that no earlier map shows."""
    for scene, near in zip(maps, earlier_neighbours([one.grid for one in maps])):
        for window, values, is_new in new_ground(scene, [maps[at] for at in near]):
            yield values[is_new], scene.grid.areas_in(window)[is_new]


def new_ground(scene: Scene, earlier: Sequence[Scene]) -> Iterator[tuple[Window, Floats, Flags]]:
    """Yield each tile of a map, its first band, and which valid pixels no earlier map shows."""
    shown = [flags_on(scene, one, np.isfinite, any_part=False) for one in earlier]
    for window in tiles(scene.grid):
        values = scene.read_image(window)[..., 0]
        is_new = ~np.isnan(values)
        for covers in shown:
            is_new &= ~covers(window)
        yield window, values, is_new


def earlier_neighbours(grids: Sequence[Grid]) -> list[Indices]:
    """Return for each grid the positions of the earlier ones that may overlap it."""
    boxes, turn = _boxes(grids)
    margins = MARGIN * (boxes[:, 2:] - boxes[:, :2])
    boxes = np.hstack([boxes[:, :2] - margins, boxes[:, 2:] + margins])
    tree = shapely.STRtree(shapely.box(*boxes.T))
    shifts = np.outer([-turn, 0, turn], [1, 0, 1, 0])  # once round the world, either way
    neighbours = []
    for at, box in enumerate(boxes):
        _, hits = tree.query(shapely.box(*(box + shifts).T))
        neighbours.append(np.unique(hits[hits < at]))
    return neighbours


def _boxes(grids: Sequence[Grid]) -> tuple[Floats, float]:
    """Return the grids' bounds on one map, and its width if it repeats.

    Where they have no map in common, all get the same box.
    """
    if len(grids) > 1:
        footprints = [grid.footprint for grid in grids]
        if all(box is not None for box in footprints):
            return np.array(footprints), 360
        first = grids[0]
        if not first.turn and all(grid.georeference and grid.crs == first.crs for grid in grids):
            return np.array([grid.bounds_on(first, grid.window) for grid in grids]), 0
    return np.tile([0.0, 0, 1, 1], (len(grids), 1)), 0
