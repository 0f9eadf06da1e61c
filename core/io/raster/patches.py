"""Patches of a raster, which are windows with flags on the wanted pixels, and how they are read."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable

import numpy as np
from rasterio.windows import Window, union

from ...data.arrays import Flags, Floats, Indices
from ...progress import check_cancelled, step
from .layout import LARGEST_WINDOW_BYTES, MB, Layout, within
from .scene import Scene
from .threads import in_threads

COSTLY_BLOCK = 4 * MB

Patch = tuple[Window, Flags]


def has_costly_blocks(scene: Scene) -> bool:
    """Return whether a sample of a `scene` should keep to a few of its blocks."""
    return scene.block_bytes >= COSTLY_BLOCK or scene.cube.layout.is_remote


def trim(window: Window, wanted: Flags) -> Patch:
    """Cut a `window` down to the bounds of its `wanted` pixels, of which it must have some."""
    rows, columns = (np.flatnonzero(wanted.any(axis=axis)).tolist() for axis in (1, 0))
    width, height = columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1
    part = Window(window.col_off + columns[0], window.row_off + rows[0], width, height)
    return part, wanted[within(part, window)]


def known_empty(scene: Scene) -> Callable[[Window], bool]:
    """Return what tells whether a `scene`'s file shows, unread, that a window is all nodata."""
    verdicts: dict[bytes, bool] = {}

    def is_empty(window: Window) -> bool:
        if (fill := scene.cube.known_fill(window, scene.bands)) is None:
            return False
        if (key := fill.tobytes()) not in verdicts:
            verdicts[key] = bool(np.isnan(scene.decode(fill[None], np.zeros(1, bool))[0]).all())
        return verdicts[key]

    return is_empty


def may_have_data(scene: Scene, window: Window) -> Flags:
    """Flag the pixels in a `window` of a `scene`, less most that are nodata in every band.

    Those are found far faster than by decoding: they are hidden, or repeat a corner that is nodata.
    """
    stored, hidden = scene.cube.read_stored(window, scene.bands)
    corners = stored[[0, window.width - 1, -window.width, -1]]
    is_blank = np.isnan(scene.decode(corners, np.zeros(len(corners), bool))[0]).all(axis=1)
    if is_blank.any():
        is_same = stored == corners[is_blank.argmax()]
        if stored.dtype.kind == "f":
            is_same |= np.isnan(stored)
        hidden = hidden | is_same.all(axis=1)
    return ~hidden.reshape(window.height, window.width)


def with_rim(patch: Patch, margin: int, scene: Scene, is_one_of_many: bool) -> Patch:
    """Widen a `patch` of a `scene` by a margin.

    If it `is_one_of_many`, that is not done at the price of decoding more costly blocks.
    """
    (window, wanted), layout = patch, scene.cube.layout
    blocks = (
        (layout.rows, layout.columns) if is_one_of_many and has_costly_blocks(scene) else (0, 0)
    )
    rims = []
    sizes = scene.grid.height, scene.grid.width
    for (start, stop), size, block in zip(window.toranges(), sizes, blocks):
        before, after = (start % block, -stop % block) if block else (margin, margin)
        rims.append((min(margin, start, before), min(margin, size - stop, after)))
    wanted = np.pad(wanted, rims)
    return Window(
        window.col_off - rims[1][0], window.row_off - rims[0][0], *wanted.shape[::-1]
    ), wanted


def read_windows(scene: Scene, windows: list[Window]) -> list[Floats]:
    """Read `windows` of a `scene`. Those that start in one block share its decoding."""
    layout, groups = scene.cube.layout, defaultdict(list)
    if len(windows) < 2 or not COSTLY_BLOCK <= scene.block_bytes <= LARGEST_WINDOW_BYTES:
        found = {}
        for one in sorted(windows, key=lambda one: _block_of(one, layout)):
            check_cancelled()
            found[one] = scene.read(one)
        return [found[one] for one in windows]
    for one in windows:
        groups[_block_of(one, layout)].append(one)

    def at_once(own: Scene, group: list[Window]) -> dict[Window, Floats]:
        whole = union(*group)
        stored, hidden = own.cube.read_stored(whole, own.bands)
        rows = {one: _rows_within(one, whole) for one in group}
        return {one: own.decode(stored[at], hidden[at])[0] for one, at in rows.items()}

    with step(0):
        each = ChainMap(*in_threads(scene, at_once, groups.values(), len(groups)))
    return [each[one].reshape(one.height, one.width, -1) for one in windows]


def _block_of(window: Window, layout: Layout) -> tuple[int, int]:
    return window.row_off // layout.rows, window.col_off // layout.columns


def _rows_within(part: Window, whole: Window) -> Indices:
    """Return where a window's pixels come among those of one that holds it."""
    rows = np.arange(part.height) + part.row_off - whole.row_off
    columns = np.arange(part.width) + part.col_off - whole.col_off
    return (rows[:, None] * whole.width + columns).ravel()
