"""Each of the command's jobs, as one call of a workflow."""

from argparse import Namespace
from pathlib import Path

from ..data.options import LearnOptions, Limit
from ..data.sources import CLASS, Labels
from ..errors import BagsightError
from ..io.labels.files import read_features
from ..io.labels.words import find_field
from ..io.layer_file import staged_layer
from ..io.output import refuse_overwrite
from ..progress import Progress
from ..workflows import classify, detection_map, find_targets, learn_signature

SHAPEFILE = (".dbf", ".shx", ".prj", ".cpg")


def _labels(asked: Namespace, *outputs: str) -> Labels:
    file = Path(asked.labels)
    parts = [file.with_suffix(end) for end in SHAPEFILE if file.suffix.lower() == ".shp"]
    refuse_overwrite([asked.output, asked.report, *outputs], [file, *parts, asked.raster])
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


def _find(asked: Namespace, progress: Progress) -> None:
    labels = _labels(asked, asked.map, asked.model, asked.waypoints)
    with staged_layer(asked.output) as write:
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
            progress=progress,
        )
        write(found.detections)


def _learn(asked: Namespace, progress: Progress) -> None:
    learn_signature(
        asked.raster,
        _labels(asked),
        _options(asked),
        more_rasters=asked.more,
        output=asked.output,
        report=asked.report,
        progress=progress,
    )


def _map(asked: Namespace, progress: Progress) -> None:
    names = ("spectrum", "detector", "background", "exclude_bands")
    settings = {name: getattr(asked, name) for name in names}
    detection_map(asked.raster, asked.model, asked.output, **settings, progress=progress)


def _classify(asked: Namespace, progress: Progress) -> None:
    classify(
        asked.raster,
        _labels(asked, asked.model),
        asked.output,
        more_rasters=asked.more,
        exclude_bands=asked.exclude_bands,
        seed=asked.seed,
        output_model=asked.model,
        report=asked.report,
        progress=progress,
    )


JOBS = {"find": _find, "learn": _learn, "map": _map, "classify": _classify}
