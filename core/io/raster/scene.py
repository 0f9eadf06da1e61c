"""A cube as one job sees it: on the bands that count, and in the units that the job needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Union, cast, final

import numpy as np
import rasterio
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices, like
from ...data.bands import Bands
from ...data.blas import times
from ...data.sources import RasterSource
from ...errors import BagsightError
from ..products import stac  # whose package fills OPENERS
from ..products.product_cube import open_described
from .cache import with_cache
from .cube import OPENERS, ArrayCube, Cube, View
from .encoding import StoredPixels, has_data
from .gdal_cube import GdalCube
from .layout import gdal_cache, within
from .xarray_cube import XarrayCube, is_xarray

MEETING_BLOCKS = 4
Raster = Union[RasterSource, str, os.PathLike[str], np.ndarray, Cube]


@final
@dataclass(eq=False)
class Scene(View):
    """The view through which a job reads its cube. It is cheap to make, and holds no pixels.

    Args:
        bands: Those of the cube's bands that are read. A matrix turns them into `band_count`.
        fills: Collects each value that is found in every band of a pixel, and so taken as fill.
            It is `None` in a map of scores, where such a value is a score.
        conversion: What each pixel is multiplied by, for a model's sake: a factor, or a matrix
            from these bands to the model's.
        calibration: Gains and then offsets for each of the converted bands, if any.
    """

    cube: Cube
    bands: Bands
    fills: set[float] | None = field(default_factory=set)
    conversion: Floats | float = 1.0
    calibration: Floats | None = None

    def __post_init__(self) -> None:
        super().__init__(self.cube, self.bands)

    @property
    def block_bytes(self) -> int:
        """How much must be decoded to read any one pixel."""
        return self.layout.block_bytes(len(self.bands))

    @property
    def band_count(self) -> int:
        """How many values a pixel has once it is converted."""
        if isinstance(self.conversion, np.ndarray):
            return int(self.conversion.shape[1])
        return len(self.bands)

    def select(self, positions: Indices) -> Scene:
        """Keep the bands at some positions among the present ones."""
        return replace(self, bands=self.bands.select(positions))

    def windows(self, extent: Window | None = None, size: int | None = None) -> list[Window]:
        """Cut the raster, or an extent of it, into windows of at most `size` pixels."""
        size = size or self.layout.window_pixels(len(self.bands))
        return self.layout.windows(extent or self.grid.window, self.grid.width, size)

    def read(self, window: Window) -> tuple[Floats, Flags]:
        image = self.read_image(window)
        return image, has_data(image)

    def read_image(self, window: Window) -> Floats:
        """Return (rows, columns, bands), with NaN for each missing value and beyond the raster."""
        part = window.intersection(self.grid.window)
        values, _ = self.decode(self.load(part))
        values = values.reshape(part.height, part.width, -1)
        if part == window:
            return values
        image = np.full((window.height, window.width, self.band_count), np.nan)
        image[within(part, window)] = values
        return image

    def load(self, window: Window) -> StoredPixels:
        """Read a window without decoding it, for a caller that decodes it in pieces."""
        return self.cube.read_stored(window, self.bands)

    def decode(self, stored: StoredPixels, precision: type = float) -> tuple[Floats, Flags]:
        """Return loaded pixels as converted values, and which have a value in every band."""
        values, complete = stored.encoding.decode(
            stored.numbers, stored.hidden, precision, self.fills
        )
        return self.convert(values), complete

    def convert(self, pixels: Floats) -> Floats:
        """Apply the conversion and the calibration to pixels of physical values."""
        if isinstance(self.conversion, np.ndarray):
            pixels = times(pixels, like(self.conversion, pixels))
        elif self.conversion != 1:
            pixels = pixels * float(self.conversion)
        if self.calibration is None:
            return pixels
        gains, offsets = like(self.calibration, pixels)
        return pixels * gains + offsets

    def caching(self) -> AbstractContextManager[None]:
        """Let GDAL keep a few blocks, for many small reads near one another."""
        return gdal_cache.claim(MEETING_BLOCKS * self.block_bytes)


def listed(rasters: Iterable[Raster], what: str) -> list[Raster]:
    """Return several rasters as a list, and refuse one alone. `what` names them in the message."""
    is_one = isinstance(rasters, (str, os.PathLike, RasterSource, Cube, np.ndarray, dict))
    if is_one or is_xarray(rasters):
        raise BagsightError(f"Give the {what} as a list.")
    return list(rasters)


def open_cube(raster: Raster, holds_spectra: bool = True) -> AbstractContextManager[Cube]:
    """Open any raster as a cube, for use in `with`. One that is a cube already stays open.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        holds_spectra: False if the raster is a map of scores.
    """
    if isinstance(raster, Cube):
        return nullcontext(raster)
    if isinstance(raster, np.ndarray):
        return ArrayCube(raster)
    if is_xarray(raster):
        return XarrayCube(raster, holds_spectra)
    if stac.is_item(raster):
        with rasterio.Env():
            item = open_described(RasterSource("STAC item"), lambda: stac.product_of(raster))
        return cast(Cube, item)
    if not isinstance(raster, (RasterSource, str, os.PathLike)):
        raise BagsightError(
            f"A raster must be a path, a RasterSource, a NumPy or xarray array, a STAC item or "
            f"a Cube, not a {type(raster).__name__}."
        )
    source = RasterSource.of(raster)
    with rasterio.Env():
        if holds_spectra:
            for open_file in OPENERS:
                if cube := open_file(source):
                    return cube
        return with_cache(GdalCube(source, holds_spectra))


@contextmanager
def open_scene(raster: Raster, holds_spectra: bool = True) -> Iterator[Scene]:
    """Open a raster for a job, on all its usable bands. The arguments are those of `open_cube`."""
    with (
        rasterio.Env(),
        open_cube(raster, holds_spectra) as cube,
        gdal_cache.claim(cube.layout.cache_bytes),
    ):
        yield Scene(cube, cube.bands, set() if holds_spectra else None)
