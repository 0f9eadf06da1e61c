"""The blocks of a GeoTIFF that repeat one pixel, found without unpacking each of them.

A sparse file leaves such a block out. A compressed one packs each into the same few bytes, so one
of them is unpacked, and the others are known by those bytes.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Hashable
from itertools import product

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from .layout import LARGEST_WINDOW_BYTES, Layout

SHRINKAGE = 16  # every compression makes a plain block at least so many times smaller
MOST_KINDS = 1024


class PlainBlocks:
    """What is known so far of the blocks of one file."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._pixels: dict[Hashable, bytes | None] = {}  # by what a block is stored as

    def fill(self, dataset: DatasetReader, window: Window, numbers: list[int]) -> np.ndarray | None:
        """Return the one pixel that fills a window in some bands, or `None` if there is none."""
        if self._layout.block_bytes(len(numbers)) > LARGEST_WINDOW_BYTES:
            return None
        rows, columns = dataset.block_shapes[0]
        (top, bottom), (left, right) = window.toranges()
        blocks = product(
            range(top // rows, -(-bottom // rows)), range(left // columns, -(-right // columns))
        )
        pixels = set()
        for row, column in blocks:
            pixels.add(self._pixel(dataset, row, column, numbers))
            if None in pixels or len(pixels) > 1:
                return None
        return np.frombuffer(pixels.pop() or b"", dataset.dtypes[0])

    def _pixel(
        self, dataset: DatasetReader, row: int, column: int, numbers: list[int]
    ) -> bytes | None:
        packed = []
        stored_apart = numbers[:1] if self._layout.by_pixel else numbers
        for number in stored_apart:
            digest = self._packed(dataset, f"{column}_{row}", number)
            if digest is None:
                return None
            packed.append(digest)
        block = dataset.block_window(1, row, column)
        key = block.height, block.width, *numbers, *packed
        if key not in self._pixels and len(self._pixels) < MOST_KINDS:
            values = dataset.read(numbers, window=block).reshape(len(numbers), -1)
            bits = values.view(f"u{values.itemsize}")
            self._pixels[key] = values[:, 0].tobytes() if (bits == bits[:, :1]).all() else None
        return self._pixels.get(key)

    def _packed(self, dataset: DatasetReader, block: str, number: int) -> bytes | None:
        """Return a digest of a block's bytes, or `None` if they are too many or out of reach."""
        layout = self._layout
        size = int(dataset.get_tag_item(f"BLOCK_SIZE_{block}", "TIFF", number) or 0)
        if not size:
            # GDAL shows one tall strip of bytes as rows, of which it also lists none.
            return None if layout.rows == layout.item_bytes == 1 else b""
        if size * SHRINKAGE > layout.block_bytes(1) or not os.path.isfile(dataset.name):
            return None
        with open(dataset.name, "rb", buffering=0) as file:
            file.seek(int(dataset.get_tag_item(f"BLOCK_OFFSET_{block}", "TIFF", number)))
            return hashlib.sha256(file.read(size)).digest()
