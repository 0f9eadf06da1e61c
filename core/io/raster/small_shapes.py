"""The samples of thousands of small shapes, read together. One by one, each costs milliseconds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from ...data.arrays import Flags, Indices
from ...data.patches import Rim, cells_at, find_sorted
from ...progress import steps
from .regions import Region, held_pixels
from .sample import Patch, Sample, group_by, read_patches
from .sampling import clump_keys
from .scene import Scene
from .shapes import are_intricate, ranges

MOST_PIXELS = 1024  # in the bounds of a small shape
PIXELS_A_READ = 4000  # that could be read in the time that a read takes to start


def are_small(shapes: np.ndarray) -> Flags:
    """Flag the shapes that are one small point, line or polygon."""
    left, top, right, bottom = shapely.bounds(shapes).T
    is_single = shapely.get_type_id(shapes) < shapely.GeometryType.MULTIPOINT
    return (
        is_single
        & ~are_intricate(shapes)
        & ((right - left + 1) * (bottom - top + 1) <= MOST_PIXELS)
    )


def sample_each(
    scene: Scene,
    shapes: np.ndarray,
    limit: int,
    rng: np.random.Generator,
    *,
    touching: bool,
    outside: Region | None = None,
    margin: int = 0,
) -> list[Sample]:
    """Return what `sample_pixels` would for each of many small shapes.

    `touching` is as in `Region`, and the other arguments are those of `sample_pixels`. Shapes
    may touch, so a pixel has all its neighbours only once the samples are joined.
    """
    height, width = scene.grid.height, scene.grid.width
    found: dict[int, Sample] = {}
    for group in steps([*_groups(scene, shapes)]):
        owners, cells = held_pixels(shapes[group], touching)
        is_on = ((cells >= 0) & (cells < [height, width])).all(axis=1)
        owners, cells = owners[is_on], cells[is_on]
        whole, is_wanted = _read(scene, cells, outside, margin)
        each = _share_out(whole, owners[is_wanted], cells[is_wanted], len(group), limit, rng)
        found.update(zip(group.tolist(), each))
    frame = shapely.box(0, 0, width, height).buffer(0.5)
    return [
        found[at] if is_within else replace(found[at], is_clipped=True)
        for at, is_within in enumerate(shapely.covers(frame, shapes))
    ]


def _groups(scene: Scene, shapes: np.ndarray) -> Iterator[Indices]:
    """Yield the shapes that start in each of the file's windows, or singly if they are few."""
    first = scene.windows()[0]
    corners = shapely.bounds(shapes)[:, :2]
    columns, rows = np.floor(corners / [first.width, first.height]).astype(np.intp).T
    for group in group_by(cells_at(rows, columns)):
        if len(group) * PIXELS_A_READ >= first.height * first.width:
            yield group
        else:
            yield from np.split(group, len(group))


def _read(
    scene: Scene, cells: Indices, outside: Region | None, margin: int
) -> tuple[Sample, Flags]:
    """Read some rows and columns as one sample, and flag those that `outside` does not hold."""
    is_wanted = np.ones(len(cells), bool)
    if not len(cells):
        return Sample.empty(scene, margin), is_wanted
    rows, columns = cells.T
    patch = Patch.holding(rows, columns)
    if outside:
        patch = Patch(patch.window, patch.wanted & ~outside.covers(patch.window))
        is_wanted = patch.wanted[rows - patch.window.row_off, columns - patch.window.col_off]
    return read_patches(scene, [patch], margin)[0], is_wanted


def _share_out(
    whole: Sample, owners: Indices, cells: Indices, count: int, limit: int, rng: np.random.Generator
) -> list[Sample]:
    """Give each of `count` shapes up to `limit` of the sample's pixels, from the cells it owns."""
    places = cells[:, 0] * whole.width + cells[:, 1]
    is_valid = find_sorted(whole.places, places) >= 0
    lost = np.bincount(owners[~is_valid], minlength=count)
    owners, cells, places = owners[is_valid], cells[is_valid], places[is_valid]
    sizes = np.bincount(owners, minlength=count)

    keys = rng.random(len(owners))
    is_thin = sizes[owners] > 2 * limit
    if whole.rim.margin and is_thin.any():
        keys[is_thin] = clump_keys(cells[is_thin], rng)
    ranks = ranges(np.zeros_like(sizes), sizes)  # of each pixel within its shape, once sorted
    kept = np.sort(np.lexsort((keys, owners))[ranks < limit])

    places = places[kept]
    positions = np.searchsorted(whole.places, places)
    pixels = whole.pixels[positions]
    rim = whole.rim if count == 1 and len(kept) == len(owners) else _shared_rim(whole, positions)
    ends = np.cumsum(np.minimum(sizes, limit)).tolist()
    spans = map(slice, [0, *ends], ends)
    return [
        Sample(
            pixels[span], places[span], bool(lost[at]), bool(sizes[at] > limit), rim, whole.width
        )
        for at, span in enumerate(spans)
    ]


def _shared_rim(whole: Sample, positions: Indices) -> Rim:
    """Return one rim for all the shapes.

    Small shapes have more rim than inside. So it is in single precision, as a large map is.
    """
    rim = whole.patches.rim_of(positions)
    return replace(rim, pixels=rim.pixels.astype(np.float32))
