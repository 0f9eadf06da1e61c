"""Each of the command's jobs, as one call of a workflow."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from geopandas import GeoDataFrame

from .. import log
from ..data.options import LearnOptions, Limit
from ..data.sources import CLASS, Labels
from ..errors import BagsightError
from ..io.labels.files import read_features
from ..io.labels.words import find_field
from ..io.layer_file import claim_features, claim_table, write_features, write_table
from ..io.output import Outputs
from ..io.sidecars import sidecars_of
from ..steps.checked_sample import protect_answers
from ..transfer import Dates, NotDates
from ..workflows import (
    class_map,
    classify,
    cover_map,
    detection_map,
    draw_sample,
    estimate,
    find_targets,
    learn_signature,
    percent_cover,
    target_list,
)
from ..workflows.cover import Classification


@contextmanager
def with_dates(asked: Namespace) -> Iterator[None]:
    """Stack any further dates on the raster, and mark further rasters that are not dates."""
    if getattr(asked, "not_dates", False):
        asked.more = NotDates(asked.more)
    with ExitStack() as stack:
        if getattr(asked, "dates", None):
            asked.raster = stack.enter_context(Dates(asked.raster, asked.dates))
        yield


def _features(path: str, layer: str | None, outputs: Outputs) -> GeoDataFrame:
    """Read a file of features, which no output may then replace."""
    outputs.protect([path, *sidecars_of(Path(path))])
    return read_features(path, layer)


def _labels(asked: Namespace, outputs: Outputs) -> Labels:
    features = _features(asked.labels, asked.layer, outputs)
    field = asked.field
    if asked.job == "classify" and not (field or asked.all_positive):
        field = find_field(features, CLASS)
    if asked.only and not field:
        raise BagsightError("--only needs --field, to say which column holds the classes.")
    return Labels(
        features,
        field,
        asked.only,
        position_error=asked.position_error,
        error_field=asked.error_field,
        all_positive=asked.all_positive,
    )


def _mask(asked: Namespace, outputs: Outputs) -> GeoDataFrame | None:
    return _features(asked.mask, None, outputs) if asked.mask else None


def _options(asked: Namespace) -> LearnOptions:
    return LearnOptions(asked.method, asked.exclude_bands, asked.seed)


def _find(asked: Namespace, outputs: Outputs) -> None:
    labels = _labels(asked, outputs)
    draft = claim_features(outputs, asked.output)
    found = find_targets(
        asked.raster,
        labels,
        _options(asked),
        Limit(asked.top, keep=asked.keep),
        more_rasters=asked.more,
        mask=_mask(asked, outputs),
        output_map=asked.map,
        output_model=asked.model,
        output_waypoints=asked.waypoints,
        report=asked.report,
        outputs=outputs,
    )
    write_features(found.detections, draft)


def _list(asked: Namespace, outputs: Outputs) -> None:
    draft = claim_features(outputs, asked.output)
    detections = target_list(
        asked.raster,
        asked.model,
        Limit(asked.top, keep=asked.keep),
        mask=_mask(asked, outputs),
        exclude_bands=asked.exclude_bands,
        output_map=asked.map,
        output_waypoints=asked.waypoints,
        report=asked.report,
        outputs=outputs,
    )
    write_features(detections, draft)


def _learn(asked: Namespace, outputs: Outputs) -> None:
    learn_signature(
        asked.raster,
        _labels(asked, outputs),
        _options(asked),
        more_rasters=asked.more,
        output=asked.output,
        report=asked.report,
        outputs=outputs,
    )


def _map(asked: Namespace, outputs: Outputs) -> None:
    names = ("spectrum", "detector", "background", "exclude_bands")
    settings = {name: getattr(asked, name) for name in names}
    detection_map(asked.raster, asked.model, asked.output, **settings, outputs=outputs)


def _classify(asked: Namespace, outputs: Outputs) -> None:
    labels = _labels(asked, outputs)
    job = partial(classify, asked.raster, labels, seed=asked.seed, output_model=asked.model)
    _run_class_job(job, asked, outputs)


def _class_map(asked: Namespace, outputs: Outputs) -> None:
    _run_class_job(partial(class_map, asked.raster, asked.model), asked, outputs)


def _run_class_job(job: Callable[..., Classification], asked: Namespace, outputs: Outputs) -> None:
    truth = _features(asked.truth, None, outputs) if asked.truth else None
    areas = claim_table(outputs, asked.areas) if asked.areas else None
    polygons = claim_features(outputs, asked.polygons) if asked.polygons else None
    classified = job(
        output=asked.output,
        more_rasters=asked.more,
        mask=_mask(asked, outputs),
        truth=truth,
        truth_field=asked.truth_field,
        exclude_bands=asked.exclude_bands,
        min_area=asked.min_area,
        polygons=polygons is not None,
        output_certainty=asked.certainty,
        report=asked.report,
        outputs=outputs,
    )
    if areas:
        write_table(classified.areas, areas)
    if polygons and classified.polygons is not None:
        write_features(classified.polygons, polygons)


def _sample(asked: Namespace, outputs: Outputs) -> None:
    is_table = asked.output.lower().endswith(".csv")
    points = (claim_table if is_table else claim_features)(outputs, asked.output)
    protect_answers(points)
    cells = claim_features(outputs, asked.cells) if asked.cells else None
    settings = {name: getattr(asked, name) for name in ("size", "seed", "kind", "band", "depth")}
    sample = draw_sample(asked.raster, **settings, outputs=outputs)
    if is_table:
        write_table(sample.points.drop(columns="geometry"), points)
    else:
        write_features(sample.points, points)
    if cells:
        write_features(sample.cells, cells)
    elif "score" in sample.points:
        log.warn("To see the cells in which to count, run this again with --cells.")


def _estimate(asked: Namespace, outputs: Outputs) -> None:
    sample = _features(asked.sample, asked.layer, outputs)
    draft = claim_table(outputs, asked.output) if asked.output else None
    found = estimate(
        asked.raster,
        sample,
        answer_field=asked.field,
        band=asked.band,
        report=asked.report,
        outputs=outputs,
    )
    if draft:
        write_table(found.table, draft)
    sys.stdout.write(found.table.fillna({"value": ""}).to_string(index=False, na_rep="") + "\n")


def _cover(asked: Namespace, outputs: Outputs) -> None:
    percent_cover(
        asked.raster,
        _features(asked.labels, asked.layer, outputs),
        asked.field,
        asked.output,
        plot_size=asked.plot_size,
        position_error=asked.position_error,
        error_field=asked.error_field,
        more_rasters=asked.more,
        exclude_bands=asked.exclude_bands,
        seed=asked.seed,
        output_model=asked.model,
        report=asked.report,
        outputs=outputs,
    )


def _cover_map(asked: Namespace, outputs: Outputs) -> None:
    settings = {"exclude_bands": asked.exclude_bands, "report": asked.report}
    cover_map(asked.raster, asked.model, asked.output, **settings, outputs=outputs)


JOBS = {
    "find": _find,
    "list": _list,
    "learn": _learn,
    "map": _map,
    "classify": _classify,
    "class-map": _class_map,
    "cover": _cover,
    "cover-map": _cover_map,
    "sample": _sample,
    "estimate": _estimate,
}
