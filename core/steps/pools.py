"""Each map's objects, with the odds on each, before it is settled which of them are listed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pandas import DataFrame
from scipy.special import logit

from .. import log
from ..data.exemplars import Exemplars
from ..data.model import TARGET
from ..data.options import MAX_DETECTIONS
from ..data.scores import Objects
from ..data.sources import CLASS
from ..errors import BagsightError
from ..io.labels.placing import Placement
from ..io.maps.class_borders import part_by_class
from ..io.maps.map_file import exemplars_of
from ..io.maps.outlines import trace
from ..io.maps.score_map import ScoreMap, band_of_class
from ..progress import step, steps
from ..solvers.listing.assessor import Assessment, shipped_assessor
from ..solvers.listing.summits import are_parts
from ..solvers.peaks import objects_above, paint
from .candidates import Candidates, find_patches, open_candidates, search_of, share_patches
from .exemplars import exemplars_on_map


@dataclass(frozen=True, eq=False)
class Pool:
    """Objects on one map, from the highest down.

    Args:
        table: The `row` and `column` of each one's summit, its `chance` and its log-`odds`,
            whether it `is_main` in its patch, `is_known` from the bags, or `is_extra`, and
            whether it `is_sought`, which it is not outside an area of interest.
        outline: Takes some of those rows, and gives what `trace` does, with any `class`.
        radius: The size of what was sought, in pixels.
        assessment: How they compare with the exemplars, if there are any.
    """

    table: DataFrame
    outline: Callable[[DataFrame], DataFrame]
    radius: float = 0.0
    assessment: Assessment | None = None


def exemplars_for(
    surface: ScoreMap, given: dict[str, Exemplars], placed: Placement | None
) -> dict[str, Exemplars]:
    """Return the exemplars of every class of a map, or none.

    They are those given, or else the map's own, or else those that the bags show on it.
    """
    names = surface.classes or (TARGET,)
    known = given or exemplars_of(surface.scene)
    if all(name in known for name in names):
        return {name: known[name] for name in names}
    if placed is None:
        return {}
    found = {}
    for name in names:
        chosen = np.array(placed.names)[placed.classes] == name
        if len(names) == 1 and not chosen.any():
            chosen = ~chosen
        if not (own := exemplars_on_map(band_of_class(surface, name), placed, chosen)):
            return {}
        found[name] = own
    log.assume("The map does not say what a target looks like, so that is taken from the bags.")
    return found


@contextmanager
def open_pools(
    surface: ScoreMap, exemplars: dict[str, Exemplars], least: int
) -> Iterator[list[Pool]]:
    """Yield a pool for each class, or with no exemplars one pool of all that stands out."""

    def bounded(pool: Pool) -> Pool:
        is_sought = np.ones(len(pool.table), bool)
        if surface.whole is not None:
            places = surface.places_of(*pool.table[["row", "column"]].to_numpy(np.intp).T)
            with step(0):
                is_sought = ~np.isnan(surface.values_at(places))
        return replace(pool, table=pool.table.assign(is_sought=is_sought))

    with _open_pools(surface.whole or surface, exemplars, least) as pools:
        yield [*map(bounded, pools)]


@contextmanager
def _open_pools(
    surface: ScoreMap, exemplars: dict[str, Exemplars], least: int
) -> Iterator[list[Pool]]:
    with ExitStack() as stack:
        if not exemplars:
            yield [stack.enter_context(open_patches(surface, least))]
            return
        pools = []
        best = surface if len(exemplars) > 1 else None
        for name, own in steps(exemplars.items()):
            scores = band_of_class(surface, name)
            candidates = stack.enter_context(open_candidates(scores, own, least, best))
            search = search_of(candidates, own)
            assessment = shipped_assessor().assess(search)
            odds = np.where(are_parts(search.table, search.radius), -np.inf, assessment.odds)
            table = search.table.assign(odds=odds, is_known=search.is_known)
            outline = partial(_outline_summits, candidates, name if surface.classes else None)
            pools.append(Pool(table, outline, search.radius, assessment))
        yield pools


def _outline_summits(candidates: Candidates, name: str | None, summits: DataFrame) -> DataFrame:
    found = trace(candidates.surface, share_patches(candidates, summits), len(summits))
    return found.assign(**{CLASS: name}) if name else found


@contextmanager
def open_patches(surface: ScoreMap, least: int, threshold: float | None = None) -> Iterator[Pool]:
    """Yield a map's highest patches, or those above a threshold, with the odds of standing out."""
    with part_by_class(surface) as (parted, classes_at):
        with step(0.7):
            patches, chances = find_patches(parted, least)
        if threshold is not None:
            peaks = patches.peaks
            with step(0.2):
                patches = _above(parted, threshold)
            # A patch takes the chance of the best peak that is no higher, or 1 if there is none.
            chances = np.append(chances, 1.0)[np.searchsorted(-peaks, -patches.peaks)]
        rows, columns = parted.rows_and_columns(patches.places)
        table = DataFrame({"row": rows, "column": columns, "chance": chances})
        table = table.assign(odds=logit(1 - chances), is_main=True, is_known=False, is_extra=False)

        def outline(chosen: DataFrame) -> DataFrame:
            some = patches.select(chosen.index.to_numpy())
            found = trace(parted, paint(parted.tiles_holding(some.seeds), some), len(some))
            return found.assign(**{CLASS: classes_at(some.places)}) if surface.classes else found

        yield Pool(table, outline)


def _above(surface: ScoreMap, threshold: float) -> Objects:
    # A threshold typed as 0.7 must admit a score of 0.7 that is stored in single precision.
    level = threshold - 1e-7 * abs(threshold)
    objects = objects_above(surface.tiles, level, MAX_DETECTIONS + 1)
    if len(objects) > MAX_DETECTIONS:
        raise BagsightError(
            f"A threshold of {threshold:g} gives over {MAX_DETECTIONS:,} detections. Raise it: "
            f"the map's median is {surface.spread.median:.3g}, its top {surface.spread.top:.3g}."
        )
    if threshold <= surface.spread.median:
        log.warn(f"Half of the map or more is at or above the threshold of {threshold:g}.")
    return objects
