"""An open raster, read as physical values. Only this module knows nodata and scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..data.arrays import LARGEST_MEASUREMENT, Flags, Floats, Indices
from ..data.bands import Bands
from ..data.sources import RasterSource
from ..errors import BagsightError
from .archives import on_disk
from .axes import check_axes
from .band_metadata import Metadata, plain_metadata, spectral_metadata
from .opening import files_of, open_dataset

# Fill that no nodata tag declares: one of these in every band, or a number too large to measure.
USUAL_FILLS = (0, -99, -999, -9999, -99999, -32767, -32768, 32767, 65535)


@dataclass(frozen=True, eq=False)
class Scene:
    """A raster on its native grid, seen through some of its bands.

    In a raster of spectra, one value in every band is fill. In a map of scores it is a score.
    `fills_seen` collects such values as they are read. For a model's sake, each pixel may be
    multiplied by a `conversion`: a factor, or a matrix from these bands to the model's.
    """

    source: RasterSource
    dataset: DatasetReader
    metadata: Metadata
    bands: Bands
    holds_spectra: bool = True
    conversion: Floats | float = 1.0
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
        """Every file that reading the raster takes."""
        return set(map(on_disk, (*files_of(self.dataset), *self.metadata.files)))

    def select(self, positions: Indices) -> "Scene":
        return replace(self, bands=self.bands.select(positions))

    def read(self, window: Window) -> Floats:
        """Return (rows, columns, bands) in physical units, with NaN for each missing value."""
        with _naming_damage(self.source):
            values = self._read_stored(window)
            hidden = self._read_hidden(window)
        values[(np.abs(values) >= LARGEST_MEASUREMENT) | (values == self._nodata)] = np.nan
        self._apply_user_nodata(values)
        if self.holds_spectra:
            filled = is_fill(values, axis=0) & ~hidden
            self.fills_seen.update(np.unique(np.fmax.reduce(values[:, filled])).tolist())
            hidden |= filled
        values[:, hidden] = np.nan
        used = self.bands.numbers - 1
        values *= self.metadata.gains[used, None, None]
        values += self.metadata.offsets[used, None, None]
        return self.convert(np.moveaxis(values, 0, -1))

    def convert(self, pixels: Floats) -> Floats:
        if isinstance(self.conversion, np.ndarray):
            return pixels @ self.conversion
        return pixels if self.conversion == 1 else pixels * self.conversion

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
        for alpha in self.metadata.alpha_bands:
            hidden |= self.dataset.read(alpha, window=window) == 0
        if self._has_mask:
            hidden |= self.dataset.read_masks(1, window=window) == 0
        return hidden

    def _apply_user_nodata(self, stored: Floats) -> None:
        """The user typed what QGIS shows: scaled by GDAL's gain, but not by ENVI's factor."""
        for band, number in zip(stored, self.bands.numbers, strict=True):
            for low, high in self.source.nodata.get(number, ()):
                shown = band * self.dataset.scales[number - 1] + self.dataset.offsets[number - 1]
                # The value was typed in decimal, and may be stored in single precision.
                band[(shown >= low - 1e-7 * abs(low)) & (shown <= high + 1e-7 * abs(high))] = np.nan

    @cached_property
    def _types(self) -> list[str]:
        return [self.dataset.dtypes[number - 1] for number in self.bands.numbers]

    @cached_property
    def _nodata(self) -> Floats:
        """Each band's nodata value, rounded as the band stores it."""
        declared = self.metadata.nodata[self.bands.numbers - 1]
        declared[np.isin(self.bands.numbers, list(self.source.without_own_nodata))] = np.nan
        with np.errstate(over="ignore"):
            single = declared.astype(np.float32)
        return np.where(np.array(self._types) == "float32", single, declared)[:, None, None]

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
def open_scene(source: RasterSource, holds_spectra: bool = True) -> Iterator[Scene]:
    with rasterio.Env(), open_dataset(source.path, source.open_options) as dataset:
        with _naming_damage(source):
            if holds_spectra:
                metadata = spectral_metadata(dataset, source)
                check_axes(dataset, metadata.bands.wavelengths is not None)
            else:
                metadata = plain_metadata(dataset)
        yield Scene(source, dataset, metadata, metadata.bands, holds_spectra)


@contextmanager
def _naming_damage(source: RasterSource) -> Iterator[None]:
    try:
        yield
    except RasterioIOError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise BagsightError(
            f"The raster '{source.path}' is damaged or cut short: {cause}. Copy it again, or save "
            "it again from the program that made it."
        ) from error
