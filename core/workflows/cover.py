"""From rough labels to a map of land cover, with each class's area and the map's accuracy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame

from ..data.accuracy import Confusion
from ..data.model import Model
from ..data.options import BandList, check_range
from ..data.sources import CLASS, Labels
from ..io.labels.geometry import warn_of_pixel_units
from ..io.maps.areas import hectares_of
from ..io.maps.map_file import claim_maps
from ..io.maps.stream import Stream
from ..io.model_file import save_model
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, open_scene
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report, report_classes
from ..report.notebook import areas_html
from ..solvers.cover.detector import Cover, class_numbers
from ..solvers.cover.learner import CoverOptions
from ..steps.assessment import confusion_of, place_truth
from ..steps.class_areas import area_table, log_areas
from ..steps.learning import learn
from ..steps.training_set import read_training_set
from .inputs import open_scenes


@dataclass(frozen=True, eq=False)
class Classification:
    """What `classify` returns. It shows itself in a notebook.

    Args:
        model, areas: What was learned, and the table of each class's area.
        confusion: The confusion matrix, if there was any truth.
        map_files: The file of each raster's map.
    """

    model: Model
    areas: DataFrame
    confusion: Confusion | None
    map_files: tuple[Path, ...]

    def _repr_html_(self) -> str:
        return areas_html(self.model, self.areas)


@job
def classify(
    raster: Raster,
    labels: Labels,
    output: PathLike,
    *,
    more_rasters: Iterable[Raster] = (),
    truth: GeoDataFrame | None = None,
    truth_field: str | None = None,
    exclude_bands: BandList = "",
    seed: int = 0,
    output_model: PathLike | None = None,
    write_areas: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Classification:
    """Learn every class of land cover from rough labels, and give each pixel one or none.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: Rough polygons or points, with a field that names their classes.
        output: The GeoTIFF of classes to write. A further raster's gets _2, _3 and so on.
        more_rasters: Further flight lines or tiles, to learn from and to map.
        truth, truth_field: Features of known class, and their column that names it. By default
            that is the labels' own.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        seed: Seeds the sampling of the bags.
        output_model: Where to write the model.
        write_areas: Gets the table of areas, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.

    Returns:
        An object with the `model`, that table as `areas`, and with truth the `confusion`.
    """
    check_range("The seed", seed, 0)
    with (
        Outputs.of_job(outputs) as outputs,
        open_scenes(raster, more_rasters) as scenes,
        ExitStack() as stack,
    ):
        outputs.protect(file for scene in scenes for file in scene.files)
        maps = claim_maps(outputs, output, len(scenes))
        model_draft = outputs.claim(output_model) if output_model else None
        report_draft = claim_report(outputs, report)
        with step(0.2):
            data = read_training_set(scenes, labels, "cover", exclude_bands, seed)
        names = [*data.classes.names]
        known = None if truth is None else place_truth(truth, truth_field, labels, names, data)

        with step(0.15):
            model = learn(data, CoverOptions(seed), wants_table=False).model
        covers = cast("list[Cover]", [*model.detectors.values()])
        drawn, score = [], Cover.joint_scorer(covers, model.background).then(class_numbers)
        for scene, draft in zip(data.survey.scenes, maps):
            with step(0.45 / len(scenes)):
                Stream(scene).write_map(draft, score, CLASS, classes=names)
            drawn.append(stack.enter_context(open_scene(draft.path, holds_spectra=False)))
        warn_of_pixel_units(scenes[0])
        hectares = hectares_of(data.survey.in_order(drawn), np.asarray, len(names) + 1)
        confusion = known and confusion_of(*known, drawn, data, hectares)
        areas = area_table(names, hectares, confusion)
        is_whole = data.placed.negative.empty and sum(not one.is_thing for one in covers) > 1
        log_areas(areas, confusion, is_whole)
        if report_draft:
            with step(0.09):
                report_classes(report_draft, model, data, drawn, areas, confusion)
        if model_draft:
            save_model(model, model_draft)
        if write_areas:
            write_areas(areas)
    return Classification(model, areas, confusion, tuple(draft.name for draft in maps))
