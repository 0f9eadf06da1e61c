"""Pixels that stay in memory from one job to the next, while their file does not stay open."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from threading import Lock
from weakref import finalize

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import Bands
from .cube import Cube
from .encoding import Encoding
from .layout import Layout
from .spool import Spool, Stored


class Store:
    """The windows that were read last, up to a `capacity` in bytes. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._lock, self.size = capacity, Lock(), 0
        self._windows: OrderedDict[Hashable, Stored] = OrderedDict()
        self._spool: Spool | None = None

    def spool(self, cube: Cube) -> Spool | None:
        """Return the files that keep a `cube`'s costly blocks for as long as the store lives."""
        with self._lock:
            if self._spool is None:
                self._spool = Spool.for_raster(cube.layout, cube.grid.window, cube.bands)
                if self._spool:
                    finalize(self, self._spool.close)
            return self._spool

    def get(self, key: Hashable) -> Stored | None:
        """Return the window that is kept under a `key`, if any."""
        with self._lock:
            if key in self._windows:
                self._windows.move_to_end(key)
            return self._windows.get(key)

    def put(self, key: Hashable, stored: Stored) -> None:
        """Keep a `stored` window under a `key`, in place of those that were used longest ago."""
        with self._lock:
            if key not in self._windows:
                self._windows[key] = stored
                self.size += sum(part.nbytes for part in stored)
            while self.size > self._capacity:
                self.size -= sum(part.nbytes for part in self._windows.popitem(last=False)[1])


class KeptCube(Cube):
    """A `cube` that looks in a `store` before it reads a window."""

    def __init__(self, cube: Cube, store: Store) -> None:
        self._cube, self._store = cube, store
        self.grid, self.bands, self.name = cube.grid, cube.bands, cube.name
        self.files, self.notes, self.band_names = cube.files, cube.notes, cube.band_names
        self.short_bands = cube.short_bands

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Read a `window` as the cube does."""
        return self._cube.read(window)

    @property
    def layout(self) -> Layout:
        """The cube's own."""
        return self._cube.layout

    def read_stored(self, window: Window, bands: Bands) -> Stored:
        """Return some `bands` of a `window`, from the store if they are there."""
        key = window.flatten(), bands.numbers.tobytes()
        if (stored := self._store.get(key)) is None:
            if spool := self._store.spool(self._cube):
                values, hidden = spool.read(window, bands, self._cube.read_stored)
                stored = values.copy(order="K"), hidden  # a view would hold its file open
            else:
                stored = self._cube.read_stored(window, bands)
            self._store.put(key, stored)
        return stored[0].copy(order="K"), stored[1].copy()  # decoding may work in place

    def known_fill(self, window: Window, bands: Bands) -> np.ndarray | None:
        """Return what the cube knows of some `bands` of a `window`."""
        return self._cube.known_fill(window, bands)

    def encoding(self, bands: Bands) -> Encoding:
        """Return the cube's own for some `bands`."""
        return self._cube.encoding(bands)

    @contextmanager
    def for_thread(self) -> Iterator[KeptCube]:
        """Yield a copy that shares the store."""
        with self._cube.for_thread() as cube:
            yield KeptCube(cube, self._store)
