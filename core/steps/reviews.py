"""The user's verdicts on earlier detections, carried into a new list."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from pandas import DataFrame, concat, notna
from shapely import Geometry, MultiPolygon

from ..data.options import LIKELY
from ..data.scores import Pixels
from ..data.sources import CLASS, CONFIRMED, REVIEW
from ..io.labels.classes import has_verdicts, verdicts
from ..io.labels.geometry import regrid, to_grid
from ..io.labels.placing import Placement
from ..io.maps.detections import on_first_grid
from ..io.maps.outlines import trace
from ..io.maps.score_map import ScoreMap
from ..io.raster.regions import Region, overlaps
from ..io.raster.scene import Scene


def read_verdicts(placed: Placement | None, scene: Scene) -> DataFrame:
    """Return the `outline` on the grid, the `review` and any `class` of each reviewed feature."""
    parts = [DataFrame({"outline": [], REVIEW: [], CLASS: []}, dtype=object)]
    labels = placed.labels if placed else None
    for layer in (labels.features, labels.negatives, labels.reviewed) if labels else ():
        if layer is not None and has_verdicts(layer):
            names = [
                str(one) if notna(one) else None for one in layer.get(CLASS, [None] * len(layer))
            ]
            shapes = to_grid(layer, scene).to_numpy()
            columns = {"outline": shapes, REVIEW: verdicts(layer), CLASS: names}
            parts.append(DataFrame(columns, dtype=object))
    table = concat(parts, ignore_index=True)
    table = table[(table[REVIEW] != "") & table["outline"].notna()]
    is_repeat = table.assign(outline=shapely.to_wkb(table["outline"].to_numpy())).duplicated()
    return table[~is_repeat].reset_index(drop=True)


def confirmed_entries(
    judged: DataFrame, surfaces: Sequence[ScoreMap], rated: Sequence[DataFrame]
) -> DataFrame:
    """Return an entry for each confirmed detection, best first, whatever the maps now say of it.

    Its chance is that of any `rated` candidate in it.
    """
    confirmed = judged[judged[REVIEW] == CONFIRMED]
    if confirmed.empty:
        return confirmed
    table = DataFrame([_entry(shape, surfaces) for shape in confirmed["outline"]], confirmed.index)
    table[[CLASS, REVIEW]] = confirmed[[CLASS, REVIEW]]
    chances = concat(rated).groupby("verdict")["chance"].min().reindex(table.index, fill_value=1)
    table = table.assign(confidence=1.0, chance=chances, is_known=True)
    return table.sort_values("score", ascending=False, kind="stable")


def confirm_bags(
    confirmed: DataFrame,
    found: DataFrame,
    placed: Placement,
    empty: Collection[object],
    surfaces: Sequence[ScoreMap],
) -> DataFrame:
    """Add to the confirmed entries the target of each positive bag, but for the `empty` ones.

    That is the bag's highest likely detection. Any others in it still want a verdict. A bag with
    none stands for its target itself, unless the user has rejected what it holds.
    """
    likely = found[found["confidence"] >= LIKELY]
    rivals = concat([confirmed, likely], ignore_index=True) if len(confirmed) else likely
    tree, entries = shapely.STRtree(rivals["outline"].to_numpy()), {}
    is_disowned = overlaps(placed.positive, placed.rejected)
    for at, (name, shape) in enumerate(placed.positive.items()):
        if name in empty:
            continue
        near = tree.query(shape)
        held = near[overlaps(rivals["outline"].to_numpy()[near], [shape])]
        if len(held):
            best = held[np.argmax(rivals["score"].to_numpy(float)[held])]
            if best < len(confirmed):
                continue
            entry = rivals.iloc[best].to_dict()
        else:
            entry = _entry(shape, surfaces) | {"chance": 1.0}
            if is_disowned[at] or np.isnan(entry["score"]):
                continue
        entry[CLASS] = placed.names[placed.classes[at]]
        entries[entry["column"], entry["row"]] = entry
    if not entries:
        return confirmed
    added = DataFrame(entries.values()).assign(confidence=1.0, is_known=True, **{REVIEW: CONFIRMED})
    every = concat([confirmed, added], ignore_index=True) if len(confirmed) else added
    return every.sort_values("score", ascending=False, kind="stable")


def _entry(shape: Geometry, surfaces: Sequence[ScoreMap]) -> dict[str, Any]:
    """Outline the pixels of a shape on the map that scores them highest, if any map has them."""
    first, each = surfaces[0].scene, []
    for raster, surface in enumerate(surfaces):
        region = Region(regrid(np.array([shape]), first, surface.scene))
        if tiles := list(_valid_pixels(surface, region)):
            found = on_first_grid(trace(surface, tiles, 1), surface, first)
            each.append(found.assign(raster=raster).iloc[0].to_dict())
    if each:
        return max(each, key=lambda one: one["score"])
    point = shape.point_on_surface()
    polygons = shape.buffer(0 if shape.area else 0.5, cap_style="square")
    outline = MultiPolygon(list(shapely.get_parts(polygons)))
    return {"score": np.nan, "column": point.x, "row": point.y, "outline": outline, "raster": 0}


def _valid_pixels(surface: ScoreMap, region: Region) -> Iterator[Pixels]:
    for window, scores in surface.scores_in(region):
        rows, columns = np.nonzero(~np.isnan(scores))
        if len(rows):
            yield rows + window.row_off, columns + window.col_off, np.zeros(len(rows), np.intp)
