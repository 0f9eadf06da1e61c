"""A map of scores, judged against the known places of the targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pandas import DataFrame

from ..data.options import NAUC_LIMIT, SCORE_BACKGROUNDS, check_choice, check_range
from ..data.sources import Labels
from ..io.labels.classes import unnamed
from ..io.labels.truth import place_truth
from ..io.maps.score_map import open_scores
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report, report_scoring
from ..steps.judging import Judgement, judge_map, require_scores


@job
def score_map(
    scores: Raster,
    truth: Labels,
    *,
    training: Labels | None = None,
    background: str = "unlabelled",
    false_alarm_limit: float = NAUC_LIMIT,
    band: int = 1,
    write_targets: Callable[[DataFrame], None] | None = None,
    write_classes: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    tile_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Judgement:
    """Judge a map of scores by how well it finds targets whose places are known.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        truth: Each positive feature is one target. If they have classes, each is scored apart.
        training: Areas to leave out. With no position error, they have at least the truth's.
        background: All that is `unlabelled` counts as such, or only what is `labelled` negative.
        false_alarm_limit: Where the curve ends, in percent of the background's pixels.
        write_targets, write_classes: Get a table of each, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        An object with the figures, such as `scoring.nauc`, and the `targets` and `classes`.
    """
    check_range("The false-alarm limit", false_alarm_limit, 1e-9, 100)
    check_choice("background", background, SCORE_BACKGROUNDS)
    with (
        Outputs.of_job(outputs) as outputs,
        open_scores(scores, band, tile_pixels) as surface,
    ):
        outputs.protect(surface.scene.files)
        report_draft = claim_report(outputs, report)
        require_scores(surface)
        is_labelled = background == "labelled"
        placed = place_truth(truth, training, surface.scene, is_labelled, bool(surface.classes))
        with step(0.8):
            judgement = judge_map(surface, placed, false_alarm_limit, tile_pixels)
        if report_draft:
            tables = judgement.targets, judgement.classes
            shapes = placed.grown, placed.training
            report_scoring(report_draft, judgement.scoring, *tables, *shapes, surface)
        judgement = replace(judgement, targets=unnamed(judgement.targets))
        if write_targets:
            write_targets(judgement.targets)
        if write_classes:
            write_classes(judgement.classes)
    return judgement
