"""How a raster's values lie in its file, and the windows in which they are cheapest to read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.env import GDALVersion, get_gdal_config, set_gdal_config
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from .opening import INCIDENTAL, open_quietly

MB = 2**20
WINDOW_PIXELS, WINDOW_BYTES = 2**17, 16 * MB
LARGEST_WINDOW_BYTES = 64 * MB  # a larger block is read in pieces, through GDAL's cache
COSTLY_BLOCK = 4 * MB  # a sample keeps to a few blocks of this size, and reads them in threads
LEAST_CACHE = 8 * MB
LEAST_CACHED_BLOCK = MB // 4  # a smaller one is unpacked about as fast as a file of it is opened
OTHER_BLOCKS, VIRTUAL_BLOCKS = 1, 4  # a window of a virtual raster may lie across four
CACHE = "GDAL_CACHEMAX"
_REMOTE = re.compile(r"/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)|(https?|ftp|s3|gs)://")


@dataclass(frozen=True)
class Layout:
    """The blocks of a raster's file.

    Args:
        rows, columns: The size of a block.
        bands, item_bytes: How many bands the file has, and the size of one value.
        by_pixel: Whether a block holds all the bands.
        is_direct: Whether it is plain rows of numbers, which GDAL can copy without its cache.
        cached_blocks: How many blocks the cache must hold, where GDAL may read band by band.
        is_packed, is_remote: Whether blocks must be decompressed, and fetched over a network.
        is_kept: Whether the block cache is in front of the file.
    """

    rows: int
    columns: int
    bands: int
    item_bytes: int
    by_pixel: bool
    is_direct: bool = False
    cached_blocks: int = 0
    is_packed: bool = False
    is_remote: bool = False
    is_kept: bool = False

    @classmethod
    def of(cls, dataset: DatasetReader) -> "Layout":
        """Return the layout of a `dataset`, which for a virtual one is that of its source."""
        size = max(np.dtype(kind).itemsize for kind in set(dataset.dtypes))
        if dataset.driver != "VRT":
            return cls._own(dataset, size)
        if "VRTWarpedDataset" in str(dataset.tags(ns="xml:VRT")):  # which warps all bands at once
            return replace(cls._own(dataset, size), by_pixel=True, cached_blocks=VIRTUAL_BLOCKS)
        sources = [name for name in dataset.files[1:] if not name.endswith(INCIDENTAL)]
        if sources:
            with suppress(RasterioIOError), open_quietly(sources[0]) as source:
                if source.count:  # the work lies in its blocks
                    own = cls._own(source, size)
                    bands = own.bands if own.by_pixel else dataset.count
                    return replace(own, bands=bands, is_direct=False, cached_blocks=VIRTUAL_BLOCKS)
        return cls._own(dataset, size)

    @classmethod
    def _own(cls, dataset: DatasetReader, size: int) -> "Layout":
        rows, columns = dataset.block_shapes[0]
        by_pixel = dataset.interleaving == Interleaving.pixel and dataset.count > 1
        is_known = dataset.driver in ("ENVI", "GTiff")
        is_direct = is_known and not dataset.compression and columns == dataset.width
        if dataset.driver == "ENVI":  # GDAL 3.5 reads the wrong values of a BIL file in this way
            is_direct &= GDALVersion.runtime().at_least("3.10")
        is_remote = bool(_REMOTE.match(dataset.name))
        is_direct = is_direct and not is_remote
        return cls(
            1 if is_direct else rows,
            columns,
            dataset.count,
            size,
            by_pixel,
            is_direct,
            cached_blocks=0 if is_known else OTHER_BLOCKS,
            is_packed=bool(dataset.compression) or "JP" in dataset.driver,
            is_remote=is_remote,
        )

    def settings(self, direct: bool = True) -> rasterio.Env:
        """Return the GDAL options under which to open and read the file.

        Plain rows bypass GDAL's cache, unless `direct` is false.
        """
        if not self.is_direct:
            return rasterio.Env(VSI_CACHE=False)
        return rasterio.Env(VSI_CACHE=False, GDAL_ONE_BIG_READ=direct, GTIFF_DIRECT_IO=direct)

    def pixel_bytes(self, bands: int) -> int:
        """Return how much is read for each pixel, when so many `bands` are wanted."""
        return self.item_bytes * (max(self.bands, bands) if self.by_pixel else bands)

    def block_bytes(self, bands: int) -> int:
        """Return how much is read for each block, when so many `bands` are wanted."""
        return self.rows * self.columns * self.pixel_bytes(bands)

    def is_worth_caching(self, bands: int) -> bool:
        """Return whether a block of so many bands costs more to get again than to keep."""
        size = self.block_bytes(bands)
        is_costly = self.is_remote or (self.is_packed and size >= LEAST_CACHED_BLOCK)
        return is_costly and 0 < size <= LARGEST_WINDOW_BYTES

    def blocks_under(self, window: Window, whole: Window) -> list[Window]:
        """Return the blocks that a window of the whole raster touches."""
        (top, bottom), (left, right) = window.toranges()
        return [
            Window(x, y, min(self.columns, whole.width - x), min(self.rows, whole.height - y))
            for y in range(top - top % self.rows, bottom, self.rows)
            for x in range(left - left % self.columns, right, self.columns)
        ]

    @property
    def cache_bytes(self) -> int:
        """How much of GDAL's cache one thread needs, so as to decode no block twice."""
        block = self.block_bytes(self.bands)
        blocks = self.cached_blocks
        if block > LARGEST_WINDOW_BYTES:
            blocks = max(blocks, 1)
        return blocks * block + 2 * WINDOW_BYTES if blocks else LEAST_CACHE

    def window_pixels(self, bands: int, scores: int = 1) -> int:
        """Return the pixels in a window, given the bands read and the scores written for each.

        It is whole blocks if they fit, so that none is decoded twice.
        """
        block, read = self.rows * self.columns, self.pixel_bytes(bands)
        whole = min(block, WINDOW_BYTES // (4 * scores))
        if self.block_bytes(bands) > LARGEST_WINDOW_BYTES:
            whole = 1
        return max(min(WINDOW_PIXELS, WINDOW_BYTES // (read + 4 * scores)), whole)

    def windows(self, extent: Window, width: int, size: int) -> list[Window]:
        """Cut an extent along the blocks, into windows of at most `size` pixels.

        `width` is that of the whole raster.
        """
        (y0, y1), (x0, x1) = extent.toranges()
        columns = min(width, size, self.columns * max(size // (self.rows * self.columns), 1))
        rows = size // max(min(columns, x1 - x0), 1)
        swath = max(rows - rows % self.rows, self.rows)
        return [
            Window(left, top, right - left, min(rows, bottom - top))
            for first, bottom in _cuts(y0, y1, swath)
            for left, right in _cuts(x0, x1, columns)
            for top in range(first, bottom, rows)
        ]


def within(part: Window, whole: Window) -> tuple[slice, slice]:
    """Return the rows and the columns that a `part` takes in the array of a `whole` window."""
    top, left = part.row_off - whole.row_off, part.col_off - whole.col_off
    return slice(top, top + part.height), slice(left, left + part.width)


def padded(window: Window, margin: int) -> Window:
    """Widen a window by a margin on every side. It may then reach beyond the raster."""
    left, top, width, height = window.flatten()
    return Window(left - margin, top - margin, width + 2 * margin, height + 2 * margin)


def _cuts(start: int, stop: int, step: int) -> list[tuple[int, int]]:
    """Cut a range at the multiples of `step`."""
    edges = [start, *range(start - start % step + step, stop, step), stop]
    return [(low, high) for low, high in zip(edges, edges[1:]) if high > low]


class _GdalCache:
    """Left alone, GDAL keeps blocks that are never read again, in up to 5% of the memory.

    QGIS may have several runs going, so the first saves the setting and the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._claimed, self._usual = Lock(), 0, 0

    @contextmanager
    def claim(self, size: int) -> Iterator[None]:
        """Hold the cache to the sum of all claims, in bytes, and to no more than it was."""
        self._change(size)
        try:
            yield
        finally:
            self._change(-size)

    def _change(self, size: int) -> None:
        with self._lock:
            if not self._claimed:
                self._usual = get_gdal_config(CACHE)
            self._claimed += size
            set_gdal_config(CACHE, min(self._claimed or self._usual, self._usual))


gdal_cache = _GdalCache()
