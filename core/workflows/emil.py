"""eMIL from end to end: training a classifier, mapping with it, and judging polygons."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame, concat

from .. import log
from ..data.arrays import Floats
from ..data.bags import Bags, Diagnosis
from ..data.classifier import Classifier
from ..data.model import Detector, Model
from ..data.options import MAX_WINDOW, BandList, EmilOptions, LearnOptions
from ..data.signature import Fit
from ..data.sources import CLASS, Labels
from ..errors import BagsightError
from ..io.labels.classes import named, unnamed
from ..io.labels.geometry import describe_extents, to_grid
from ..io.maps.map_file import claim_map
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.regions import Region, in_reading_order
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.diagnosis import chance_of, conclude, group_overlaps
from ..solvers.emil import fit_emil
from ..solvers.emil.training import Tiles, tile_negatives
from ..transfer import transfer
from .inputs import load_model
from .learn import train
from .map import map_scene
from .reporting import Report
from .training_set import (
    Checked,
    Learned,
    bag_table,
    read_training_set,
    report_settings,
    warn_of_suspects,
)

POOR_ACCURACY = 0.65
# In a bag this many times the size of those trained on, a lone target has half the effect.
MUCH_LARGER = 4


@dataclass(frozen=True, eq=False)
class Trained:
    """A `model`, and a table of the `bags`: the features that gave it pixels."""

    model: Model
    bags: DataFrame


@job
def train_emil(
    raster: Raster,
    labels: Labels,
    options: EmilOptions | None = None,
    *,
    more_rasters: Iterable[Raster] = (),
    exclude_bands: BandList = "",
    output: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    outputs: Outputs | None = None,
    progress: Progress = NO_PROGRESS,
) -> Trained:
    """Train eMIL, which classifies whole bags by whether they hold the target.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: The rough labels: places that hold the target, and any that do not.
        options: The kernel, its settings, and the seed.
        more_rasters: Further flight lines or tiles, on which labels may lie.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        output: Where to write the model.
        write_bags: Gets a table with the diagnosis of each feature, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.

    Returns:
        An object with the `model`, for `apply_emil`, and that table as `bags`.
    """
    method = partial(_learn, labels, options or EmilOptions(), exclude_bands)
    with Outputs.of_job(outputs) as outputs:
        learned = train(method, raster, more_rasters, outputs, output, None, report, progress)
        trained = Trained(learned.model, unnamed(learned.table))
        if write_bags:
            write_bags(trained.bags)
    return trained


def _learn(
    labels: Labels,
    options: EmilOptions,
    exclude_bands: BandList,
    scenes: list[Scene],
    progress: Progress,
) -> Learned:
    if options.gamma is not None and options.kernel != "rbf":
        log.warn("γ is ignored, since only the rbf kernel has one.")
    shared = LearnOptions("eMIL", exclude_bands, options.seed)
    data = read_training_set(scenes, labels, shared, progress.part(0, 0.1))
    detectors, checked, steps = [], [], progress.split(len(data.placed.names), 0.1)
    for number, (bags, step) in enumerate(zip(data.each_class(True), steps)):
        with data.about(number):
            fit, scores, diagnosis = _train(bags, options, step)
            _report_fit(fit)
            warn_of_suspects(bags, diagnosis, data.placed)
        detectors.append(Detector("emil", fit, data.background))
        table = bag_table(data.survey, bags, diagnosis, detectors[-1], scores)
        checked.append(Checked(diagnosis, table))
    model = data.model("emil", detectors, asdict(options) | {"exclude_bands": shared.exclude_bands})
    return Learned(model, data, checked)


def _train(bags: Bags, options: EmilOptions, progress: Progress) -> tuple[Fit, Floats, Diagnosis]:
    """Return the fit, and each feature's score and diagnosis."""
    count, size = len(bags.positive), round(np.median(bags.stack.sizes))
    tiles = tile_negatives(bags, size)
    log.info(
        f"The background is cut into {len(tiles.bags)} negative bags, to match the positive bags' "
        f"typical number of pixels, {size}."
    )
    every = [*bags.positive, *tiles.bags]
    training = fit_emil(
        every,
        np.arange(len(every)) < count,
        options,
        pixels=True,
        groups=np.concatenate([group_overlaps(bags), tiles.groups]),
        progress=progress.part(0, 0.95),
    )
    scores = training.classifier.classify(every).scores
    held_out = np.full(len(every), np.nan) if training.held_out is None else training.held_out
    settings = training.fit.settings | {"bag_pixels": size}
    diagnosis = _diagnose(bags, tiles, held_out)
    return replace(training.fit, settings=settings), _by_feature(bags, tiles, scores), diagnosis


def _by_feature(bags: Bags, tiles: Tiles, scores: Floats) -> Floats:
    """A feature that was cut into tiles seems to hold the target if any of them does."""
    count, best = len(bags.positive), np.full(len(bags.negative_sizes) + 1, np.nan)
    np.fmax.at(best, tiles.owners, scores[count:])
    return np.concatenate([scores[:count], best[:-1]])


def _diagnose(bags: Bags, tiles: Tiles, held_out: Floats) -> Diagnosis:
    """The negative tiles, held out like the rest, serve as the patches of background."""
    count, scores = len(bags.positive), _by_feature(bags, tiles, held_out)
    if np.isnan(held_out).any():
        return conclude(scores, scores, scores, count)
    areas = np.r_[np.ones(count), np.bincount(tiles.owners, minlength=len(scores))][: len(scores)]
    usual = held_out[count:]
    return conclude(scores, chance_of(scores, areas, usual), scores - np.median(usual), count)


def _report_fit(fit: Fit) -> None:
    report_settings(fit.settings)
    outcome = f"{len(fit.history) - 1} steps, at an objective of {fit.history[-1]:.6g}"
    if fit.converged:
        log.info(f"Converged in {outcome}.")
    else:
        log.warn(
            f"eMIL did not converge: it stopped after {outcome}. The model holds the last "
            "estimate, and records this. A larger λ converges sooner."
        )
    accuracy = fit.accuracy
    if accuracy is None:
        log.warn(
            "No accuracy can be given. To hold bags out takes two of each class that share no "
            "pixel, and a background that varies in more than one place."
        )
        return
    log.info(
        f"Accuracy on held-out bags: {accuracy.balanced:.0%}, as the mean of "
        f"{accuracy.positives_right} of {accuracy.positives} positive and "
        f"{accuracy.negatives_right} of {accuracy.negatives} negative bags right."
    )
    if accuracy.balanced < POOR_ACCURACY:
        log.warn(
            "Held-out bags are classified little better than by chance, so do not rely on the "
            "predicted classes. The scores may still rank well. Add positive bags, or draw them "
            "tighter."
        )


@job
def apply_emil(
    raster: Raster,
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    bags: GeoDataFrame | None = None,
    window: int = 1,
    write_bags: Callable[[DataFrame], None] | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress = NO_PROGRESS,
) -> DataFrame | None:
    """Map a raster with an eMIL classifier, or classify polygons on it, or both.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: What `train_emil` trained, or its file.
        output: The GeoTIFF to write, if a map is wanted.
        bags: Polygons to classify. With no CRS, they are in the raster's.
        window: The side of the square of pixels that the map judges as one bag. It must be odd.
        write_bags: Gets the table of the bags first, so that if it fails, no map is replaced.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        A table with the class and the score of each of the `bags`, or `None` without them.
    """
    if not output and bags is None:
        raise BagsightError("There is nothing to do. Ask for the map, or for classified bags.")
    if window not in range(1, MAX_WINDOW + 1, 2):
        raise BagsightError(
            f"The window is {window} pixels wide, but must be an odd number from 1 to "
            f"{MAX_WINDOW}, so that it has a centre."
        )
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene:
        model = load_model(model, outputs, classifier=True)
        outputs.protect(scene.cube.files)
        moved = transfer(model, scene, exclude_bands, scale, progress.part(0, 0.04))
        detectors, lost = moved.model.detectors, len(model.bands) - len(moved.model.bands)
        if lost or moved.is_resampled:
            cause = "is resampled" if moved.is_resampled else f"lacks {lost} of the model's bands"
            log.warn(
                f"This raster {cause}, so targets will score lower than in training, and may be "
                "classed as background."
            )
        if moved.is_unlike:
            log.warn(
                "This scene is unlike the one trained on, and eMIL cannot adapt. Train on this "
                "scene, or learn a signature, which can."
            )
        stream, table, done = Stream(moved.scene, block_pixels=block_pixels), None, 0.04
        if bags is not None:
            done = 0.5 if output else 1.0
            table = _best_class(stream, bags, moved.model, progress.part(0.04, done))
        draft = claim_map(outputs, output) if output else None
        if write_bags and table is not None:
            write_bags(table)
        if draft:
            detectors = {name: replace(one, window=int(window)) for name, one in detectors.items()}
            map_scene(stream, detectors, moved.pixels, draft, progress.part(done, 1))
    return table


@dataclass
class _Tally:
    """The moments of a bag's scores, added up block by block so that it may be of any size."""

    pixels: int = 0
    mean: float = 0.0
    squares: float = 0.0
    peak: float = -np.inf
    is_clipped: bool = False

    @property
    def deviation(self) -> float:
        return (self.squares / max(self.pixels - 1, 1)) ** 0.5

    def read(self, stream: Stream, region: Region, classifier: Classifier) -> None:
        self.is_clipped = not region.lies_within(stream.scene.grid.window)
        for block in replace(stream, mask=region).blocks():
            self.add(classifier.score_pixels(block.pixels))
            self.is_clipped |= block.has_gaps

    def add(self, scores: Floats) -> None:
        if len(scores):
            gap, share = scores.mean() - self.mean, len(scores) / (self.pixels + len(scores))
            self.squares += scores.var() * len(scores) + gap**2 * share * self.pixels
            self.mean += gap * share
            self.pixels += len(scores)
            self.peak = max(self.peak, scores.max())


def _best_class(
    stream: Stream, features: GeoDataFrame, model: Model, progress: Progress
) -> DataFrame:
    """Return for each feature the verdict of the class that it reaches farthest into."""
    tables, steps = [], progress.split(len(model.detectors))
    for (name, detector), step in zip(model.detectors.items(), steps):
        with log.about(name if model.has_classes else ""):
            table = _classify(stream, named(features), detector, step).set_axis(features.index)
        if not model.has_classes:
            return table
        tables.append(
            table.assign(**{CLASS: np.where(table["predicted"] == 1, name, np.array(None))})
        )
    best = np.nan_to_num([table["distance"] for table in tables]).argmax(axis=0)
    return concat(tables).iloc[best * len(features) + np.arange(len(features))]


def _classify(
    stream: Stream, features: GeoDataFrame, detector: Detector, progress: Progress
) -> DataFrame:
    """Return a row for each feature, from all its valid pixels. With none, it has NaN."""
    shapes, classifier = to_grid(features, stream.scene), cast(Classifier, detector.fit.learned)
    if shapes.isna().all():
        raise BagsightError("The bags have no geometry. Give polygons, or leave them out.")
    tallies = [_Tally() for _ in shapes]
    with stream.scene.caching():
        for done, at in enumerate(in_reading_order(shapes)):
            progress.report(done / len(shapes))
            if shapes.iloc[at] is not None:
                tallies[at].read(stream, Region([shapes.iloc[at]]), classifier)
    pixels = np.array([tally.pixels for tally in tallies])
    if not pixels.any():
        raise BagsightError(
            f"No bag holds a valid pixel. {describe_extents(shapes.dropna(), stream.scene)}"
        )
    means, deviations, peaks = np.transpose([(t.mean, t.deviation, t.peak) for t in tallies])
    verdicts = classifier.judge(means, deviations)
    columns = {
        "predicted": verdicts.predicted.astype(float),
        "score": verdicts.scores,
        "distance": verdicts.distances,
        "bound": verdicts.bounds,
        "peak": peaks,
    }
    table = DataFrame(columns, index=features.index)
    table[pixels == 0] = np.nan
    table["pixels"] = pixels
    usual = detector.fit.settings.get("bag_pixels", np.inf)
    _report_classes(table, [tally.is_clipped for tally in tallies], usual)
    return table


def _report_classes(table: DataFrame, clipped: list[bool], usual: float) -> None:
    names, judged = table.index, table["pixels"] > 0
    diluted = (table["pixels"] > MUCH_LARGER * usual) & (table["predicted"] == 0)
    log.warn_features("Bags with no valid pixel get no class", names[~judged])
    log.warn_features(
        "Bags lie partly on nodata or off the raster", names[judged & np.array(clipped)]
    )
    log.warn_features(
        f"Bags much larger than the {usual:g} pixels trained on can hide a small target. Check "
        "'peak', or a window map, for these that are classed negative",
        names[diluted],
    )
    log.info(f"{table['predicted'].sum():.0f} of {judged.sum()} bags are classed positive.")
