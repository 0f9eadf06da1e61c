"""Each of the command's jobs, as one call of a workflow."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import log
from ..data.options import LearnOptions, Limit
from ..data.sources import CLASS, Labels
from ..errors import BagsightError
from ..io.labels.files import read_features
from ..io.labels.words import find_field
from ..io.layer_file import claim_features, claim_table, write_features, write_table
from ..io.output import Outputs
from ..io.sidecars import sidecars_of
from ..transfer import Dates, NotDates
from ..workflows import classify, detection_map, find_targets, learn_signature
from ..workflows.sample import draw_sample, estimate


@contextmanager
def with_dates(asked: Namespace) -> Iterator[None]:
    """Stack any further dates on the raster, and mark further rasters that are not dates."""
    if getattr(asked, "not_dates", False):
        asked.more = NotDates(asked.more)
    with ExitStack() as stack:
        if getattr(asked, "dates", None):
            asked.raster = stack.enter_context(Dates(asked.raster, asked.dates))
        yield


def _labels(asked: Namespace, outputs: Outputs) -> Labels:
    outputs.protect([asked.labels, *sidecars_of(Path(asked.labels))])
    features = read_features(asked.labels, asked.layer)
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


def _options(asked: Namespace) -> LearnOptions:
    return LearnOptions(asked.method, asked.exclude_bands, asked.seed)


def _find(asked: Namespace, outputs: Outputs) -> None:
    labels = _labels(asked, outputs)
    draft = claim_features(outputs, asked.output)
    found = find_targets(
        asked.raster,
        labels,
        _options(asked),
        Limit(asked.top),
        more_rasters=asked.more,
        output_map=asked.map,
        output_model=asked.model,
        output_waypoints=asked.waypoints,
        report=asked.report,
        outputs=outputs,
    )
    write_features(found.detections, draft)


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
    classify(
        asked.raster,
        _labels(asked, outputs),
        asked.output,
        more_rasters=asked.more,
        exclude_bands=asked.exclude_bands,
        seed=asked.seed,
        output_model=asked.model,
        report=asked.report,
        outputs=outputs,
    )


def _sample(asked: Namespace, outputs: Outputs) -> None:
    is_table = asked.output.lower().endswith(".csv")
    points = (claim_table if is_table else claim_features)(outputs, asked.output)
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
    outputs.protect([asked.sample, *sidecars_of(Path(asked.sample))])
    draft = claim_table(outputs, asked.output) if asked.output else None
    found = estimate(
        asked.raster,
        read_features(asked.sample, asked.layer),
        answer_field=asked.field,
        band=asked.band,
        report=asked.report,
        outputs=outputs,
    )
    if draft:
        write_table(found.table, draft)
    sys.stdout.write(found.table.fillna({"value": ""}).to_string(index=False, na_rep="") + "\n")


JOBS = {"find": _find, "learn": _learn, "map": _map, "classify": _classify}
JOBS |= {"sample": _sample, "estimate": _estimate}
