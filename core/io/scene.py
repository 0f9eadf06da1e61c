"""An open raster, seen through some of its bands and read as physical values."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..data.arrays import Floats, Indices
from ..data.bands import Bands
from ..data.sources import Raster, RasterSource
from .archives import on_disk
from .axes import check_axes
from .band_metadata import Metadata, plain_metadata, spectral_metadata
from .decoder import Decoder, Gap, convert
from .layout import Layout
from .opening import absolute_name, files_of, open_dataset, open_quietly
from .reader import Reader, naming_damage
from .settings import gdal_cache

MEETING_BLOCKS = 4


@dataclass(frozen=True, eq=False)
class Scene:
    """A raster on its native grid.

    In a raster of spectra, one value in every band is fill. In a map of scores it is a score.
    `fills_seen` collects such values as they are read. For a model's sake, each pixel may be
    multiplied by a `conversion`: a factor, or a matrix from these bands to the model's.
    """

    source: RasterSource
    dataset: DatasetReader
    layout: Layout
    metadata: Metadata
    bands: Bands
    holds_spectra: bool = True
    conversion: Floats | float = 1.0
    fills_seen: set[float] = field(default_factory=set)

    @cached_property
    def crs(self) -> CRS | None:
        return CRS.from_user_input(self.source.crs) if self.source.crs else self.dataset.crs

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

    def windows(self, extent: Window | None = None, size: int | None = None) -> list[Window]:
        """Cut the raster, or part of it, into windows that suit its file."""
        size = size or self.layout.window_pixels(len(self.bands))
        return self.layout.windows(extent or self.window, self.dataset.width, size)

    def read(self, window: Window) -> Floats:
        """Return (rows, columns, bands) in physical units, with NaN for each missing value."""
        values, _ = self.decoder.decode(*self.reader.read(self.dataset, window))
        return values.reshape(window.height, window.width, -1)

    def caching(self) -> AbstractContextManager[None]:
        """Let GDAL keep a few blocks, for many small reads near one another."""
        return gdal_cache.claim(MEETING_BLOCKS * self.reader.block_bytes)

    def convert(self, pixels: Floats) -> Floats:
        return convert(pixels, self.conversion)

    @cached_property
    def reader(self) -> Reader:
        dataset, numbers, types = self.dataset, self.bands.numbers, self.dataset.dtypes
        return Reader(
            absolute_name(dataset.name),
            self.source.path,
            dict(self.source.open_options),
            self.layout,
            numbers,
            tuple(types[number - 1] for number in numbers),
            self.metadata.alpha_bands,
            has_mask=list(dataset.mask_flag_enums[0]) == [MaskFlags.per_dataset],
        )

    @cached_property
    def decoder(self) -> Decoder:
        used, scales, offsets = self.bands.numbers - 1, self.dataset.scales, self.dataset.offsets
        gaps = [
            Gap(position, low, high, scales[number - 1], offsets[number - 1])
            for position, number in enumerate(self.bands.numbers)
            for low, high in self.source.nodata.get(number, ())
        ]
        return Decoder(
            self._nodata(),
            gaps,
            self.metadata.gains[used],
            self.metadata.offsets[used],
            self.conversion,
            self.holds_spectra,
            self.fills_seen,
        )

    def _nodata(self) -> Floats:
        """Each band's nodata value, rounded as the band stores it."""
        declared = self.metadata.nodata[self.bands.numbers - 1]
        declared[np.isin(self.bands.numbers, list(self.source.without_own_nodata))] = np.nan
        with np.errstate(over="ignore"):
            single = declared.astype(np.float32)
        return np.where(np.array(self.reader.types) == "float32", single, declared)


@contextmanager
def open_scene(raster: Raster, holds_spectra: bool = True) -> Iterator[Scene]:
    source = RasterSource.of(raster)
    with rasterio.Env():
        with open_dataset(source.path, source.open_options) as first, naming_damage(source.path):
            name, layout = first.name, Layout.of(first)
            if holds_spectra:
                metadata = spectral_metadata(first, source)
                check_axes(first, metadata.bands.wavelengths is not None)
            else:
                metadata = plain_metadata(first)
        with layout.settings():  # some of which count only when a file is opened
            dataset = open_quietly(name, **source.open_options)
        with gdal_cache.claim(layout.cache_bytes), closing(dataset):
            yield Scene(source, dataset, layout, metadata, metadata.bands, holds_spectra)
