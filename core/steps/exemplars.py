"""Measuring the object in each bag, on a map that was learned without that bag."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from rasterio.windows import Window

from ..data.arrays import Flags, Floats, Indices, thinned
from ..data.bags import FALSE_ALARM
from ..data.detector import Detector
from ..data.exemplars import (
    IN_A_BAG,
    IS_CONFIRMED,
    IS_REJECTED,
    MAX_RADIUS,
    Exemplars,
    rescaled,
)
from ..data.model import Model
from ..data.scorer import Scorer, side_by_side
from ..data.sources import ReviewedFeature
from ..io.labels.geometry import regrid
from ..io.labels.placing import Placement
from ..io.maps.score_map import ScoreMap
from ..io.maps.seams import joined
from ..io.maps.stream import Stream
from ..io.raster.grid import Grid
from ..io.raster.layout import padded
from ..io.raster.regions import Region
from ..io.raster.scene import Scene
from ..progress import check_cancelled, step
from ..solvers.auto.views import spread
from ..solvers.listing.locating import POINTED_AT, find_summit, measure_object
from ..solvers.listing.traits import Gauge
from ..solvers.scoring import class_scorer
from .training_set import TrainingSet

# Budgets, which bound the time however many and large the bags are.
MAX_TARGETS, MAX_REJECTED, LEAST_TARGETS = 30, 30, 4
MAX_VALUES = 3 * 10**7  # that are read round the bags
FARTHEST = int(1.5 * MAX_RADIUS)  # from a large bag's best pixel, to which it is read
FLOOR_PIXELS = 1000
# Land cover has less than this share of itself in a bag. That held in 47% of the tasks of land
# cover, and in 3% of those of separate targets.
WIDESPREAD = 0.3
SURROUNDINGS = 8  # pixels round a bag, in which its object is followed


@dataclass(frozen=True, eq=False)
class _Bag:
    """A bag on one raster, and the way to its scores.

    Args:
        best: The row and the column of its highest pixel.
        read: Returns (rows, columns, 2) of a window: the held-out scores, then the whole model's.
        floors: The score of typical ground in each of the two.
    """

    grid: Grid
    region: Region
    origin: int
    best: Indices
    read: Callable[[Window], Floats]
    floors: Floats

    @property
    def window(self) -> Window:
        row, column = self.best.tolist()
        near = padded(Window(column, row, 1, 1), FARTHEST)
        return self.region.extent(near.intersection(self.grid.window))

    def look(self, margin: int) -> tuple[Floats, Flags]:
        """Return the two scores in and round the bag, and which of those pixels it holds."""
        check_cancelled()
        wide = padded(self.window, margin)
        scores = self.read(wide).astype(float)
        inside = np.pad(self.region.covers(self.window), margin)
        inside[tuple(self.best - [wide.row_off, wide.col_off])] = True
        return scores, inside & ~np.isnan(scores[..., 0])


def learn_exemplars(
    data: TrainingSet, model: Model, number: int, unseen: Sequence[Detector | None], is_common: bool
) -> Exemplars:
    """Measure the bags of one class, each by any detector that has not seen it.

    A class `is_common` if much of the scene is like it.
    """
    bags, placed = data.bags, data.placed
    detectors = [*model.detectors.values()]
    scenes = data.survey.in_order(data.survey.scenes)
    ground = thinned(np.arange(len(bags.pixels))[bags.scene_rows], FLOOR_PIXELS)

    def scorer_with(detector: Detector, rejected: Floats | None) -> tuple[Scorer, float]:
        others = [*detectors[:number], detector, *detectors[number + 1 :]]
        every = class_scorer(others, model.background, rejected)
        own = every.then(lambda scores: scores[..., number : number + 1])
        return own, float(np.median(bags.scores(own, ground)))

    whole, floor = scorer_with(detectors[number], model.rejected)
    scorers = {
        one: scorer_with(one, model.rejected) if one else (whole, floor) for one in {*unseen}
    }
    own = np.flatnonzero(bags.positive_classes == number)
    chosen = [
        (own[at], scorers[unseen[at]] if unseen else (whole, floor))
        for at in spread(np.arange(len(own)), MAX_TARGETS)
    ]
    if len(rejected := np.unique(bags.table["bag"][bags.table["class"] == FALSE_ALARM])):
        # They are measured as they were before the model lowered their scores.
        unlowered = scorer_with(detectors[number], None)
        chosen += [(bag, unlowered) for bag in spread(rejected, MAX_REJECTED)]

    found, shapes, origins = [], placed.features.to_numpy(), _origins(placed)
    for bag, (scorer, held_floor) in chosen:
        rows, feature = np.flatnonzero(bags.table["bag"] == bag), bags.features[bag]
        best = bags.table[rows[bags.scores(scorer, rows).argmax()]]
        scene = scenes[best["raster"]]
        is_grown = feature < len(placed.positive) and placed.is_grown[feature]
        region = Region(regrid(shapes[feature : feature + 1], data.scene, scene), is_grown)
        read = partial(_score, scene, side_by_side([scorer, whole], scene.band_count))
        place, floors = np.array([best["row"], best["column"]]), np.array([held_floor, floor])
        found.append(_Bag(scene.grid, region, origins[feature], place, read, floors))
    with step(0):
        exemplars = _measure(found, detectors[number].is_bounded, len(model.bands))
    is_cover = detectors[number].is_cover and exemplars.enclosed < WIDESPREAD
    drawn = exemplars.bag_pixels[exemplars.origins == IN_A_BAG]
    if len(drawn) and np.median(drawn) <= POINTED_AT:  # so any object spills out of its bag
        is_cover = is_cover and is_common
    return replace(exemplars, is_held_out=any(unseen), is_cover=is_cover)


def exemplars_on_map(surface: ScoreMap, placed: Placement, chosen: Flags) -> Exemplars | None:
    """Measure the chosen positive bags on a map that brings no exemplars, if any lies on it."""
    found, origins = [], _origins(placed)

    def read(window: Window) -> Floats:
        return surface.scene.read_image(window).repeat(2, axis=-1)

    for feature in spread(np.flatnonzero(chosen), MAX_TARGETS):
        region = Region([placed.positive.iloc[feature]], placed.is_grown[feature])
        if (best := surface.best_pixel(region)) is not None:
            floors = np.full(2, surface.spread.median)
            found.append(_Bag(surface.scene.grid, region, origins[feature], best, read, floors))
    return _measure(found, False, 1) if found else None


def _origins(placed: Placement) -> Indices:
    """Return where each of the placed features comes from."""
    origins = np.full(len(placed.features), IS_REJECTED)
    for at, name in enumerate(placed.positive.index):
        origins[at] = IS_CONFIRMED if isinstance(name, ReviewedFeature) else IN_A_BAG
    return origins


def _score(scene: Scene, scorer: Scorer, window: Window) -> Floats:
    stream = Stream(scene, extent=window.intersection(scene.grid.window))
    with closing(stream.scores(scorer, 2)) as pieces:
        return joined([(part, np.moveaxis(scores, 0, -1)) for part, scores in pieces], window)


def _measure(bags: list[_Bag], is_bounded: bool, bands: int) -> Exemplars:
    """Find how large the targets are, and then measure each at that size."""
    pixel_metres = bags[0].grid.pixel_metres
    # The outline of a confirmed detection came from an earlier guess at the size.
    drawn = [one for one in bags if one.origin == IN_A_BAG]
    targets = [one for one in bags if one.origin != IS_REJECTED]
    radii, enclosed = [], []
    for bag in _affordable(drawn or targets, SURROUNDINGS, bands):
        scores, inside = bag.look(SURROUNDINGS)
        radius, share = measure_object(scores[..., 1] - bag.floors[1], inside)
        radii.append(rescaled(radius, bag.grid.pixel_metres, pixel_metres))
        enclosed.append(share)
    radius = float(np.median(radii))

    gauge = Gauge(radius, 0, is_bounded)
    bags = _affordable(bags, gauge.reach + gauge.blur, bands)
    each = (
        _one(bag, rescaled(radius, pixel_metres, bag.grid.pixel_metres), is_bounded) for bag in bags
    )
    traits, bag_pixels, fitted, marks = (np.array(one, float) for one in zip(*each))
    return Exemplars(
        radius,
        pixel_metres,
        is_bounded,
        is_held_out=False,
        is_cover=False,
        enclosed=float(np.median(enclosed)),
        origins=np.array([bag.origin for bag in bags], float),
        traits=traits,
        bag_pixels=bag_pixels,
        fitted=fitted,
        marks=marks,
    )


def _affordable(bags: list[_Bag], margin: int, bands: int) -> list[_Bag]:
    wide = [padded(bag.window, margin).intersection(bag.grid.window) for bag in bags]
    values = np.cumsum([bands * window.width * window.height for window in wide])
    return bags[: max(int(np.sum(values <= MAX_VALUES)), LEAST_TARGETS)]


def _one(bag: _Bag, radius: float, is_bounded: bool) -> tuple[Floats, int, float, Floats]:
    """Return a bag's held-out traits, its size, and the whole model's height and marks."""
    held, whole = (Gauge(radius, floor, is_bounded) for floor in bag.floors)
    margin = held.reach + held.blur
    scores, inside = bag.look(margin)

    blurred = held.blurred(scores[..., 0])
    row, column = find_summit(held.heights(blurred), inside, radius)
    (traits,) = held.measure(scores[..., 0], blurred, np.array([row]), np.array([column]))

    heights = whole.heights(whole.blurred(scores[..., 1]))
    summit = find_summit(heights, inside, radius)
    lowest = np.unravel_index(np.where(inside, scores[..., 1], np.inf).argmin(), inside.shape)
    corner = bag.window.row_off - margin, bag.window.col_off - margin
    marks = np.array([[*np.add(one, corner), scores[..., 1][one]] for one in (summit, lowest)])
    return traits, int(inside.sum()), heights[summit], marks
