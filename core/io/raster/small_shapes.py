"""The samples of thousands of small shapes, read together. One by one, each costs milliseconds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from rasterio.windows import Window
from scipy.ndimage import maximum_filter

from ...data.arrays import Flags, Indices
from ...data.patches import Rim, cells_at
from ...progress import steps
from .regions import Region, held_pixels
from .sampling import Sample, clump_keys
from .scene import Scene
from .shapes import are_intricate

MOST_PIXELS = 1024  # in the bounds of a small shape
PIXELS_A_READ = 4000  # that could be read in the time that a read takes to start


def are_small(shapes: np.ndarray) -> Flags:
    """Flag the `shapes` that are one small point, line or polygon."""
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
    """Return what `sample_pixels` would for each of some small `shapes` on a `scene`.

    `limit`, `rng`, `outside` and `margin` are as there, and `touching` is as in `Region`.
    """
    size, found = np.array([scene.grid.height, scene.grid.width]), dict[int, Sample]()
    groups = [*_groups(scene, shapes)]
    for group in steps(groups):
        owners, cells = held_pixels(shapes[group], touching)
        is_on = ((cells >= 0) & (cells < size)).all(axis=1)
        owners, cells = owners[is_on], cells[is_on]
        each = _read(scene, owners, cells, len(group), limit, rng, outside, margin)
        found.update(zip(group.tolist(), each))
    frame = shapely.box(0, 0, *size[::-1]).buffer(0.5)
    return [
        found[at] if is_within else replace(found[at], is_clipped=True)
        for at, is_within in enumerate(shapely.covers(frame, shapes))
    ]


def _groups(scene: Scene, shapes: np.ndarray) -> Iterator[Indices]:
    """Yield the shapes that start in each of the file's windows, or singly if they are few."""
    first = scene.windows()[0]
    cells = np.floor(shapely.bounds(shapes)[:, 1::-1] / [first.height, first.width])
    owners = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    for group in np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1]):
        is_dense = len(group) * PIXELS_A_READ >= first.height * first.width
        yield from [group] if is_dense else group[:, None]


def _read(
    scene: Scene,
    owners: Indices,
    cells: Indices,
    count: int,
    limit: int,
    rng: np.random.Generator,
    outside: Region | None,
    margin: int,
) -> list[Sample]:
    """Read the `cells` that a `count` of shapes hold, and decode no others but their neighbours."""
    width = scene.grid.width
    if not len(cells):
        none = scene.convert(np.empty((0, len(scene.bands))))
        rim = Rim.none(none.shape[1], margin)
        return [Sample(none, np.empty(0, np.intp), False, False, rim, width)] * count
    top, left = (cells.min(axis=0) - margin).tolist()
    bottom, right = (cells.max(axis=0) + margin + 1).tolist()
    window = Window(left, top, right - left, bottom - top).intersection(scene.grid.window)
    shape, origin = np.array([window.height, window.width]), [window.row_off, window.col_off]
    if outside:
        is_wanted = ~outside.covers(window)[tuple((cells - origin).T)]
        owners, cells = owners[is_wanted], cells[is_wanted]
    is_needed = np.zeros(shape, bool)
    is_needed[tuple((cells - origin).T)] = True
    needed = np.flatnonzero(maximum_filter(is_needed, 2 * margin + 1))
    needed = needed if len(needed) else np.zeros(1, np.intp)
    at = np.searchsorted(needed, (cells - origin) @ [window.width, 1])
    stored, hidden = scene.cube.read_stored(window, scene.bands)
    values, complete = scene.decode(stored.T.take(needed, axis=1).T.copy(), hidden[needed])

    is_valid = complete[at]
    sizes, lost = (np.bincount(owners[some], minlength=count) for some in (is_valid, ~is_valid))
    keys = rng.random(is_valid.sum())
    if margin and (is_thin := sizes[owners[is_valid]] > 2 * limit).any():
        keys[is_thin] = clump_keys(cells[is_valid][is_thin], rng)
    drawn = np.flatnonzero(is_valid)[np.lexsort((keys, owners[is_valid]))]
    kept = np.sort(
        drawn[np.arange(len(drawn)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < limit]
    )
    pixels = values[at[kept]]
    rim = Rim.none(values.shape[1])
    if margin:
        # The samples share one rim. It holds their own pixels too, since shapes may touch.
        is_kept = np.zeros(shape, bool)
        is_kept[tuple((cells[kept] - origin).T)] = True
        is_near = maximum_filter(is_kept, 2 * margin + 1).ravel()[needed] & complete
        rows, columns = np.divmod(needed[is_near], window.width)
        rim = Rim(margin, values[is_near], cells_at(rows + origin[0], columns + origin[1]))
    ends, places = (
        np.cumsum(np.minimum(sizes, limit)).tolist(),
        cells[kept] @ np.array([scene.grid.width, 1], np.intp),
    )
    return [
        Sample(pixels[some], places[some], bool(lost[k]), bool(sizes[k] > limit), rim, width)
        for k, some in enumerate(map(slice, [0, *ends], ends))
    ]
