"""Keeping the target in a positive bag that is too large to read whole.

A random sample may miss a target of one pixel. So such a bag is searched from end to end, and its
most unusual pixels take a few places in the sample: too few to bias that of a common target.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from ...data.arrays import Flags, Floats, Indices, in_steps, thinned
from ...data.background import Background
from ...data.patches import Rim
from ...progress import advance, check_cancelled, step
from ..raster.regions import Region, in_reading_order
from ..raster.sample import Patch, Sample, read_patches
from ..raster.scene import Scene
from ..raster.small_shapes import MOST_PIXELS, are_small, sample_each

USUAL_PIXELS = 20_000  # of the samples, by which the others are judged
VALUES_AT_ONCE = 4_000_000  # in the small bags that are searched together


def with_oddest(
    samples: Sequence[Sample], scene: Scene, shapes: np.ndarray, touching: Flags
) -> tuple[list[Sample], list[Rim]]:
    """Give each partial sample the most unusual pixels of its shape.

    There is a sample for each shape, and `touching` is as in `Region`. Also return what their
    rims then lack: the neighbours of the new pixels, and the pixels that made room.
    """
    samples = list(samples)
    partial = [at for at, one in enumerate(samples) if one.is_partial]
    if not partial:
        return samples, []
    usual = np.vstack([thinned(samples[at].pixels, USUAL_PIXELS) for at in partial])
    if not np.ptp(usual, axis=0).any():
        usual = np.vstack([usual, usual[0] + 1])  # then any pixel that differs is unusual
    background = Background.estimate(thinned(usual, USUAL_PIXELS))

    oddest: dict[int, tuple[Floats, Indices]] = {}
    with scene.caching():
        for at, pixels, places in _all_pixels(scene, shapes, touching, partial):
            distances = in_steps(background.squared_distances, pixels)
            if at in oddest:
                distances, places = np.r_[oddest[at][0], distances], np.r_[oddest[at][1], places]
            best = np.argsort(-distances, kind="stable")[: _room(samples[at])]
            oddest[at] = distances[best], places[best]
        missed = {at: np.setdiff1d(found[1], samples[at].places) for at, found in oddest.items()}
        wanted = np.unique(np.concatenate([*missed.values()]))
        singles = _read_places(scene, wanted, samples[partial[0]].rim.margin)
    rims = [one.rim for one in singles.values()]
    for at, places in missed.items():
        check_cancelled()
        own = [singles[place] for place in places.tolist()]
        samples[at], dropped = _swapped(samples[at], own, oddest[at][1])
        rims.append(dropped)
    return samples, rims


def _room(sample: Sample) -> int:
    """Return how many unusual pixels a sample takes: one in 16, and 150 in 200,000."""
    return max(int(np.sqrt(len(sample.pixels)) / 3), 1)


def _all_pixels(
    scene: Scene, shapes: np.ndarray, touching: Flags, numbers: list[int]
) -> Iterator[tuple[int, Floats, Indices]]:
    """Yield all the valid pixels of some shapes, in batches, with their shape and places."""
    chosen = np.array(numbers)[in_reading_order(shapes[numbers])]
    is_small = are_small(shapes[chosen])
    rng = np.random.default_rng(0)
    count = max(VALUES_AT_ONCE // (MOST_PIXELS * len(scene.bands)), 1)
    for is_touching in (False, True):
        small = chosen[is_small & (touching[chosen] == is_touching)]
        for first in range(0, len(small), count):
            some = small[first : first + count]
            with step(0):
                found = sample_each(scene, shapes[some], 4 * MOST_PIXELS, rng, touching=is_touching)
            yield from ((at, one.pixels, one.places) for at, one in zip(some.tolist(), found))
    large = chosen[~is_small].tolist()
    for count_done, at in enumerate(large):
        region = Region([shapes[at]], touching[at])
        windows = scene.windows(region.extent(scene.grid.window))
        for done, window in enumerate(windows):
            advance((count_done + done / len(windows)) / len(large))
            patch = Patch(window, region.covers(window))
            if patch.wanted.any():
                (sample,) = read_patches(scene, [patch])
                yield at, sample.pixels, sample.places


def _read_places(scene: Scene, places: Indices, margin: int) -> dict[int, Sample]:
    if not len(places):
        return {}
    rows, columns = np.divmod(places, scene.grid.width)
    points = shapely.points(columns + 0.5, rows + 0.5)
    rng = np.random.default_rng(0)
    with step(0):
        found = sample_each(scene, points, 1, rng, touching=False, margin=margin)
    return dict(zip(places.tolist(), found))


def _swapped(sample: Sample, singles: list[Sample], oddest: Indices) -> tuple[Sample, Rim]:
    """Let some single pixels replace an even spread of a sample, but none of its oddest places."""
    plain = np.flatnonzero(~np.isin(sample.places, oddest))
    dropped = plain[np.linspace(0, len(plain) - 1, len(singles)).astype(np.intp)]
    kept = np.delete(np.arange(len(sample.places)), dropped)
    places = np.concatenate([sample.places[kept], *(one.places for one in singles)])
    pixels = np.vstack([sample.pixels[kept], *(one.pixels for one in singles)])
    order = np.argsort(places)
    rim = Rim(sample.rim.margin, sample.pixels[dropped], sample.patches.cells[dropped])
    return replace(sample, pixels=pixels[order], places=places[order]), rim
