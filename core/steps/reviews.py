"""The user's verdicts on earlier detections, carried into a new list."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from pandas import DataFrame, concat, notna
from shapely import Geometry

from ..data.scores import Pixels
from ..data.sources import CLASS, CONFIRMED, REVIEW
from ..io.labels.classes import has_verdicts, verdicts
from ..io.labels.geometry import regrid, to_grid
from ..io.labels.placing import Placement
from ..io.maps.detections import on_first_grid
from ..io.maps.outlines import trace
from ..io.maps.score_map import ScoreMap
from ..io.raster.regions import Region
from ..io.raster.scene import Scene
from ..progress import step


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

    It has the pixels of the user's own shape, on the map that scores them highest. Its chance is
    that of any `rated` candidate in it.
    """
    first, rows = surfaces[0].scene, []
    chances = concat(rated).groupby("verdict")["chance"].min()
    for at, shape, name in judged.loc[judged[REVIEW] == CONFIRMED, ["outline", CLASS]].itertuples():
        each = [_unmapped(shape)]
        for raster, surface in enumerate(surfaces):
            region = Region(regrid(np.array([shape]), first, surface.scene))
            if tiles := list(_valid_pixels(surface, region)):
                with step(0):
                    found = trace(surface, tiles, 1)
                each.append(
                    on_first_grid(found, surface, first).iloc[0].to_dict() | {"raster": raster}
                )
        best = max(each[1:] or each, key=lambda one: one["score"])
        best |= {CLASS: name, REVIEW: CONFIRMED, "is_known": True}
        rows.append(best | {"confidence": 1.0, "chance": chances.get(at, 1.0)})
    return (
        DataFrame(rows).sort_values("score", ascending=False, kind="stable")
        if rows
        else DataFrame()
    )


def _unmapped(shape: Geometry) -> dict[str, object]:
    """Return the entry of a shape that holds no pixel with a score."""
    point = shape.point_on_surface()
    outline = shape if shape.area else shape.buffer(0.5, cap_style="square")
    return {"score": np.nan, "column": point.x, "row": point.y, "outline": outline, "raster": 0}


def _valid_pixels(surface: ScoreMap, region: Region) -> Iterator[Pixels]:
    for window, scores in surface.scores_in(region):
        rows, columns = np.nonzero(~np.isnan(scores))
        if len(rows):
            yield rows + window.row_off, columns + window.col_off, np.zeros(len(rows), np.intp)
