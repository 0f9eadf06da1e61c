"""An eMIL classifier's verdict on each feature of a layer."""

from dataclasses import dataclass, replace

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame
from shapely import Geometry

from ..data.arrays import Floats
from ..data.classifier import Classifier, EmilFit
from ..errors import BagsightError
from ..io.listing import warn_features
from ..io.placement import describe_extents, to_grid
from ..io.regions import Region, in_reading_order
from ..io.stream import Stream
from ..progress import Progress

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


def classify_features(
    stream: Stream, features: GeoDataFrame, fit: EmilFit, progress: Progress
) -> DataFrame:
    """Return a row for each feature, from all its valid pixels. With none, it has NaN."""
    shapes = to_grid(features, stream.scene)
    if shapes.isna().all():
        raise BagsightError("The bags have no geometry. Give polygons, or leave them out.")
    steps = zip(in_reading_order(shapes), progress.split(len(shapes)), strict=True)
    with stream.scene.caching():
        found = {at: _tally(stream, shapes.iloc[at], fit.classifier, step) for at, step in steps}
    tallies = [found[at] for at in sorted(found)]
    pixels = np.array([tally.pixels for tally in tallies])
    if not pixels.any():
        raise BagsightError(
            f"No bag holds a valid pixel. {describe_extents(shapes.dropna(), stream.scene)}"
        )
    means, deviations, peaks = np.transpose([(t.mean, t.deviation, t.peak) for t in tallies])
    verdicts = fit.classifier.judge(means, deviations)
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
    _report(table, [tally.is_clipped for tally in tallies], fit, progress)
    return table


def _tally(
    stream: Stream, shape: Geometry | None, classifier: Classifier, progress: Progress
) -> _Tally:
    progress.report(0)
    tally = _Tally()
    if shape is not None:
        region = Region([shape], progress.part(0, 0))
        tally.is_clipped = not region.lies_within(stream.scene.window)
        for block in replace(stream, mask=region).blocks(progress):
            tally.add(classifier.score_pixels(block.pixels, block.progress))
            tally.is_clipped |= block.has_gaps
    return tally


def _report(table: DataFrame, clipped: list[bool], fit: EmilFit, progress: Progress) -> None:
    names, judged = table.index, table["pixels"] > 0
    usual = fit.settings.get("bag_pixels", np.inf)
    diluted = (table["pixels"] > MUCH_LARGER * usual) & (table["predicted"] == 0)
    warn_features(progress, "Bags with no valid pixel get no class", names[~judged])
    warn_features(
        progress, "Bags lie partly on nodata or off the raster", names[judged & np.array(clipped)]
    )
    warn_features(
        progress,
        f"Bags much larger than the {usual:g} pixels trained on can hide a small target. Check "
        "'peak', or a window map, for these that are classed negative",
        names[diluted],
    )
    progress.info(f"{table['predicted'].sum():.0f} of {judged.sum()} bags are classed positive.")
