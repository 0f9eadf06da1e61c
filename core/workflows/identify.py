"""Naming detections from a spectral library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame
from shapely import Geometry

from .. import log
from ..data.arrays import Floats
from ..data.library import Library
from ..data.options import BandList
from ..data.sources import CLASS, UNKNOWN
from ..data.space import SPACE_PIXELS
from ..errors import BagsightError
from ..io.labels.classes import named
from ..io.labels.geometry import describe_extents, to_grid
from ..io.output import PathLike
from ..io.raster.regions import Region, in_reading_order
from ..io.raster.sampling import sample_pixels
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import Progress, job, step, steps
from ..solvers.naming import Namer
from ..transfer import Transfer, transfer
from .inputs import load_library

COLUMNS = ["material", "fill", "runner_up"]
SURROUNDINGS = 7  # pixels beyond a detection
MAX_READ = 2000  # pixels of a detection, or of its surroundings


@dataclass(frozen=True, eq=False)
class Identifier:
    """A `scene` on a library's bands, a `namer` with that library's spectra, and their `names`."""

    scene: Scene
    namer: Namer
    names: tuple[str, ...]

    @classmethod
    def of(cls, moved: Transfer, names: tuple[str, ...]) -> Identifier:
        """Measure the scene that a library with these `names` was `moved` to."""
        rng = np.random.default_rng(0)
        some = sample_pixels(moved.scene, SPACE_PIXELS, rng, margin=1)
        return cls(moved.scene, Namer(moved.spectra, some.pixels, some.around), names)

    def name_all(self, shapes: GeoSeries) -> DataFrame:
        """Return the material, its fill and the runner-up for each of some `shapes` on the grid."""
        rows: list[tuple[str | None, float, str | None]] = [(None, np.nan, None)] * len(shapes)
        with self.scene.caching():
            for at in steps(in_reading_order(shapes)):
                if shapes.iloc[at] is not None:
                    rows[at] = self._name(shapes.iloc[at])
        return DataFrame(rows, shapes.index, COLUMNS, dtype=object).astype({"fill": float})

    def _name(self, shape: Geometry) -> tuple[str | None, float, str | None]:
        def read(inside: Region, outside: Region | None) -> Floats:
            rng = np.random.default_rng(0)
            return sample_pixels(self.scene, MAX_READ, rng, inside=inside, outside=outside).pixels

        own = Region([shape])
        if not len(pixels := read(own, None)):
            return None, np.nan, None
        around = read(Region([shape], margin=SURROUNDINGS), own)
        found = self.namer.name(pixels, around if len(around) else pixels)
        second = None if found.runner_up is None else self.names[found.runner_up]
        return UNKNOWN if found.material is None else self.names[found.material], found.fill, second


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
        is_lost = table["material"].isna().to_numpy()
        if is_lost.all() and shapes.notna().any():
            where = describe_extents(shapes.dropna(), scene)
            raise BagsightError(f"No detection lies on a valid pixel of the raster. {where}")
    log.warn_features("Detections off the raster, or on nodata, get no name", table.index[is_lost])
    _report(table)
    table = table.set_axis(detections.index)
    if write_names:
        write_names(table)
    return table


def with_materials(detections: GeoDataFrame, names: DataFrame) -> GeoDataFrame:
    """Put the columns of some `names` into a list of `detections`, after the rank and the class."""
    table = detections.copy()
    for at, column in enumerate(COLUMNS, 1 + (CLASS in table)):
        table.insert(at, column, names[column].to_numpy())
    _report(names)
    return table


def _report(names: DataFrame) -> None:
    each = (f"{log.shortened(name)} ({n})" for name, n in names["material"].value_counts().items())
    log.info(f"Materials: {log.list_some(each)}.")
