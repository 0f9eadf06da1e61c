"""Reading a raster's stored numbers, in the file's own type and order."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..data.arrays import Flags, Indices, unbroken_runs
from ..errors import BagsightError
from .layout import Layout
from .opening import open_quietly

MARK = 113  # fits every type


@dataclass(frozen=True, eq=False)
class Reader:
    """It holds no open file, so any thread or machine can use it, with a dataset of its own.

    `name` is what GDAL opens, and `title` what the user gave. `types` are those of `numbers`.
    """

    name: str
    title: str
    options: Mapping[str, str]
    layout: Layout
    numbers: Indices
    types: tuple[str, ...]
    alpha_bands: tuple[int, ...]
    has_mask: bool

    @property
    def block_bytes(self) -> int:
        return self.layout.block_bytes(len(self.numbers))

    def open(self) -> DatasetReader:
        try:
            with self.layout.settings():
                return open_quietly(self.name, **self.options)
        except RasterioIOError as error:
            raise BagsightError(f"Cannot open the raster '{self.title}': {error}") from error

    def read(self, dataset: DatasetReader, window: Window) -> tuple[np.ndarray, Flags]:
        """Return an array of (pixels, bands), and flags on the pixels that a mask hides."""
        with self.layout.settings(), naming_damage(self.title):
            return self._stored(dataset, window), self._hidden(dataset, window).ravel()

    def _stored(self, dataset: DatasetReader, window: Window) -> np.ndarray:
        if self.layout.is_direct:
            return self._direct(dataset, window)
        if len(set(self.types)) == 1:
            bands = dataset.read(self.numbers.tolist(), window=window)
        else:  # as in some virtual rasters, which rasterio cannot read in one call
            bands = np.vstack(
                [dataset.read([n], window=window) for n in self.numbers.tolist()], dtype=float
            )
        return bands.reshape(len(bands), -1).T

    def _direct(self, dataset: DatasetReader, window: Window) -> np.ndarray:
        """Only a request in the file's own order is a plain copy, and any other is far slower.

        GDAL gives up a direct read without a message, and then rasterio raises no error. So the
        last value is marked first. If the mark is still there, the usual way has the last word.
        """
        by_pixel, shape = self.layout.by_pixel, (window.height, window.width)
        numbers = list(dataset.indexes) if by_pixel else self.numbers.tolist()
        if by_pixel:
            bands = np.empty((*shape, len(numbers)), self.types[0]).transpose(2, 0, 1)
        else:
            bands = np.empty((len(numbers), *shape), self.types[0])
        bands[-1, -1, -1] = MARK
        dataset.read(numbers, window=window, out=bands)
        if bands[-1, -1, -1] == MARK:
            with (
                self.layout.settings(direct=False),
                open_quietly(self.name, **self.options) as plain,
            ):
                plain.read(numbers, window=window, out=bands)
        rows = bands.reshape(len(numbers), -1).T
        return _columns(rows, self.numbers - 1) if by_pixel else rows

    def _hidden(self, dataset: DatasetReader, window: Window) -> Flags:
        hidden = np.zeros((window.height, window.width), bool)
        for alpha in self.alpha_bands:
            hidden |= dataset.read([alpha], window=window)[0] == 0
        if self.has_mask:
            hidden |= dataset.read_masks([1], window=window)[0] == 0
        return hidden


def _columns(rows: np.ndarray, columns: Indices) -> np.ndarray:
    """Pick columns by their unbroken runs, which is several times as fast as one by one."""
    parts = [rows[:, run[0] : run[-1] + 1] for run in unbroken_runs(columns)]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


@contextmanager
def naming_damage(title: str) -> Iterator[None]:
    try:
        yield
    except RasterioIOError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise BagsightError(
            f"The raster '{title}' is damaged or cut short: {cause}. Copy it again, or save it "
            "again from the program that made it."
        ) from error
