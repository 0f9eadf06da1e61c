"""Arrays in an HDF5 or netCDF-4 file, whatever the order of their axes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import MAX_BANDS, Bands
from ...errors import BagsightError
from ..hdf import Hdf
from ..raster.cube import Cube
from ..raster.grid import Grid
from ..raster.layout import Layout

TILE = 128  # a swath lies askew, so strips would each need most of it


@dataclass(frozen=True, eq=False)
class Arrays:
    """The arrays at some `paths` in a `file`, whose bands follow one another on a `grid`.

    Args:
        axes: Their order, such as "byx" for bands, rows and columns.
        lookup: For a swath, the row and the column under each cell of the grid, or -1.
    """

    file: str
    paths: Sequence[str]
    axes: str
    grid: Grid
    lookup: np.ndarray | None = None


class HdfCube(Cube):
    """The stored numbers of some `arrays`."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.grid, self.name = arrays, arrays.grid, arrays.file
        self._file: Hdf | None = None
        if any(len(self._open().shape(path)) != len(arrays.axes) for path in arrays.paths):
            raise ValueError("its arrays have other axes than is usual")
        shapes = [dict(zip(arrays.axes, self._open().shape(p))) for p in arrays.paths]
        self._counts = [shape.get("b", 1) for shape in shapes]
        whole = [self.grid.height - 1, self.grid.width - 1]
        last = whole if arrays.lookup is None else np.ravel(arrays.lookup.max(axis=(1, 2))).tolist()
        if sum(self._counts) > MAX_BANDS or any(
            s["y"] <= last[0] or s["x"] <= last[1] for s in shapes
        ):
            raise ValueError("its arrays do not fit its grid")
        self.bands = Bands(sum(self._counts), np.arange(sum(self._counts)) + 1)

    def _open(self) -> Hdf:
        self._file = self._file or Hdf.open(self._arrays.file)
        return self._file

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_file": None}

    def close(self) -> None:
        """Close the file."""
        if self._file:
            self._file.close()
        self._file = None

    @property
    def layout(self) -> Layout:
        """Squares, which suit chunks and a swath alike."""
        return Layout(TILE, TILE, len(self.bands), item_bytes=4, by_pixel=True)

    def for_thread(self) -> closing[HdfCube]:
        """Open the file again."""
        twin = HdfCube.__new__(HdfCube)
        vars(twin).update(self.__getstate__())
        return closing(twin)

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Read a `window` as it is stored."""
        stored, hidden = self.read_stored(window, self.bands)
        shape = window.height, window.width
        return stored.reshape(*shape, -1).astype(float), ~hidden.reshape(shape)

    def read_stored(self, window: Window, bands: Bands) -> tuple[np.ndarray, Flags]:
        """Read some `bands` of a `window`, through any lookup table."""
        if self._arrays.lookup is None:
            stored = self._block(*window.toslices()).reshape(window.height * window.width, -1)
            return stored.take(bands.numbers - 1, axis=1), np.zeros(len(stored), bool)
        places = self._arrays.lookup[(slice(None), *window.toslices())].reshape(2, -1)
        if (hidden := (places < 0).any(axis=0)).all():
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
                part = self._open().part(path, [slices[axis] for axis in axes])
            except (OSError, RuntimeError) as error:
                raise BagsightError(
                    f"'{self.name}' is damaged or cut short: {error}. Download it again."
                ) from error
            parts.append(np.atleast_3d(part.transpose([axes.index(a) for a in "yxb" if a in axes])))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
