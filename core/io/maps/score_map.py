"""One band of a raster, read as scores tile by tile."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from ... import log
from ...data.arrays import Floats, Indices
from ...data.scores import BEST_CLASS, Spread, Tile
from ...errors import BagsightError
from ...progress import advance, check_cancelled, step, steps
from ..raster.regions import Region
from ..raster.scene import Raster, Scene, open_scene

TILE_PIXELS, TILE_ROWS = 2**19, 64
SAMPLE_PIXELS = 2**19
M2_PER_HA = 10_000


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """A map of scores, and what a first pass over it found.

    Args:
        scene: The raster, on the band of scores.
        windows, tops: The window of each tile, and its highest score.
        spread: How the scores are distributed.
        pixels, hectares: How much of the map has a score.
        classes: The classes that the scores are of, if the map names any.
        whole: The map of the whole raster, if this one is only of an area of interest.
    """

    scene: Scene
    windows: list[Window]
    tops: Floats
    spread: Spread
    pixels: int
    hectares: float
    classes: tuple[str, ...] = ()
    whole: ScoreMap | None = None

    def of_classes(self, classes: tuple[str, ...]) -> ScoreMap:
        """Name the classes that the raster has from band 2 on. Such a band is of just its own."""
        band = int(self.scene.bands.numbers[0])
        return replace(self, classes=classes if band == 1 else classes[band - 2 : band - 1])

    def tiles(self, level: float) -> Iterator[Tile]:
        """Yield the tiles whose highest score reaches a level."""
        for done, (window, top) in enumerate(zip(self.windows, self.tops)):
            advance(done / len(self.windows))
            if top >= level:
                yield self.tile(window)

    def windows_holding(self, places: Indices) -> Iterator[Window]:
        """Yield the windows of the tiles that hold any of these places."""
        rows, columns = self.rows_and_columns(places)
        for done, window in enumerate(self.windows):
            advance(done / len(self.windows))
            (top, bottom), (left, right) = window.toranges()
            if ((rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)).any():
                yield window

    def tiles_holding(self, places: Indices) -> Iterator[Tile]:
        return map(self.tile, self.windows_holding(places))

    def tile(self, window: Window) -> Tile:
        """Read the scores in a window."""
        return Tile(
            window.row_off, window.col_off, self._stride, self.scene.read_image(window)[..., 0]
        )

    def values_at(self, places: Indices) -> Floats:
        """Read the map at some places."""
        values = np.zeros(len(places))
        for tile in self.tiles_holding(places):
            inside, rows, columns = tile.locate(places)
            values[inside] = tile.scores[rows, columns]
        return values

    def scores_in(self, region: Region) -> Iterator[tuple[Window, Floats]]:
        """Yield the windows of a region's extent, with NaN for the scores outside the region."""
        extent = region.extent(self.scene.grid.window)
        for window in self.scene.windows(extent) if extent.width and extent.height else []:
            check_cancelled()
            yield window, np.where(region.covers(window), self.tile(window).scores, np.nan)

    def best_pixel(self, region: Region) -> Indices | None:
        """Return the row and the column of a region's highest score, if it has any."""
        best, highest = None, -np.inf
        for window, scores in self.scores_in(region):
            if np.fmax.reduce(scores, axis=None) > highest:
                row, column = np.unravel_index(np.nanargmax(scores), scores.shape)
                best = np.array([window.row_off + row, window.col_off + column])
                highest = scores[row, column]
        return best

    def places_of(self, rows: Indices, columns: Indices) -> Indices:
        return rows * self._stride + columns

    def rows_and_columns(self, places: Indices) -> tuple[Indices, Indices]:
        """Return where on the grid some places lie. `Tile` says how places are counted."""
        return np.divmod(places, self._stride)

    @property
    def _stride(self) -> int:
        return self.scene.grid.width + 1


@contextmanager
def open_scores(
    source: Raster, band: int = 1, tile_pixels: int | None = None
) -> Iterator[ScoreMap]:
    """Open one band of a raster, counted from 1, and read it once to see how its scores lie."""
    with open_scene(source, holds_spectra=False) as scene:
        scene = on_band(scene, band)
        total, classes = scene.bands.total, classes_of(scene)
        if total > 1 and not classes:
            log.warn(
                f"Band {band} of {total} is taken as the score. If this is the spectral raster, "
                "make a map of it first, with 'Target detection map'."
            )
        size = tile_pixels or max(TILE_PIXELS, TILE_ROWS * scene.grid.width)
        with step(0.1):
            surface = _first_pass(scene, scene.windows(size=size))
        yield surface.of_classes(classes)


def on_band(scene: Scene, band: int) -> Scene:
    """Keep one band of a map, counted from 1."""
    if not 1 <= band <= scene.bands.total:
        raise BagsightError(f"There is no band {band}: '{scene.name}' has {scene.bands.total}.")
    return scene.select(np.array([band - 1]))


def band_of_class(surface: ScoreMap, name: str) -> ScoreMap:
    """Return the scores of one class of a map."""
    if len(surface.classes) < 2:
        return surface
    bands = surface.scene.cube.bands.select(np.array([surface.classes.index(name) + 1]))
    with step(0):
        own = _first_pass(replace(surface.scene, bands=bands), surface.windows)
    return replace(own, classes=(name,))


def classes_of(scene: Scene) -> tuple[str, ...]:
    """Return the classes whose scores a map holds from band 2 on, if it is a map of several."""
    first, *classes = scene.band_names or [""]
    return tuple(classes) if first == BEST_CLASS else ()


def _first_pass(scene: Scene, windows: list[Window]) -> ScoreMap:
    tops, samples = [], []
    count, area = 0, 0.0
    # The sample lies on a lattice that does not depend on how the file is cut.
    every = math.ceil(math.sqrt(scene.grid.width * scene.grid.height / SAMPLE_PIXELS))
    for window in steps(windows):
        scores = scene.read_image(window)[..., 0]
        is_valid = ~np.isnan(scores)
        count += int(np.count_nonzero(is_valid))
        area += scene.grid.area_of(window, is_valid)
        tops.append(np.fmax.reduce(scores, axis=None))
        first_row, first_column = -window.row_off % every, -window.col_off % every
        some = scores[first_row::every, first_column::every]
        samples.append(some[~np.isnan(some)])
    if not count:
        raise BagsightError(f"The raster '{scene.name}' holds nothing but nodata.")
    sample = np.concatenate(samples)
    if len(sample) < min(count, SAMPLE_PIXELS // 100):  # the map is nearly all nodata
        sample = _sample_valid(scene, windows, count)
    spread = Spread.of(sample, count, float(np.nanmax(tops)))
    return ScoreMap(scene, windows, np.array(tops), spread, count, area / M2_PER_HA)


def _sample_valid(scene: Scene, windows: list[Window], count: int) -> Floats:
    """Take every so many of the valid pixels, for a map on which a lattice misses most."""
    every = math.ceil(count / SAMPLE_PIXELS)
    samples = []
    for window in windows:
        check_cancelled()
        scores = scene.read_image(window)[..., 0]
        samples.append(scores[~np.isnan(scores)][::every].copy())
    return np.concatenate(samples)
