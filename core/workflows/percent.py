"""From field plots to a map of percent cover and its total, and from that model to other maps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame, Index

from .. import log
from ..data.model import Model, band_quantiles
from ..data.options import BandList, check_range
from ..data.sources import Labels
from ..io.draft import Draft
from ..io.labels.classes import unnamed
from ..io.maps.map_file import claim_map, claim_maps
from ..io.model_file import save_model
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, open_scene
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report
from ..report.percent import report_cover
from ..solvers.percent.detector import PercentCover
from ..steps.percent_cover import (
    Total,
    learn_from_plots,
    map_cover,
    total_of,
    warn_of_other_pixels,
)
from ..transfer import Transfer, transfer
from .inputs import load_model, open_scenes

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False)
class CoverEstimate:
    """What `percent_cover` and `cover_map` return. It shows itself in a notebook.

    Args:
        hectares, hectares_low, hectares_high: The sum of the map's cover, and its 95% interval.
        rmse: The root mean square error on plots that were held out, in points of cover.
        plots: Each plot's `observed` cover, and what was `predicted` when it was held out.
        model, map_files: What was learned, and the file of each raster's map.
    """

    hectares: float
    hectares_low: float
    hectares_high: float
    rmse: float
    plots: DataFrame
    model: Model
    map_files: tuple[Path, ...]

    @property
    def figures(self) -> dict[str, float]:
        """The four numbers, by name."""
        names = "hectares", "hectares_low", "hectares_high", "rmse"
        return {name: getattr(self, name) for name in names}

    def _repr_html_(self) -> str:
        table = DataFrame([self.figures]).to_html(index=False, border=0)
        return f"{self.model._repr_html_()}{table}"


@job
def percent_cover(
    raster: Raster,
    plots: GeoDataFrame,
    cover_field: str,
    output: PathLike,
    *,
    plot_size: float | None = None,
    position_error: float | None = None,
    error_field: str | None = None,
    more_rasters: Iterable[Raster] = (),
    exclude_bands: BandList = "",
    seed: int = 0,
    output_model: PathLike | None = None,
    report: Report | PathLike | None = None,
    client: Client | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> CoverEstimate:
    """Learn percent cover from field plots, map it, and give the hectares that are covered.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        plots, cover_field: Polygons, points or lines, and their column of cover from 0 to 100.
        output: The GeoTIFF to write, from 0 to 100. A further raster's gets _2, _3 and so on.
        plot_size: How many metres across the plot round a point or a line is. Without it, the plot
            is the ground within the position error.
        position_error, error_field: How far a plot may be off, as in `Labels`.
        more_rasters: Further flight lines or tiles, to learn from and to map.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        seed: Deals the plots into folds. The error and the interval depend on it, but not the map.
        output_model: Where to write the model.
        report: Where to write an HTML report, as a path or a `Report`.
        client: A Dask client, whose cluster makes the map, window by window.

    Returns:
        An object with the `hectares`, `hectares_low`, `hectares_high`, `rmse` and `model`.
    """
    check_range("The seed", seed, 0)
    check_range("The plot size", plot_size, 0)
    labels = Labels(plots, cover_field, position_error=position_error, error_field=error_field)
    with (
        Outputs.of_job(outputs) as outputs,
        open_scenes(raster, more_rasters) as scenes,
        ExitStack() as stack,
    ):
        outputs.protect(file for scene in scenes for file in scene.files)
        drafts = claim_maps(outputs, output, len(scenes))
        model_draft = outputs.claim(output_model) if output_model else None
        report_draft = claim_report(outputs, report)
        with step(0.4):
            learned = learn_from_plots(scenes, labels, plot_size, exclude_bands, seed)
        model, survey, maps = learned.model, learned.survey, []
        for one, draft in zip(survey.rasters, drafts):
            with step(0.5 / len(scenes)):
                map_cover(one.scene, model, one.pixels, draft, outputs, client)
            maps.append(stack.enter_context(open_scene(draft.path, holds_spectra=False)))
        total = total_of(survey.in_order(maps), model, survey.pixels, is_own_ground=True)
        if report_draft:
            with step(0.09):
                report_cover(report_draft, model, total, survey.scenes, maps, learned.placed)
        if model_draft:
            save_model(model, model_draft)
    return _estimate(model, total, drafts, learned.placed.shapes.index)


@job
def cover_map(
    raster: Raster,
    model: Model | PathLike,
    output: PathLike,
    *,
    exclude_bands: BandList = "",
    scale: float | None = None,
    report: Report | PathLike | None = None,
    client: Client | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> CoverEstimate:
    """Map percent cover on any raster by a model, and give the hectares that are covered.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: What `percent_cover` learned, or its file.
        output: The GeoTIFF to write, from 0 to 100.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        report: Where to write an HTML report, as a path or a `Report`.
        client: A Dask client, whose cluster makes the map, window by window.

    Returns:
        What `percent_cover` does. On another raster than the model's own, the interval is wider.
    """
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene:
        given = load_model(model, outputs, PercentCover)
        outputs.protect(scene.files)
        draft, report_draft = claim_map(outputs, output), claim_report(outputs, report)
        with step(0.05):
            moved = transfer(given, scene, exclude_bands, scale)
        warn_of_other_pixels(given, scene)
        if moved.is_unlike:
            log.warn(
                "This scene is unlike the one learned on, so its cover may be far off. Learn from "
                "plots on this raster, if there are any."
            )
        with step(0.85):
            map_cover(moved.scene, moved.model, moved.pixels, draft, outputs, client)
        with open_scene(draft.path, holds_spectra=False) as drawn:
            total = total_of([drawn], moved.model, moved.pixels, _is_own_raster(moved))
            if report_draft:
                with step(0.09):
                    report_cover(report_draft, moved.model, total, [moved.scene], [drawn])
    return _estimate(given, total, [draft])


def _is_own_raster(moved: Transfer) -> bool:
    """Whether the raster has the very values that the model was learned on, in any units."""
    learned = moved.model.scene.quantiles
    if learned is None or moved.is_resampled:
        return False
    return bool(np.allclose(band_quantiles(moved.pixels), learned, rtol=1e-4, atol=0))


def _estimate(
    model: Model, total: Total, drafts: Sequence[Draft], names: Index | None = None
) -> CoverEstimate:
    validation = PercentCover.required(model.detector).validation
    plots = DataFrame({"observed": validation.observed, "predicted": validation.predicted}, names)
    files = tuple(draft.name for draft in drafts)
    rmse = 100 * validation.rmse
    return CoverEstimate(
        total.hectares, total.low, total.high, rmse, unnamed(100 * plots), model, files
    )
