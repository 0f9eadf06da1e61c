"""The proof that a GeoTIFF is whole, and the mark by which Bagsight knows its own."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ...progress import check_cancelled
from ..draft import Draft, WriteError
from ..output import PathLike
from ..raster.grid import Grid
from ..raster.opening import open_quietly

NAME_TAG = "BAGSIGHT_NAME"  # in a file whose name Bagsight derived: that name
READ_VALUES = 2**20


@dataclass
class Checksum:
    """Sums up a raster's values, in whatever pieces they come, and less any that are nodata.

    Args:
        pixels: How many pixels have a value in the first band.
        total: The sum of the values' bits.
    """

    pixels: int = 0
    total: int = 0

    def add(self, values: np.ndarray, nodata: float | None = None) -> None:
        """Add values of shape (bands, rows, columns), in which gaps are NaN or `nodata`."""
        is_valid = ~np.isnan(values) if values.dtype.kind == "f" else values != nodata
        bits = values.view(f"u{values.itemsize}")
        self.pixels += int(np.count_nonzero(is_valid[0]))
        self.total += int(bits.sum(dtype=np.uint64, where=True if is_valid.all() else is_valid))


def write_geotiff(draft: Draft, grid: Grid, write: Callable[[Path], Checksum]) -> Checksum:
    """Write a draft through a function, and check that its values and its CRS read back."""
    checksum = draft.write(write, read_checksum)
    with open_quietly(str(draft.path)) as file:
        if (grid.crs or grid.control.get("crs")) and not (file.crs or file.gcps[1]):
            raise WriteError(
                draft.name,
                "its CRS is lost. GDAL keeps such a CRS in a .aux.xml file, for which "
                "GDAL_PAM_ENABLED must not be off",
            )
    return checksum


def read_checksum(path: Path) -> Checksum:
    """Read the whole GeoTIFF at `path`, and any overviews, and sum up its values."""
    with open_quietly(str(path)) as file:
        checksum, levels = _checksum(file), len(file.overviews(1))
    for level in range(levels):
        with open_quietly(str(path), OVERVIEW_LEVEL=str(level)) as overview:
            _checksum(overview)
    return checksum


def _checksum(file: DatasetReader) -> Checksum:
    """Whole blocks are read, so that none is unpacked twice."""
    rows, columns = file.block_shapes[0]
    blocks = max(1, READ_VALUES // (rows * columns * file.count))
    if columns >= file.width:
        rows *= blocks
    else:
        columns *= blocks
    checksum = Checksum()
    for top in range(0, file.height, rows):
        for left in range(0, file.width, columns):
            check_cancelled()
            window = Window(
                left, top, min(columns, file.width - left), min(rows, file.height - top)
            )
            checksum.add(file.read(window=window), file.nodata)
    return checksum


def tag_of(path: PathLike, tag: str) -> str:
    """Return a `tag` of the raster at `path`, or "" if there is no such tag or raster."""
    with suppress(RasterioIOError), open_quietly(str(path)) as file:
        return str(file.tags().get(tag, ""))
    return ""


def has_derived_name(path: Path) -> bool:
    """Whether Bagsight gave the raster at `path` its name. A copy under another is the user's."""
    return tag_of(path, NAME_TAG).lower() == path.name.lower()
