"""Samples of a raster's pixels, and the choice of the bands that a sample shows to be usable.

A region is read whole, or if it is too large, as small patches on a fixed grid, in a bounded number
of reads. The sample does not depend on the file's layout, unless its blocks are very large.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window, union

from ... import log
from ...data.arrays import Flags, Floats, Indices, neighbour_means
from ...data.bands import list_numbers
from ...data.options import BandList, band_text
from ...errors import BagsightError
from ...progress import Progress, check_cancelled, unseen
from .band_lists import named_bands
from .encoding import is_complete, is_fill
from .layout import LARGEST_WINDOW_BYTES, MB, Layout
from .regions import Region
from .scene import Scene
from .threads import in_threads

PATCHES_AT_ONCE, PATCHES_IN_MEMORY = 256, 2**18
ONE_READ_PIXELS = 128 * 128
PREVIEW_VALUES = 2**20  # pixels times bands, enough for a fair idea of a scene
COSTLY_BLOCK, FEWEST_BLOCKS = 4 * MB, 8
FETCHED = 16 * MB  # of a remote raster's blocks, for a sample
STRIP = 256  # pixels
MAX_MISSING_SHARE = 0.5  # of the pixels in a band that is still used
MOST_LOST = 0.05  # of the pixels, to gaps in some of their bands, without a warning

Patch = tuple[Window, Flags]  # and which of its pixels are wanted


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
    `contrasts` are as in `Bags`, and have no columns unless they were asked for.
    """

    pixels: Floats
    places: Indices
    is_clipped: bool
    is_partial: bool
    contrasts: Floats

    @property
    def around(self) -> Floats:
        """The mean of each pixel's neighbours, in a sample that has `contrasts`."""
        return self.pixels - self.contrasts


def sample_pixels(
    scene: Scene,
    limit: int,
    rng: np.random.Generator,
    progress: Progress,
    *,
    inside: Region | None = None,
    outside: Region | None = None,
    with_gaps: bool = False,
    with_contrasts: bool = False,
    pattern: Pattern = SQUARES,
) -> Sample:
    """Read the valid pixels of a region, or a sample of them if there are too many.

    Args:
        scene: What is read.
        limit, rng: The most pixels to return, and what draws them.
        inside, outside: The region to keep to, and one to keep out of.
        with_gaps: Whether a pixel that lacks only some bands is valid.
        with_contrasts: Whether to compare each pixel with its neighbours, in the region or not.
        pattern: The shape of the patches.
    """
    pixels, places = [scene.convert(np.empty((0, len(scene.bands))))], [np.empty(0, np.intp)]
    count, clipped = 0, inside is not None and not inside.lies_within(scene.grid.window)
    contrasts = [np.empty((0, pixels[0].shape[1] * with_contrasts), np.float32)]

    patches = _wanted(_windows(scene, inside, pattern, rng), inside, outside)
    while count <= limit and (batch := _enough(patches, limit - count)):
        progress.report(count / limit)
        if with_contrasts:
            batch = [_with_rim(patch, scene, len(batch) > 1) for patch in batch]
        read = _read_windows(scene, [w for w, _ in batch])
        for (window, wanted), values in zip(batch, read):
            valid = ~np.isnan(values).all(axis=-1) if with_gaps else is_complete(values)
            clipped |= bool((wanted & ~valid).any())
            rows, columns = np.nonzero(wanted & valid)
            pixels.append(values[rows, columns])
            places.append((rows + window.row_off) * scene.grid.width + columns + window.col_off)
            around = neighbour_means(values) if with_contrasts else values[..., :0]
            own = pixels[-1][:, : around.shape[-1]]
            contrasts.append((own - around[rows, columns]).astype(np.float32))
            count += len(rows)
    kept = rng.permutation(count)[:limit]
    found = np.concatenate(places)
    kept = kept[np.argsort(found[kept])]
    pixels = [np.concatenate(pixels)]  # which frees the pieces before the next copy is made
    return Sample(pixels[0][kept], found[kept], clipped, count > limit, np.vstack(contrasts)[kept])


def _with_rim(patch: Patch, scene: Scene, is_one_of_many: bool) -> Patch:
    """Widen a patch by a pixel, but not at the price of decoding more costly blocks."""
    (window, wanted), layout = patch, scene.cube.layout
    is_costly = is_one_of_many and (scene.block_bytes >= COSTLY_BLOCK or layout.is_remote)
    steps = (layout.rows, layout.columns) if is_costly else (0, 0)
    rims = [
        [int(edge not in (0, size) and (not step or edge % step > 0)) for edge in edges]
        for edges, size, step in zip(
            window.toranges(), (scene.grid.height, scene.grid.width), steps
        )
    ]
    wanted = np.pad(wanted, rims)
    return Window(
        window.col_off - rims[1][0], window.row_off - rims[0][0], *wanted.shape[::-1]
    ), wanted


def _wanted(
    windows: Iterable[Window], inside: Region | None, outside: Region | None
) -> Iterator[Patch]:
    for window in windows:
        check_cancelled()
        wanted = inside.covers(window) if inside else np.ones((window.height, window.width), bool)
        if outside:
            wanted &= ~outside.covers(window)
        if wanted.any():
            yield window, wanted


def _enough(patches: Iterator[Patch], pixels: int) -> list[Patch]:
    """Take the next patches, until they hold more than so many pixels."""
    batch: list[Patch] = []
    while pixels >= 0 and len(batch) < PATCHES_AT_ONCE and (patch := next(patches, None)):
        batch.append(patch)
        pixels -= int(patch[1].sum())
    return batch


def _windows(
    scene: Scene, region: Region | None, pattern: Pattern, rng: np.random.Generator
) -> Iterator[Window]:
    """Cover the region with one window if it is small, else with patches in random order."""
    extent = region.extent(scene.grid.window) if region else scene.grid.window
    if extent.width * extent.height <= ONE_READ_PIXELS:
        if extent.width and extent.height:
            yield extent
        return
    across, down = -(-extent.width // pattern.columns), -(-extent.height // pattern.rows)
    orders = _shuffled(across * down, rng)
    if scene.block_bytes >= COSTLY_BLOCK or scene.cube.layout.is_remote:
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


def _read_windows(scene: Scene, windows: list[Window]) -> list[Floats]:
    """Read together the windows that start in one block, so that it is decoded once."""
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

    no_bar = unseen()
    each = ChainMap(*in_threads(scene, at_once, groups.values(), len(groups), no_bar))
    return [each[one].reshape(one.height, one.width, -1) for one in windows]


def _block_of(window: Window, layout: Layout) -> tuple[int, int]:
    return window.row_off // layout.rows, window.col_off // layout.columns


def _rows_within(part: Window, whole: Window) -> Indices:
    """Return where a window's pixels come among those of one that holds it."""
    rows = np.arange(part.height) + part.row_off - whole.row_off
    columns = np.arange(part.width) + part.col_off - whole.col_off
    return (rows[:, None] * whole.width + columns).ravel()


def exclude(scene: Scene, bands: BandList) -> Scene:
    """Return the `scene` without the `bands` that the user names."""
    _require_two(len(scene.bands), scene)
    excluded = named_bands(band_text(bands), scene.bands)
    _log_dropped(scene, excluded, "asked")
    _require_two(int((~excluded).sum()), scene)
    return scene.select(np.flatnonzero(~excluded))


def live_bands(scene: Scene, progress: Progress) -> tuple[Indices, Floats]:
    """Return the positions of the live bands of a `scene`, and a sample of pixels on those.

    A dead band must go first, or it would mask every pixel.
    """
    for note in scene.cube.notes:
        log.assume(note)
    _require_two(len(scene.bands), scene)
    rng = np.random.default_rng(0)  # which bands are dead must not depend on the user's seed
    size = min(max(PREVIEW_VALUES // len(scene.bands), ONE_READ_PIXELS // 4), ONE_READ_PIXELS)
    values = sample_pixels(scene, size, rng, progress, with_gaps=True, pattern=PREVIEW).pixels
    if not len(values):
        raise BagsightError(
            f"The raster '{scene.cube.name}' holds nothing but nodata or fill. Check its nodata "
            "value, any that is set on the layer, and what is excluded."
        )
    missing = np.isnan(values).mean(axis=0) > MAX_MISSING_SHARE
    constant = ~missing & (np.fmax.reduce(values) == np.fmin.reduce(values))
    _log_dropped(scene, missing, "mostly nodata")
    _log_dropped(scene, constant, "constant")

    live = ~missing & ~constant
    patchy = _patchy(np.isnan(values), live)
    _log_dropped(scene, patchy, "nodata in patches, where the other bands have values")
    live &= ~patchy
    _require_two(int(live.sum()), scene)
    if scene.fills:
        listed = " or ".join(f"{value:g}" for value in sorted(scene.fills))
        log.assume(f"Pixels that store {listed} in every band are taken as nodata.")
    values = values[:, live]
    if (lost := 1 - is_complete(values).mean()) > MOST_LOST:
        gapped = list_numbers(scene.bands.numbers[live][np.isnan(values).any(axis=0)])
        log.warn(
            f"About {lost:.0%} of the pixels lack a value in some band ({gapped}), and get no "
            "score. To map them too, exclude those bands."
        )
    values = values[is_complete(values) & ~is_fill(values)]  # a dead band may have hidden the fill
    if not len(values):
        raise BagsightError(
            "No pixel of the raster has a value in every band. Exclude the bands with gaps."
        )
    return np.flatnonzero(live), values


def _patchy(gaps: Flags, live: Flags) -> Flags:
    """Flag the bands with `gaps` that cost more values, by the pixels they void, than they hold."""
    order = np.flatnonzero(live)[np.argsort(gaps[:, live].sum(axis=0), kind="stable")]
    complete = ~np.logical_or.accumulate(gaps[:, order], axis=1)
    held = complete.sum(axis=0) * np.arange(1, len(order) + 1)  # with so many of the best bands
    fewest = max(2, len(order) // 2)
    kept = len(order) - int(held[fewest - 1 :][::-1].argmax()) if len(order) > 2 else len(order)
    return np.isin(np.arange(len(live)), order[kept:])


def _log_dropped(scene: Scene, dropped: Flags, reason: str) -> None:
    if dropped.any():
        numbers = list_numbers(scene.bands.numbers[dropped])
        log.assume(f"Bands left out as {reason}: {numbers}.")


def _require_two(live: int, scene: Scene) -> None:
    if live < 2:
        raise BagsightError(
            f"A spectrum needs at least two bands, but only {live} of the raster's "
            f"{scene.bands.total} can be used. Bands that are excluded, marked bad, nodata or "
            "constant do not count. Stack single bands into one raster first."
        )
