"""A product as a cube, and the search for the product that a user's file belongs to."""

from __future__ import annotations

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError  # nosec B405

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window

from ... import log
from ...data.arrays import Flags, Floats
from ...data.bands import Bands, list_numbers
from ...data.sources import RasterSource
from ...errors import BagsightError
from ..raster.band_lists import given_bands
from ..raster.cube import Cube, opener
from ..raster.encoding import Encoding
from ..raster.gdal_cube import GdalCube
from ..raster.layout import Layout
from ..raster.stamps import stamp
from .arrays import Arrays, HdfCube
from .delivery import ARCHIVE, Delivery, base_name
from .product import READERS, Channel, Clouds, Product
from .vrt import virtual_raster

_SUBDATASET = re.compile(r'(?:NETCDF|HDF5):"(.+)":.*(?:reflectance(?:_data)?|radiance|_cube)', re.I)
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    *(OSError, EOFError, ParseError, zipfile.BadZipFile, tarfile.TarError, zlib.error),
)


@opener
def open_product(source: RasterSource) -> ProductCube | None:
    """Open the product that a `source` is, or is a part of, or return `None` if there is none."""
    return open_described(source, partial(find_product, source.path))


def open_described(
    source: RasterSource, describe: Callable[[], Product | None]
) -> ProductCube | None:
    """Open what a function can `describe` of a `source`, and name any damage that it meets."""
    try:
        product = describe()
        return ProductCube(product, source) if product else None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise BagsightError(
            f"The product '{source.path}' is damaged, cut short or of an unknown layout: {cause}. "
            "Download it again."
        ) from error


def find_product(path: str) -> Product | None:
    """Read the metadata of the product whose folder, archive or file lies at `path`."""
    path = inner[1] if (inner := _SUBDATASET.fullmatch(path)) else path
    if (packed := ARCHIVE.fullmatch(path)) and os.path.isfile(packed[1]):
        if packed[1].lower().endswith(".zip") and not zipfile.is_zipfile(packed[1]):
            return None  # which the opening of rasters explains
        delivery = Delivery.of_archive(os.path.abspath(packed[1]), packed[2] or "")
    elif os.path.isdir(path):
        delivery = Delivery.of_folder(Path(os.path.abspath(path)))
    elif os.path.isfile(path) and any(one.fullmatch(base_name(path)) for one, _ in READERS):
        delivery = Delivery.of_folder(Path(os.path.abspath(path)).parent, os.path.abspath(path), 1)
    else:
        return None
    names = [delivery.picked] if delivery.picked else delivery.names
    # Readers of one maker's names come before those that look inside a file or take any bands.
    for pattern, read in sorted(READERS, key=lambda pair: pair[0].pattern.startswith("(?P<id>.")):
        found = filter(None, (pattern.fullmatch(base_name(name)) for name in names))
        matches = {match.groupdict().get("id"): match for match in found}
        products = {key: one for key, match in matches.items() if (one := read(delivery, match))}
        if len(products) > 1:
            raise BagsightError(
                f"'{path}' holds {len(products)} products: {log.list_some(products)}. Give a file "
                "of the one that you mean."
            )
        if products:
            return next(iter(products.values()))
    return None


class ProductCube(Cube):
    """The reflectance of a `product`, with what the user's `source` sets in place of its own."""

    def __init__(self, product: Product, source: RasterSource) -> None:
        self.product, self.name, self._source = product, source.path, source
        channels, files = product.channels, {one.file for one in product.channels}
        with ExitStack() as stack:
            if product.arrays:
                self._pixels: Cube = HdfCube(product.arrays)
            elif len(files) == 1:
                self._pixels = GdalCube(replace(source, path=channels[0].file), False)
            else:
                self._pixels = GdalCube(RasterSource(virtual_raster(channels)), False, self.name)
            stack.callback(self._pixels.close)
            own = [one.band for one in channels] if len(files) == 1 else range(1, len(channels) + 1)
            self._numbers, count = np.array(own), self._pixels.bands.total
            if self._numbers.max() > count or (product.arrays and count != len(channels)):
                raise ValueError(f"it describes {len(channels)} bands, and holds {count}")
            self.grid, self.bands = self._pixels.grid, self._bands()
            is_short = np.isin(self._numbers, [*self._pixels.short_bands])
            self.short_bands = (np.flatnonzero(is_short) + 1).tolist()
            channels = [replace(one, is_short=it) for one, it in zip(channels, is_short.tolist())]
            self.product = replace(product, channels=channels)
            self._flags = []
            for clouds in product.clouds if source.masks_clouds else ():
                self._flags.append((clouds, self._open_flags(clouds)))
                stack.callback(self._flags[-1][1].close)
            stack.pop_all()
        if source.crs:
            self.grid = replace(self.grid, crs=CRS.from_user_input(source.crs))
        stores = [one.store for one in product.clouds] + [product.arrays or "", *product.metadata]
        names = files | {one.file if isinstance(one, Arrays) else one for one in stores}
        self.files = {m[1] if (m := ARCHIVE.fullmatch(name)) else name for name in names if name}
        self.band_names, self.notes = [one.name for one in channels], [*self._notes()]
        for doubt in product.doubts:
            log.warn(doubt)

    def _bands(self) -> Bands:
        channels = self.product.channels
        centres, widths, gains, offsets = np.array(
            [(one.centre, one.width, one.gain, one.offset) for one in channels]
        ).T
        if not (np.isfinite([gains, offsets]).all() and gains.all()) or np.isinf(centres).any():
            raise ValueError("a band's gain, offset or wavelength cannot be right")
        good = np.flatnonzero([one.is_good for one in channels])
        if self._source.wavelengths:
            return given_bands(self._source, len(channels)).select(good)
        names = tuple(channels[at].common for at in good.tolist())
        bands = Bands(len(channels), good + 1, names=names if all(names) else None)
        if not (len(good) and (centres[good] > 0).all()):
            return bands
        stated = Bands.at(centres[good], widths[good])
        return replace(bands, wavelengths=stated.wavelengths, widths=stated.widths)

    def _open_flags(self, clouds: Clouds) -> Cube:
        if isinstance(clouds.store, Arrays):
            return HdfCube(clouds.store)
        flags = [Channel("", clouds.store, band) for band in range(1, max(clouds.bands) + 1)]
        return GdalCube(RasterSource(virtual_raster(flags, self.grid)), False, clouds.store)

    def _notes(self) -> Iterator[str]:
        yield f"The raster is read as {self.product.title}, with {self.bands}."
        yield from self.product.notes
        if bad := [k for k, one in enumerate(self.product.channels, 1) if not one.is_good]:
            yield f"Bands left out as marked bad in the product: {list_numbers(bad)}."
        if self._flags:
            yield "What the product flags as cloud is nodata. 'Open sensor product' can keep it."
        elif self._source.masks_clouds:
            yield "No cloud mask comes with the product's files, so any clouds are left in."

    def close(self) -> None:
        """Close the product's files."""
        for cube in (self._pixels, *(flags for _, flags in self._flags)):
            cube.close()

    @property
    def layout(self) -> Layout:
        """That of its files."""
        return self._pixels.layout

    @property
    def has_clouds(self) -> bool:
        """Whether a cloud mask is in use."""
        return bool(self._flags)

    def clouds(self, window: Window) -> Flags:
        """Flag the pixels of a `window` that cloud or its shadow hides, in one row."""
        flags = np.zeros(window.height * window.width, bool)
        for clouds, cube in self._flags:
            bands = Bands(cube.bands.total, np.array(clouds.bands))
            flags |= clouds.flags(cube.read_stored(window, bands)[0])
        return flags

    def read_stored(self, window: Window, bands: Bands) -> tuple[np.ndarray, Flags]:
        """Read some `bands` of a `window`, with the clouds hidden."""
        stored, hidden = self._pixels.read_stored(window, self._stored(bands))
        return stored, hidden | self.clouds(window)

    def known_fill(self, window: Window, bands: Bands) -> np.ndarray | None:
        """Return what its files show of some `bands` of a `window`."""
        return self._pixels.known_fill(window, self._stored(bands))

    def encoding(self, bands: Bands) -> Encoding:
        """Return what the metadata says of some `bands`, with any nodata that their file states."""
        own, channels = self._pixels.encoding(self._stored(bands)), self.product.channels
        nodata, gains, offsets = np.array(
            [(one.nodata, one.gain, one.offset) for one in (channels[k - 1] for k in bands.numbers)]
        ).T
        nodata = np.where(np.isnan(own.nodata), nodata, own.nodata)
        return replace(own, nodata=nodata, gains=gains, offsets=offsets)

    def _stored(self, bands: Bands) -> Bands:
        return Bands(self._pixels.bands.total, self._numbers[bands.numbers - 1])

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Read a `window`. Each thread must do so from its own copy; see `for_thread`."""
        return self.decoded(window)

    @contextmanager
    def for_thread(self) -> Iterator[ProductCube]:
        """Open the product's files again."""
        twin = copy(self)
        with ExitStack() as stack:
            twin._pixels = stack.enter_context(self._pixels.for_thread())
            twin._flags = [
                (one, stack.enter_context(cube.for_thread())) for one, cube in self._flags
            ]
            yield twin

    def identity(self) -> object:
        """Its files count by name, size and time."""
        return sorted(map(stamp, self.files)), replace(self._source, path=base_name(self.name))
