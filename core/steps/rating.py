"""From the pools of all the maps to a confidence in each object, a count, and the default cut."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from pandas import DataFrame, concat
from scipy.spatial import cKDTree
from scipy.special import expit

from ..data.arrays import Flags, Floats, Indices
from ..data.estimate import Count, Estimate
from ..data.options import LIKELY
from ..data.sources import CONFIRMED, REVIEW
from ..io.labels.placing import Placement
from ..io.maps.detections import SAME_PLACE, pixel_centres
from ..io.raster.regions import overlaps
from ..io.raster.scene import Scene
from ..solvers.listing.assessor import shift_by_verdicts, shipped_assessor
from .pools import Pool

INTERVAL = 0.025, 0.975
LEAST_LISTED = 0.01  # the lowest confidence of a list that has no exemplars
BESIDE = 0.75  # pixels from a reviewed outline, within which a summit is that detection's


@dataclass(frozen=True, eq=False)
class Rating:
    """What is known of one class, over all the maps.

    Args:
        tables: Each map's pool's table, with the `confidence`, the summit's `x` and `y` on the
            first map's grid, and the row of any `verdict` on it, or else -1.
        count: How many targets lie outside the bags.
        cut, listed: The lowest confidence of the default list, and those of its new entries.
    """

    tables: list[DataFrame]
    count: Count
    cut: float
    listed: Floats


def rate(
    pools: Sequence[Pool], scenes: Sequence[Scene], placed: Placement | None, judged: DataFrame
) -> Rating:
    """Rate the pools of one class, of which each scene has one."""
    first, shapes = scenes[0], judged["outline"].to_numpy()
    is_confirmed = (judged[REVIEW] == CONFIRMED).to_numpy()
    tables, odds, verdicts = [], [np.empty(0)], [np.empty(0, bool)]
    for raster, (pool, scene) in enumerate(zip(pools, scenes)):
        points = pixel_centres(pool.table[["row", "column"]].to_numpy(), scene, first)
        table = pool.table.assign(x=points[:, 0], y=points[:, 1], raster=raster)
        table["verdict"] = _holders(points, shapes)
        tables.append(table[table["is_sought"]].copy())
        if pool.assessment:
            learned = _holders(pixel_centres(pool.assessment.judged_places, scene, first), shapes)
            others = table[~table["verdict"].isin([-1, *learned]) & ~table["is_known"]]
            others = others.sort_values("odds").drop_duplicates("verdict", keep="last")
            odds += [pool.assessment.judged_odds, others["odds"].to_numpy()]
            verdicts += [pool.assessment.is_confirmed, is_confirmed[others["verdict"]]]
    shift = shift_by_verdicts(odds, verdicts)
    for table in tables:
        table["confidence"] = expit(table["odds"] + shift)

    every = concat(tables).sort_values("confidence", ascending=False, kind="stable")
    every = every[(every["confidence"] > 0) & ~every["is_extra"]]
    is_new = ~every["is_known"] & (every["verdict"] < 0) & ~_are_repeats(every, pools[0].radius)
    if placed is not None:
        is_new &= ~overlaps(shapely.points(every[["x", "y"]].to_numpy()), placed.features)
    confidences = every["confidence"][is_new].to_numpy()
    if tasks := [pool.assessment.task for pool in pools if pool.assessment]:
        assessor, task = shipped_assessor(), np.max(tasks, axis=0)
        count, cut = assessor.count(confidences, task), assessor.lowest_listed(confidences, task)
        # The entries of one scene are right or wrong together, so all of them may be right.
        count = replace(count, high=max(count.high, int(np.sum(confidences >= cut))))
    else:  # a chance is then also the chance that fewer stand out than this one's rank
        high, low = (int(np.count_nonzero(confidences > share)) for share in INTERVAL)
        count = Count(float(confidences.sum()), low, high)
        cut = LEAST_LISTED if confidences.max(initial=0) >= LIKELY else LIKELY
    return Rating(tables, count, cut, confidences[confidences >= cut])


def usual_estimate(ratings: Sequence[Rating], confirmed: int) -> Estimate:
    """Return what the default list is expected to hold, whatever the limit of this one is."""
    count = sum((one.count for one in ratings), Count())
    return Estimate.of(count, confirmed, np.concatenate([one.listed for one in ratings]))


def _holders(points: Floats, shapes: np.ndarray) -> Indices:
    """Return for each point the position of a shape that it lies in or beside, or -1."""
    holders = np.full(len(points), -1)
    if len(shapes):
        tree = shapely.STRtree(shapely.points(points))
        own, held = tree.query(shapely.buffer(shapes, BESIDE), predicate="intersects")
        holders[held] = own
    return holders


def _are_repeats(every: DataFrame, radius: float) -> Flags:
    """Flag the candidates that a likelier one, on another raster, stands for."""
    repeats, rasters = np.zeros(len(every), bool), every["raster"].to_numpy()
    if len(np.unique(rasters)) > 1:
        tree = cKDTree(np.nan_to_num(every[["x", "y"]].to_numpy()))
        better, worse = tree.query_pairs(SAME_PLACE + radius + 1, output_type="ndarray").T
        repeats[worse[rasters[better] != rasters[worse]]] = True
    return repeats
