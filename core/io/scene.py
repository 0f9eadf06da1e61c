"""An open raster, read as physical values. Only this module knows nodata and scale."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..data.arrays import Flags, Floats, Indices
from ..data.bands import Bands
from ..data.sources import RasterSource
from ..errors import BagsightError
from . import band_metadata

# Fill that no nodata tag declares: one of these in every band, or a number too large to measure.
USUAL_FILLS = (0, -99, -999, -9999, -99999, -32767, -32768, 32767, 65535)
LARGEST_MEASUREMENT = 1e30


@dataclass(frozen=True, eq=False)
class Scene:
    """A raster on its native grid, seen through some of its bands.

    In a raster of spectra, one value in every band is fill. In a map of scores it is a score.
    `fills_seen` collects such values as they are read.
    """

    source: RasterSource
    dataset: DatasetReader
    bands: Bands
    alpha_bands: tuple[int, ...]
    holds_spectra: bool = True
    fills_seen: set[float] = field(default_factory=set)

    @cached_property
    def crs(self) -> CRS | None:
        return CRS.from_wkt(self.source.crs) if self.source.crs else self.dataset.crs

    @property
    def transform(self) -> Affine:
        """From the grid to the map. With no georeference, y is minus the row, as in QGIS."""
        stored = self.dataset.transform
        return Affine.scale(1, -1) if stored.is_identity else stored

    @property
    def window(self) -> Window:
        return Window(0, 0, self.dataset.width, self.dataset.height)

    @property
    def files(self) -> set[str]:
        """Every file that the raster reads, also through virtual rasters inside virtual rasters."""
        found, waiting = set(), list(self.dataset.files)
        while waiting:
            name = os.path.normpath(waiting.pop())
            if name not in found and name.lower().endswith(".vrt"):
                with suppress(BagsightError), _open(RasterSource(name)) as inner:
                    waiting += inner.files
            found.add(name)
        return found

    def select(self, positions: Indices) -> "Scene":
        return replace(self, bands=self.bands.select(positions))

    def read(self, window: Window) -> Floats:
        """Return (rows, columns, bands) in physical units, with NaN for each missing value."""
        with _naming_damage(self.source):
            values = self._read_stored(window)
            hidden = self._read_hidden(window)
        values[(np.abs(values) >= LARGEST_MEASUREMENT) | (values == self._nodata)] = np.nan
        if self.holds_spectra:
            filled = is_fill(values, axis=0) & ~hidden
            self.fills_seen.update(np.unique(np.fmax.reduce(values[:, filled])).tolist())
            hidden |= filled
        values[:, hidden] = np.nan
        gains, offsets = self._scaling
        values *= gains
        values += offsets
        self._apply_user_nodata(values)
        return np.moveaxis(values, 0, -1)

    def _read_stored(self, window: Window) -> Floats:
        numbers = self.bands.numbers
        if len(set(self._types)) == 1:
            return np.asarray(self.dataset.read(numbers.tolist(), window=window, out_dtype=float))
        # A virtual raster may mix types, which rasterio cannot read in one call.
        return np.array(
            [self.dataset.read(int(n), window=window, out_dtype=float) for n in numbers]
        )

    def _read_hidden(self, window: Window) -> Flags:
        hidden = np.zeros((window.height, window.width), bool)
        for alpha in self.alpha_bands:
            hidden |= self.dataset.read(alpha, window=window) == 0
        if self._has_mask:
            hidden |= self.dataset.read_masks(1, window=window) == 0
        return hidden

    def _apply_user_nodata(self, values: Floats) -> None:
        for band, number in zip(values, self.bands.numbers, strict=True):
            for low, high in self.source.nodata.get(number, ()):
                # The value was typed in decimal, and may be stored in single precision.
                band[(band >= low - 1e-7 * abs(low)) & (band <= high + 1e-7 * abs(high))] = np.nan

    @cached_property
    def _types(self) -> list[str]:
        return [self.dataset.dtypes[number - 1] for number in self.bands.numbers]

    @cached_property
    def _nodata(self) -> Floats:
        """Each band's nodata value, rounded as the band stores it."""
        declared = np.array(self.dataset.nodatavals, float)[self.bands.numbers - 1]
        with np.errstate(over="ignore"):
            single = declared.astype(np.float32)
        return np.where(np.array(self._types) == "float32", single, declared)[:, None, None]

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        gains, offsets = band_metadata.gains_and_offsets(self.dataset)
        used = self.bands.numbers - 1
        return gains[used, None, None], offsets[used, None, None]

    @cached_property
    def _has_mask(self) -> bool:
        return list(self.dataset.mask_flag_enums[0]) == [MaskFlags.per_dataset]


def is_fill(values: Floats, axis: int = -1) -> Flags:
    """Flag the pixels that have one usual fill value in all their bands, which lie along `axis`."""
    lowest = np.fmin.reduce(values, axis)
    return np.asarray((lowest == np.fmax.reduce(values, axis)) & np.isin(lowest, USUAL_FILLS))


def is_complete(values: Floats) -> Flags:
    """Flag the pixels that have a value in every band."""
    return ~np.isnan(values.sum(axis=-1))


@contextmanager
def open_scene(source: RasterSource) -> Iterator[Scene]:
    with rasterio.Env(), _open(source) as dataset:
        if not dataset.count:
            raise BagsightError(
                f"'{source.path}' is a container with no bands of its own. Open one of its "
                f"subdatasets: {', '.join(dataset.subdatasets[:5])}"
            )
        if any("complex" in name for name in dataset.dtypes):
            raise BagsightError(f"'{source.path}' holds complex numbers. Convert it to amplitude.")
        numbers = np.arange(1, dataset.count + 1)
        bands = Bands(dataset.count, numbers, band_metadata.wavelengths(dataset))
        with _naming_damage(source):
            alpha = band_metadata.alpha_bands(dataset)
        yield Scene(source, dataset, bands, alpha)


@contextmanager
def _naming_damage(source: RasterSource) -> Iterator[None]:
    try:
        yield
    except RasterioIOError as error:
        cause = error.__cause__ or error
        raise BagsightError(
            f"The raster '{source.path}' is damaged or cut short: {cause}"
        ) from error


@contextmanager
def ignoring_missing_georeference() -> Iterator[None]:
    """A raster that is nowhere on Earth, such as a laboratory scan, is good input."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


def _open(source: RasterSource) -> DatasetReader:
    try:
        with ignoring_missing_georeference():
            return rasterio.open(source.path, **source.open_options)
    except RasterioIOError as error:
        raise BagsightError(f"Cannot open the raster '{source.path}': {error}") from error
