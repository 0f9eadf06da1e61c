"""Blocks that were costly to get, kept in temporary files, so that none is got twice.

A sample reads a little of many blocks, and the map then reads them all. Files keep memory flat.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from threading import Lock, RLock

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags
from ...data.bands import Bands
from ..scratch import temporary_folder
from .layout import LARGEST_WINDOW_BYTES, MB, Layout, within

Stored = tuple[np.ndarray, Flags]
Read = Callable[[Window, Bands], Stored]
MAX_BYTES, LEAST_BLOCK = 1024 * MB, MB // 4
HEADER_BYTES = 128  # of a NumPy file
SMALL_PIXELS = 2**18  # a raster with no more may be read whole twice, for exact statistics


class _Allowance:
    """The bytes that the spools of a process hold between them, however many rasters are open."""

    def __init__(self) -> None:
        self._lock, self._used = RLock(), 0  # the garbage collector may close a spool

    def has_room(self, size: int) -> bool:
        return self._used + size <= MAX_BYTES

    def take(self, size: int) -> bool:
        with self._lock:
            is_granted = self.has_room(size)
            if is_granted:
                self._used += size
            return is_granted

    def give_back(self, size: int) -> None:
        with self._lock:
            self._used -= size


_allowance = _Allowance()


class Spool:
    """Keeps the `bands` of the blocks of a `layout` and a `whole` raster that are read in part."""

    def __init__(self, layout: Layout, whole: Window, bands: Bands) -> None:
        self._layout, self._whole, self._bands = layout, whole, bands
        self._kept: dict[Window, tuple[Path, Flags]] = {}
        self._lock, self._locks = Lock(), defaultdict[Window, Lock](Lock)
        self._is_full, self._stack = False, ExitStack()
        self._folder: Path | None = None

    @classmethod
    def for_raster(cls, layout: Layout, whole: Window, bands: Bands) -> Spool | None:
        """Return a spool for a `layout`, a `whole` raster and its `bands`, if one would pay."""
        size = layout.block_bytes(len(bands))
        is_costly = layout.is_remote or (layout.is_packed and size >= LEAST_BLOCK)
        return cls(layout, whole, bands) if is_costly and 0 < size <= LARGEST_WINDOW_BYTES else None

    def close(self) -> None:
        """Remove the files."""
        self._kept, self._is_full = {}, True
        self._stack.close()

    def read(self, window: Window, bands: Bands, read: Read) -> Stored:
        """Return what a function would `read` of some `bands` of a `window`."""
        blocks = self._blocks(window)
        is_small = self._whole.width * self._whole.height <= SMALL_PIXELS
        wanted = [one for one in blocks if is_small or one.intersection(window) != one]
        if not np.isin(bands.numbers, self._bands.numbers).all():
            return read(window, bands)
        for block in wanted:
            self._keep(block, read)
        if not any(one in self._kept for one in blocks):
            return read(window, bands)
        parts = {one.intersection(window): one for one in blocks}
        pieces = {
            part: self._part(one, part, bands) if one in self._kept else read(part, bands)
            for part, one in parts.items()
        }
        if len(pieces) == 1:
            return pieces[window]
        shape = window.height, window.width
        kind = np.result_type(*(stored for stored, _ in pieces.values()))
        values, hidden = np.empty((len(bands), *shape), kind), np.empty(shape, bool)
        for part, (stored, flags) in pieces.items():
            rows, columns = within(part, window)
            values[:, rows, columns] = stored.T.reshape(-1, part.height, part.width)
            hidden[rows, columns] = flags.reshape(part.height, part.width)
        return values.reshape(len(bands), -1).T, hidden.ravel()

    def _blocks(self, window: Window) -> list[Window]:
        (top, bottom), (left, right) = window.toranges()
        rows, columns = self._layout.rows, self._layout.columns
        return [
            Window(x, y, columns, rows).intersection(self._whole)
            for y in range(top - top % rows, bottom, rows)
            for x in range(left - left % columns, right, columns)
        ]

    def _keep(self, block: Window, read: Read) -> None:
        with self._lock:
            own = self._locks[block]
        with own:
            size = block.width * block.height * len(self._bands) * self._layout.item_bytes
            if block in self._kept or self._is_full or not _allowance.has_room(size):
                return
            stored, hidden = read(block, self._bands)
            try:
                self._save(block, stored, hidden)
            except OSError:  # with no room on the disk, it is only slower
                self._is_full = True

    def _save(self, block: Window, stored: np.ndarray, hidden: Flags) -> None:
        size = stored.nbytes + HEADER_BYTES
        with self._lock:
            if not _allowance.take(size):
                self._is_full = True
                return
            self._stack.callback(_allowance.give_back, size)
            self._folder = self._folder or self._stack.enter_context(temporary_folder())
        file = self._folder / f"{block.row_off}-{block.col_off}.npy"
        np.save(file, stored.T.reshape(-1, block.height, block.width))
        self._kept[block] = file, hidden.reshape(block.height, block.width)

    def _part(self, block: Window, part: Window, bands: Bands) -> Stored:
        (file, hidden), (rows, columns) = self._kept[block], within(part, block)
        values = np.asarray(np.load(file, mmap_mode="r"))[:, rows, columns]
        if not np.array_equal(self._bands.numbers, bands.numbers):
            values = values[np.searchsorted(self._bands.numbers, bands.numbers)]
        return values.reshape(len(bands), -1).T, hidden[rows, columns].flatten()
