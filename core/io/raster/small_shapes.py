"""The samples of thousands of small shapes, read together. One by one, each costs milliseconds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from rasterio.windows import Window
from scipy import sparse

from ...data.arrays import Flags, Indices
from ...progress import Progress
from .regions import Region, held_pixels
from .sampling import Sample
from .scene import Scene
from .shapes import are_intricate

MOST_PIXELS = 1024  # in the bounds of a small shape
PIXELS_A_READ = 4000  # that could be read in the time that a read takes to start
STEPS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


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
    progress: Progress,
    *,
    touching: bool,
    outside: Region | None = None,
    with_contrasts: bool = False,
) -> list[Sample]:
    """Return what `sample_pixels` would for each of some small `shapes` on a `scene`.

    `limit`, `rng`, `outside` and `with_contrasts` are as there, and `touching` is as in `Region`.
    """
    size, found = np.array([scene.grid.height, scene.grid.width]), dict[int, Sample]()
    groups = [*_groups(scene, shapes)]
    for group, step in zip(groups, progress.split(len(groups))):
        step.report(0)
        owners, cells = held_pixels(shapes[group], touching)
        is_on = ((cells >= 0) & (cells < size)).all(axis=1)
        owners, cells = owners[is_on], cells[is_on]
        each = _read(scene, owners, cells, len(group), limit, rng, outside, with_contrasts)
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
    with_contrasts: bool,
) -> list[Sample]:
    """Read the `cells` that a `count` of shapes hold, and decode no others but their neighbours."""
    if not len(cells):
        none = scene.convert(np.empty((0, len(scene.bands))))
        gaps = np.empty((0, none.shape[1] * with_contrasts), np.float32)
        return [Sample(none, np.empty(0, np.intp), False, False, gaps)] * count
    (top, left), (bottom, right) = (
        (cells.min(axis=0) - 1).tolist(),
        (cells.max(axis=0) + 2).tolist(),
    )
    window = Window(left, top, right - left, bottom - top).intersection(scene.grid.window)
    shape, origin = np.array([window.height, window.width]), [window.row_off, window.col_off]
    if outside:
        is_wanted = ~outside.covers(window)[tuple((cells - origin).T)]
        owners, cells = owners[is_wanted], cells[is_wanted]
    near = (cells - origin)[:, None] + np.r_[[[0, 0]], STEPS[: 8 * with_contrasts]]
    is_inside = ((near >= 0) & (near < shape)).all(axis=-1)
    needed, at = np.unique(np.clip(near, 0, shape - 1) @ [window.width, 1], return_inverse=True)
    at, needed = at.reshape(near.shape[:2]), needed if len(needed) else np.zeros(1, np.intp)
    stored, hidden = scene.cube.read_stored(window, scene.bands)
    values, complete = scene.decode(stored.T.take(needed, axis=1).T.copy(), hidden[needed])

    is_valid = complete[at[:, 0]]
    sizes, lost = (np.bincount(owners[some], minlength=count) for some in (is_valid, ~is_valid))
    drawn = np.flatnonzero(is_valid)[np.lexsort((rng.random(is_valid.sum()), owners[is_valid]))]
    kept = np.sort(
        drawn[np.arange(len(drawn)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < limit]
    )
    pixels = values[at[kept, 0]]
    contrasts: np.ndarray = np.empty((len(kept), 0), np.float32)
    if with_contrasts:
        counts = (is_inside & complete[at])[kept, 1:]
        rows, steps = np.nonzero(counts)
        shares = 1 / counts.sum(axis=1)[rows], (rows, at[kept, 1:][rows, steps])
        around = sparse.csr_matrix(shares, (len(kept), len(values))) @ values
        contrasts = np.where(counts.any(axis=1)[:, None], pixels - around, np.nan).astype(
            np.float32
        )
    ends, places = (
        np.cumsum(np.minimum(sizes, limit)).tolist(),
        cells[kept] @ np.array([scene.grid.width, 1], np.intp),
    )
    return [
        Sample(pixels[some], places[some], bool(lost[k]), bool(sizes[k] > limit), contrasts[some])
        for k, some in enumerate(map(slice, [0, *ends], ends))
    ]
