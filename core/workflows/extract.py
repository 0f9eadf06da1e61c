"""From a map of scores to a ranked list of places to visit."""

from __future__ import annotations

from collections.abc import Callable

from geopandas import GeoDataFrame

from ..data.model import TARGET, Model
from ..data.options import Limit
from ..data.sources import Labels
from ..io.labels.placing import place_labels
from ..io.maps.score_map import open_scores
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster
from ..io.waypoints import claim_waypoints, write_waypoints
from ..progress import Progress, job, step
from ..steps.extraction import extract
from ..steps.mapping import as_map_of
from .inputs import load_model


@job
def extract_detections(
    scores: Raster,
    limit: Limit | None = None,
    *,
    band: int = 1,
    labels: Labels | None = None,
    model: Model | PathLike | None = None,
    output_waypoints: PathLike | None = None,
    write_detections: Callable[[GeoDataFrame], None] | None = None,
    with_crs: bool = True,
    tile_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """Turn a map of scores into a ranked list of places to visit.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        limit: How far down the list runs.
        labels: Those that were learned from, so that the detections inside them are marked,
            and any reviewed detections.
        model: What made the map, if that is an array. A map's file has all that is needed.
        output_waypoints: Where to write the list for a GPS, as .gpx, .kml or .csv.
        write_detections: Gets the detections, before any file is replaced.
        with_crs: Whether to set the CRS on the result.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The outline, rank and confidence of each detection, in the raster's CRS and best first. Its
        `attrs` have the number of new targets, and the expected precision and recall.
    """
    name = labels.positive_value if labels else None
    with (
        Outputs.of_job(outputs) as outputs,
        open_scores(scores, band, tile_pixels) as surface,
    ):
        outputs.protect(surface.scene.files)
        waypoints = claim_waypoints(outputs, output_waypoints, surface.scene.grid)
        placed = place_labels(labels, surface.scene, to_learn=False) if labels else None
        exemplars = {}
        if model:
            learned = load_model(model, outputs)
            surface, exemplars = as_map_of(learned, surface), learned.exemplars
        with step(0.88):
            detections = extract([surface], limit or Limit(), placed, exemplars=exemplars)
        if waypoints:
            write_waypoints(detections.table, waypoints, str(name or TARGET))
        if write_detections:
            write_detections(detections.table)
        return detections.result(surface.scene if with_crs else None)
