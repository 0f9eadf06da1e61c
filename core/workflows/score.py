"""A map of scores, judged against the known places of the targets."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, concat
from rasterio.windows import Window
from shapely import Geometry

from .. import log
from ..data.arrays import Flags, Floats, Indices
from ..data.bags import NEGATIVE
from ..data.model import TARGET
from ..data.options import MAX_DETECTIONS, NAUC_LIMIT, SCORE_BACKGROUNDS, check_choice, check_range
from ..data.scores import Scoring
from ..data.sources import CLASS, Labels
from ..errors import BagsightError
from ..io.labels.classes import (
    Classes,
    named,
    numbers_among,
    read_classes,
    unnamed,
)
from ..io.labels.geometry import describe_extents, describe_lengths, grow, warn_of_pixel_units
from ..io.labels.label_field import with_label_field
from ..io.labels.placing import locate, locate_some
from ..io.labels.position_errors import position_errors
from ..io.maps.score_map import M2_PER_HA, ScoreMap, open_scores
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.regions import Region, overlaps
from ..io.raster.scene import Raster
from ..io.raster.shapes import roughly_within
from ..progress import Progress, job, step, steps
from ..solvers.peaks import highest_objects
from .reporting import Report, claim_report, report_scoring

MAX_TARGET_PIXELS = 2**20  # for the AUC; of more, every so many are taken


@dataclass(frozen=True, eq=False)
class Scored:
    """The figures as `scoring`, and tables of the fate of the `targets` and of their `classes`."""

    scoring: Scoring
    targets: DataFrame
    classes: DataFrame

    def _repr_html_(self) -> str:
        figures = f"NAUC {self.scoring.nauc:.3f} and AUC {self.scoring.auc:.3f}"
        targets = self.targets.round(3).to_html(na_rep="", max_rows=20, border=0)
        return f"<p><b>The targets</b>, with {figures}</p>{targets}"


@dataclass(frozen=True, eq=False)
class _Truth:
    """Shapes on the grid: targets as drawn and as grown, training areas, and labelled background.

    `others` are the grown targets of other classes, which may count as background or not at all.
    `is_grown` flags the targets that have a position error, and `training_is_grown` the areas.
    """

    drawn: GeoSeries
    grown: GeoSeries
    training: GeoSeries
    is_grown: Flags
    training_is_grown: Flags
    negative: GeoSeries | None
    others: GeoSeries

    def of_class(self, own: Flags, others_count: bool) -> _Truth:
        negative = self.negative
        if others_count and negative is not None:
            negative = GeoSeries([*negative, *self.drawn[~own]])
        others = self.grown[:0] if others_count else self.grown[~own]
        drawn, grown = self.drawn[own], self.grown[own]
        is_grown = self.is_grown[own]
        return replace(
            self, drawn=drawn, grown=grown, is_grown=is_grown, negative=negative, others=others
        )


@job
def score_map(
    scores: Raster,
    truth: Labels,
    *,
    training: Labels | None = None,
    background: str = "unlabelled",
    false_alarm_limit: float = NAUC_LIMIT,
    band: int = 1,
    write_targets: Callable[[DataFrame], None] | None = None,
    write_classes: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    tile_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Scored:
    """Judge a map of scores by how well it finds targets whose places are known.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        truth: Each positive feature is one target. If they have classes, each is scored apart.
        training: Areas to leave out. With no position error, they have at least the truth's.
        background: All that is `unlabelled` counts as such, or only what is `labelled` negative.
        false_alarm_limit: Where the curve ends, in percent of the background's pixels.
        write_targets, write_classes: Get a table of each, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        An object with the figures, such as `scoring.nauc`, and the `targets` and `classes`.
    """
    limit = false_alarm_limit
    check_range("The false-alarm limit", limit, 1e-9, 100)
    check_choice("background", background, SCORE_BACKGROUNDS)
    with (
        Outputs.of_job(outputs) as outputs,
        open_scores(scores, band, tile_pixels) as surface,
    ):
        outputs.protect(surface.scene.cube.files)
        report_draft = claim_report(outputs, report)
        if [*surface.scene.cube.band_names] == [CLASS]:
            raise BagsightError(
                "This is a class map, whose values are no scores. To measure it, give the truth to "
                "'Map classes from rough labels'."
            )
        truth = with_label_field(truth, "targets")
        classes = read_classes(truth)
        placed, numbers = _place(truth, classes, training, background == "labelled", surface)
        names = [str(truth.positive_value)] if truth.positive_value else classes.names
        if len(names) > 1 and len(surface.classes) == 1:
            log.warn(f"Every class is scored on the scores of '{surface.classes[0]}' alone.")
        tables, each = [], dict[str, Scoring]()
        for number, name in enumerate(names):
            own = placed.of_class(numbers == number, bool(surface.classes))
            with (
                log.about(name * (len(names) > 1)),
                _band_of(name, surface, tile_pixels) as one,
                step(0.8 / len(names)),
            ):
                table, scoring = _score_class(own, one, limit)
            tables.append(table)
            each |= {name: scoring} if scoring else {}
        table = concat(tables).iloc[np.argsort(np.argsort(numbers, kind="stable"))]
        _require_targets(table, placed, surface)
        scoring, by_class = Scoring.pooled([*each.values()]), _class_table(each)
        if len(names) > 1:
            log.info(f"All classes: NAUC {scoring.nauc:.3f}, pixel AUC {scoring.auc:.4f}.")
        if report_draft:
            shapes = placed.grown, placed.training
            report_scoring(report_draft, scoring, table, by_class, *shapes, surface)
        if write_targets:
            write_targets(unnamed(table))
        if write_classes:
            write_classes(by_class)
    return Scored(scoring, unnamed(table), by_class)


def _band_of(
    name: str, surface: ScoreMap, tile_pixels: int | None
) -> AbstractContextManager[ScoreMap]:
    """A map of several classes has a band for each."""
    if len(surface.classes) < 2 or name == TARGET:
        return nullcontext(surface)
    (number,) = numbers_among(surface.classes, GeoDataFrame({CLASS: [name]}), CLASS)
    if number < 0:
        log.warn(f"The map has no class '{name}', so its targets are sought in band 1.")
        return nullcontext(surface)
    log.assume(f"The scores are those of band {number + 2}, '{surface.classes[number]}'.")
    return open_scores(surface.scene.cube, number + 2, tile_pixels)


def _score_class(
    truth: _Truth, surface: ScoreMap, limit: float
) -> tuple[DataFrame, Scoring | None]:
    with step(0.3):
        table, pixels = _read_targets(truth, surface)
    if not len(pixels):
        log.warn("Every target is in a training area or off the map, so none is scored.")
        return table, None
    kept = (table["status"] == "found").to_numpy()
    peaks = table["score"][kept].to_numpy()
    with step(0.7):
        scoring = _judge(peaks, pixels, truth, surface, limit / 100)
    table.loc[kept, "status"] = np.where(scoring.found, "found", "missed")
    table.loc[kept, "false_px"] = scoring.false_pixels
    table.loc[kept, "false_det"] = scoring.false_detections
    _report(scoring, table, limit)
    return table, scoring


def _class_table(each: dict[str, Scoring]) -> DataFrame:
    rows = [(n, one.nauc, one.auc, one.found.sum(), np.sum(~one.found)) for n, one in each.items()]
    return DataFrame(rows, columns=[CLASS, "nauc", "auc", "found", "missed"])


def _place(
    truth: Labels, classes: Classes, training: Labels | None, is_labelled: bool, surface: ScoreMap
) -> tuple[_Truth, Indices]:
    """Return the truth of all the classes, and the number of each target's."""
    scene, features = surface.scene, named(truth.features, truth.label_field)
    drawn, kept = locate_some(features, classes.numbers >= 0, scene, "Targets")
    numbers, metres = classes.numbers[kept], position_errors(truth, kept, of_points=0)[kept]
    if drawn.empty:
        raise BagsightError("The truth has no target with a geometry. Give points or polygons.")
    negative = None
    if is_labelled:
        layers = [features[classes.numbers == NEGATIVE], truth.negatives]
        parts = [locate(one, scene, "Negatives") for one in layers if one is not None]
        negative = GeoSeries([shape for part in parts for shape in part])
        if negative.empty and not (surface.classes and len(classes.names) > 1):
            raise BagsightError(
                "Only labelled background is to count, but no feature of the truth is negative. "
                "Give a label field, with 0 or 'background' for the places that hold no target."
            )
        log.assume("Only the truth's negative features count as background.")
    warn_of_pixel_units(scene)
    log.assume(
        f"A pixel within {describe_lengths(metres, scene)} of a target finds it, and is no false "
        "alarm."
        if metres.any()
        else "No position error is given, so only a target's own pixels can find it."
    )
    grown = grow(drawn, metres, scene)
    if training is None:
        log.assume("No training area is given, so any target learned from counts too.")
        none = np.zeros(0, bool)
        return _Truth(drawn, grown, drawn[:0], metres > 0, none, negative, drawn[:0]), numbers
    every = np.full(len(training.features), True)
    areas, kept = locate_some(training.features, every, scene, "Training areas")
    reach = position_errors(training, kept)[kept]
    if training.position_error is None and not training.error_field:
        reach = np.maximum(reach, truth.position_error or 0)
    if reach.any():
        log.assume(f"The training areas grow by {describe_lengths(reach, scene)}.")
        areas = grow(areas, reach, scene)
    if not overlaps(drawn, areas).any():
        log.warn("No target lies in a training area. If some should, raise the areas' error.")
    return _Truth(drawn, grown, areas, metres > 0, reach > 0, negative, drawn[:0]), numbers


def _read_targets(truth: _Truth, surface: ScoreMap) -> tuple[DataFrame, Floats]:
    """Return each target's status and peak, and the scores of the targets' pixels, in order."""
    is_trained, peaks, pixels = overlaps(truth.drawn, truth.training), [], []
    frame = shapely.box(0, 0, surface.scene.grid.width, surface.scene.grid.height)
    area = shapely.area(roughly_within(truth.drawn.to_numpy(), frame)).sum()
    every = 1 + int(area // MAX_TARGET_PIXELS)
    targets = zip(steps(truth.drawn), truth.grown, truth.is_grown, is_trained)
    for drawn, grown, is_grown, trained in targets:
        peak, own = _read(grown, is_grown, every, surface)
        if is_grown and drawn.area:
            own = _read(drawn, False, every, surface)[1]
        peaks.append(peak)
        if not (trained or np.isnan(peak)):  # a point or a line does not say which pixel is meant
            pixels.append(own if drawn.area and len(own) else [peak])
    status = np.where(np.isnan(peaks), "not mapped", np.where(is_trained, "training", "found"))
    columns = {"status": status, "score": peaks, "false_px": np.nan, "false_det": np.nan}
    return DataFrame(columns, index=truth.drawn.index), np.sort(np.concatenate([[], *pixels]))


def _require_targets(table: DataFrame, truth: _Truth, surface: ScoreMap) -> None:
    if (table["status"] == "not mapped").all():
        raise BagsightError(
            f"No target lies on a valid pixel. {describe_extents(truth.drawn, surface.scene)}"
        )
    if not table["status"].isin(["found", "missed"]).any():
        raise BagsightError(
            "Every target on the map lies in a training area, so none is left to score. Give truth "
            "with other targets, or no training areas."
        )


def _read(shape: Geometry, touching: bool, every: int, surface: ScoreMap) -> tuple[float, Floats]:
    """Return the highest score in a shape, and every so many of its scores."""
    peak, some = np.nan, [np.empty(0)]
    for block in Stream(surface.scene, Region([shape], touching)).blocks():
        peak = np.fmax.reduce(block.pixels, axis=None, initial=peak)
        some.append(block.pixels[::every, 0].copy())
    return float(peak), np.concatenate(some)


def _judge(
    peaks: Floats,
    pixels: Floats,
    truth: _Truth,
    surface: ScoreMap,
    limit: float,
) -> Scoring:
    """Count, in one pass, the background pixels that outscore each peak and each target pixel."""
    targets = Region([*truth.grown, *truth.others], bool(truth.is_grown.any()))
    negative = None if truth.negative is None else Region(truth.negative)
    training = Region(truth.training, truth.training_is_grown)
    wanted = min(int(limit * surface.pixels) + len(truth.grown) + 1000, MAX_DETECTIONS)
    with step(0.55):
        objects = highest_objects(surface.tiles, surface.spread, wanted)
    false_pixels, is_false = np.zeros(len(peaks)), np.zeros(len(objects), bool)
    count, area, beaten = 0, 0.0, 0.0
    for tile in surface.tiles(-np.inf):
        window = Window(tile.left, tile.top, *tile.scores.shape[::-1])
        is_background = ~np.isnan(tile.scores) & ~targets.covers(window) & ~training.covers(window)
        if negative:
            is_background &= negative.covers(window)
        background = np.sort(tile.scores[is_background])
        count += len(background)
        area += surface.scene.grid.areas_in(window).sum(where=is_background)
        false_pixels += len(background) - np.searchsorted(background, peaks)
        under = np.searchsorted(background, pixels) + np.searchsorted(background, pixels, "right")
        beaten += under.mean() / 2  # a tie counts half
        inside, rows, columns = tile.locate(objects.places)
        is_false[inside] = is_background[rows, columns]
    if not count and negative:
        raise BagsightError(
            "No negative feature holds a pixel of the map that is outside the targets and the "
            "training areas. Draw more of them, or let all that is unlabelled count as background."
        )
    if not count:
        raise BagsightError(
            "The targets and training areas cover the whole map, which leaves no background. "
            "Lower the position error, or give smaller features."
        )
    detections = np.searchsorted(-objects.peaks[is_false], -peaks, "right").astype(float)
    lowest = objects.peaks[-1] if len(objects) == wanted else surface.spread.median
    detections[(peaks <= lowest) & (false_pixels > 0)] = np.nan
    hectares = float(area) / M2_PER_HA
    return Scoring(peaks, false_pixels, detections, limit * count, hectares, float(beaten / count))


def _report(scoring: Scoring, table: DataFrame, limit: float) -> None:
    names, status = table.index, table["status"]
    log.warn_features("Targets with no valid pixel are left out", names[status == "not mapped"])
    if trained := (status == "training").sum():
        log.assume(f"Targets in a training area are left out: {trained} of {len(table)}.")
    log.info(
        f"NAUC {scoring.nauc:.3f}, pixel AUC {scoring.auc:.4f}. Found {scoring.found.sum()} of "
        f"{len(scoring.peaks)} targets before {limit:g}% of the background "
        f"({scoring.limit:.0f} pixels, {scoring.limit / scoring.hectares:.3g} per ha) is raised."
    )
    log.warn_features("Targets missed", names[status == "missed"])
