"""A random sample of a map to check, and the areas or the count that its answers give."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from pandas import DataFrame

from ..data.options import MAX_DETECTIONS, check_choice, check_range
from ..data.sample import MAP_KINDS, MAX_SIZE, USUAL_SIZE
from ..errors import BagsightError
from ..io.labels.files import read_features
from ..io.labels.geometry import in_crs, require_grid, warn_of_pixel_units
from ..io.maps.legend import legend_of
from ..io.maps.score_map import classes_of, on_band, open_scores
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report
from ..report.sample import report_areas, report_count
from ..steps.checked_sample import is_of_cells, is_of_scores
from ..steps.peak_cells import find_peaks
from ..steps.sample_drawing import (
    Sample,
    as_class_map,
    draw_on_classes,
    draw_on_peaks,
    read_class_map,
)
from ..steps.sample_estimates import SampleEstimate, estimate_areas, estimate_count


@job
def draw_sample(
    raster: Raster,
    size: int = USUAL_SIZE,
    *,
    seed: int = 0,
    kind: str = "auto",
    band: int = 1,
    depth: int | None = None,
    with_crs: bool = True,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Sample:
    """Draw stratified random points from a class map or a map of scores, for someone to check.

    Args:
        raster, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        size, seed: How many points to draw, and what seeds their choice.
        kind: Whether the map holds `classes` or `scores`. With `auto`, its file or values tell.
        depth: On a map of scores, how many of the likeliest peaks the sample stands for. By
            default that is at least three times the list of detections, and twice the `size`.
        with_crs: Whether to set the CRS on the result.

    Returns:
        An object with the `points`, whose column `answer` is to be filled in, and their `cells`.
    """
    check_range("The size of the sample", size, 1, MAX_SIZE)
    check_range("The seed", seed, 0)
    check_range("The depth", depth, 1, MAX_DETECTIONS)
    check_choice("kind of map", kind, MAP_KINDS)
    rng = np.random.default_rng(int(seed))
    with Outputs.of_job(outputs) as outputs, _open_map(raster, band, outputs) as scene:
        warn_of_pixel_units(scene)
        with step(0.3):
            mapped = as_class_map(scene, kind)
        if mapped:
            sample = draw_on_classes(mapped, int(size), rng)
        else:
            with open_scores(scene.cube, band) as surface:
                with step(0.5):
                    peaks = find_peaks(surface, int(size), int(depth or 0))
                sample = draw_on_peaks(surface, peaks, int(size), rng)
        if not with_crs:
            return sample
        return replace(
            sample, points=in_crs(sample.points, scene), cells=in_crs(sample.cells, scene)
        )


@job
def estimate(
    raster: Raster,
    sample: DataFrame | PathLike,
    *,
    answer_field: str | None = None,
    class_name: str | int | None = None,
    band: int = 1,
    report: Report | PathLike | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> SampleEstimate:
    """Turn the answers of a sample into areas or a count, with 95% intervals.

    Args:
        raster, band: The map that the sample was drawn from, and its band, from 1.
        sample: The points of `draw_sample` with their answers, as a table or a file, in any CRS.
        answer_field: The column of the answers, if it is not `answer`.
        class_name: The class whose hectares are among the figures, if the map has several.
        report: Where to write an HTML report, as a path or a `Report`.

    Returns:
        An object with the `figures`, and a `table` of the classes or of the strata of peaks.
    """
    with Outputs.of_job(outputs) as outputs, _open_map(raster, band, outputs) as scene:
        if isinstance(sample, (str, os.PathLike)):
            outputs.protect([os.fspath(sample)])
            sample = read_features(os.fspath(sample))
        if not isinstance(sample, DataFrame):
            raise BagsightError("The sample must be a table or a file, such as a sample's points.")
        if is_of_cells(sample):
            raise BagsightError(
                "These are the cells of a sample. Put the answers in its points, and give those."
            )
        report_draft = claim_report(outputs, report)
        if is_of_scores(sample):
            with step(0.8):
                found = estimate_count(scene, classes_of(scene), sample, answer_field)
            write = report_count
        else:
            with step(0.6):
                mapped = read_class_map(scene, legend_of(scene))
            wanted = None if class_name is None else str(class_name)
            with step(0.2):
                found = estimate_areas(mapped, sample, answer_field, wanted)
            write = report_areas
        if report_draft:
            write(report_draft, scene, found)
    return found


@contextmanager
def _open_map(raster: Raster, band: int, outputs: Outputs) -> Iterator[Scene]:
    with open_scene(raster, holds_spectra=False) as scene:
        outputs.protect(scene.files)
        require_grid(scene)
        yield on_band(scene, band)
