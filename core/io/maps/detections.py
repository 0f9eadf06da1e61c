"""A ranked list of detections as shapes: which repeat others, and the layer that shows them.

While it is being made, the list is a table with a row for each object, best first. Its columns are
those of `tabulate`, and `raster`, the position of the raster on which the object was found.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame

from ...data.arrays import Flags, Floats, Indices
from ...data.scores import Objects
from ...data.sources import CLASS, REVIEW
from ...progress import check_cancelled
from ..labels.geometry import regrid, to_map
from ..labels.placing import Placement
from ..raster.regions import overlaps
from ..raster.scene import Scene
from .score_map import ScoreMap

SAME_PLACE = 2.0  # pixels between two outlines; flight lines are often that far out of register
# A detection beside a better one of another class is its fringe, unless it is this share as high.
FRINGE = 0.5


@dataclass(frozen=True, eq=False)
class Detections:
    """A ranked list.

    Args:
        table: The layer, in the first raster's CRS.
        outlines, peaks: Each detection's shape, and its best pixel's centre, on that raster's grid.
        rasters: The position of the raster on which each was found.
        is_cover: Whether they are patches of land cover, to which false alarms mean nothing.
        hectares: The ground that was searched.
    """

    table: GeoDataFrame
    outlines: np.ndarray
    peaks: Floats
    rasters: Indices
    is_cover: bool
    hectares: float


def tabulate(
    objects: Objects, outlines: np.ndarray, areas: Floats, surface: ScoreMap, first: Scene
) -> DataFrame:
    """Return a row for each object of one map, with its place on the first map's grid."""
    scene = surface.scene
    rows, columns = surface.rows_and_columns(objects.places)
    peaks = np.column_stack([columns, rows]).astype(float) + 0.5
    if scene.grid is not first.grid:
        peaks = scene.grid.onto(first.grid, peaks)
    return DataFrame(
        {
            "score": objects.peaks,
            "height": objects.peaks - surface.spread.median,
            "column": peaks[:, 0],
            "row": peaks[:, 1],
            "side": scene.grid.pixel_size.max() / first.grid.pixel_size.max(),
            "area_m2": areas,
            "pixels": objects.sizes,
            "outline": regrid(outlines, scene, first),
        }
    )


def flag_rejected(found: DataFrame, placed: Placement) -> Flags:
    """Flag the detections that the user has rejected, unless they touch a positive bag too."""
    outlines = found["outline"]
    return overlaps(outlines, placed.rejected) & ~overlaps(outlines, placed.positive)


def flag_repeats(found: DataFrame) -> Flags:
    """Flag the detections that only repeat a better one, from another raster or class.

    On each other raster, a detection stands for the nearest one, and for any more that it covers.
    """
    outlines = found["outline"].to_numpy()
    rasters = found["raster"].to_numpy()
    heights = found["height"].to_numpy()
    classes = found[CLASS].to_numpy() if CLASS in found else np.zeros(len(found))
    reach = SAME_PLACE * found["side"].max()
    repeats = np.zeros(len(found), bool)
    tree = shapely.STRtree(outlines)
    for at, outline in enumerate(outlines):
        check_cancelled()
        if repeats[at]:
            continue
        near = tree.query(shapely.box(*np.add(outline.bounds, [-reach, -reach, reach, reach])))
        near = near[(near > at) & ~repeats[near]]
        near = near[shapely.distance(outlines[near], outline) <= reach]

        is_here = rasters[near] == rasters[at]
        is_fringe = (classes[near] != classes[at]) & (heights[near] < FRINGE * heights[at])
        repeats[near[is_here & is_fringe]] = True

        others = near[~is_here]
        distances = shapely.distance(shapely.centroid(outlines[others]), outline.centroid)
        others = others[np.argsort(distances)]
        _, nearest = np.unique(rasters[others], return_index=True)
        is_covered = shapely.covers(outline, shapely.point_on_surface(outlines[others]))
        repeats[others[nearest]] = True
        repeats[others[is_covered]] = True
    return repeats


def make_layer(
    found: DataFrame, scene: Scene, placed: Placement | None, raster_names: Sequence[str]
) -> GeoDataFrame:
    """Return the list in the scene's coordinates. The fields that people act on come first."""
    outlines = found["outline"].to_numpy()
    chances = found["chance"].to_numpy()
    x, y = scene.grid.to_map(found[["column", "row"]].to_numpy()).T
    longitudes, latitudes = scene.grid.degrees(x, y)

    fields: dict[str, object] = {"rank": np.arange(1, len(found) + 1)}
    if CLASS in found:
        fields[CLASS] = found[CLASS].to_numpy()
    fields["confidence"] = 1 - chances
    fields[REVIEW] = np.full(len(found), None)
    fields |= {"lat": latitudes, "lon": longitudes}
    if raster_names:
        fields["raster"] = np.array(raster_names, object)[found["raster"]]
    fields |= {name: found[name].to_numpy() for name in ("score", "area_m2", "pixels")}
    fields |= _bag_fields(outlines, placed)
    fields |= {"x": x, "y": y, "chance": chances}
    return GeoDataFrame(fields, geometry=GeoSeries(to_map(outlines, scene)))


def _bag_fields(outlines: np.ndarray, placed: Placement | None) -> dict[str, object]:
    if placed is None:
        return {"in_bag": np.full(len(outlines), np.nan), "bag": np.full(len(outlines), None)}
    positive = overlaps(outlines, placed.positive)
    negative = overlaps(outlines, placed.negative) | overlaps(outlines, placed.rejected)
    roles = np.where(positive, "positive", np.where(negative, "negative", np.array(None)))
    return {"in_bag": (positive | negative).astype(int), "bag": roles}
