"""The whole job: from a raster and rough labels to a field list, a map, a model and a report."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, concat

from ..data.model import Model
from ..data.options import LearnOptions, Limit
from ..data.sources import CONFIRMED, REVIEW, Labels
from ..io.labels.classes import has_verdicts, verdicts
from ..io.labels.geometry import in_crs, to_grid, to_map
from ..io.maps.map_file import staged_raster
from ..io.maps.score_map import open_scores
from ..io.maps.stream import Stream
from ..io.model_file import write_model
from ..io.output import PathLike
from ..io.raster.regions import overlaps
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from .extract import Detections, extract
from .learn import learn
from .map import map_scene
from .reporting import Report, report_finding, staged_outputs


@dataclass(frozen=True, eq=False)
class Found:
    """The `model` that was learned, and its `detections`, best first."""

    model: Model
    detections: GeoDataFrame


@job
def find_targets(
    raster: Raster,
    labels: Labels,
    options: LearnOptions | None = None,
    limit: Limit | None = None,
    *,
    output_map: PathLike | None = None,
    output_model: PathLike | None = None,
    write_detections: Callable[[GeoDataFrame], None] | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    with_crs: bool = True,
    progress: Progress = NO_PROGRESS,
) -> Found:
    """Learn the target, map it and list its detections. A failed run replaces no file.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: The rough labels: places that hold the target, and any that do not.
        options: The method and its settings, the bands to leave out, and the seed.
        limit: How far down the list of detections runs.
        output_map, output_model: Where to write the GeoTIFF of scores, and the model.
        write_detections, write_bags: Get the detections, and the diagnosis of each feature.
        report: Where to write an HTML report, as a path or a `Report`.
        with_crs: Whether to set the CRS on the returned detections. Inside QGIS it must be false.

    Returns:
        An object with the `model`, and the `detections` in the raster's CRS, best first.
    """
    with open_scene(raster) as scene, ExitStack() as stack:
        drafts = staged_outputs(scene, report, output_model, output_map)
        report, model_file = stack.enter_context(drafts)
        if output_map:
            map_file = stack.enter_context(staged_raster(output_map))
        else:
            map_file = Path(stack.enter_context(TemporaryDirectory(prefix="bagsight-")), "map.tif")

        options, wants_table = options or LearnOptions(), bool(write_bags or report)
        learned = learn(labels, options, wants_table, scene, progress.part(0, 0.5))
        data, step = learned.data, progress.part(0.5, 0.8)
        map_scene(Stream(data.scene), learned.model.detector, data.sample, map_file, step)
        with open_scores(map_file, progress.part(0.8, 0.82)) as surface:
            step = progress.part(0.82, 0.9)
            detections = extract(surface, limit or Limit(), data.placed, step)
            detections = _with_reviews(detections, labels, scene)
            if report:
                report_finding(report, learned, surface, detections, progress.part(0.9, 0.99))
        if model_file:
            write_model(learned.model, model_file)
        if write_bags:
            write_bags(learned.table)
        if write_detections:
            write_detections(detections.table)
        table = in_crs(detections.table, scene) if with_crs else detections.table
        progress.report(1)
    return Found(learned.model, table)


def _with_reviews(detections: Detections, labels: Labels, scene: Scene) -> Detections:
    """Carry each verdict on, so that the next round needs only the newest layer.

    A detection that overlaps a confirmed one is confirmed. The other verdicts come last, unranked.
    """
    given = (labels.features, labels.negatives, labels.reviewed)
    layers = [layer for layer in given if layer is not None and has_verdicts(layer)]
    if not layers:
        return detections
    shapes = np.concatenate([to_grid(layer, scene).to_numpy() for layer in layers])
    words = np.concatenate([verdicts(layer) for layer in layers])
    judged = (words != "") & np.not_equal(shapes, np.array(None))
    shapes, words, table = shapes[judged], words[judged], detections.table.copy()
    is_same = overlaps(detections.outlines, shapes[words == CONFIRMED])
    table.loc[is_same, REVIEW] = CONFIRMED
    is_carried = (words == CONFIRMED) & overlaps(shapes, detections.outlines[is_same])
    if not is_carried.all():
        outlines = GeoSeries(to_map(shapes[~is_carried], scene))
        rest = GeoDataFrame({REVIEW: words[~is_carried]}, geometry=outlines)
        table = concat([table, rest], ignore_index=True)
    return replace(detections, table=table)
