"""Learning a signature from a raster and rough labels, and saving what any method learned."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from pandas import DataFrame

from ..data.model import Model
from ..data.options import LearnOptions
from ..data.sources import Labels
from ..io.labels.classes import unnamed
from ..io.library.export import claim_spectra, write_spectra
from ..io.model_file import save_model
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, Scene
from ..progress import Progress, job, step
from ..report.jobs import Report, claim_report, report_learning
from ..steps.learning import Learning, learn_targets
from .inputs import open_scenes


@job
def learn_signature(
    raster: Raster,
    labels: Labels,
    options: LearnOptions | None = None,
    *,
    more_rasters: Iterable[Raster] = (),
    output: PathLike | None = None,
    output_spectra: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn the signature of the target, or of each class, from rough labels.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        labels: The rough labels: places that hold the target, and any that do not.
        options: The method and its settings, the bands to leave out, and the seed.
        more_rasters: Further flight lines or tiles, on which labels may lie.
        output, output_spectra: Where to write the model, and its spectra as a library.
        write_bags: Gets a table with the diagnosis of each feature, before any file is replaced.
        report: Where to write an HTML report, as a path or a `Report`.

    Returns:
        The model, for `detection_map` or `abundance_maps`.
    """
    wants_table = bool(write_bags or report)
    method = partial(
        learn_targets, labels=labels, options=options or LearnOptions(), wants_table=wants_table
    )
    with Outputs.of_job(outputs) as outputs:
        learned = train(method, raster, more_rasters, outputs, output, output_spectra, report)
        if write_bags:
            write_bags(unnamed(learned.table))
    return learned.model


def train(
    method: Callable[[list[Scene]], Learning],
    raster: Raster,
    more_rasters: Iterable[Raster],
    outputs: Outputs,
    model: PathLike | None,
    spectra: PathLike | None,
    report: Report | PathLike | None,
) -> Learning:
    """Open the rasters, learn from them by a method, and write the files that are asked for."""
    with open_scenes(raster, more_rasters) as scenes:
        outputs.protect(file for scene in scenes for file in scene.files)
        model_draft = outputs.claim(model) if model else None
        spectra_drafts = claim_spectra(outputs, spectra) if spectra else None
        report_draft = claim_report(outputs, report)
        with step(0.9):
            learned = method(scenes)
        if model_draft:
            save_model(learned.model, model_draft)
        if spectra_drafts:
            write_spectra(learned.model, spectra_drafts)
        if report_draft:
            with step(0.09):
                report_learning(report_draft, learned)
    return learned
