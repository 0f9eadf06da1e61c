"""Blocks that were costly to unpack or to fetch, kept so that none is got twice.

A sample reads a little of many blocks, and the map then reads them all. The blocks wait in
temporary files, which keeps memory flat.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, RLock
from uuid import uuid4
from weakref import finalize

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import Bands
from ..scratch import temporary_folder
from .cube import Cube, View, positions_of
from .encoding import Encoding, StoredPixels
from .layout import MB, Layout, within

SMALL_PIXELS = 2**18  # a raster with no more may be read whole twice, for exact statistics


@dataclass(eq=False)
class _Block:
    """A block's file, which holds its numbers band after band, and how to decode them."""

    window: Window
    file: Path
    size: int = 0
    dtype: np.dtype | None = None
    hidden: Flags | None = None
    encoding: Encoding | None = None  # until the file is whole
    writing: Lock = field(default_factory=Lock)

    def save(self, stored: StoredPixels) -> None:
        np.ascontiguousarray(stored.numbers.T).tofile(self.file)
        if stored.hidden.any():
            self.hidden = stored.hidden.reshape(self.window.height, self.window.width)
        self.dtype, self.encoding = stored.numbers.dtype, stored.encoding

    def load(self, part: Window, bands: Bands, kept: Bands) -> StoredPixels | None:
        """Return some of the kept bands in a part of the block, if its file is there."""
        if self.encoding is None or self.dtype is None:
            return None
        shape = len(kept), self.window.height, self.window.width
        try:
            with self.file.open("rb") as file:
                numbers = np.asarray(np.memmap(file, self.dtype, "r", shape=shape))
        except OSError:  # it has just made room for another
            return None
        rows, columns = within(part, self.window)
        numbers, encoding = numbers[:, rows, columns], self.encoding
        if not np.array_equal(bands.numbers, kept.numbers):
            positions = positions_of(bands, kept)
            numbers, encoding = numbers[positions], encoding.select(positions)
        if self.hidden is None:
            hidden = np.zeros(part.height * part.width, bool)
        else:
            hidden = self.hidden[rows, columns].flatten()
        return StoredPixels(numbers.reshape(len(bands), -1).T, hidden, encoding)


class BlockCache:
    """The blocks of any number of rasters that were used last, up to a `capacity` in bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._blocks: OrderedDict[tuple[Hashable, Window], _Block] = OrderedDict()
        self._folders: dict[Hashable, tuple[Path, ExitStack]] = {}
        self._lock = RLock()  # the garbage collector may call `forget` at any time

    def find(self, owner: Hashable, window: Window) -> _Block | None:
        """Return a raster's block, if it is kept."""
        with self._lock:
            block = self._blocks.get((owner, window))
            if block:
                self._blocks.move_to_end((owner, window))
            return block

    def keep(self, owner: Hashable, window: Window, read: Callable[[], StoredPixels]) -> None:
        """Read and save a raster's block, unless it is kept. Threads wait for one another."""
        with self._lock:
            block = self.find(owner, window)
            if block is None:
                try:
                    file = self._folder(owner) / f"{uuid4().hex}.block"
                except OSError:  # with nowhere to write, reading is only slower
                    return
                block = self._blocks[owner, window] = _Block(window, file)
        with block.writing:
            if block.size:
                return
            stored = read()
            self._make_room(block, stored.numbers.nbytes)
            with suppress(OSError):  # so too with a full disk
                block.save(stored)

    def forget(self, owner: Hashable) -> None:
        """Remove all the blocks of a raster."""
        with self._lock:
            for key in list(self._blocks):
                if key[0] == owner:
                    self._drop(key)
            if owner in self._folders:
                _, remover = self._folders.pop(owner)
                remover.close()

    def _folder(self, owner: Hashable) -> Path:
        if owner not in self._folders:
            remover = ExitStack()
            self._folders[owner] = remover.enter_context(temporary_folder()), remover
        return self._folders[owner][0]

    def _make_room(self, block: _Block, size: int) -> None:
        with self._lock:
            if self._size + size > self._capacity:
                for key, oldest in list(self._blocks.items()):
                    if oldest.encoding and self._size + size > self._capacity:
                        self._drop(key)
            block.size = size
            self._size += size

    def _drop(self, key: tuple[Hashable, Window]) -> None:
        if block := self._blocks.pop(key, None):
            self._size -= block.size
            with suppress(
                OSError
            ):  # Windows keeps a file that is being read, until its folder goes
                block.file.unlink()


SHARED_CACHE = BlockCache(1024 * MB)


class CachedCube(View):
    """A cube that keeps each block of which only a part is read, since the rest may be next.

    Args:
        keeps_all: Whether to keep the blocks that are read whole, too.
        owner: Whose blocks they are, if they are to outlast this cube. The owner must have the
            cache forget them.
    """

    def __init__(
        self,
        cube: Cube,
        keeps_all: bool = False,
        owner: Hashable = None,
        cache: BlockCache = SHARED_CACHE,
    ) -> None:
        super().__init__(cube)
        self._keeps_all, self._cache = keeps_all, cache
        self._layout = replace(cube.layout, is_kept=True)
        own = uuid4()
        self._owner = owner or own
        self._forget = finalize(self, cache.forget, own)

    def __reduce__(self) -> tuple[type, tuple[Cube]]:
        """A Dask worker reads each window once, so it gets the cube without the cache."""
        return View, (self.cube,)

    def close(self) -> None:
        self._forget()
        super().close()

    @property
    def layout(self) -> Layout:
        return self._layout

    def read(self, window: Window) -> tuple[Floats, Flags]:
        return self._stored(window, self.bands).as_window(window)

    def read_stored(self, window: Window, bands: Bands) -> StoredPixels:
        return self._stored(window, bands)

    def known_fill(self, window: Window, bands: Bands) -> StoredPixels | None:
        return self.cube.known_fill(window, bands)

    def states_units(self, bands: Bands) -> bool:
        return self.cube.states_units(bands)

    def identity(self) -> object:
        return self.cube.identity()

    def _stored(self, window: Window, bands: Bands) -> StoredPixels:
        if not np.isin(bands.numbers, self.bands.numbers).all():
            return self.cube.read_stored(window, bands)
        blocks = self.layout.blocks_under(window, self.grid.window)
        parts = [block.intersection(window) for block in blocks]
        pieces = [self._piece(block, part, bands) for block, part in zip(blocks, parts)]
        if not any(pieces):
            return self.cube.read_stored(window, bands)
        whole = [piece or self.cube.read_stored(part, bands) for piece, part in zip(pieces, parts)]
        return whole[0] if len(whole) == 1 else _joined(whole, parts, window)

    def _piece(self, block: Window, part: Window, bands: Bands) -> StoredPixels | None:
        """Return a part of a block from the cache, or `None` if the block is not to be kept."""
        if self._keeps_all or part != block:
            self._cache.keep(self._owner, block, lambda: self.cube.read_stored(block, self.bands))
        kept = self._cache.find(self._owner, block)
        return kept.load(part, bands, self.bands) if kept else None


def with_cache(cube: Cube) -> Cube:
    """Put the cache in front of a file, if its blocks are costly enough for that to pay."""
    if not cube.layout.is_worth_caching(len(cube.bands)):
        return cube
    return CachedCube(cube, keeps_all=cube.grid.width * cube.grid.height <= SMALL_PIXELS)


def _joined(pieces: list[StoredPixels], parts: list[Window], window: Window) -> StoredPixels:
    """Put the pieces that tile a window together."""
    count, shape = pieces[0].numbers.shape[1], (window.height, window.width)
    dtype = np.result_type(*{piece.numbers.dtype for piece in pieces})
    numbers, hidden = np.empty((count, *shape), dtype), np.empty(shape, bool)
    for piece, part in zip(pieces, parts):
        rows, columns = within(part, window)
        numbers[:, rows, columns] = piece.numbers.T.reshape(count, part.height, part.width)
        hidden[rows, columns] = piece.hidden.reshape(part.height, part.width)
    # A piece that is wholly hidden may never have been read, and then has no true encoding.
    shown = next((piece for piece in pieces if not piece.hidden.all()), pieces[0])
    return StoredPixels(numbers.reshape(count, -1).T, hidden.ravel(), shown.encoding)
