"""Many rasters, given as a list or by name, each with a name for its outputs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ... import log
from ...credentials import file_name
from ...data.sources import RasterSource
from ...errors import BagsightError
from ..raster.cube import ArrayCube, Cube
from ..raster.opening import absolute_name
from ..raster.scene import Raster


def name_rasters(
    rasters: Iterable[Raster] | Mapping[str, Raster],
) -> dict[str, RasterSource | Cube]:
    """Return each raster by its key, or else by its file's name. Paths are made absolute."""
    holds_pixels = isinstance(rasters, np.ndarray) and rasters.ndim > 1
    if holds_pixels or isinstance(rasters, (str, Path, RasterSource, Cube)):
        raise BagsightError("Give a list of rasters, or give this one to detection_map.")
    given = rasters.values() if isinstance(rasters, Mapping) else rasters
    sources = [_source(raster) for raster in given]
    if not sources:
        raise BagsightError("There are no rasters to map. Check the pattern that lists them.")
    if isinstance(rasters, Mapping):
        return dict(zip(rasters, sources))
    names = [_stem(source, number) for number, source in enumerate(sources, 1)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise BagsightError(
            f"Several rasters are called {log.list_some(repeated)}, so their maps would replace "
            "one another. Give a dictionary from a name for each to its raster."
        )
    return dict(zip(names, sources))


def _source(raster: Raster) -> RasterSource | Cube:
    if isinstance(raster, Cube):
        return raster
    if isinstance(raster, np.ndarray):
        return ArrayCube(raster)
    source = RasterSource.of(raster)
    return replace(source, path=absolute_name(source.path))


def _stem(source: RasterSource | Cube, number: int) -> str:
    """Arrays all have the same name, so theirs get their position in the list."""
    stem = re.sub(r"[^\w. +-]", "_", file_name(source.name).stem)
    return f"{stem}_{number}" if isinstance(source, ArrayCube) else stem
