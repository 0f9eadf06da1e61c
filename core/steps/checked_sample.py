"""A sample as it comes back from checking: is it of this map, and which of its answers count?"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pandas import DataFrame, Series

from .. import log
from ..data.arrays import Flags
from ..data.sample import ANSWER, POINT, STRATUM, Ranks
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.answers import answers_in, numbers_in
from ..io.labels.files import read_features
from ..io.labels.geometry import to_grid
from ..io.labels.words import fields_of, find_field, spelled
from ..io.maps.census import values_at
from ..io.raster.scene import Scene

MOVED = 1.5  # pixels from the middle of its own, which is more than any rounding
SAME_SCORE = 0.02  # of the range of the sample's scores, which a spreadsheet may have rounded
MANY_SKIPPED, MOST_SKIPPED = 0.1, 0.25
REDRAW = "Give the map that the sample was drawn from, with the same band and exclusions."


def is_of_scores(sample: DataFrame) -> bool:
    """Whether a sample's fields say that it was drawn from a map of scores."""
    if all(find_field(sample, name) for name in (POINT, "row", "column", "score")):
        return True
    field = find_field(sample, STRATUM)
    return field is not None and any(map(Ranks.parse, spelled(sample, field)))


def is_of_cells(sample: DataFrame) -> bool:
    """Whether a layer is that of the cells, which have the points' numbers and nothing else."""
    if not isinstance(sample, GeoDataFrame) or find_field(sample, STRATUM):
        return False
    return bool(find_field(sample, POINT) and sample.geom_type.str.endswith("Polygon").all())


def protect_answers(draft: Draft) -> None:
    """Refuse to put a new sample in the place of one that someone has checked."""
    try:
        with log.held_back():
            old = read_features(str(draft.final), draft.table or None)
    except BagsightError:  # there is none, or it is no layer
        return
    field = find_field(old, ANSWER)
    if field and find_field(old, STRATUM) and (answers := int(np.sum(spelled(old, field) != ""))):
        raise BagsightError(
            f"'{draft.name}' is a sample with answers ({answers:,}), which would be lost. Give the "
            "new sample another name, or delete that one first."
        )


def read_points(
    sample: DataFrame, answer_field: str | None, scene: Scene, names: Mapping[int, str]
) -> DataFrame:
    """Return a row for each point, under its number if it has one.

    It has the `word` of the answer, the `row` and `column` at which the point was drawn, the value
    that the map has there as `mapped`, and whether it `is_moved`. Any `stratum`, `value`, `score`
    and `pixels` of the sample come too. A sample from another tool lies where its points do.
    """
    if (field := find_field(sample, answer_field or ANSWER)) is None:
        raise BagsightError(
            f"The sample has no field '{answer_field or ANSWER}'. Name the one with the answers as "
            f"ANSWER_FIELD (in Python, answer_field). It has: {log.list_some(fields_of(sample))}."
        )
    points = DataFrame({"word": answers_in(sample, field, names).to_numpy()})
    if (points["word"] == "").all():
        raise BagsightError(
            f"No point has an answer in the field '{field}'. Fill it in, and save your edits."
        )
    for name in (POINT, "row", "column", "value", "pixels", "score"):
        if (own := find_field(sample, name)) and own != field:
            points[name] = numbers_in(sample, own, name != "score").to_numpy()
    if own := find_field(sample, STRATUM):
        points[STRATUM] = spelled(sample, own)
    is_numbered = POINT in points and points[POINT].notna().any()
    points.index = [f"{one:.0f}" for one in points[POINT]] if is_numbered else sample.index
    lying = _places(sample, scene)
    if is_drawn(points):
        points = _as_drawn(points, lying, scene)
    else:
        columns, rows = np.floor(lying).T
        points = points[["word"]].assign(row=rows, column=columns, is_moved=False)
    rows, columns = np.clip(points[["row", "column"]].fillna(-1), -1, 2**31).to_numpy(np.intp).T
    return points.assign(mapped=values_at(scene, rows, columns))


def is_drawn(points: DataFrame) -> bool:
    """Whether some points have the fields of "Draw a sample to check"."""
    return {POINT, "row", "column"} <= {*points} and bool({"value", "score"} & {*points})


def _places(sample: DataFrame, scene: Scene) -> np.ndarray:
    """Return the column and the row at which each point lies now, or NaN if it has no place."""
    if not isinstance(sample, GeoDataFrame) or sample.active_geometry_name is None:
        return np.full((len(sample), 2), np.nan)
    middles = shapely.centroid(to_grid(sample, scene).to_numpy())
    return shapely.bounds(middles)[:, :2]


def _as_drawn(points: DataFrame, lying: np.ndarray, scene: Scene) -> DataFrame:
    """Flag the points that were moved, and drop those that were added."""
    drawn = points[["column", "row"]].to_numpy() + 0.5
    is_on = ((lying >= 0) & (lying <= [scene.grid.width, scene.grid.height])).all(axis=1)
    if is_on.any():
        points = points.assign(is_moved=np.abs(lying - drawn).max(axis=1) > MOVED)
    else:
        log.assume(
            "No point's geometry lies on the map, as when a table has lost its CRS. Each is taken "
            "to lie at its 'row' and 'column'."
        )
        points = points.assign(is_moved=False)
    is_added = np.isnan(drawn).any(axis=1)
    if added := np.count_nonzero(is_added & (points["word"] != "")):
        log.warn(f"Points that were added by hand are not random, and are left out: {added}.")
    return points[~is_added]


def require_same_map(points: DataFrame, scene: Scene) -> None:
    """Refuse a map that has other values at the points than it had when they were drawn."""
    stated = points["score"] if "score" in points else points["value"]
    slack = SAME_SCORE * (stated.max() - stated.min()) + 1e-5 * stated.abs().max()
    gaps = (points["mapped"] - stated).abs()
    is_other = points["mapped"].isna() | (gaps > (slack if "score" in points else 0))
    if is_other.any():
        raise BagsightError(
            f"The sample is not of the map '{scene.name}', which has other values at "
            f"{is_other.sum():,} of its {len(points):,} points, such as point "
            f"{points.index[is_other][0]}. {REDRAW}"
        )


def each_once(answered: DataFrame, answers: Series) -> DataFrame:
    """Add the `answer` of each point, and keep one of any copies of it."""
    points = answered.assign(answer=answers.to_numpy())
    if not is_drawn(points):
        return points
    distinct = points.drop_duplicates(["row", "column", ANSWER])
    if (is_disputed := distinct.duplicated(["row", "column"]).to_numpy()).any():
        raise BagsightError(
            "These points are in the sample twice, with different answers: "
            f"{log.list_some(distinct.index[is_disputed])}. Keep one of each."
        )
    if len(distinct) < len(points):
        log.assume(f"Copies of a point count once: {len(points) - len(distinct):,} are left out.")
    return distinct


def weigh_gaps(points: DataFrame, used: DataFrame, is_news: Flags, usual: str) -> None:
    """Say how much of a sample counts, and stop if only the answers that are news were written.

    A sample may stop at any point, but the gaps before that may not be random. `is_news` flags
    the used answers that someone might think the only ones worth writing, unlike the `usual` one.
    """
    log.info(f"{len(used):,} of the sample's {len(points):,} points have an answer that counts.")
    reached = used[POINT].max() if is_drawn(used) else len(points)
    skipped = reached - len(used)
    if skipped > MOST_SKIPPED * reached and is_news.all():
        raise BagsightError(
            f"Many points are empty or deleted, and none of the others says {usual}. An empty "
            "answer only means that the point was not checked, so answer each one that was."
        )
    if skipped > MANY_SKIPPED * reached:
        log.warn(
            f"Of the first {reached:,.0f} points, {skipped:,.0f} are empty, unsure, moved or "
            "deleted. They are taken to be like the others of their stratum. If they are the hard "
            "or the remote ones, the estimate is biased, and its interval does not show that."
        )
    elif skipped > 0:
        log.assume(f"The {skipped:,.0f} skipped points are taken to be like their strata's others.")
