"""The accuracy assessment of a class map: features of known class, counted against it."""

from __future__ import annotations

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from .. import log
from ..data.accuracy import Confusion
from ..data.arrays import Floats, Indices
from ..data.bags import NEGATIVE, UNLABELLED
from ..data.model import TARGET
from ..data.sources import Labels
from ..data.style import NO_CLASS
from ..errors import BagsightError
from ..io.labels.classes import named, numbers_among, read_classes
from ..io.labels.geometry import describe_extents, regrid
from ..io.labels.label_field import find_label_field
from ..io.labels.placing import Placement, locate_some
from ..io.labels.words import find_field
from ..io.raster.regions import Region
from ..io.raster.scene import Scene
from ..io.raster.shapes import are_intricate
from ..progress import check_cancelled


def place_truth(
    truth: GeoDataFrame,
    field: str | None,
    label_field: str | None,
    names: list[str],
    scene: Scene,
    placed: Placement | None,
) -> tuple[GeoSeries, Indices]:
    """Return the truth on the first raster's grid, and each feature's value in a class map.

    The class is read from the given field, or else from the labels' own, or else from the field
    that plainly labels the truth. `placed` has the bags, if the map was learned from any here.
    """
    remedy = "Give it as TRUTH_FIELD (in Python, truth_field)."
    if field:
        field = find_field(truth, field)
    else:
        field = (label_field and find_field(truth, label_field)) or find_label_field(
            truth, "truth", remedy
        )
    if field is None:
        raise BagsightError(f"The truth needs a field that names each feature's class. {remedy}")
    if names == [TARGET]:
        numbers = read_classes(Labels(truth, field), of_cover=True).numbers
    else:
        numbers = numbers_among(names, truth, field)
    if not (numbers >= 0).any():
        raise BagsightError(
            f"No value in the truth's field '{field}' is a class: {log.list_some(names)}."
        )
    if len(others := truth[field][numbers == NEGATIVE].astype(str).unique()):
        is_complete = np.isin(range(len(names)), numbers).all()  # else a name may be misspelt
        (log.assume if is_complete else log.warn)(
            f"In the truth, these count as {NO_CLASS}: {log.list_some(others)}."
        )
    values = np.where(numbers == UNLABELLED, -1, numbers + 1)
    shapes, kept = locate_some(named(truth, field), values >= 0, scene, "True features")
    if placed and len(shapes) and _lies_in(shapes.to_numpy(), placed.features.to_numpy()):
        raise BagsightError(
            "All of the truth lies in the bags, so it cannot show how the map does elsewhere. Give "
            "other features as the truth."
        )
    return shapes, values[kept]


def _lies_in(shapes: np.ndarray, bags: np.ndarray) -> bool:
    """Whether it is plain, before anything is learned, that the bags hold all of the shapes."""
    if are_intricate(np.r_[shapes, bags]).any():
        return False
    tree = shapely.STRtree(bags)
    return all(shape.within(shapely.union_all(bags[tree.query(shape)])) for shape in shapes)


def confusion_of(
    shapes: GeoSeries,
    values: Indices,
    first: Scene,
    ordered: list[Scene],
    placed: Placement | None,
    hectares: Floats,
) -> Confusion:
    """Count features of known class against the maps, whose classes have these hectares.

    The shapes and the bags are on the grid of the `first`. Each feature counts on one map, as the
    areas do, and only outside the bags.
    """
    counts, samples = np.zeros((len(hectares),) * 2), np.zeros(len(hectares))
    ground, is_used = np.zeros_like(counts), np.zeros(len(shapes), bool)
    for scene in ordered:
        own = regrid(shapes.to_numpy(), first, scene)
        trained = _bags_on(placed, first, scene)
        # A point is one sample, and weighs no more for lying on a raster of larger pixels.
        coarseness = scene.grid.pixel_size.prod() / ordered[0].grid.pixel_size.prod()
        for at in np.flatnonzero(~is_used):
            found, areas = _tally(Region([own[at]]), trained, scene, len(hectares))
            counts[:, values[at]] += found
            ground[:, values[at]] += areas if own[at].area else areas / coarseness
            samples += found / max(found.sum(), 1)
            is_used[at] = found.any()
    if not is_used.any():
        raise BagsightError(
            "No true feature lies on the map outside the bags, so the accuracy cannot be measured. "
            + describe_extents(shapes, first)
        )
    if not is_used.all():
        log.assume(f"True features in a bag or off the map are left out: {np.sum(~is_used)}.")
    if counts.sum() > is_used.sum():
        log.assume("For the intervals, each true polygon is one sample, however many its pixels.")
    return Confusion(counts, samples, hectares, ground)


def _bags_on(placed: Placement | None, first: Scene, scene: Scene) -> Region:
    if placed is None:
        return Region([])
    is_grown = np.pad(placed.is_grown, (0, len(placed.negative) + len(placed.rejected)))
    return Region(placed.moved(first, scene).features, is_grown)


def _tally(region: Region, trained: Region, scene: Scene, count: int) -> tuple[Floats, Floats]:
    """Return how many pixels of each class lie in a region but not in the bags, and their area."""
    found, areas, extent = np.zeros(count), np.zeros(count), region.extent(scene.grid.window)
    for window in scene.windows(extent) if extent.width * extent.height else ():
        check_cancelled()
        values = scene.read_image(window)[..., 0]
        is_counted = region.covers(window) & ~trained.covers(window) & ~np.isnan(values)
        numbers = values[is_counted].astype(np.intp)
        found += np.bincount(numbers, minlength=count)
        areas += np.bincount(numbers, scene.grid.areas_in(window)[is_counted], count)
    return found, areas
