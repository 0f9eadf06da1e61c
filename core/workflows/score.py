"""A map of scores, judged against the known places of the targets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoSeries
from pandas import DataFrame
from rasterio.windows import Window
from shapely import Geometry

from .. import log
from ..data.arrays import Floats
from ..data.options import MAX_DETECTIONS, NAUC_LIMIT, check_range
from ..data.scores import Scoring
from ..data.sources import Labels
from ..errors import BagsightError
from ..io.labels.bags import locate
from ..io.labels.classes import labelled_by_review, split_labels
from ..io.labels.geometry import describe_extents, describe_length, grow, warn_of_pixel_units
from ..io.maps.score_map import ScoreMap, open_scores
from ..io.maps.stream import Stream
from ..io.output import PathLike
from ..io.raster.regions import Region, overlaps
from ..io.raster.scene import Raster
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.peaks import highest_objects
from .reporting import Report, report_scoring, staged_outputs

MAX_TARGET_PIXELS = 2**20  # for the AUC; of more, every so many are taken


@dataclass(frozen=True, eq=False)
class Scored:
    """The figures as `scoring`, and a table of the `targets` with the fate of each."""

    scoring: Scoring
    targets: DataFrame


@dataclass(frozen=True, eq=False)
class _Truth:
    """The targets as drawn and as grown, on the grid, and the training areas."""

    drawn: GeoSeries
    grown: GeoSeries
    training: GeoSeries
    touching: bool
    training_is_grown: bool


@job
def score_map(
    scores: Raster,
    truth: Labels,
    *,
    training: Labels | None = None,
    false_alarm_limit: float = NAUC_LIMIT,
    band: int = 1,
    write_targets: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    tile_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> Scored:
    """Judge a map of scores by how well it finds targets whose places are known.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        truth: Each positive feature is one target. The rest of the map is background.
        training: Areas to leave out. With a position error of `None`, it has at least the truth's.
        false_alarm_limit: Where the curve ends, in percent of the background's pixels.
        write_targets: Gets the table of the targets, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        An object with the figures, such as `scoring.nauc`, and that table as `targets`.
    """
    limit = false_alarm_limit
    check_range("The false-alarm limit", limit, 1e-9, 100)
    with (
        open_scores(scores, progress.part(0, 0.1), band, tile_pixels) as surface,
        staged_outputs(surface.scene, report, None) as (report, _),
    ):
        placed = _place(truth, training, surface)
        table, pixels = _read_targets(placed, surface, progress.part(0.15, 0.4))
        kept = (table["status"] == "found").to_numpy()
        peaks = table["score"][kept].to_numpy()
        scoring = _judge(peaks, pixels, placed, surface, limit / 100, progress.part(0.4, 0.9))
        table.loc[kept, "status"] = np.where(scoring.found, "found", "missed")
        table.loc[kept, "false_px"] = scoring.false_pixels
        table.loc[kept, "false_det"] = scoring.false_detections
        _report(scoring, table, limit)
        if report:
            shapes = placed.grown, placed.training
            report_scoring(report, scoring, table, *shapes, surface, progress.part(0.9, 0.99))
        if write_targets:
            write_targets(table)
        progress.report(1)
    return Scored(scoring, table)


def _place(truth: Labels, training: Labels | None, surface: ScoreMap) -> _Truth:
    truth, scene, metres = labelled_by_review(truth, "targets"), surface.scene, truth.metres
    drawn = locate(truth.features[split_labels(truth)[0]], scene, "Targets")
    if drawn.empty:
        raise BagsightError("The truth has no target with a geometry. Give points or polygons.")
    warn_of_pixel_units(scene)
    log.assume(
        f"A pixel within {describe_length(metres, scene)} of a target finds it, and is no false "
        "alarm."
        if metres
        else "No position error is given, so only a target's own pixels can find it."
    )
    grown = grow(drawn, metres, scene) if metres else drawn
    if training is None:
        log.assume("No training area is given, so any target learned from counts too.")
        return _Truth(drawn, grown, drawn[:0], metres > 0, False)
    areas = locate(training.features, scene, "Training areas")
    reach = max(training.metres, metres if training.position_error is None else 0)
    if reach:
        log.assume(f"The training areas grow by {describe_length(reach, scene)}.")
        areas = grow(areas, reach, scene)
    if not overlaps(drawn, areas).any():
        log.warn("No target lies in a training area. If some should, raise the areas' error.")
    return _Truth(drawn, grown, areas, metres > 0, reach > 0)


def _read_targets(truth: _Truth, surface: ScoreMap, progress: Progress) -> tuple[DataFrame, Floats]:
    """Return each target's status and peak, and the scores of the targets' pixels, in order."""
    is_trained, peaks, pixels = overlaps(truth.drawn, truth.training), [], []
    frame = shapely.box(0, 0, surface.scene.grid.width, surface.scene.grid.height)
    area = shapely.area(shapely.intersection(truth.drawn.to_numpy(), frame)).sum()
    every = 1 + int(area // MAX_TARGET_PIXELS)
    steps = zip(truth.drawn, truth.grown, is_trained, progress.split(len(is_trained)), strict=True)
    for drawn, grown, trained, step in steps:
        step.report(0)
        peak, own = _read(grown, truth.touching, every, surface)
        if truth.touching and drawn.area:
            own = _read(drawn, False, every, surface)[1]
        peaks.append(peak)
        if not (trained or np.isnan(peak)):  # a point or a line does not say which pixel is meant
            pixels.append(own if drawn.area and len(own) else [peak])
    status = np.where(np.isnan(peaks), "not mapped", np.where(is_trained, "training", "found"))
    if np.isnan(peaks).all():
        raise BagsightError(
            f"No target lies on a valid pixel. {describe_extents(truth.drawn, surface.scene)}"
        )
    if not pixels:
        raise BagsightError(
            "Every target on the map lies in a training area, so none is left to score. Give truth "
            "with other targets, or no training areas."
        )
    columns = {"status": status, "score": peaks, "false_px": np.nan, "false_det": np.nan}
    return DataFrame(columns, index=truth.drawn.index), np.sort(np.concatenate(pixels))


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
    progress: Progress,
) -> Scoring:
    """Count, in one pass, the background pixels that outscore each peak and each target pixel."""
    targets = Region(truth.grown, truth.touching)
    training = Region(truth.training, truth.training_is_grown)
    wanted = min(int(limit * surface.pixels) + len(truth.grown) + 1000, MAX_DETECTIONS)
    objects = highest_objects(surface.tiles, surface.spread, wanted, progress.part(0.05, 0.6))
    false_pixels, is_false = np.zeros(len(peaks)), np.zeros(len(objects), bool)
    count, beaten = 0, 0.0
    for tile in surface.tiles(-np.inf, progress.part(0.6, 1)):
        window = Window(tile.left, tile.top, *tile.scores.shape[::-1])
        is_background = ~np.isnan(tile.scores) & ~targets.covers(window) & ~training.covers(window)
        background = np.sort(tile.scores[is_background])
        count += len(background)
        false_pixels += len(background) - np.searchsorted(background, peaks)
        under = np.searchsorted(background, pixels) + np.searchsorted(background, pixels, "right")
        beaten += under.mean() / 2  # a tie counts half
        inside, rows, columns = tile.locate(objects.places)
        is_false[inside] = is_background[rows, columns]
    if not count:
        raise BagsightError(
            "The targets and training areas cover the whole map, which leaves no background. "
            "Lower the position error, or give smaller features."
        )
    detections = np.searchsorted(-objects.peaks[is_false], -peaks, "right").astype(float)
    lowest = objects.peaks[-1] if len(objects) == wanted else surface.spread.median
    detections[(peaks <= lowest) & (false_pixels > 0)] = np.nan
    hectares = surface.hectares * count / surface.pixels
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
