"""Judging a map of scores against the truth, class by class."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame, concat
from rasterio.windows import Window

from .. import log
from ..data.arrays import Floats
from ..data.model import TARGET
from ..data.options import MAX_DETECTIONS
from ..data.scores import Scoring
from ..data.sources import CLASS
from ..errors import BagsightError
from ..io.labels.classes import numbers_among
from ..io.labels.geometry import describe_extents
from ..io.labels.truth import Truth
from ..io.maps.score_map import M2_PER_HA, ScoreMap, open_scores
from ..io.maps.target_scores import read_targets
from ..progress import step, steps
from ..solvers.peaks import highest_objects
from ..solvers.tally import FalseAlarmCount

SPARE_OBJECTS = 1000  # that are sought beyond the limit on false alarms


@dataclass(frozen=True, eq=False)
class Judgement:
    """What `score_map` returns.

    Args:
        scoring: The figures, for all the classes together.
        targets, classes: Tables of how each target fared, and each class.
    """

    scoring: Scoring
    targets: DataFrame
    classes: DataFrame

    def _repr_html_(self) -> str:
        figures = f"NAUC {self.scoring.nauc:.3f} and AUC {self.scoring.auc:.3f}"
        targets = self.targets.round(3).to_html(na_rep="", max_rows=20, border=0)
        return f"<p><b>The targets</b>, with {figures}</p>{targets}"


def require_scores(surface: ScoreMap) -> None:
    """Refuse a map whose values are the numbers of classes."""
    if [*surface.scene.band_names] == [CLASS]:
        raise BagsightError(
            "This is a class map, whose values are no scores. To measure it, give the truth to "
            "'Map classes from rough labels'."
        )


def judge_map(surface: ScoreMap, truth: Truth, limit: float, tile_pixels: int | None) -> Judgement:
    """Judge each class on its own band, up to a limit in percent of the background's pixels."""
    has_several = len(truth.names) > 1
    if has_several and len(surface.classes) == 1:
        log.warn(f"Every class is scored on the scores of '{surface.classes[0]}' alone.")
    tables = []
    scorings: dict[str, Scoring] = {}
    for number, name in enumerate(steps(truth.names)):
        own = truth.of_class(number, others_are_false=bool(surface.classes))
        with log.about(name if has_several else ""), _open_band(name, surface, tile_pixels) as band:
            table, scoring = _judge_class(own, band, limit)
        tables.append(table)
        if scoring:
            scorings[name] = scoring
    order_by_class = np.argsort(truth.classes, kind="stable")
    targets = concat(tables).iloc[np.argsort(order_by_class)]  # in the layer's order again
    _require_targets(targets, truth, surface)
    pooled = Scoring.pooled([*scorings.values()])
    if has_several:
        log.info(f"All classes: NAUC {pooled.nauc:.3f}, pixel AUC {pooled.auc:.4f}.")
    return Judgement(pooled, targets, _class_table(scorings))


def _open_band(
    name: str, surface: ScoreMap, tile_pixels: int | None
) -> AbstractContextManager[ScoreMap]:
    """Open a class's own band, if the map has one."""
    if len(surface.classes) < 2 or name == TARGET:
        return nullcontext(surface)
    (number,) = numbers_among(surface.classes, GeoDataFrame({CLASS: [name]}), CLASS)
    if number < 0:
        log.warn(f"The map has no class '{name}', so its targets are sought in band 1.")
        return nullcontext(surface)
    log.assume(f"The scores are those of band {number + 2}, '{surface.classes[number]}'.")
    return open_scores(surface.scene.cube, number + 2, tile_pixels)


def _judge_class(truth: Truth, surface: ScoreMap, limit: float) -> tuple[DataFrame, Scoring | None]:
    with step(0.3):
        table, pixels = read_targets(truth, surface.scene)
    if not len(pixels):
        log.warn("Every target is in a training area or off the map, so none is scored.")
        return table, None
    kept = (table["status"] == "found").to_numpy()
    peaks = table["score"][kept].to_numpy()
    with step(0.7):
        scoring = _count_false_alarms(peaks, pixels, truth, surface, limit / 100)
    table.loc[kept, "status"] = np.where(scoring.found, "found", "missed")
    table.loc[kept, "false_px"] = scoring.false_pixels
    table.loc[kept, "false_det"] = scoring.false_detections
    _log_summary(scoring, table, limit)
    return table, scoring


def _count_false_alarms(
    peaks: Floats, pixels: Floats, truth: Truth, surface: ScoreMap, share: float
) -> Scoring:
    """Set the background against the targets' peaks and pixels. A share of it may be raised."""
    wanted = min(int(share * surface.pixels) + len(truth.grown) + SPARE_OBJECTS, MAX_DETECTIONS)
    with step(0.55):
        objects = highest_objects(surface.tiles, surface.spread, wanted)
    tally = FalseAlarmCount(peaks, pixels, objects)
    background_in = truth.background()
    area = 0.0
    with step(0.45):
        for tile in surface.tiles(-np.inf):
            height, width = tile.scores.shape
            window = Window(tile.left, tile.top, width, height)
            is_background = ~np.isnan(tile.scores) & background_in(window)
            tally.add(tile, is_background)
            area += surface.scene.grid.area_of(window, is_background)
    if not tally.background_pixels:
        raise _no_background(truth)
    lowest = objects.peaks[-1] if len(objects) == wanted else surface.spread.median
    return Scoring(
        peaks,
        tally.false_pixels,
        tally.false_detections(lowest),
        share * tally.background_pixels,
        area / M2_PER_HA,
        tally.auc,
    )


def _no_background(truth: Truth) -> BagsightError:
    if truth.negative is not None:
        return BagsightError(
            "No negative feature holds a pixel of the map that is outside the targets and the "
            "training areas. Draw more of them, or let all that is unlabelled count as background."
        )
    return BagsightError(
        "The targets and training areas cover the whole map, which leaves no background. "
        "Lower the position error, or give smaller features."
    )


def _require_targets(table: DataFrame, truth: Truth, surface: ScoreMap) -> None:
    if (table["status"] == "not mapped").all():
        raise BagsightError(
            f"No target lies on a valid pixel. {describe_extents(truth.drawn, surface.scene)}"
        )
    if not table["status"].isin(["found", "missed"]).any():
        raise BagsightError(
            "Every target on the map lies in a training area, so none is left to score. Give truth "
            "with other targets, or no training areas."
        )


def _class_table(scorings: dict[str, Scoring]) -> DataFrame:
    rows = [
        (name, one.nauc, one.auc, one.found.sum(), np.sum(~one.found))
        for name, one in scorings.items()
    ]
    return DataFrame(rows, columns=[CLASS, "nauc", "auc", "found", "missed"])


def _log_summary(scoring: Scoring, table: DataFrame, limit: float) -> None:
    names, status = table.index, table["status"]
    log.warn_features("Targets with no valid pixel are left out", names[status == "not mapped"])
    trained = (status == "training").sum()
    if trained:
        log.assume(f"Targets in a training area are left out: {trained} of {len(table)}.")
    log.info(
        f"NAUC {scoring.nauc:.3f}, pixel AUC {scoring.auc:.4f}. Found {scoring.found.sum()} of "
        f"{len(scoring.peaks)} targets before {limit:g}% of the background "
        f"({scoring.limit:.0f} pixels, {scoring.limit / scoring.hectares:.3g} per ha) is raised."
    )
    log.warn_features("Targets missed", names[status == "missed"])
