"""From the maps of one or more rasters to one ranked list of detections."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack

import numpy as np
import shapely
from pandas import DataFrame, concat
from scipy.special import expit

from ..data.estimate import Estimate
from ..data.exemplars import SPILLS, Exemplars
from ..data.options import MAX_DETECTIONS, Limit
from ..data.sources import CLASS, CONFIRMED, REVIEW
from ..errors import BagsightError
from ..io.labels.geometry import require_grid, warn_of_pixel_units
from ..io.labels.placing import Placement
from ..io.maps.areas import hectares_of
from ..io.maps.detections import (
    Detections,
    flag_rejected,
    flag_repeats,
    flag_ruled_out,
    make_layer,
    on_first_grid,
)
from ..io.maps.score_map import ScoreMap
from ..io.raster.regions import overlaps
from ..io.raster.scene import Scene
from ..progress import step, steps
from ..solvers.false_alarms import PEAKS_WANTED
from ..solvers.listing.ending import length_within
from ..transfer import Survey, names_of
from .list_summary import log_summary
from .pools import Pool, exemplars_for, open_patches, open_pools
from .rating import Rating, rate, usual_estimate
from .reviews import confirm_bags, confirmed_entries, read_verdicts

NEIGHBOURS_OF_A_VERDICT = 8  # the most new detections that one is expected to overlap
COVER_SHARE, COVER_PIXELS = 0.01, 200  # a detection that is larger than both is land cover


def extract(
    surfaces: Sequence[ScoreMap],
    limit: Limit,
    placed: Placement | None,
    survey: Survey | None = None,
    exemplars: dict[str, Exemplars] | None = None,
    empty: Collection[object] = (),
    beyond: int = 0,
) -> Detections:
    """List the detections on some maps: the confirmed ones, and then the likeliest others.

    Args:
        surfaces, survey: The maps, and if there are several, the rasters that they are of.
        limit: How far down the list runs.
        placed: Any labels, on the first map's grid.
        exemplars: Those of each class, if they are not the maps' own.
        empty: The names of the positive bags that look empty.
        beyond: How many more to list, past the limit.
    """
    scenes = [surface.scene for surface in surfaces]
    if survey and len(surfaces) > 1:
        order, names = survey.order, names_of(survey.scenes)
        hectares = float(hectares_of([scenes[at] for at in order], np.zeros_like, 1)[0])
    else:
        order, names, hectares = [0], [], surfaces[0].hectares
    for scene in scenes:
        require_grid(scene)
    warn_of_pixel_units(scenes[0])
    judged = read_verdicts(placed, scenes[0])
    exemplars = exemplars_for(surfaces[0].whole or surfaces[0], exemplars or {}, placed)
    spare = NEIGHBOURS_OF_A_VERDICT * len(judged) + beyond
    if len(surfaces[0].classes) > 1:  # each may have a fringe of another class
        spare += limit.top_n or 0

    with ExitStack() as stack:
        pools = []
        with step(0.75):
            for surface in steps(surfaces):
                least = _least(surface, limit) + spare
                pools.append(stack.enter_context(open_pools(surface, exemplars, least)))
        ratings = [rate(of_class, scenes, placed, judged) for of_class in zip(*pools)]
        parts = [
            _entries(surfaces[at], scenes[0], pools[at], ratings, at, limit, spare)
            for at in steps(order)
        ]
    found = concat(parts, ignore_index=True)
    found = found.sort_values(["confidence", "score"], ascending=False, kind="stable")
    confirmed = confirmed_entries(judged, surfaces, [one for own in ratings for one in own.tables])
    if len(confirmed) and surfaces[0].whole is not None:  # it has no score outside the area
        confirmed = confirmed[confirmed["score"].notna()]
    found = _without_judged(found, confirmed, placed)
    if len(surfaces) > 1 or len(surfaces[0].classes) > 1:
        found = found[~flag_repeats(found)]
    if limit.trusts_bags and placed is not None:
        confirmed = confirm_bags(confirmed, found, placed, empty, surfaces)
        found = _without_judged(found[~flag_ruled_out(found, placed)], confirmed, None)
    found = found.assign(**{REVIEW: None})
    if judged[CLASS].notna().any() and CLASS not in found:
        found = found.assign(**{CLASS: None})
    if len(confirmed):
        found = concat([confirmed.reindex(columns=found.columns), found])
    length = length_within(found["confidence"].to_numpy(), hectares, limit)
    length = len(confirmed) if limit.keep == "confirmed" else max(length, len(confirmed))
    found = found[: length + beyond].reset_index(drop=True)

    rejected = judged[judged[REVIEW] != CONFIRMED]
    table = make_layer(found, rejected, scenes[0], placed, names)
    is_new = (table["in_bag"][: len(found)] != 1) & ~found["is_known"].astype(bool)
    usual = usual_estimate(ratings, len(confirmed))
    detections = Detections(
        table,
        found["outline"].to_numpy(),
        found[["column", "row"]].to_numpy(float),
        found["raster"].to_numpy(np.intp),
        Estimate.of(usual.count, len(confirmed), found["confidence"][is_new].to_numpy(float)),
        usual,
        bool(exemplars),
        _is_cover(found, surfaces, exemplars),
        hectares,
    )
    log_summary(detections, limit)
    return detections


def _least(surface: ScoreMap, limit: Limit) -> int:
    """Return how many objects a limit may need of one map, beside those that are likely."""
    budget = (limit.false_alarms_per_ha or 0) * surface.hectares
    if budget > MAX_DETECTIONS - PEAKS_WANTED:
        raise BagsightError(
            f"That budget allows {budget:,.0f} false alarms on this map of {surface.hectares:,.0f} "
            f"ha, and the limit is {MAX_DETECTIONS - PEAKS_WANTED:,}. Give a smaller one."
        )
    return PEAKS_WANTED + int(budget) if budget else limit.top_n or 0


def _entries(
    surface: ScoreMap,
    first: Scene,
    pools: Sequence[Pool],
    ratings: Sequence[Rating],
    raster: int,
    limit: Limit,
    spare: int,
) -> DataFrame:
    """Outline the objects of one map that are within the limit, and some spare."""
    tables = [rating.tables[raster] for rating in ratings]
    if limit.threshold is not None:
        found = _above_threshold(surface, limit.threshold, tables if pools[0].assessment else [])
        return on_first_grid(found, surface, first).assign(raster=raster)
    parts = []
    for pool, rating, table in zip(steps(pools), ratings, tables):
        table = table.sort_values("confidence", ascending=False, kind="stable")
        # An unlikely summit is a part of its neighbour, and a reviewed one keeps its own pixels.
        is_cut, is_judged = table["confidence"] < rating.cut, table["verdict"] >= 0
        chosen = table[(table["is_main"] | ~is_cut) & ~is_judged]
        if limit == Limit():
            chosen = chosen[(chosen["confidence"] >= rating.cut) & ~chosen["is_extra"]]
        length = length_within(chosen["confidence"].to_numpy(), surface.hectares, limit)
        chosen = chosen[: length + spare]
        found = pool.outline(concat([chosen, table[is_judged]]))[: len(chosen)]
        kept = {name: chosen[name].to_numpy() for name in ("confidence", "chance", "is_known")}
        parts.append(found.assign(**kept))
    return on_first_grid(concat(parts, ignore_index=True), surface, first).assign(raster=raster)


def _above_threshold(surface: ScoreMap, threshold: float, rated: list[DataFrame]) -> DataFrame:
    """Return the patches above a threshold. Each is as likely as the best rated summit at it."""
    with open_patches(surface, 0, threshold) as pool:
        found = pool.outline(pool.table)
    found = found.assign(chance=pool.table["chance"], is_known=False)
    if not rated:
        return found.assign(confidence=expit(pool.table["odds"]))
    summits = concat(rated)
    tree = shapely.STRtree(shapely.points(summits[["column", "row"]].to_numpy() + 0.5))
    patches, held = tree.query(found["outline"].to_numpy(), predicate="dwithin", distance=1)
    best = summits.iloc[held][["confidence", "is_known"]].groupby(patches).max()
    best = best.reindex(found.index, fill_value=0)
    return found.assign(confidence=best["confidence"], is_known=best["is_known"].astype(bool))


def _without_judged(found: DataFrame, confirmed: DataFrame, placed: Placement | None) -> DataFrame:
    """Drop the detections that the user has rejected, and those that repeat a confirmed one."""
    if placed is not None:
        found = found[~flag_rejected(found, placed)]
    if len(confirmed):
        peaks, own = (
            shapely.points(one[["column", "row"]].to_numpy(float)) for one in (confirmed, found)
        )
        found = found[~overlaps(found["outline"], peaks) & ~overlaps(own, confirmed["outline"])]
    return found


def _is_cover(
    found: DataFrame, surfaces: Sequence[ScoreMap], exemplars: dict[str, Exemplars]
) -> bool:
    """Whether the target spreads far beyond any bags, so that places are the wrong answer."""
    if exemplars and all(one.is_cover for one in exemplars.values()):
        return True
    largest = max(COVER_SHARE * sum((one.whole or one).pixels for one in surfaces), COVER_PIXELS)
    highest = found.sort_values("score", ascending=False, kind="stable")["pixels"][:1]
    spills = all(one.enclosed < SPILLS for one in exemplars.values())
    return spills and bool((highest > largest).any())
