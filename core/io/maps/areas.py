"""The ground that several maps cover between them."""

from collections.abc import Callable, Sequence

import numpy as np

from ...data.arrays import Floats
from ..raster.masked import flags_on, tiles
from ..raster.scene import Scene
from .score_map import M2_PER_HA


def hectares_of(maps: Sequence[Scene], kind: Callable[[Floats], Floats], count: int) -> Floats:
    """Return the area on the `maps` of each `kind` of value, of which there are a `count`.

    An overlap counts once, as the earlier map shows it. Nodata does not count.
    """
    totals = np.zeros(count)
    for at, scene in enumerate(maps):
        earlier = [flags_on(scene, one, np.isfinite, any_part=False) for one in maps[:at]]
        for window in tiles(scene.grid):
            values = scene.read(window)[..., 0]
            is_new = ~np.any([np.isnan(values), *(covers(window) for covers in earlier)], axis=0)
            areas = scene.grid.areas_in(window)[is_new]
            totals += np.bincount(kind(values[is_new]).astype(np.intp), areas, count)
    return totals / M2_PER_HA
