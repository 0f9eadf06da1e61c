"""Arrays in an HDF5 or netCDF-4 file, whatever the order of their axes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags
from ...data.bands import MAX_BANDS, Bands
from ...errors import BagsightError
from ..hdf import Hdf
from ..raster.cube import StoredCube
from ..raster.encoding import Encoding
from ..raster.grid import Grid
from ..raster.layout import Layout
from ..raster.per_thread import PerThread

TILE = 128  # a swath lies askew, so strips would each need most of it


@dataclass(frozen=True, eq=False)
class Arrays:
    """Some arrays in one file, whose bands follow one another.

    Args:
        paths: Where each lies in the file.
        axes: Their order, such as "byx" for bands, rows and columns.
        lookup: For a swath, the row and the column under each cell of the grid, or -1.
    """

    file: str
    paths: Sequence[str]
    axes: str
    grid: Grid
    lookup: np.ndarray | None = None


class HdfCube(StoredCube):
    """The numbers in some arrays. Their product knows what they stand for."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._files = PerThread[Hdf]()
        self.grid, self.name = arrays.grid, arrays.file
        shapes = [self._file.shape(path) for path in arrays.paths]
        if any(len(shape) != len(arrays.axes) for shape in shapes):
            raise ValueError("its arrays have other axes than is usual")
        sizes = [dict(zip(arrays.axes, shape)) for shape in shapes]
        self._counts = [size.get("b", 1) for size in sizes]
        count = sum(self._counts)
        if arrays.lookup is None:
            last_row, last_column = self.grid.height - 1, self.grid.width - 1
        else:
            last_row, last_column = arrays.lookup[0].max(), arrays.lookup[1].max()
        is_short = any(size["y"] <= last_row or size["x"] <= last_column for size in sizes)
        if count > MAX_BANDS or is_short:
            raise ValueError("its arrays do not fit its grid")
        self.bands = Bands(count, np.arange(count) + 1)
        self.encoding = Encoding.plain(count)

    @property
    def _file(self) -> Hdf:
        return self._files.get(self._open)

    def _open(self, closer: ExitStack) -> Hdf:
        file = Hdf.open(self._arrays.file)
        closer.callback(file.close)
        return file

    def close(self) -> None:
        self._files.close()

    @property
    def layout(self) -> Layout:
        """Squares, which suit chunks and a swath alike."""
        return Layout(TILE, TILE, len(self.bands), item_bytes=4, by_pixel=True, is_packed=True)

    def read_numbers(self, window: Window, bands: Bands) -> tuple[np.ndarray, Flags]:
        """Read a window, through any lookup table."""
        if self._arrays.lookup is None:
            stored = self._block(*window.toslices()).reshape(window.height * window.width, -1)
            return stored.take(bands.numbers - 1, axis=1), np.zeros(len(stored), bool)
        places = self._arrays.lookup[(slice(None), *window.toslices())].reshape(2, -1)
        hidden = (places < 0).any(axis=0)
        if hidden.all():
            return np.zeros((len(hidden), len(bands)), np.float32), hidden
        low, high = places[:, ~hidden].min(axis=1), places[:, ~hidden].max(axis=1) + 1
        rows, columns = np.where(hidden, 0, places - low[:, None])
        block = self._block(*map(slice, low.tolist(), high.tolist()))
        return block[rows, columns].take(bands.numbers - 1, axis=1), hidden

    def _block(self, rows: slice, columns: slice) -> np.ndarray:
        axes, parts = self._arrays.axes, []
        for path, count in zip(self._arrays.paths, self._counts):
            slices = {"y": rows, "x": columns, "b": slice(0, count)}
            try:
                part = self._file.part(path, [slices[axis] for axis in axes])
            except (OSError, RuntimeError) as error:
                raise BagsightError(
                    f"'{self.name}' is damaged or cut short: {error}. Download it again."
                ) from error
            order = [axes.index(axis) for axis in "yxb" if axis in axes]
            parts.append(np.atleast_3d(part.transpose(order)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
