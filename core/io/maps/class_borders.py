"""A map of several classes, cut apart where two meet so that no object holds both."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ... import log
from ...data.arrays import Floats, Indices
from ...data.scorer import Scorer
from ...progress import step
from ..output import scratch_draft
from ..raster.scene import open_scene
from .score_map import ScoreMap
from .stream import Stream


@contextmanager
def part_by_class(
    surface: ScoreMap,
) -> Iterator[tuple[ScoreMap, Callable[[Indices], np.ndarray]]]:
    """Yield the map with a trench wherever two classes meet.

    With it comes a function that names the best class at each of some places.
    """
    names = np.array(surface.classes, object)
    if len(names) < 2:
        yield surface, lambda places: names.repeat(len(places))
        return
    every_band = replace(surface.scene, bands=surface.scene.cube.bands)
    scorer = Scorer(_score_and_class, partial(_dig_trenches, surface.spread.median), margin=1)
    with scratch_draft("map.tif") as draft:
        with step(0.1), log.held_back():
            Stream(every_band).write_map(draft, scorer, "", ["score", "class"])
        with open_scene(draft.path, holds_spectra=False) as scene:
            scores = replace(surface, scene=scene.select(np.array([0])))
            classes = replace(surface, scene=scene.select(np.array([1])))
            yield scores, lambda places: names[classes.values_at(places).astype(np.intp)]


def _score_and_class(bands: Floats) -> Floats:
    """The first band has the best score, and each further one has a class's."""
    return np.column_stack([bands[:, 0], bands[:, 1:].argmax(axis=1)])


def _dig_trenches(median: float, image: Floats) -> Floats:
    """Lower to the median each pixel that lies beside a higher one of another class."""
    scores, classes = image[..., 0], image[..., 1]
    height, width = scores.shape
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=np.nan)
    is_beaten = np.zeros(scores.shape, bool)
    for down, right in product(range(3), repeat=2):
        beside = padded[down : down + height, right : right + width]
        is_beaten |= (beside[..., 0] > scores) & (beside[..., 1] != classes)
    parted = image.copy()
    parted[is_beaten & (scores > median), 0] = median
    return parted
