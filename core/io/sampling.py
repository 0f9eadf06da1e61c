"""The pixels of a region: all of them, or a seeded sample where there are too many.

A sample is made of small patches on a fixed grid, so that it costs a bounded number of reads and
does not depend on how the file is laid out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ..data.arrays import Floats, Indices
from ..progress import Progress
from .regions import Region
from .scene import Scene, is_complete

PATCH_ROWS, PATCH_COLUMNS = 8, 32
PATCHES_AT_ONCE = 256
ONE_READ_PIXELS = 128 * 128


@dataclass(frozen=True, eq=False)
class Sample:
    """Pixels with their places (row x width + column).

    A region is clipped if it runs onto nodata or off the raster, and partial if it was too large.
    """

    pixels: Floats
    places: Indices
    is_clipped: bool
    is_partial: bool


def sample_pixels(
    scene: Scene,
    limit: int,
    rng: np.random.Generator,
    progress: Progress,
    *,
    inside: Region | None = None,
    outside: Region | None = None,
    with_gaps: bool = False,
) -> Sample:
    """Read at most `limit` valid pixels; `with_gaps` admits those that lack only some bands."""
    pixels, places = [scene.convert(np.empty((0, len(scene.bands))))], [np.empty(0, np.intp)]
    count, clipped = 0, inside is not None and not inside.lies_within(scene.window)

    def tick() -> None:
        progress.report(count / limit)

    for window in _windows(scene, inside, rng, tick):
        tick()
        wanted = inside.covers(window) if inside else np.ones((window.height, window.width), bool)
        if outside:
            wanted &= ~outside.covers(window)
        if not wanted.any():
            continue
        values = scene.read(window)
        valid = ~np.isnan(values).all(axis=-1) if with_gaps else is_complete(values)
        clipped |= bool((wanted & ~valid).any())
        rows, columns = np.nonzero(wanted & valid)
        pixels.append(values[rows, columns])
        places.append((rows + window.row_off) * scene.dataset.width + columns + window.col_off)
        count += len(rows)
        if count > limit:
            break
    kept = rng.permutation(count)[:limit]
    found = np.concatenate(places)
    kept = kept[np.argsort(found[kept])]
    return Sample(np.concatenate(pixels)[kept], found[kept], clipped, count > limit)


def _windows(
    scene: Scene, region: Region | None, rng: np.random.Generator, tick: Callable[[], None]
) -> Iterator[Window]:
    """Cover the region with one window if it is small, else with patches in random order."""
    extent = region.extent(scene.window) if region else scene.window
    if extent.width * extent.height <= ONE_READ_PIXELS:
        if extent.width and extent.height:
            yield extent
        return
    across, down = -(-extent.width // PATCH_COLUMNS), -(-extent.height // PATCH_ROWS)
    order = rng.permutation(across * down)
    for first in range(0, len(order), PATCHES_AT_ONCE):
        tick()
        rows, columns = np.divmod(order[first : first + PATCHES_AT_ONCE], across)
        tops, lefts = rows * PATCH_ROWS, columns * PATCH_COLUMNS
        heights = np.minimum(PATCH_ROWS, extent.height - tops)
        widths = np.minimum(PATCH_COLUMNS, extent.width - lefts)
        patches = np.column_stack([lefts + extent.col_off, tops + extent.row_off, widths, heights])
        if region:
            patches = patches[region.meets(patches)]
        yield from (Window(*patch) for patch in patches.tolist())
