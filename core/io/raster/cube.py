"""The one shape in which every raster reaches a job, and the simplest kind: an array in memory."""

from __future__ import annotations

import hashlib
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Optional, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import MAX_BANDS, Bands
from ...data.sources import Figures, RasterSource
from ...errors import BagsightError
from .band_lists import given_bands
from .encoding import Encoding
from .grid import Grid
from .layout import Layout


class Cube(ABC):
    """A raster of spectra. A subclass sets `grid` and `bands`, and implements `read`.

    Args:
        grid: Its size and its place.
        bands: The bands that `read` gives.
        name: What messages call it.
        files: Every file that it reads. No output may replace one.
        notes: What was assumed in opening it, for the log.
        band_names: What its file calls each band, if anything.
        short_bands: The numbers of the bands whose files cover less ground than the others'.
    """

    grid: Grid
    bands: Bands
    name: str = "cube"
    files: Collection[str] = ()
    notes: Sequence[str] = ()
    band_names: Sequence[str] = ()
    short_bands: Collection[int] = ()

    @abstractmethod
    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Return a `window` as physical values of shape (rows, columns, bands), and its validity.

        The validity, of shape (rows, columns), is false where a pixel holds no data at all. A value
        that is missing from a valid pixel is NaN. Several threads may call this at once.
        """

    def close(self) -> None:  # noqa: B027 (most cubes hold nothing open)
        """Let go of any open file."""

    # The rest lets a cube be read faster, or its maps be kept. The defaults serve any cube.

    @property
    def layout(self) -> Layout:
        """The blocks in which it is cheapest to read."""
        return Layout(1, self.grid.width, len(self.bands), item_bytes=8, by_pixel=True)

    def read_stored(self, window: Window, bands: Bands) -> tuple[np.ndarray, Flags]:
        """Return some `bands` of a `window` as stored, a row to a pixel, and the hidden pixels."""
        values, valid = self.read(window)
        positions = np.searchsorted(self.bands.numbers, bands.numbers)
        return values.reshape(valid.size, -1)[:, positions], ~valid.ravel()

    def known_fill(self, window: Window, bands: Bands) -> np.ndarray | None:
        """Return the one stored pixel of some `bands` that fills a `window`, if that is known."""
        return None

    def encoding(self, bands: Bands) -> Encoding:
        """Return how the stored numbers of some `bands` stand for physical values."""
        return Encoding(np.full(len(bands), np.nan), np.ones(len(bands)), np.zeros(len(bands)))

    def decoded(self, window: Window) -> tuple[Floats, Flags]:
        """Do what `read` must for a `window`, in a cube that has its own `read_stored`."""
        stored, hidden = self.read_stored(window, self.bands)
        values, _ = self.encoding(self.bands).decode(stored, hidden, float, set())
        values = values.reshape(window.height, window.width, -1)
        return values, ~np.isnan(values).all(axis=-1)

    def for_thread(self) -> AbstractContextManager[Cube]:
        """Yield a copy for another thread or machine, if the two cannot share this one."""
        return nullcontext(self)

    def identity(self) -> object:
        """Return plain values that change whenever the cube does, so that a map can be kept."""
        return uuid.uuid4().hex


class ArrayCube(Cube):
    """An array in memory as a raster. A job makes one by itself of a bare array.

    Args:
        values: Physical values of shape (bands, rows, columns), or (rows, columns) for scores.
            Those that are NaN or masked are nodata.
        transform: From column and row to x and y. With none, x is the column and y minus the row.
        crs: The CRS of x and y, such as "EPSG:32633".
        wavelengths, widths: A figure for each band, in nanometres or micrometres.
    """

    name = "array"

    def __init__(
        self,
        values: ArrayLike,
        transform: Affine | None = None,
        crs: object = None,
        wavelengths: Figures = "",
        widths: Figures = "",
    ) -> None:
        array = np.asanyarray(values)
        self._values = array = array[None] if array.ndim == 2 else array
        if array.ndim != 3 or not array.size or array.dtype.kind not in "buif":
            raise BagsightError(
                f"A raster must be real numbers of shape (bands, rows, columns), but this array "
                f"holds {array.dtype} in the shape {array.shape}."
            )
        if len(array) > MAX_BANDS:
            raise BagsightError(
                f"The array has {len(array)} bands, and the limit is {MAX_BANDS}. Check that its "
                "shape is (bands, rows, columns)."
            )
        placed = None if transform is None or transform.is_identity else transform
        self.grid = Grid(
            array.shape[2], array.shape[1], placed, CRS.from_user_input(crs) if crs else None
        )
        source = RasterSource(self.name, wavelengths=wavelengths, widths=widths)
        self.bands = given_bands(source, len(array))

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Copy a `window` out of the array."""
        part = self._values[(slice(None), *window.toslices())]
        values = np.moveaxis(np.ma.filled(part.astype(float), np.nan), 0, -1)
        return values, np.ones(values.shape[:2], bool)

    def identity(self) -> object:
        """Return a digest of the values."""
        digest = hashlib.sha256()
        for band in self._values:
            digest.update(np.ma.filled(band.astype(float), np.nan).tobytes())
        return digest.hexdigest()


Opener = TypeVar("Opener", bound=Callable[[RasterSource], Optional[Cube]])
OPENERS: list[Callable[[RasterSource], Cube | None]] = []


def opener(function: Opener) -> Opener:
    """Offer every file of spectra to a `function` before GDAL. It gives a cube or `None`."""
    OPENERS.append(function)
    return function
