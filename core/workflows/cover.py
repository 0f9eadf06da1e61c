"""From rough labels to a map of land cover, with each class's area and the map's accuracy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame

from .. import log
from ..data.accuracy import Confusion
from ..data.arrays import Floats, thinned
from ..data.bags import Bags
from ..data.model import Detector, Model, typical_spectrum
from ..data.options import BandList, LearnOptions
from ..data.signature import Fit
from ..data.sources import CLASS, Labels
from ..data.style import NO_CLASS
from ..io.labels.geometry import warn_of_pixel_units
from ..io.maps.areas import hectares_of
from ..io.maps.map_file import claim_maps
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.cover import learn_cover, number_scorer
from .assessment import confusion_of, place_truth
from .inputs import open_scenes
from .learn import save_model
from .reporting import Report, claim_report, report_classes
from .training_set import read_training_set

METHOD = "cover"
DOUBTED = 0.15  # a bag is named if the others bear out less than this share of it
BRIGHTER = 2.5  # times, as cloud is
MUCH_UNCLASSED = 0.1
FEW_SAMPLES = 20  # in a class, under which its interval is itself unsure


@dataclass(frozen=True, eq=False)
class Classified:
    """The `model` that was learned, a table of `areas`, and with truth the `confusion`.

    `map_files` has the file of each raster's map.
    """

    model: Model
    areas: DataFrame
    confusion: Confusion | None
    map_files: tuple[Path, ...]

    def _repr_html_(self) -> str:
        areas = self.areas.round(3).to_html(index=False, border=0)
        return f"{self.model._repr_html_()}<p><b>The areas</b></p>{areas}"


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
    progress: Progress = NO_PROGRESS,
) -> Classified:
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
    options = LearnOptions(METHOD, exclude_bands, seed)
    with (
        Outputs.of_job(outputs) as outputs,
        open_scenes(raster, more_rasters) as scenes,
        ExitStack() as stack,
    ):
        outputs.protect(file for scene in scenes for file in scene.cube.files)
        maps = claim_maps(outputs, output, len(scenes))
        model_draft = outputs.claim(output_model) if output_model else None
        report_draft = claim_report(outputs, report)
        step = progress.part(0, 0.2)
        data = read_training_set(scenes, labels, options, step, uses_scene=True, of_cover=True)
        names = [str(labels.positive_value)] if labels.positive_value else [*data.placed.names]
        known = None if truth is None else place_truth(truth, truth_field, labels, names, data)

        covers, agreed = learn_cover(data.bags, names, seed, progress.part(0.2, 0.35))
        doubted = [data.bags.names[at] for at in np.flatnonzero(agreed < DOUBTED)]
        if things := [name for name, cover in zip(names, covers) if cover.is_thing]:
            log.assume(
                "These classes are taken for things that lie somewhere in their bags, and the rest "
                f"of those bags for plain ground: {log.list_some(things)}."
            )
        log.warn_features("Bags are mostly unlike the others of their class", doubted)
        log.warn_features(
            "Bags are far brighter than others of their class. If they lie under cloud, exclude "
            "it, or the cloud is mapped as that class",
            _brightened(data.bags),
        )
        detectors = [Detector(METHOD, Fit(cover), data.background) for cover in covers]
        model = data.model(
            METHOD, detectors, {"exclude_bands": options.exclude_bands, "seed": seed}
        )

        drawn, score = [], number_scorer(covers)
        steps = progress.part(0.35, 0.8).split(len(scenes))
        for scene, draft, step in zip(data.survey.scenes, maps, steps):
            Stream(scene).write_map(draft, score, CLASS, step, classes=names)
            drawn.append(stack.enter_context(open_scene(draft.path, holds_spectra=False)))
        warn_of_pixel_units(scenes[0])
        hectares = hectares_of(data.survey.in_order(drawn), np.asarray, len(names) + 1)
        progress.report(0.85)
        confusion = known and confusion_of(*known, drawn, data, hectares)
        areas = _areas(names, hectares, confusion)
        is_whole = data.placed.negative.empty and len(names) - len(things) > 1
        _report(areas, confusion, is_whole)
        if report_draft:
            report_classes(
                report_draft, model, data, drawn, areas, confusion, progress.part(0.9, 0.99)
            )
        if model_draft:
            save_model(model, model_draft)
        if write_areas:
            write_areas(areas)
        progress.report(1)
    return Classified(model, areas, confusion, tuple(draft.name for draft in maps))


def _brightened(bags: Bags) -> list[object]:
    """Name the bags that outshine both the scene and their class's darkest, in most bands."""
    spectra, classes = (
        np.array([typical_spectrum(bag) for bag in bags.positive]),
        bags.positive_classes,
    )
    if (usual := typical_spectrum(thinned(bags.scene, 2000))).min() <= 0:
        return []
    levels = np.median(spectra / usual, axis=1)
    darkest = np.array([levels[classes == k].min() for k in range(classes.max() + 1)])[classes]
    return [bags.names[at] for at in np.flatnonzero(levels > BRIGHTER * np.maximum(darkest, 0.8))]


def _areas(names: list[str], hectares: Floats, confusion: Confusion | None) -> DataFrame:
    """Return a row for each class, and last one for what has none."""
    columns = {
        CLASS: [NO_CLASS, *names],
        "value": np.arange(len(hectares)),
        "hectares": hectares,
        "percent": 100 * hectares / hectares.sum(),
    }
    if confusion:
        columns |= {
            "true_ha": confusion.areas,
            "low_ha": confusion.intervals[0],
            "high_ha": confusion.intervals[1],
            "users": confusion.users,
            "producers": confusion.producers,
            "samples": confusion.samples.round().astype(int),
        }
    return DataFrame(columns).iloc[np.roll(np.arange(len(hectares)), -1)].reset_index(drop=True)


def _report(areas: DataFrame, confusion: Confusion | None, is_whole: bool) -> None:
    """A map `is_whole` if its classes seem meant to name all the ground."""
    for row in areas.to_dict("records"):
        text = f"{row[CLASS]}: {row['hectares']:,.5g} ha"
        if confusion:
            text += f" mapped, and truly {row['low_ha']:,.4g} to {row['high_ha']:,.4g} ha"
        log.info(f"{text}.")
    log.assume("Nodata and excluded pixels count towards no area.")
    if (share := areas["percent"].iloc[-1] / 100) > MUCH_UNCLASSED and is_whole:
        log.warn(
            f"{share:.0%} of the map is like none of the classes. If that is cloud or shadow, the "
            "areas are too small. Exclude it, or else label what it is."
        )
    if confusion:
        log.info(f"Overall accuracy: {confusion.overall:.1%} ± {confusion.overall_margin:.1%}.")
        log.assume("The intervals hold if the truth is a random sample within each mapped class.")
        is_scant = (areas["samples"] < FEW_SAMPLES) & (areas["percent"] > 1)
        if is_scant.any():
            log.warn(
                f"Fewer than {FEW_SAMPLES} true features lie in these mapped classes, so the "
                f"intervals may be too narrow: {log.list_some(areas[CLASS][is_scant])}."
            )
