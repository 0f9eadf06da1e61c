"""A ranked list of detections as shapes: which repeat others, and the layer that shows them.

While it is being made, the list is a table with a row for each object, best first. Its columns are
those of `on_first_grid`, its `confidence` and `chance`, and the position of its `raster`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, Series, concat

from ...data.arrays import Flags, Floats, Indices
from ...data.estimate import Estimate
from ...data.sources import CLASS, REVIEW
from ...progress import check_cancelled
from ..labels.geometry import in_crs, regrid, to_map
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
        table: The layer, in the first raster's CRS. Any rejected detections come last, unranked.
        outlines, peaks: Each detection's shape, and its best pixel's centre, on that raster's grid.
        rasters: The position of the raster on which each was found.
        estimate, usual: What this list is expected to hold, and what the default one is.
        has_exemplars: Whether they were compared with known targets, or only stand out.
        is_cover: Whether they are patches of land cover, which cannot be counted.
        hectares: The ground that was searched.
    """

    table: GeoDataFrame
    outlines: np.ndarray
    peaks: Floats
    rasters: Indices
    estimate: Estimate
    usual: Estimate
    has_exemplars: bool
    is_cover: bool
    hectares: float

    @property
    def listed(self) -> GeoDataFrame:
        """The rows of the table that have a rank."""
        return self.table[: len(self.outlines)]

    def result(self, scene: Scene | None) -> GeoDataFrame:
        """Return the table with the estimate in its `attrs`, and with the CRS of any scene."""
        table = in_crs(self.table, scene) if scene else self.table.copy()
        table.attrs = self.estimate.figures
        return table


def pixel_centres(pixels: np.ndarray, scene: Scene, first: Scene) -> Floats:
    """Return the x and y on the first map's grid of some rows and columns of a scene."""
    points = pixels[:, ::-1] + 0.5
    return points if scene.grid is first.grid else scene.grid.onto(first.grid, points)


def on_first_grid(traced: DataFrame, surface: ScoreMap, first: Scene) -> DataFrame:
    """Move what `trace` gives to the first map's grid, where a peak is its pixel's centre.

    This adds each one's `height` above the map's median, and the `side` of its pixels there.
    """
    scene = surface.scene
    peaks = pixel_centres(traced[["row", "column"]].to_numpy(), scene, first)
    return traced.assign(
        height=traced["score"] - surface.spread.median,
        column=peaks[:, 0],
        row=peaks[:, 1],
        side=scene.grid.pixel_size.max() / first.grid.pixel_size.max(),
        outline=regrid(traced["outline"].to_numpy(), scene, first),
    )


def flag_rejected(found: DataFrame, placed: Placement) -> Flags:
    """Flag the detections that the user has rejected, unless they touch a positive bag too."""
    outlines = found["outline"]
    return overlaps(outlines, placed.rejected) & ~overlaps(outlines, placed.positive)


def flag_ruled_out(found: DataFrame, placed: Placement) -> Flags:
    """Flag the detections whose peak lies in a negative bag, and that touch no positive one."""
    peaks = shapely.points(found[["column", "row"]].to_numpy(float))
    return overlaps(peaks, placed.negative) & ~overlaps(found["outline"], placed.positive)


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
    found: DataFrame,
    rejected: DataFrame,
    scene: Scene,
    placed: Placement | None,
    raster_names: Sequence[str],
) -> GeoDataFrame:
    """Return the list in the scene's coordinates. The fields that people act on come first.

    The rejected detections follow it, so that the next review needs only the newest layer.
    """
    outlines = found["outline"].to_numpy()
    x, y = scene.grid.to_map(found[["column", "row"]].to_numpy(float)).T
    longitudes, latitudes = scene.grid.degrees(x, y)

    fields: dict[str, object] = {"rank": np.arange(1, len(found) + 1)}
    if CLASS in found:
        fields[CLASS] = _texts(found[CLASS])
    fields["confidence"] = found["confidence"].to_numpy(float)
    fields[REVIEW] = _texts(found[REVIEW])
    fields |= {"lat": latitudes, "lon": longitudes}
    if raster_names:
        fields["raster"] = np.array(raster_names, object)[found["raster"].to_numpy(np.intp)]
    fields |= {name: found[name].to_numpy() for name in ("score", "area_m2", "pixels")}
    fields |= _bag_fields(outlines, placed)
    fields |= {"x": x, "y": y, "chance": found["chance"].to_numpy(float)}
    table = GeoDataFrame(fields, geometry=GeoSeries(to_map(outlines, scene)))
    if rejected.empty:
        return table
    words = {name: _texts(rejected[name]) for name in (CLASS, REVIEW) if name in table}
    rest = GeoDataFrame(words, geometry=GeoSeries(to_map(rejected["outline"].to_numpy(), scene)))
    return concat([table, rest], ignore_index=True)


def _texts(column: Series) -> np.ndarray:
    return np.where(column.notna(), column.to_numpy(object), np.array(None))


def _bag_fields(outlines: np.ndarray, placed: Placement | None) -> dict[str, object]:
    if placed is None:
        return {"in_bag": np.full(len(outlines), np.nan), "bag": np.full(len(outlines), None)}
    positive = overlaps(outlines, placed.positive)
    negative = overlaps(outlines, placed.negative) | overlaps(outlines, placed.rejected)
    roles = np.where(positive, "positive", np.where(negative, "negative", np.array(None)))
    return {"in_bag": (positive | negative).astype(int), "bag": roles}
