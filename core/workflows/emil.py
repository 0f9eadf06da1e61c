"""eMIL from end to end: training a classifier, mapping with it, and judging polygons."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import cast

from geopandas import GeoDataFrame
from pandas import DataFrame

from .. import log
from ..data.model import Model
from ..data.options import MAX_WINDOW, BandList, EmilOptions
from ..data.sources import Labels
from ..errors import BagsightError
from ..io.labels.classes import unnamed
from ..io.maps.map_file import claim_map
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import Progress, job, step
from ..report.jobs import Report
from ..solvers.emil.classifier import Classifier
from ..steps.bag_verdicts import classify_bags
from ..steps.learning import Learning, learn
from ..steps.mapping import map_scene
from ..steps.training_set import read_training_set
from ..transfer import Transfer, transfer
from .inputs import load_model
from .learn import train


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """What `train_emil` returns: the model, and a row for each feature that gave it pixels."""

    model: Model
    bags: DataFrame


@job
def train_emil(
    raster: Raster,
    labels: Labels,
    options: EmilOptions | None = None,
    *,
    more_rasters: Iterable[Raster] = (),
    exclude_bands: BandList = "",
    output: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> TrainingResult:
    """Train eMIL, which classifies whole bags by whether they hold the target.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: The rough labels: places that hold the target, and any that do not.
        options: The kernel, its settings, and the seed.
        more_rasters: Further flight lines or tiles, on which labels may lie.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        output: Where to write the model.
        write_bags: Gets a table with the diagnosis of each feature, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.

    Returns:
        An object with the `model`, for `apply_emil`, and that table as `bags`.
    """
    settings = options or EmilOptions()
    if settings.gamma is not None and settings.kernel != "rbf":
        log.warn("γ is ignored, since only the rbf kernel has one.")

    def method(scenes: list[Scene]) -> Learning:
        with step(0.1):
            data = read_training_set(scenes, labels, "emil", exclude_bands, settings.seed)
        with step(0.9):
            return learn(data, settings, wants_table=True)

    with Outputs.of_job(outputs) as outputs:
        learned = train(method, raster, more_rasters, outputs, output, None, report)
        trained = TrainingResult(learned.model, unnamed(learned.table))
        if write_bags:
            write_bags(trained.bags)
    return trained


@job
def apply_emil(
    raster: Raster,
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    bags: GeoDataFrame | None = None,
    window: int = 1,
    write_bags: Callable[[DataFrame], None] | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> DataFrame | None:
    """Map a raster with an eMIL classifier, or classify polygons on it, or both.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: What `train_emil` trained, or its file.
        output: The GeoTIFF to write, if a map is wanted.
        bags: Polygons to classify. With no CRS, they are in the raster's.
        window: The side of the square of pixels that the map judges as one bag. It must be odd.
        write_bags: Gets the table of the bags first, so that if it fails, no map is replaced.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        A table with the class and the score of each of the `bags`, or `None` without them.
    """
    if not output and bags is None:
        raise BagsightError("There is nothing to do. Ask for the map, or for classified bags.")
    if window not in range(1, MAX_WINDOW + 1, 2):
        raise BagsightError(
            f"The window is {window} pixels wide, but must be an odd number from 1 to "
            f"{MAX_WINDOW}, so that it has a centre."
        )
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene:
        model = load_model(model, outputs, Classifier)
        outputs.protect(scene.files)
        with step(0.04):
            moved = transfer(model, scene, exclude_bands, scale)
        _warn_if_changed(moved, model)
        stream, table = Stream(moved.scene, block_pixels=block_pixels), None
        if bags is not None:
            with step(0.5 if output else 1):
                table = classify_bags(stream, bags, moved.model)
        draft = claim_map(outputs, output) if output else None
        if write_bags and table is not None:
            write_bags(table)
        if draft:
            model = moved.model
            if window > 1:
                model = model.rescored(
                    lambda one: replace(cast(Classifier, one), window=int(window))
                )
            map_scene(stream, model, moved.pixels, draft)
    return table


def _warn_if_changed(moved: Transfer, model: Model) -> None:
    lost = len(model.bands) - len(moved.model.bands)
    if lost or moved.is_resampled:
        cause = "is resampled" if moved.is_resampled else f"lacks {lost} of the model's bands"
        log.warn(
            f"This raster {cause}, so targets will score lower than in training, and may be "
            "classed as background."
        )
    if moved.is_unlike:
        log.warn(
            "This scene is unlike the one trained on, and eMIL cannot adapt. Train on this "
            "scene, or learn a signature, which can."
        )
