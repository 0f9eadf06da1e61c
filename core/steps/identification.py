"""Naming detections from a spectral library, each against the ground round it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame
from shapely import Geometry

from .. import log
from ..data.arrays import Floats
from ..data.sources import CLASS, UNKNOWN
from ..data.space import SPACE_PIXELS
from ..errors import BagsightError
from ..io.labels.geometry import describe_extents
from ..io.raster.regions import Region, in_reading_order
from ..io.raster.sampling import sample_pixels
from ..io.raster.scene import Scene
from ..progress import steps
from ..solvers.naming import Namer
from ..transfer import Transfer

COLUMNS = ["material", "fill", "runner_up"]
SURROUNDINGS = 7  # pixels beyond a detection
MAX_READ = 2000  # pixels of a detection, or of its surroundings


@dataclass(frozen=True, eq=False)
class Identifier:
    """Names shapes on one scene, which is on the library's bands and in its units."""

    scene: Scene
    namer: Namer
    names: tuple[str, ...]

    @classmethod
    def of(cls, moved: Transfer, names: tuple[str, ...]) -> Identifier:
        """Measure the noise of the scene that a library, with these names, was moved to."""
        rng = np.random.default_rng(0)
        some = sample_pixels(moved.scene, SPACE_PIXELS, rng, margin=1)
        return cls(moved.scene, Namer(moved.spectra, some.pixels, some.around), names)

    def name_all(self, shapes: GeoSeries) -> DataFrame:
        """Return the material, its fill and the runner-up for each shape on the grid."""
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
        pixels = read(own, None)
        if not len(pixels):
            return None, np.nan, None
        around = read(Region([shape], margin=SURROUNDINGS), own)
        found = self.namer.name(pixels, around if len(around) else pixels)
        best = UNKNOWN if found.material is None else self.names[found.material]
        second = None if found.runner_up is None else self.names[found.runner_up]
        return best, found.fill, second


def check_named(names: DataFrame, shapes: GeoSeries, scene: Scene) -> None:
    """Warn of the shapes that got no name for want of pixels, and refuse if none got one."""
    is_lost = names["material"].isna().to_numpy()
    if is_lost.all() and shapes.notna().any():
        where = describe_extents(shapes.dropna(), scene)
        raise BagsightError(f"No detection lies on a valid pixel of the raster. {where}")
    log.warn_features("Detections off the raster, or on nodata, get no name", names.index[is_lost])


def with_materials(detections: GeoDataFrame, names: DataFrame) -> GeoDataFrame:
    """Add the table of names to a list of detections, after the rank and any class.

    The rejected ones, which come last, have no row of names.
    """
    table = detections.copy()
    every = names.reset_index(drop=True).reindex(range(len(table)))
    first = 2 if CLASS in table else 1
    for at, column in enumerate(COLUMNS, first):
        table.insert(at, column, every[column].to_numpy())
    log_materials(names)
    return table


def log_materials(names: DataFrame) -> None:
    """Say how many detections each material has."""
    each = (f"{log.shortened(name)} ({n})" for name, n in names["material"].value_counts().items())
    log.info(f"Materials: {log.list_some(each)}.")
