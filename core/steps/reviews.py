"""The user's verdicts on earlier detections, carried into a new list."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import concat, notna

from ..data.sources import CLASS, CONFIRMED, REVIEW, Labels
from ..io.labels.classes import has_verdicts, verdicts
from ..io.labels.geometry import to_grid, to_map
from ..io.maps.detections import Detections
from ..io.raster.regions import overlaps
from ..io.raster.scene import Scene


def with_reviews(detections: Detections, labels: Labels, scene: Scene) -> Detections:
    """Carry each verdict on, so that the next round needs only the newest layer.

    A detection that overlaps a confirmed one is confirmed, under the class that the user gave it.
    The other verdicts come last, unranked.
    """
    given = (labels.features, labels.negatives, labels.reviewed)
    layers = [layer for layer in given if layer is not None and has_verdicts(layer)]
    if not layers:
        return detections
    shapes = np.concatenate([to_grid(layer, scene).to_numpy() for layer in layers])
    words = np.concatenate([verdicts(layer) for layer in layers])
    classes = np.concatenate([one.get(CLASS, [None] * len(one)) for one in layers], dtype=object)
    is_judged = (words != "") & notna(shapes)
    shapes, words, classes = shapes[is_judged], words[is_judged], classes[is_judged]

    table = detections.table.copy()
    is_same = overlaps(detections.outlines, shapes[words == CONFIRMED])
    table.loc[is_same, REVIEW] = CONFIRMED
    if notna(classes).any() and CLASS not in table:
        table.insert(1, CLASS, None)
    for at in np.flatnonzero((words == CONFIRMED) & notna(classes)):
        table.loc[overlaps(detections.outlines, shapes[at : at + 1]), CLASS] = str(classes[at])
    is_carried = (words == CONFIRMED) & overlaps(shapes, detections.outlines[is_same])
    if not is_carried.all():
        outlines = GeoSeries(to_map(shapes[~is_carried], scene))
        rest = GeoDataFrame({REVIEW: words[~is_carried]}, geometry=outlines)
        if CLASS in table:
            rest[CLASS] = [str(one) if notna(one) else None for one in classes[~is_carried]]
        table = concat([table, rest], ignore_index=True)
    return replace(detections, table=table)
