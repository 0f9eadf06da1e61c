"""Which pixels to draw from a region of a raster.

A region is read whole, or if it is too large, as small patches on a fixed grid, in a bounded number
of reads. The sample does not depend on the file's layout, unless its blocks are very large.
Where most patches come back empty, the region is swept once instead.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices
from ...data.patches import cells_at
from ...progress import advance, check_cancelled
from .encoding import has_data
from .layout import COSTLY_BLOCK, MB
from .regions import Region
from .sample import Patch, Sample, read_patches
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
    """The shape of a sample's patches, and how many bytes of costly blocks are `decoded` for it."""

    rows: int
    columns: int
    decoded: int


SQUARES = Pattern(8, 32, 768 * MB)  # learning needs each pixel's neighbours
LINES = Pattern(1, 128, 768 * MB)  # cheaper to read, since most files are stored in rows
PREVIEW = Pattern(1, 128, 256 * MB)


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
        limit, rng: The most pixels to return, and what draws them.
        inside, outside: The region to keep to, and one to keep out of.
        with_gaps: Whether a pixel that lacks only some bands is valid.
        margin: How far round each pixel its neighbours are kept, in the region or not.
        pattern: The shape of the patches.
    """
    request = _Request(scene, inside, outside, with_gaps, margin)
    extent = inside.extent(scene.grid.window) if inside else scene.grid.window
    patches = map(request.patch, _windows(request, extent, pattern, rng))
    parts = [request.empty_sample()]
    count = tried = 0
    while count <= limit and (batch := _enough(patches, limit - count)):
        if _is_sparse(scene, extent, pattern, tried, count, limit):
            return _sweep(request, extent, pattern, limit, rng)
        advance(count / limit)
        tried += len(batch)
        samples = request.read([patch for patch in batch if patch.wanted.any()])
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
    rows, columns = (places // CLUMP).T
    clumps, owners = np.unique(cells_at(rows, columns), return_inverse=True)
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
        is_clipped = self.inside is not None and not self.inside.lies_within(self.scene.grid.window)
        return replace(Sample.empty(self.scene, self.margin), is_clipped=is_clipped)

    def patch(self, window: Window) -> Patch:
        check_cancelled()
        shape = window.height, window.width
        wanted = self.inside.covers(window) if self.inside else np.ones(shape, bool)
        if self.outside:
            wanted &= ~self.outside.covers(window)
        return Patch(window, wanted)

    def read(self, patches: list[Patch]) -> list[Sample]:
        return read_patches(self.scene, patches, self.margin, self.with_gaps)


def _thinned(whole: Sample, kept: Indices) -> Sample:
    """Return the pixels that are kept, in reading order."""
    some = whole.select(kept[np.argsort(whole.places[kept])])
    return replace(some, is_partial=len(kept) < len(whole.places))


def _is_sparse(
    scene: Scene, extent: Window, pattern: Pattern, tried: int, count: int, limit: int
) -> bool:
    """Whether the patches tried so far gave so few pixels that one pass would cost less."""
    layout, bands = scene.layout, len(scene.bands)
    if tried < PATCHES_AT_ONCE or count > SPARSE_SHARE * tried * pattern.rows * pattern.columns:
        return False
    if _has_costly_blocks(scene):  # all the patches of a block are read in any case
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
    scene, layout = request.scene, request.scene.layout
    windows = np.array([window.flatten() for window in scene.windows(extent)])
    if request.inside:
        windows = windows[request.inside.meets(windows)]
    turns = _turn(windows[:, 1] // layout.rows, windows[:, 0] // layout.columns)
    enough = _blocks_at_a_time(scene, pattern) if _has_costly_blocks(scene) else len(windows)
    parts = [request.empty_sample()]
    keys, bar = np.empty(0), 1.0  # no key above the bar can still be among the lowest
    is_clipped = False
    fruitful = 0
    for done, figures in enumerate(windows[np.argsort(turns, kind="stable")].tolist()):
        advance(done / len(windows))
        window = Window(*figures)
        is_empty = _is_known_empty(scene, window)
        if is_empty and is_clipped:
            continue
        patch = request.patch(window)
        is_clipped |= is_empty and bool(patch.wanted.any())
        if is_empty or not patch.wanted.any():
            continue
        patch = patch.trimmed()
        window = patch.window
        present = patch.wanted & _may_have_data(scene, window)
        is_clipped |= bool((patch.wanted & ~present).any())
        drawn = np.ones(present.shape)
        drawn[present] = (
            clump_keys(np.argwhere(present), rng) if request.margin else rng.random(present.sum())
        )
        present &= drawn < bar
        if not present.any():
            continue
        (part,) = request.read([Patch(window, present).trimmed()])
        parts.append(part)
        rows, columns = np.divmod(part.places, part.width)
        keys = np.r_[keys, drawn[rows - window.row_off, columns - window.col_off]]
        if len(keys) > 2 * limit:
            lowest = np.argsort(keys, kind="stable")[: limit + 1]  # one more shows it is partial
            keys = keys[lowest]
            parts, bar = [Sample.join(parts).select(lowest)], keys.max()
        if len(part.places):
            fruitful += 1
        if fruitful >= enough and len(keys) > limit:
            break
    sample = _thinned(Sample.join(parts), np.argsort(keys, kind="stable")[:limit])
    return replace(sample, is_clipped=is_clipped or sample.is_clipped)


def _is_known_empty(scene: Scene, window: Window) -> bool:
    """Whether the file shows, unread, that a window is all nodata."""
    fill = scene.cube.known_fill(window, scene.bands)
    return fill is not None and not has_data(scene.decode(fill)[0]).any()


def _may_have_data(scene: Scene, window: Window) -> Flags:
    """Flag the pixels of a window, less most of those that are nodata in every band.

    Those are found far faster than by decoding: they are hidden, or repeat a corner that is nodata.
    """
    stored = scene.load(window)
    corners = stored.numbers[[0, window.width - 1, -window.width, -1]]
    values, _ = scene.decode(replace(stored, numbers=corners, hidden=np.zeros(len(corners), bool)))
    blanks = corners[~has_data(values)]
    is_blank = stored.hidden
    if len(blanks):
        is_same = stored.numbers == blanks[0]
        if stored.numbers.dtype.kind == "f":
            is_same |= np.isnan(stored.numbers)
        is_blank = is_blank | is_same.all(axis=1)
    return ~is_blank.reshape(window.height, window.width)


def _has_costly_blocks(scene: Scene) -> bool:
    """Whether a sample should keep to a few of the blocks."""
    return scene.block_bytes >= COSTLY_BLOCK or scene.layout.is_remote


def _enough(patches: Iterator[Patch], pixels: int) -> list[Patch]:
    """Take the next patches, until they hold more than so many pixels."""
    batch: list[Patch] = []
    while pixels >= 0 and len(batch) < PATCHES_AT_ONCE and (patch := next(patches, None)):
        batch.append(patch)
        pixels -= int(patch.wanted.sum())
    return batch


def _windows(
    request: _Request, extent: Window, pattern: Pattern, rng: np.random.Generator
) -> Iterator[Window]:
    """Cover the region with one window if it is small, else with patches in random order."""
    if extent.width * extent.height <= ONE_READ_PIXELS:
        if extent.width and extent.height:
            yield extent
        return
    across = math.ceil(extent.width / pattern.columns)
    down = math.ceil(extent.height / pattern.rows)
    orders = shuffled(across * down, PATCHES_IN_MEMORY, rng)
    if _has_costly_blocks(request.scene):
        orders = (_by_blocks(order, across, extent, request, pattern) for order in orders)
    for some in _in_batches(orders):
        check_cancelled()
        rows, columns = np.divmod(some, across)
        tops, lefts = rows * pattern.rows, columns * pattern.columns
        heights = np.minimum(pattern.rows, extent.height - tops)
        widths = np.minimum(pattern.columns, extent.width - lefts)
        patches = np.column_stack([lefts + extent.col_off, tops + extent.row_off, widths, heights])
        if request.inside:
            patches = patches[request.inside.meets(patches)]
        yield from (Window(*patch) for patch in patches.tolist())


def _in_batches(orders: Iterator[Indices]) -> Iterator[Indices]:
    for order in orders:
        for first in range(0, len(order), PATCHES_AT_ONCE):
            yield order[first : first + PATCHES_AT_ONCE]


def shuffled(count: int, at_once: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Yield the numbers under `count` in random order, no more than `at_once` at a time.

    Each round spans them all.
    """
    rounds = math.ceil(count / at_once)
    starts = rng.permutation(math.ceil(count / rounds)) * rounds
    shifts = rng.integers(rounds, size=len(starts)) if rounds > 1 else 0
    for turn in range(rounds):
        numbers = starts + (shifts + turn) % rounds
        yield numbers[numbers < count]


def _by_blocks(
    order: Indices, across: int, extent: Window, request: _Request, pattern: Pattern
) -> Indices:
    """Put first the patches of as many blocks as may be decoded, then those of as many more.

    A patch whose margin reaches into another block waits for that block's turn too.
    """
    scene, margin, layout = request.scene, request.margin, request.scene.layout
    rows, columns = np.divmod(order, across)
    tops, lefts = rows * pattern.rows + extent.row_off, columns * pattern.columns + extent.col_off
    turns = np.unique(_turn(tops // layout.rows, lefts // layout.columns))
    corners = [(tops, lefts)]
    if margin:
        (top, bottom), (left, right) = extent.toranges()
        ys = [np.clip(tops + reach, top, bottom - 1) for reach in _ends(pattern.rows, margin)]
        xs = [np.clip(lefts + reach, left, right - 1) for reach in _ends(pattern.columns, margin)]
        corners += product(ys, xs)
    latest = np.max([_turn(y // layout.rows, x // layout.columns) for y, x in corners], axis=0)
    ranks = np.minimum(np.searchsorted(turns, latest), len(turns) - 1)
    return order[np.argsort(ranks // _blocks_at_a_time(scene, pattern), kind="stable")]


def _ends(size: int, margin: int) -> tuple[int, int]:
    """Return the first and the last pixel of a side with its margins, from the side's start."""
    return -margin, size - 1 + margin


def _turn(rows: Indices, columns: Indices) -> Floats:
    """Order blocks so that the first few lie evenly apart, and are the same in every sample.

    The factors are those of Roberts's R2 sequence.
    """
    return (0.5 + 0.7548776662466927 * columns + 0.5698402909980532 * rows) % 1


def _blocks_at_a_time(scene: Scene, pattern: Pattern) -> int:
    if scene.layout.is_remote:
        return max(FETCHED // scene.block_bytes, FEWEST_BLOCKS)
    return max(pattern.decoded // scene.block_bytes, FEWEST_BLOCKS)


def spread_strips(scene: Scene, extent: Window, pixels: int) -> list[Window]:
    """Return thin windows that hold about so many pixels, spread evenly over an extent.

    They are for a sample too large to hold, which a `Stream` sums up as it goes. Those that follow
    one another lie in different blocks, so that threads can decode side by side.
    """
    layout = scene.layout
    width = min(extent.width, layout.columns, STRIP)
    height = min(extent.height, layout.rows, max(STRIP // width, 1))
    down, across = extent.height // height, math.ceil(extent.width / width)
    rows, columns = np.divmod(np.arange(down * across), across)
    tops = extent.row_off + rows * height
    lefts = extent.col_off + columns * width
    keys = (0.6180339887498949 * rows + 0.7548776662466927 * columns) % 1  # which spread evenly
    kept = np.arange(len(rows))
    if scene.block_bytes >= COSTLY_BLOCK:
        _, ranks = np.unique(
            _turn(tops // layout.rows, lefts // layout.columns), return_inverse=True
        )
        kept = kept[ranks < max(LINES.decoded // scene.block_bytes, FEWEST_BLOCKS)]
    count = math.ceil(pixels * across / (extent.width * height))
    kept = kept[np.argsort(keys[kept])[:count]]
    return [
        Window(lefts[k].item(), tops[k].item(), width, height).intersection(extent) for k in kept
    ]
