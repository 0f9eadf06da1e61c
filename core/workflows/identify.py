"""From detections and a spectral library to the material of each."""

from __future__ import annotations

from collections.abc import Callable

from geopandas import GeoDataFrame
from pandas import DataFrame

from ..data.library import Library
from ..data.options import BandList
from ..io.labels.classes import named
from ..io.labels.geometry import to_grid
from ..io.output import PathLike
from ..io.raster.scene import Raster, open_scene
from ..progress import Progress, job, step
from ..steps.identification import Identifier, check_named, log_materials
from ..transfer import transfer
from .inputs import load_library


@job
def identify_detections(
    raster: Raster,
    detections: GeoDataFrame,
    library: Library | PathLike,
    *,
    exclude_bands: BandList = "",
    scale: float | None = None,
    write_names: Callable[[DataFrame], None] | None = None,
    progress: Progress | None = None,
) -> DataFrame:
    """Name the material of each detection from a library, against the ground round it.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        detections: Points or polygons. With no CRS, they are in the raster's.
        library: A spectral library, or its file.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the library's units. By default it is worked out.
        write_names: Gets the result, before the job ends.

    Returns:
        A table with the detections' index, and each one's `material`, `fill` and `runner_up`.
    """
    known = load_library(library)
    with open_scene(raster) as scene:
        shapes = to_grid(named(detections), scene)
        with step(0.1):
            moved = transfer(known, scene, exclude_bands, scale)
        with step(0.1):
            identifier = Identifier.of(moved, known.names)
        with step(0.8):
            table = identifier.name_all(shapes)
        check_named(table, shapes, scene)
    log_materials(table)
    table = table.set_axis(detections.index)
    if write_names:
        write_names(table)
    return table
