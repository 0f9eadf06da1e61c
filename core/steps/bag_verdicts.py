"""eMIL's verdict on polygons of any size, from all their valid pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame, concat

from .. import log
from ..data.arrays import Floats
from ..data.detector import Fit
from ..data.model import Model
from ..data.sources import CLASS
from ..errors import BagsightError
from ..io.labels.classes import named
from ..io.labels.geometry import describe_extents, to_grid
from ..io.maps.stream import Stream
from ..io.raster.regions import Region, in_reading_order
from ..progress import steps
from ..solvers.emil.classifier import Classifier

# In a bag this many times the size of those trained on, a lone target has half the effect.
MUCH_LARGER = 4


@dataclass
class _BagScores:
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
        for block in replace(stream, region=region).blocks():
            self.add(classifier.score_pixels(block.pixels))
            self.is_clipped |= block.has_gaps

    def add(self, scores: Floats) -> None:
        if len(scores):
            gap, share = scores.mean() - self.mean, len(scores) / (self.pixels + len(scores))
            self.squares += scores.var() * len(scores) + gap**2 * share * self.pixels
            self.mean += gap * share
            self.pixels += len(scores)
            self.peak = max(self.peak, scores.max())


def classify_bags(stream: Stream, features: GeoDataFrame, model: Model) -> DataFrame:
    """Return for each feature the verdict of the class that it reaches farthest into."""
    tables = []
    for name, fit in steps(model.fits.items()):
        with log.about(name if model.has_classes else ""):
            table = _classify(stream, named(features), fit).set_axis(features.index)
        if not model.has_classes:
            return table
        tables.append(
            table.assign(**{CLASS: np.where(table["predicted"] == 1, name, np.array(None))})
        )
    best = np.nan_to_num([table["distance"] for table in tables]).argmax(axis=0)
    return concat(tables).iloc[best * len(features) + np.arange(len(features))]


def _classify(stream: Stream, features: GeoDataFrame, fit: Fit) -> DataFrame:
    """Return a row for each feature, from all its valid pixels. With none, it has NaN."""
    shapes, classifier = to_grid(features, stream.scene), cast(Classifier, fit.detector)
    if shapes.isna().all():
        raise BagsightError("The bags have no geometry. Give polygons, or leave them out.")
    totals = [_BagScores() for _ in shapes]
    with stream.scene.caching():
        for at in steps(in_reading_order(shapes)):
            if shapes.iloc[at] is not None:
                totals[at].read(stream, Region([shapes.iloc[at]]), classifier)
    pixels = np.array([total.pixels for total in totals])
    if not pixels.any():
        raise BagsightError(
            f"No bag holds a valid pixel. {describe_extents(shapes.dropna(), stream.scene)}"
        )
    means, deviations, peaks = np.transpose([(t.mean, t.deviation, t.peak) for t in totals])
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
    usual = fit.settings.get("bag_pixels", np.inf)
    _report_classes(table, [total.is_clipped for total in totals], usual)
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
