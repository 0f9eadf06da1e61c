"""Samples of a raster's pixels.

A region is read whole, or if it is too large, as small patches on a fixed grid, in a bounded number
of reads. The sample does not depend on the file's layout, unless its blocks are very large.
Where most patches come back empty, the region is swept once instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from rasterio.windows import Window
from scipy.ndimage import maximum_filter

from ...data.arrays import Flags, Floats, Indices
from ...data.patches import Patches, Rim, cells_at
from ...progress import advance, check_cancelled
from .encoding import is_complete
from .layout import MB
from .patches import (
    COSTLY_BLOCK,
    Patch,
    has_costly_blocks,
    known_empty,
    may_have_data,
    read_windows,
    trim,
    with_rim,
)
from .regions import Region
from .scene import Scene

PATCHES_AT_ONCE, PATCHES_IN_MEMORY = 256, 2**18
ONE_READ_PIXELS = 128 * 128
FEWEST_BLOCKS = 8
SPARSE_SHARE = 0.25  # of the pixels in the patches, under which one pass may be the faster
READ_BYTES = MB // 4  # that a pass gets through in the time that a patch takes to start
FETCHED = 16 * MB  # of a remote raster's blocks, for a sample
STRIP = 256  # pixels
# A thin sample is drawn in squares of this side, since a lone pixel has a rim of eight.
CLUMP = 4


@dataclass(frozen=True)
class Pattern:
    """The `rows` and `columns` of a patch, and the bytes of costly blocks `decoded` at a time."""

    rows: int
    columns: int
    decoded: int


SQUARES = Pattern(8, 32, 768 * MB)  # learning needs each pixel's neighbours
LINES = Pattern(1, 128, 768 * MB)  # cheaper to read, since most files are stored in rows
PREVIEW = Pattern(1, 128, 256 * MB)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some `pixels` of a region, and their `places` (row x width + column).

    The region `is_clipped` if it runs onto nodata or off the raster, and `is_partial` if too large.
    The `rim` holds the pixels round them, if a margin was asked for, on a raster of this `width`.
    """

    pixels: Floats
    places: Indices
    is_clipped: bool
    is_partial: bool
    rim: Rim
    width: int

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.pixels, cells_at(*np.divmod(self.places, self.width)), self.rim)

    @cached_property
    def around(self) -> Floats:
        """The mean of each pixel's neighbours, in a sample that has a margin."""
        return self.patches.neighbour_means(slice(None))

    def select(self, kept: Indices | Flags) -> Sample:
        rim = self.patches.rim_of(kept)
        return replace(self, pixels=self.pixels[kept], places=self.places[kept], rim=rim)

    @classmethod
    def join(cls, parts: list[Sample]) -> Sample:
        """Put samples together. The list is emptied, which frees them before any next copy."""
        first, places = parts[0], np.concatenate([part.places for part in parts])
        cells = cells_at(*np.divmod(places, first.width))
        whole = cls(
            np.concatenate([part.pixels for part in parts]),
            places,
            any(part.is_clipped for part in parts),
            any(part.is_partial for part in parts),
            Rim.around(cells, (part.rim for part in parts)) if first.rim.margin else first.rim,
            first.width,
        )
        parts.clear()
        return whole


def sample_pixels(
    scene: Scene,
    limit: int,
    rng: np.random.Generator,
    *,
    inside: Region | None = None,
    outside: Region | None = None,
    with_gaps: bool = False,
    margin: int = 0,
    pattern: Pattern = SQUARES,
) -> Sample:
    """Read the valid pixels of a region, or a sample of them if there are too many.

    Args:
        scene: What is read.
        limit, rng: The most pixels to return, and what draws them.
        inside, outside: The region to keep to, and one to keep out of.
        with_gaps: Whether a pixel that lacks only some bands is valid.
        margin: How far round each pixel its neighbours are kept, in the region or not.
        pattern: The shape of the patches.
    """
    request, extent = _Request(scene, inside, outside, with_gaps, margin), scene.grid.window
    extent = inside.extent(extent) if inside else extent
    patches = map(request.patch, _windows(scene, extent, inside, pattern, rng))
    parts, count, tried = [request.empty_sample()], 0, 0
    while count <= limit and (batch := _enough(patches, limit - count)):
        if _is_sparse(scene, extent, pattern, tried, count, limit):
            return _sweep(request, extent, pattern, limit, rng)
        advance(count / limit)
        tried += len(batch)
        batch = [patch for patch in batch if patch[1].any()]
        samples = request.read(batch, len(batch) > 1)
        count += sum(len(sample.places) for sample in samples)
        parts += samples
    whole = Sample.join(parts)
    if margin and count > 2 * limit:
        places = np.column_stack(np.divmod(whole.places, whole.width))
        order = np.argsort(clump_keys(places, rng), kind="stable")
    else:
        order = rng.permutation(count)
    return _thinned(whole, order[:limit])


def clump_keys(places: Indices, rng: np.random.Generator) -> Floats:
    """Draw a number from 0 to 1 for each row and column, the same throughout a clump."""
    clumps, owners = np.unique(cells_at(*places.T // CLUMP), return_inverse=True)
    return rng.random(len(clumps))[owners]


@dataclass(frozen=True, eq=False)
class _Request:
    """Which pixels are wanted, and what of each, as in `sample_pixels`."""

    scene: Scene
    inside: Region | None
    outside: Region | None
    with_gaps: bool
    margin: int

    def empty_sample(self) -> Sample:
        pixels = self.scene.convert(np.empty((0, len(self.scene.bands))))
        rim = Rim.none(pixels.shape[1], self.margin)
        is_clipped = self.inside is not None and not self.inside.lies_within(self.scene.grid.window)
        return Sample(pixels, np.empty(0, np.intp), is_clipped, False, rim, self.scene.grid.width)

    def patch(self, window: Window) -> Patch:
        check_cancelled()
        shape = window.height, window.width
        wanted = self.inside.covers(window) if self.inside else np.ones(shape, bool)
        if self.outside:
            wanted &= ~self.outside.covers(window)
        return window, wanted

    def read(self, patches: list[Patch], are_many: bool) -> list[Sample]:
        if self.margin:
            patches = [with_rim(patch, self.margin, self.scene, are_many) for patch in patches]
        samples, images = [], read_windows(self.scene, [window for window, _ in patches])
        for (window, wanted), values in zip(patches, images):
            valid = ~np.isnan(values).all(axis=-1) if self.with_gaps else is_complete(values)
            rows, columns = np.nonzero(wanted & valid)
            pixels = values[rows, columns]
            places = (rows + window.row_off) * self.scene.grid.width + columns + window.col_off
            rim = Rim.none(pixels.shape[1])
            if self.margin:
                is_rim = maximum_filter(wanted, 2 * self.margin + 1) & valid & ~wanted
                rows, columns = np.nonzero(is_rim)
                cells = cells_at(rows + window.row_off, columns + window.col_off)
                rim = Rim(self.margin, values[rows, columns], cells)
            is_clipped = bool((wanted & ~valid).any())
            samples.append(Sample(pixels, places, is_clipped, False, rim, self.scene.grid.width))
        return samples


def _thinned(whole: Sample, kept: Indices) -> Sample:
    """Return the pixels that are kept, in reading order."""
    some = whole.select(kept[np.argsort(whole.places[kept])])
    return replace(some, is_partial=len(kept) < len(whole.places))


def _is_sparse(
    scene: Scene, extent: Window, pattern: Pattern, tried: int, count: int, limit: int
) -> bool:
    """Whether the patches that were `tried` gave so few pixels that one pass would cost less."""
    layout, bands = scene.cube.layout, len(scene.bands)
    if tried < PATCHES_AT_ONCE or count > SPARSE_SHARE * tried * pattern.rows * pattern.columns:
        return False
    if has_costly_blocks(scene):  # all the patches of a block are read in any case
        return True
    to_come = tried * (limit - count) / max(count, 1)
    each = READ_BYTES if layout.is_direct else READ_BYTES + scene.block_bytes
    return to_come * each > extent.width * extent.height * layout.pixel_bytes(bands)


def _sweep(
    request: _Request,
    extent: Window,
    pattern: Pattern,
    limit: int,
    rng: np.random.Generator,
) -> Sample:
    """Sample an `extent` in one pass. Each pixel draws a key, and the lowest keys are kept."""
    scene, layout = request.scene, request.scene.cube.layout
    windows = np.array([window.flatten() for window in scene.windows(extent)])
    if request.inside:
        windows = windows[request.inside.meets(windows)]
    turns = _turn(windows[:, 1] // layout.rows, windows[:, 0] // layout.columns)
    enough = _blocks_at_a_time(scene, pattern) if has_costly_blocks(scene) else len(windows)
    parts, keys, bar = [request.empty_sample()], np.empty(0), 1.0
    is_clipped, fruitful, is_known_empty = False, 0, known_empty(scene)
    for done, figures in enumerate(windows[np.argsort(turns, kind="stable")].tolist()):
        advance(done / len(windows))
        is_empty = is_known_empty(window := Window(*figures))
        if is_empty and is_clipped:
            continue
        window, wanted = request.patch(window)
        is_clipped |= is_empty and bool(wanted.any())
        if is_empty or not wanted.any():
            continue
        window, wanted = trim(window, wanted)
        present = wanted & may_have_data(scene, window)
        is_clipped |= bool((wanted & ~present).any())
        drawn = np.ones(present.shape)
        drawn[present] = (
            clump_keys(np.argwhere(present), rng) if request.margin else rng.random(present.sum())
        )
        present &= drawn < bar
        if not present.any():
            continue
        (part,) = request.read([trim(window, present)], True)
        parts.append(part)
        rows, columns = np.divmod(part.places, part.width)
        keys = np.r_[keys, drawn[rows - window.row_off, columns - window.col_off]]
        if len(keys) > 2 * limit:
            lowest = np.argsort(keys, kind="stable")[: limit + 1]  # one more shows it is partial
            keys = keys[lowest]
            parts, bar = [Sample.join(parts).select(lowest)], keys.max()
        fruitful += bool(len(part.places))
        if fruitful >= enough and len(keys) > limit:
            break
    sample = _thinned(Sample.join(parts), np.argsort(keys, kind="stable")[:limit])
    return replace(sample, is_clipped=is_clipped or sample.is_clipped)


def _enough(patches: Iterator[Patch], pixels: int) -> list[Patch]:
    """Take the next patches, until they hold more than so many pixels."""
    batch: list[Patch] = []
    while pixels >= 0 and len(batch) < PATCHES_AT_ONCE and (patch := next(patches, None)):
        batch.append(patch)
        pixels -= int(patch[1].sum())
    return batch


def _windows(
    scene: Scene, extent: Window, region: Region | None, pattern: Pattern, rng: np.random.Generator
) -> Iterator[Window]:
    """Cover the region with one window if it is small, else with patches in random order."""
    if extent.width * extent.height <= ONE_READ_PIXELS:
        if extent.width and extent.height:
            yield extent
        return
    across, down = -(-extent.width // pattern.columns), -(-extent.height // pattern.rows)
    orders = _shuffled(across * down, rng)
    if has_costly_blocks(scene):
        orders = (_by_blocks(order, across, extent, scene, pattern) for order in orders)
    step = PATCHES_AT_ONCE
    for some in (order[at : at + step] for order in orders for at in range(0, len(order), step)):
        check_cancelled()
        rows, columns = np.divmod(some, across)
        tops, lefts = rows * pattern.rows, columns * pattern.columns
        heights = np.minimum(pattern.rows, extent.height - tops)
        widths = np.minimum(pattern.columns, extent.width - lefts)
        patches = np.column_stack([lefts + extent.col_off, tops + extent.row_off, widths, heights])
        if region:
            patches = patches[region.meets(patches)]
        yield from (Window(*patch) for patch in patches.tolist())


def _shuffled(count: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Yield the numbers under `count` in random order, in rounds that each span them all."""
    rounds = -(-count // PATCHES_IN_MEMORY)
    starts = rng.permutation(-(-count // rounds)) * rounds
    shifts = rng.integers(rounds, size=len(starts)) if rounds > 1 else 0
    for turn in range(rounds):
        numbers = starts + (shifts + turn) % rounds
        yield numbers[numbers < count]


def _by_blocks(
    order: Indices, across: int, extent: Window, scene: Scene, pattern: Pattern
) -> Indices:
    """Put first the patches of as many blocks as may be decoded, then those of as many more."""
    rows, columns = np.divmod(order, across)
    rows = (rows * pattern.rows + extent.row_off) // scene.cube.layout.rows
    columns = (columns * pattern.columns + extent.col_off) // scene.cube.layout.columns
    _, ranks = np.unique(_turn(rows, columns), return_inverse=True)
    return order[np.argsort(ranks // _blocks_at_a_time(scene, pattern), kind="stable")]


def _turn(rows: Indices, columns: Indices) -> Floats:
    """Order blocks so that the first few lie evenly apart, and are the same in every sample.

    The factors are those of Roberts's R2 sequence.
    """
    return (0.5 + 0.7548776662466927 * columns + 0.5698402909980532 * rows) % 1


def _blocks_at_a_time(scene: Scene, pattern: Pattern) -> int:
    if scene.cube.layout.is_remote:
        return max(FETCHED // scene.block_bytes, FEWEST_BLOCKS)
    return max(pattern.decoded // scene.block_bytes, FEWEST_BLOCKS)


def spread_strips(scene: Scene, extent: Window, pixels: int) -> list[Window]:
    """Return thin windows that hold about so many `pixels`, evenly over an `extent` of a `scene`.

    Those that follow one another lie in different blocks, so that threads can decode side by side.
    """
    layout = scene.cube.layout
    width = min(extent.width, layout.columns, STRIP)
    height = min(extent.height, layout.rows, max(STRIP // width, 1))
    down, across = extent.height // height, -(-extent.width // width)
    rows, columns = np.divmod(np.arange(down * across), across)
    tops = extent.row_off + rows * height
    lefts = extent.col_off + columns * width
    keys, kept = (
        (0.6180339887498949 * rows + 0.7548776662466927 * columns) % 1,
        np.arange(len(rows)),
    )
    if scene.block_bytes >= COSTLY_BLOCK:
        _, ranks = np.unique(
            _turn(tops // layout.rows, lefts // layout.columns), return_inverse=True
        )
        kept = kept[ranks < max(LINES.decoded // scene.block_bytes, FEWEST_BLOCKS)]
    kept = kept[np.argsort(keys[kept])[: -(-pixels * across // (extent.width * height))]]
    return [
        Window(lefts[k].item(), tops[k].item(), width, height).intersection(extent) for k in kept
    ]
