"""Searching a raster without labels: for the materials of a library, or for whatever is odd."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from ..data.library import Library
from ..data.model import TARGET
from ..data.options import ANOMALY_DETECTORS, BandList, Limit, check_choice
from ..data.sources import MAX_CLASSES
from ..data.space import SPACE_PIXELS
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.geometry import in_crs
from ..io.maps.map_file import claim_maps
from ..io.maps.score_map import open_scores
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.sampling import sample_pixels
from ..io.raster.scene import Raster, Scene, open_scene
from ..io.waypoints import claim_waypoints, write_waypoints
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report, report_search
from ..solvers.anomalies import anomaly_scorer
from ..steps.change import list_changes, map_change
from ..steps.extraction import extract
from ..steps.identification import Identifier, with_materials
from ..steps.mapping import open_new_map
from ..transfer import LIBRARY_DETECTOR, Survey, adapt, transfer
from .inputs import load_library


@job
def search_library(
    raster: Raster,
    library: Library | PathLike,
    limit: Limit | None = None,
    *,
    spectra: str | int | Iterable[str | int] = (),
    exclude_bands: BandList = "",
    scale: float | None = None,
    output_map: PathLike | None = None,
    output_waypoints: PathLike | None = None,
    write_detections: Callable[[GeoDataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    with_crs: bool = True,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """Find the materials of a spectral library, as one ranked list.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        library: A spectral library, or its file.
        limit: How far down the list of detections runs.
        spectra: The names, or numbers from 1, of the spectra to seek. By default, all.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the library's units. By default it is worked out.
        output_map: Where to write the GeoTIFF of scores.
        output_waypoints: Where to write the list for a GPS, as .gpx, .kml or .csv.
        write_detections: Gets the detections, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.
        with_crs: Whether to set the CRS on the result.

    Returns:
        The detections in the raster's CRS, best first. Each one's `class` is a spectrum's name.
    """
    known = load_library(library).choose_some(spectra)
    if len(known.spectra) > MAX_CLASSES:
        raise BagsightError(
            f"A search takes up to {MAX_CLASSES} spectra, not {len(known.spectra)}. Choose some of "
            "them, or run 'Find anomalies' and then 'Name detections from a library'."
        )
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene, ExitStack() as stack:
        outputs.protect([*scene.files, *known.files])
        (draft,) = claim_maps(outputs, output_map, 1)
        waypoints = claim_waypoints(outputs, output_waypoints, scene.grid)
        report_draft = claim_report(outputs, report)
        with step(0.05):
            moved = transfer(known, scene, exclude_bands, scale)
        stream = Stream(moved.scene)
        with step(0.15):
            model = adapt(stream, moved, LIBRARY_DETECTOR, "auto")
        with step(0.52):
            surface = stack.enter_context(open_new_map(stream, model, moved.pixels, draft))
        with step(0.08):
            detections = extract([surface], limit or Limit(), None)
        with step(0.03):
            identifier = Identifier.of(moved, known.distinct_names)
        with step(0.07):
            names = identifier.name_all(GeoSeries(detections.outlines))
        detections = replace(detections, table=with_materials(detections.table, names))
        if report_draft:
            with step(0.09):
                report_search(report_draft, moved.scene, surface, detections)
        if waypoints:
            write_waypoints(detections.table, waypoints, TARGET)
        if write_detections:
            write_detections(detections.table)
        return detections.result(scene if with_crs else None)


@job
def find_anomalies(
    raster: Raster,
    limit: Limit | None = None,
    *,
    detector: str = "both",
    exclude_bands: BandList = "",
    output_map: PathLike | None = None,
    output_waypoints: PathLike | None = None,
    write_detections: Callable[[GeoDataFrame], None] | None = None,
    with_crs: bool = True,
    block_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """List the places whose spectra are the most unusual, by the RX detector.

    Given `Dates`, it lists the patches that changed between them instead, by IR-MAD.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        limit: How far down the list of detections runs.
        detector: Sets a pixel against the `global` scene, its `local` neighbours, or `both`.
            It has no effect on change.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        output_map: Where to write the GeoTIFF of scores.
        output_waypoints: Where to write the list for a GPS, as .gpx, .kml or .csv.
        write_detections: Gets the detections, before any file is replaced.
        with_crs: Whether to set the CRS on the result.
        block_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The detections in the raster's CRS, best first. Once reviewed, they serve as `Labels`.
    """
    check_choice("detector", detector, ANOMALY_DETECTORS)
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene, ExitStack() as stack:
        outputs.protect(scene.files)
        (draft,) = claim_maps(outputs, output_map, 1)
        waypoints = claim_waypoints(outputs, output_waypoints, scene.grid)
        with step(0.05):
            (live,) = Survey.join([scene], exclude_bands).scenes
        has_dates = bool(live.bands.date_starts)
        with step(0.75):
            if has_dates:
                map_change(live, draft, block_pixels)
            else:
                _map_anomalies(live, detector, draft, block_pixels)
        with step(0.02):
            surface = stack.enter_context(open_scores(draft.path))
        with step(0.17):
            if has_dates:
                table = list_changes(surface, limit or Limit())
            else:
                table = extract([surface], limit or Limit(), None).result(None)
        if waypoints:
            write_waypoints(table, waypoints, "change" if has_dates else "anomaly")
        if write_detections:
            write_detections(table)
        return in_crs(table, scene) if with_crs else table


def _map_anomalies(scene: Scene, detector: str, draft: Draft, block_pixels: int | None) -> None:
    with step(0.15):
        some = sample_pixels(scene, SPACE_PIXELS, np.random.default_rng(0), margin=1)
    score = anomaly_scorer(some.pixels, some.around, detector)
    name = "global and local RX" if detector == "both" else f"{detector} RX"
    with step(0.85):
        Stream(scene, None, block_pixels).write_map(draft, score, name)
