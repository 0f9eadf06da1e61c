"""Maps of land cover, from rough labels or from a saved model, with their areas and accuracy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame

from ..data.accuracy import Confusion
from ..data.arrays import Floats, Indices
from ..data.model import TARGET, Model
from ..data.options import BandList, check_range
from ..data.patches import Rim
from ..data.sources import Labels
from ..io.draft import Draft
from ..io.labels.geometry import in_crs, require_grid, warn_of_pixel_units
from ..io.maps.areas import hectares_of
from ..io.maps.class_polygons import class_polygons
from ..io.maps.cluster import stream_for
from ..io.maps.map_file import claim_maps
from ..io.model_file import save_model
from ..io.output import Outputs, PathLike
from ..io.raster.regions import Region
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import Progress, job, step, steps
from ..report.cover import report_classes
from ..report.jobs import Report, ReportDraft, claim_report
from ..report.notebook import areas_html
from ..solvers.cover.detector import Cover
from ..steps.assessment import confusion_of, place_truth
from ..steps.class_areas import area_table, log_areas
from ..steps.class_mapping import (
    ClassMaps,
    check_min_area,
    covers_of,
    covers_on,
    map_classes,
)
from ..steps.expectations import Losses, Outlook, shares_left
from ..steps.learning import learn_classes
from ..steps.mapping import regions_to_map
from ..steps.training_set import TrainingSet, read_training_set
from ..transfer import survey_order, transfer
from .inputs import load_model, open_scenes

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False)
class Classification:
    """What `classify` and `class_map` return. It shows itself in a notebook.

    Args:
        model, areas: What was learned, and the table of each class's area.
        confusion: The confusion matrix, if there was any truth.
        map_files: The file of each raster's map.
        expected_accuracy: The share that should be right in fields with no label, with every class
            weighing the same. Older model files do not record it.
        polygons: The patches of every class, if they were asked for.
    """

    model: Model
    areas: DataFrame
    confusion: Confusion | None
    map_files: tuple[Path, ...]
    expected_accuracy: float | None
    polygons: GeoDataFrame | None

    def _repr_html_(self) -> str:
        return areas_html(self.model, self.areas)


@job
def classify(
    raster: Raster,
    labels: Labels,
    output: PathLike,
    *,
    more_rasters: Iterable[Raster] = (),
    mask: GeoDataFrame | None = None,
    truth: GeoDataFrame | None = None,
    truth_field: str | None = None,
    exclude_bands: BandList = "",
    seed: int = 0,
    min_area: float | None = None,
    polygons: bool = False,
    output_certainty: PathLike | None = None,
    output_model: PathLike | None = None,
    write_areas: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    client: Client | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Classification:
    """Learn every class of land cover from rough labels, and give each pixel one or none.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: Rough polygons or points, with a field that names their classes.
        output: The GeoTIFF of classes to write. A further raster's gets _2, _3 and so on.
        more_rasters: Further flight lines or tiles, to learn from and to map.
        mask: Polygons outside which nothing is mapped. With no CRS, they are in the raster's.
        truth, truth_field: Features of known class, and their column that names it. By default
            that is the labels' own.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        seed: Seeds the sampling of the bags.
        min_area: The smallest patch, in hectares. A smaller one joins its largest neighbour.
        polygons: Whether to outline the patches.
        output_certainty: Where to write how likely each pixel's class is to be right.
        output_model: Where to write the model.
        write_areas: Gets the table of areas, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.
        client: A Dask client, whose cluster classifies the pixels, window by window.

    Returns:
        An object with the `model`, that table as `areas`, the `expected_accuracy`, any `polygons`,
        and with truth the `confusion`.
    """
    check_range("The seed", seed, 0)
    with Outputs.of_job(outputs) as outputs, open_scenes(raster, more_rasters) as scenes:
        run = _Run.claim(
            outputs, scenes, mask, output, output_certainty, report, min_area, polygons, client
        )
        model_draft = outputs.claim(output_model) if output_model else None
        with step(0.15):
            data = read_training_set(scenes, labels, "cover", exclude_bands, seed)
        names, survey, placed = [*data.classes.names], data.survey, data.placed
        known = None
        if truth is not None:
            label_field = placed.labels.label_field or labels.label_field
            known = place_truth(truth, truth_field, label_field, names, data.scene, placed)
        with step(0.15):
            model = learn_classes(data, seed).model
        covers, data = covers_of(model), _without_rim(data)
        with step(0.55):
            for at, one in enumerate(steps(survey.rasters)):
                run.map(at, one.scene, covers, names, one.pixels)
        outlook = Outlook.of(names, covers)
        result = run.sum_up(model, names, survey.scenes, survey.order, known, outlook, data)
        if model_draft:
            save_model(model, model_draft)
        if write_areas:
            write_areas(result.areas)
    return result


@job
def class_map(
    raster: Raster,
    model: Model | PathLike,
    output: PathLike,
    *,
    more_rasters: Iterable[Raster] = (),
    mask: GeoDataFrame | None = None,
    truth: GeoDataFrame | None = None,
    truth_field: str | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    min_area: float | None = None,
    polygons: bool = False,
    output_certainty: PathLike | None = None,
    report: Report | PathLike | None = None,
    client: Client | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Classification:
    """Map the classes of a model that `classify` learned, on any raster.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: The model, or its file.
        output: The GeoTIFF of classes to write. A further raster's gets _2, _3 and so on.
        more_rasters: Further flight lines or tiles to map.
        mask: Polygons outside which nothing is mapped. With no CRS, they are in the raster's.
        truth, truth_field: Features of known class, and their column that names it. By default
            that is named as the labels' was.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        min_area: The smallest patch, in hectares. A smaller one joins its largest neighbour.
        polygons: Whether to outline the patches.
        output_certainty: Where to write how likely each pixel's class is to be right.
        report: Where to write an HTML report, as a path or a `Report`.
        client: A Dask client, whose cluster classifies the pixels, window by window.

    Returns:
        What `classify` does.
    """
    with Outputs.of_job(outputs) as outputs, open_scenes(raster, more_rasters) as scenes:
        given = load_model(model, outputs, Cover)
        run = _Run.claim(
            outputs, scenes, mask, output, output_certainty, report, min_area, polygons, client
        )
        order, names, known = survey_order(scenes), [*given.fits], None
        if names == [TARGET]:
            names = [str(given.options.get("positive_value") or TARGET)]
        if truth is not None:
            label_field = str(given.options.get("label_field") or "")
            known = place_truth(truth, truth_field, label_field, names, scenes[0], None)
        ready, samples = [], []
        with step(0.85):
            for at, scene in enumerate(steps(scenes)):
                with step(0.05):
                    moved = transfer(given, scene, exclude_bands, scale)
                covers = covers_on(moved)
                run.map(at, moved.scene, covers, names, moved.pixels)
                ready.append(moved.scene)
                samples.append((covers, moved.pixels))
        outlook = Outlook.elsewhere(names, samples)
        return run.sum_up(given, names, ready, order, known, outlook, None)


def _without_rim(data: TrainingSet) -> TrainingSet:
    """Let go of the pixels round the bags, which are most of their memory, before the mapping."""
    bags = replace(data.bags, rim=Rim.none(len(data.survey.bands)))
    return replace(data, classes=replace(data.classes, bags=bags))


@dataclass(frozen=True, eq=False)
class _Run:
    """What both jobs are asked for, and the steps that they share once they have a model.

    Args:
        regions: The part of each raster to map, if not all.
        maps, certainties: The drafts for each raster.
        losses: What each map lacks, once it is made.
    """

    outputs: Outputs
    regions: list[Region | None]
    maps: list[Draft]
    certainties: list[Draft]
    min_area: float
    report: ReportDraft | None
    wants_polygons: bool
    client: Client | None
    losses: list[Losses] = field(default_factory=list)

    @classmethod
    def claim(
        cls,
        outputs: Outputs,
        scenes: list[Scene],
        mask: GeoDataFrame | None,
        output: PathLike,
        certainty: PathLike | None,
        report: Report | PathLike | None,
        min_area: float | None,
        wants_polygons: bool,
        client: Client | None,
    ) -> _Run:
        check_min_area(min_area or 0, scenes)
        if wants_polygons:
            require_grid(scenes[0])
        outputs.protect(file for scene in scenes for file in scene.files)
        maps = claim_maps(outputs, output, len(scenes))
        certainties = claim_maps(outputs, certainty, len(scenes)) if certainty else []
        report_draft = claim_report(outputs, report)
        regions = regions_to_map(mask, scenes)
        return cls(
            outputs, regions, maps, certainties, min_area or 0, report_draft, wants_polygons, client
        )

    def map(
        self, at: int, scene: Scene, covers: list[Cover], names: list[str], sample: Floats
    ) -> None:
        """Write the maps of the raster at one position."""
        draft, certainty = self.maps[at], self.certainties[at] if self.certainties else None
        region = self.regions[at]
        settings = covers, certainty is not None, region and region.parts
        with stream_for(scene, draft, self.outputs, self.client, *settings) as stream:
            stream = replace(stream, region=region)
            losses = map_classes(stream, covers, names, sample, self.min_area, draft, certainty)
        self.losses.append(losses)

    def sum_up(
        self,
        model: Model,
        names: list[str],
        scenes: list[Scene],
        order: list[int],
        truth: tuple[GeoSeries, Indices] | None,
        outlook: Outlook | None,
        data: TrainingSet | None,
    ) -> Classification:
        """Measure the maps and report on them. An overlap counts as the first in `order` has it."""
        with ExitStack() as stack:
            drawn, certainties = (
                [stack.enter_context(open_scene(one.path, holds_spectra=False)) for one in drafts]
                for drafts in (self.maps, self.certainties)
            )
            ordered = [drawn[at] for at in order]
            warn_of_pixel_units(scenes[0])
            hectares = hectares_of(ordered, np.asarray, len(names) + 1)
            placed = data.placed if data else None
            confusion = truth and confusion_of(*truth, drawn[0], ordered, placed, hectares)
            areas = area_table(names, hectares, confusion)
            log_areas(areas, confusion, not covers_of(model)[0].calibration.knows_background)
            left = shares_left(self.losses, names, covers_of(model))
            if outlook:
                outlook = outlook.at_most(left)
                areas = outlook.added_to(areas)
                outlook.log()
            polygons = None
            if self.wants_polygons:
                with step(0.06):
                    polygons = in_crs(class_polygons(ordered, drawn[0], names), scenes[0])
            if self.report:
                made = ClassMaps(names, drawn, certainties, areas, confusion, outlook)
                with step(0.08):
                    report_classes(self.report, model, scenes, made, data)
        files = tuple(draft.name for draft in self.maps)
        accuracy = outlook.overall.accuracy if outlook else None
        return Classification(model, areas, confusion, files, accuracy, polygons)
