"""A cube less its clouds, water or glint."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import product

import numpy as np
from geopandas import GeoDataFrame
from rasterio import warp
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.transform import Affine
from rasterio.windows import Window

from ... import log
from ...data.arrays import Flags, Floats
from ...data.bands import Bands
from ...errors import BagsightError
from ...progress import check_cancelled
from ..labels.geometry import require_grid, to_grid
from .cube import Cube, View
from .encoding import Encoding, StoredPixels
from .grid import Grid
from .regions import Region
from .scene import Raster, Scene, open_cube, open_scene

TILE_SIDE = 1024  # a multiple of 8, so that each tile starts a byte
ANY_CRS = CRS.from_wkt('LOCAL_CS["shared",UNIT["metre",1]]')
Cover = Callable[[Window], Flags]


class MaskedCube(View):
    """A raster in which some pixels count as nodata, for every job. It can be used in `with`.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        areas: Polygons to leave out. With no CRS, they are in the raster's.
        mask: A raster on any grid, which is not zero where pixels must not count.
        holds_spectra: False if the raster is a map of scores.
    """

    def __init__(
        self,
        raster: Raster,
        areas: GeoDataFrame | None = None,
        mask: Raster | None = None,
        holds_spectra: bool = True,
    ) -> None:
        self._owns_cube = not isinstance(raster, Cube)
        with ExitStack() as stack:
            super().__init__(stack.enter_context(open_cube(raster, holds_spectra)))
            self._bits, self.excluded = self._exclude(areas, mask)
            self.notes = (*self.notes, self._summary())
            stack.pop_all()

    def _exclude(self, areas: GeoDataFrame | None, mask: Raster | None) -> tuple[np.ndarray, int]:
        scene = Scene(self.cube, self.bands)
        covers: list[Cover] = []
        if areas is not None:
            covers.append(Region(to_grid(areas, scene).dropna()).covers)
        with ExitStack() as stack:
            if mask is not None:
                flags = stack.enter_context(open_scene(mask, holds_spectra=False))
                covers.append(_non_zero(flags, scene))
                self.files = {*self.files, *flags.files}
            return _burn(covers, self.grid)

    def _summary(self) -> str:
        total = self.grid.width * self.grid.height
        if self.excluded == total:
            log.warn(
                f"Every pixel of '{self.name}' is excluded. The areas, and the mask's values other "
                "than 0, mark what to leave out."
            )
        if not self.excluded:
            log.warn(f"No pixel of '{self.name}' is excluded. Check where the areas or mask lie.")
        return (
            f"Excluded pixels count as nodata: {self.excluded:,}, or {self.excluded / total:.1%}."
        )

    def close(self) -> None:
        """Close the raster, unless it was given as a cube."""
        if self._owns_cube:
            self.cube.close()

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Return the raster's `window`, in which no excluded pixel is valid."""
        values, valid = self.cube.read(window)
        return values, valid & ~self._hidden(window)

    def read_stored(self, window: Window, bands: Bands) -> StoredPixels:
        """Hide the excluded pixels in some `bands` of a `window`. If all are, nothing is read."""
        excluded = self._hidden(window).ravel()
        if excluded.all():
            zeros = np.zeros((len(excluded), len(bands)), np.uint8)
            return StoredPixels(zeros, excluded, Encoding.plain(len(bands)))
        stored = self.cube.read_stored(window, bands)
        return replace(stored, hidden=stored.hidden | excluded)

    def known_fill(self, window: Window, bands: Bands) -> StoredPixels | None:
        """Ask the raster what fills some `bands` of a `window`."""
        return self.cube.known_fill(window, bands)

    def states_units(self, bands: Bands) -> bool:
        """Ask the raster about some `bands`."""
        return self.cube.states_units(bands)

    def identity(self) -> object:
        """Return the raster's, and a digest of what is excluded."""
        return self.cube.identity(), hashlib.sha256(self._bits.tobytes()).hexdigest()

    def _hidden(self, window: Window) -> Flags:
        (top, bottom), (left, right) = window.toranges()
        flags = np.unpackbits(self._bits[top:bottom, left // 8 : (right + 7) // 8], axis=1)
        return flags[:, left % 8 : left % 8 + right - left] > 0


def tiles(grid: Grid) -> Iterator[Window]:
    """Cut a `grid` into squares, which are the same however its file is laid out."""
    for top, left in product(range(0, grid.height, TILE_SIDE), range(0, grid.width, TILE_SIDE)):
        check_cancelled()
        yield Window(left, top, TILE_SIDE, TILE_SIDE).intersection(grid.window)


def _burn(covers: list[Cover], grid: Grid) -> tuple[np.ndarray, int]:
    """Return a bit for each pixel, and how many are set."""
    bits, count = np.zeros((grid.height, (grid.width + 7) // 8), np.uint8), 0
    if not covers:
        return bits, count
    for window in tiles(grid):
        flags = np.any([cover(window) for cover in covers], axis=0)
        (top, bottom), (left, right) = window.toranges()
        bits[top:bottom, left // 8 : (right + 7) // 8] = np.packbits(flags, axis=1)
        count += int(flags.sum())
    return bits, count


def _non_zero(mask: Scene, scene: Scene) -> Cover:
    if len(mask.bands) > 1:
        log.warn(f"The mask '{mask.name}' has {len(mask.bands)} bands. Only band 1 is used.")
    return flags_on(scene, mask.select(np.array([0])), lambda values: np.abs(values) > 0)


def flags_on(
    scene: Scene, other: Scene, test: Callable[[Floats], Flags], any_part: bool = True
) -> Cover:
    """Return a function that flags a window's pixels where another raster passes a test.

    The other raster has one band, on any grid. The pixel under each centre decides. But with
    `any_part`, if the other's pixels are finer, one that passes flags the pixel that it lies in.
    """
    ours, theirs = scene.grid, other.grid
    if not (ours.georeference and theirs.georeference):
        if ours.window != theirs.window:
            require_grid(scene)
            raise BagsightError(
                f"'{other.name}' and '{scene.name}' differ in size, and are not both "
                "placed on a map. Georeference them, or give a mask of the raster's own size."
            )
        return lambda window: test(other.read_image(window)[..., 0])
    source, target = (theirs.crs, ours.crs) if theirs.crs and ours.crs else (ANY_CRS, ANY_CRS)
    is_finer = any_part and ours.pixel_size.prod() > 1.5 * theirs.pixel_size.prod()

    def cover(window: Window) -> Flags:
        flags = np.zeros((window.height, window.width), np.uint8)
        for under, shift in _windows_under(window, ours, theirs):
            for part in other.windows(under, TILE_SIDE**2 * 4):
                passed = test(other.read_image(part)[..., 0]).astype(np.uint8)
                placings = [(_placing(theirs, part, shift), _placing(ours, window, 0))]
                if source != target:
                    placings = [*product(_within_180(theirs, part), _within_180(ours, window))]
                for there, here in placings:
                    some = np.zeros_like(flags)
                    warp.reproject(
                        passed,
                        some,
                        there,
                        src_crs=source,
                        dst_transform=here,
                        dst_crs=target,
                        resampling=Resampling.max if is_finer else Resampling.nearest,
                    )
                    flags |= some
        return flags > 0

    return cover


def _windows_under(window: Window, grid: Grid, other: Grid) -> Iterator[tuple[Window, float]]:
    """Yield the parts of another grid that lie under a window, with a pixel to spare.

    With each comes the step in x, of whole turns of the world, that takes it to the window.
    """
    box = grid.bounds_on(other, window)
    if box is None:
        return
    west, south, east, north = box
    corners = np.array([*product((west, east), (south, north))])
    size = other.width, other.height
    shifts = [turns * other.turn for turns in range(-2, 3)] if other.turn else [0.0]
    for shift in shifts:
        there = other.from_map(corners - [shift, 0])
        left, top = map(math.floor, np.clip(there.min(axis=0) - 1, 0, size))
        right, bottom = map(math.floor, np.clip(there.max(axis=0) + 2, 0, size))
        if right > left and bottom > top:
            yield Window(left, top, right - left, bottom - top), shift


def _placing(grid: Grid, window: Window, shift: float) -> Affine:
    """Return the transform of a window of a grid, moved east by a shift in x."""
    corner = Affine.translation(window.col_off, window.row_off)
    return Affine.translation(shift, 0) * grid.transform * corner


def _within_180(grid: Grid, window: Window) -> list[Affine]:
    """Place a window so that each part of it lies once within 180 degrees, where GDAL looks."""
    if grid.turn is None:
        return [_placing(grid, window, 0)]
    x = grid.to_map(np.array([*product(*reversed(window.toranges()))]))[:, 0]
    turns = np.unique(np.round(x / grid.turn)).tolist()
    return [_placing(grid, window, -count * grid.turn) for count in turns]
