"""From a raster and an eMIL classifier to a map, and to a verdict on each of some polygons."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame
from shapely import Geometry

from .. import log
from ..data.arrays import Floats
from ..data.classifier import Classifier
from ..data.model import Detector, Model
from ..data.options import MAX_WINDOW, BandList
from ..errors import BagsightError
from ..io.labels.geometry import describe_extents, to_grid
from ..io.maps.map_file import check_map_name
from ..io.maps.stream import Stream
from ..io.output import PathLike, refuse_overwrite
from ..io.raster.regions import Region, in_reading_order
from ..io.raster.scene import Raster, open_scene
from ..progress import NO_PROGRESS, Progress, job
from .mapping import map_scene
from .matching import load_model, match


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
    progress: Progress = NO_PROGRESS,
) -> DataFrame | None:
    """Write the map if there is an `output`, and return a row for each of the `bags`, if any.

    `write_bags` gets those rows first, so that if it fails, no old map has been replaced.
    """
    _check_request(output, bags, window)
    model = load_model(model, output, classifier=True)
    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.cube.files)
        matched = match(scene, model, exclude_bands, scale, progress.part(0, 0.04))
        detector, lost = matched.model.detector, len(model.bands) - len(matched.model.bands)
        if lost or matched.is_resampled:
            cause = "is resampled" if matched.is_resampled else f"lacks {lost} of the model's bands"
            log.warn(
                f"This raster {cause}, so targets will score lower than in training, and may be "
                "classed as background."
            )
        if matched.differs:
            log.warn(
                "This scene is unlike the one trained on, and eMIL cannot adapt. Train on this "
                "scene, or learn a signature, which can."
            )
        stream, table, done = Stream(matched.scene, block_pixels=block_pixels), None, 0.04
        if bags is not None:
            done = 0.5 if output else 1.0
            table = _classify(stream, bags, detector, progress.part(0.04, done))
            if write_bags:
                write_bags(table)
        if output:
            detector = replace(detector, window=int(window))
            map_scene(stream, detector, matched.pixels, output, progress.part(done, 1))
    return table


def _check_request(output: PathLike | None, bags: GeoDataFrame | None, window: int) -> None:
    if output:
        check_map_name(output)
    elif bags is None:
        raise BagsightError("There is nothing to do. Ask for the map, or for classified bags.")
    if window not in range(1, MAX_WINDOW + 1, 2):
        raise BagsightError(
            f"The window is {window} pixels wide, but must be an odd number from 1 to "
            f"{MAX_WINDOW}, so that it has a centre."
        )


# In a bag this many times the size of those trained on, a lone target has half the effect.
MUCH_LARGER = 4


@dataclass
class _Tally:
    """The moments of a bag's scores, gathered block by block so that it may be of any size."""

    pixels: int = 0
    mean: float = 0.0
    squares: float = 0.0
    peak: float = -np.inf
    is_clipped: bool = False

    @property
    def deviation(self) -> float:
        return (self.squares / max(self.pixels - 1, 1)) ** 0.5

    def add(self, scores: Floats) -> None:
        if len(scores):
            gap, share = scores.mean() - self.mean, len(scores) / (self.pixels + len(scores))
            self.squares += scores.var() * len(scores) + gap**2 * share * self.pixels
            self.mean += gap * share
            self.pixels += len(scores)
            self.peak = max(self.peak, scores.max())


def _classify(
    stream: Stream, features: GeoDataFrame, detector: Detector, progress: Progress
) -> DataFrame:
    """Return a row for each feature, from all its valid pixels. With none, it has NaN."""
    shapes, classifier = to_grid(features, stream.scene), detector.fit.learned
    assert isinstance(classifier, Classifier)
    if shapes.isna().all():
        raise BagsightError("The bags have no geometry. Give polygons, or leave them out.")
    steps = zip(in_reading_order(shapes), progress.split(len(shapes)), strict=True)
    with stream.scene.caching():
        found = {at: _tally(stream, shapes.iloc[at], classifier, step) for at, step in steps}
    tallies = [found[at] for at in sorted(found)]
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
    _report(
        table,
        [tally.is_clipped for tally in tallies],
        detector.fit.settings.get("bag_pixels", np.inf),
    )
    return table


def _tally(
    stream: Stream, shape: Geometry | None, classifier: Classifier, progress: Progress
) -> _Tally:
    progress.report(0)
    tally = _Tally()
    if shape is not None:
        region = Region([shape])
        tally.is_clipped = not region.lies_within(stream.scene.grid.window)
        for block in replace(stream, mask=region).blocks():
            tally.add(classifier.score_pixels(block.pixels))
            tally.is_clipped |= block.has_gaps
    return tally


def _report(table: DataFrame, clipped: list[bool], usual: float) -> None:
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
