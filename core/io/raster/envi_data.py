"""Reading a plain ENVI file's bytes as they lie.

rasterio spends over a millisecond on each read of 200 bands, with Python's lock held, and a sample
of a scene takes hundreds of reads. On 224 bands, the strips for a scene's statistics take 0.29 to
0.46 s through GDAL 3.12, and 0.02 to 0.13 s here. One pass over a BIL file takes a quarter as long.
"""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np
from rasterio.enums import Interleaving
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ...data.arrays import Indices
from .layout import MB
from .opening import absolute_name, header_of

BANDS, ROWS, COLUMNS = range(3)
ORDERS = {
    Interleaving.band: (BANDS, ROWS, COLUMNS),
    Interleaving.line: (ROWS, BANDS, COLUMNS),
    Interleaving.pixel: (ROWS, COLUMNS, BANDS),
}
UNUSUAL = {"file_compression", "major_frame_offsets", "minor_frame_offsets"}
MOST_WASTE = MB  # read beside a narrow window


@dataclass(frozen=True)
class EnviData:
    """The array in an ENVI file.

    Args:
        offset: The byte at which it starts.
        shape: Its bands, rows and columns.
        order: The order of those three axes in the file.
    """

    path: str
    offset: int
    dtype: np.dtype
    shape: tuple[int, int, int]
    order: tuple[int, int, int]

    @classmethod
    def of(cls, dataset: DatasetReader) -> EnviData | None:
        """Describe the file of a `dataset`, if it is plain and GDAL reads its header as we do."""
        if dataset.driver != "ENVI" or not os.path.isfile(dataset.name):
            return None
        header, order = header_of(dataset), ORDERS.get(dataset.interleaving)
        if not (header and order) or UNUSUAL & header.fields.keys():
            return None
        try:
            offset, dtype, shape = header.integer("header_offset", 0), header.dtype, header.shape
        except ValueError:
            return None
        is_agreed = (dtype.name, shape) == (dataset.dtypes[0], (dataset.count, *dataset.shape))
        return cls(absolute_name(dataset.name), offset, dtype, shape, order) if is_agreed else None

    def read(self, window: Window, numbers: Indices) -> np.ndarray | None:
        """Return some bands of a window, as (bands, rows, columns).

        Where the file is in the order of pixels, all bands come. The answer is `None` where GDAL
        reads less, or where it should say what is wrong.
        """
        (top, bottom), (left, right) = window.toranges()
        spans = numbers - 1, np.arange(top, bottom), np.arange(left, right)
        outer, middle = (spans[axis] for axis in self.order[:2])
        middles, inners = (self.shape[axis] for axis in self.order[1:])
        first, size = int(middle.min()), self.dtype.itemsize
        lines = np.empty((len(outer), middle.max() + 1 - first, inners), self.dtype)
        used = size * len(numbers) * window.height * window.width
        if self.order[-1] != BANDS and lines.nbytes - used > max(MOST_WASTE, used):
            return None
        try:
            with open(self.path, "rb", buffering=0) as file:
                for at, part in zip(outer.tolist(), lines):
                    file.seek(self.offset + (at * middles + first) * inners * size)
                    if file.readinto(part.view(np.uint8)) != part.nbytes:
                        return None
        except OSError:
            return None
        values = lines.astype(self.dtype.name, copy=False).transpose(np.argsort(self.order))
        if self.order[1] == BANDS and not np.array_equal(middle, first + np.arange(len(values))):
            values = values[middle - first]
        return values if self.order[-1] == BANDS else values[..., left:right]
