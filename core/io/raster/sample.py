"""Scattered pixels of a raster, and the one way to read them.

Whoever chooses pixels asks for them as patches. Only the wanted pixels and their rim are decoded.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from rasterio.windows import Window, union
from scipy.ndimage import maximum_filter

from ...data.arrays import Flags, Floats, Indices
from ...data.patches import Patches, Rim, cells_at
from ...progress import check_cancelled, step
from .encoding import StoredPixels, has_data
from .layout import COSTLY_BLOCK, LARGEST_WINDOW_BYTES, padded, within
from .scene import Scene
from .threads import in_threads

# Squares are read together if they share a rectangle of so many rows and columns. It is flat, since
# samples come in strips and most files are stored in rows.
NEIGHBOURHOOD = 8, 128


@dataclass(frozen=True, eq=False)
class Patch:
    """A window, and flags on the pixels that are wanted of it."""

    window: Window
    wanted: Flags

    @classmethod
    def holding(cls, rows: Indices, columns: Indices) -> Patch:
        """Return the smallest patch of some pixels, of which there must be at least one."""
        top, left = int(rows.min()), int(columns.min())
        window = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
        wanted = np.zeros((window.height, window.width), bool)
        wanted[rows - top, columns - left] = True
        return cls(window, wanted)

    def trimmed(self) -> Patch:
        """Cut it down to the bounds of its wanted pixels, of which it must have some."""
        rows = np.flatnonzero(self.wanted.any(axis=1)).tolist()
        columns = np.flatnonzero(self.wanted.any(axis=0)).tolist()
        left, top = self.window.col_off + columns[0], self.window.row_off + rows[0]
        part = Window(left, top, columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0])
        return Patch(part, self.wanted[within(part, self.window)])

    def widened(self, margin: int, whole: Window) -> Patch:
        """Add a margin of unwanted pixels, as far as the whole raster reaches."""
        if not margin:
            return self
        window = padded(self.window, margin).intersection(whole)
        wanted = np.zeros((window.height, window.width), bool)
        wanted[within(self.window, window)] = self.wanted
        return Patch(window, wanted)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some valid pixels of a region.

    Args:
        places: Where each lies, as its row times the raster's `width`, plus its column.
        is_clipped: Whether the region runs onto nodata or off the raster.
        is_partial: Whether it has more valid pixels than these.
        rim: The pixels round them, if a margin was asked for.
    """

    pixels: Floats
    places: Indices
    is_clipped: bool
    is_partial: bool
    rim: Rim
    width: int

    @classmethod
    def empty(cls, scene: Scene, margin: int = 0) -> Sample:
        pixels = np.empty((0, scene.band_count))
        rim = Rim.none(scene.band_count, margin)
        return cls(pixels, np.empty(0, np.intp), False, False, rim, scene.grid.width)

    @classmethod
    def join(cls, parts: list[Sample]) -> Sample:
        """Put samples together. The list is emptied, which frees them before any next copy."""
        rim, width = parts[0].rim, parts[0].width
        places = np.concatenate([part.places for part in parts])
        if rim.margin:
            rim = Rim.around(cells_at(*np.divmod(places, width)), [part.rim for part in parts])
        pixels = np.concatenate([part.pixels for part in parts])
        is_clipped = any(part.is_clipped for part in parts)
        is_partial = any(part.is_partial for part in parts)
        parts.clear()
        return cls(pixels, places, is_clipped, is_partial, rim, width)

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.pixels, cells_at(*np.divmod(self.places, self.width)), self.rim)

    @cached_property
    def around(self) -> Floats:
        """The mean of each pixel's neighbours, in a sample that has a margin."""
        return self.patches.neighbour_means(slice(None))

    def select(self, kept: Indices | Flags) -> Sample:
        """Keep some of the pixels. The others stay in the rim if they border on those."""
        rim = self.patches.rim_of(kept)
        return replace(self, pixels=self.pixels[kept], places=self.places[kept], rim=rim)


def read_patches(
    scene: Scene, patches: list[Patch], margin: int = 0, with_gaps: bool = False
) -> list[Sample]:
    """Return the valid pixels that each patch wants, in reading order.

    Args:
        margin: How far round each pixel its neighbours are kept, wanted or not.
        with_gaps: Whether a pixel that lacks only some bands is valid.
    """
    layout = scene.layout
    is_costly = COSTLY_BLOCK <= scene.block_bytes <= LARGEST_WINDOW_BYTES
    # The cache lets patches share the unpacking of a block. Without it, they must share one read.
    shares_reads = is_costly and not layout.is_kept
    by_block = defaultdict(list)
    for at, patch in enumerate(patches):
        block = patch.window.row_off // layout.rows, patch.window.col_off // layout.columns
        by_block[block].append(at)
    groups = [by_block[block] for block in sorted(by_block)]

    def read_group(scene: Scene, group: list[int]) -> list[Sample]:
        wide = [patches[at].widened(margin, scene.grid.window) for at in group]
        if shares_reads:
            window = union(*(patch.window for patch in wide))
            stored = scene.load(window)
        samples = []
        for patch in wide:
            check_cancelled()
            if not shares_reads:
                window, stored = patch.window, scene.load(patch.window)
            samples.append(_sample(scene, stored, window, patch, margin, with_gaps))
        return samples

    if (is_costly or layout.is_kept) and len(groups) > 1:
        with step(0):
            results = list(in_threads(scene, read_group, groups, len(groups)))
    else:
        results = [read_group(scene, group) for group in groups]
    found: dict[int, Sample] = {}
    for group, samples in zip(groups, results):
        found.update(zip(group, samples))
    return [found[at] for at in range(len(patches))]


def _sample(
    scene: Scene, stored: StoredPixels, window: Window, patch: Patch, margin: int, with_gaps: bool
) -> Sample:
    """Decode a patch and its rim, out of the stored pixels of a window that holds them."""
    needed = maximum_filter(patch.wanted, 2 * margin + 1) if margin else patch.wanted
    rows, columns = np.nonzero(needed)
    if not len(rows):
        return Sample.empty(scene, margin)
    is_wanted = patch.wanted[rows, columns]
    rows, columns = rows + patch.window.row_off, columns + patch.window.col_off
    positions = (rows - window.row_off) * window.width + columns - window.col_off
    values, is_complete = scene.decode(stored.take(positions))
    is_valid = has_data(values) if with_gaps else is_complete
    is_own, is_rim = is_valid & is_wanted, is_valid & ~is_wanted
    return Sample(
        values if is_own.all() else values[is_own],
        (rows * scene.grid.width + columns)[is_own],
        is_clipped=bool((is_wanted & ~is_valid).any()),
        is_partial=False,
        rim=Rim(margin, values[is_rim], cells_at(rows[is_rim], columns[is_rim])),
        width=scene.grid.width,
    )


def read_squares(scene: Scene, rows: Indices, columns: Indices, reach: int) -> Floats:
    """Return the square round each of some pixels, as (pixels, side x side, bands).

    What is nodata or off the raster is NaN. Pixels that lie close together are read together.
    """
    side = 2 * reach + 1
    downs, acrosses = np.divmod(np.arange(side * side), side)
    squares = np.empty((len(rows), side * side, scene.band_count))
    with scene.caching():
        for group in group_by(cells_at(rows // NEIGHBOURHOOD[0], columns // NEIGHBOURHOOD[1])):
            check_cancelled()
            window = Patch.holding(rows[group], columns[group]).window
            image = scene.read_image(padded(window, reach))
            tops, lefts = rows[group, None] - window.row_off, columns[group, None] - window.col_off
            squares[group] = image[tops + downs, lefts + acrosses]
    return squares


def group_by(keys: Indices) -> list[Indices]:
    """Return the positions of each distinct key, from the lowest key on."""
    order = np.argsort(keys, kind="stable")
    starts = np.unique(keys[order], return_index=True)[1]
    return np.split(order, starts)[1:]
