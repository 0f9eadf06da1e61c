"""From a raster and rough labels to a model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace

import numpy as np
from pandas import DataFrame

from ..data.arrays import Scorer
from ..data.background import Background
from ..data.bags import PlacedBags
from ..data.diagnosis import Diagnosis
from ..data.model import Model
from ..data.options import EfumiOptions, LearnOptions, check_choice
from ..data.sources import Labels, Raster
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.scene import Scene, open_scene
from ..io.spectra import spectra_files, write_spectra
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import scorer
from ..solvers.diagnosis import diagnose
from ..solvers.folds import Folds
from ..solvers.learners import LEARNERS
from .bag_table import bag_table, warn_of_suspects
from .gathering import Gathered, Learned, gather
from .learn_log import report_evidence, report_fit
from .reporting import Report, report_learning


def learn_signature(
    raster: Raster,
    labels: Labels,
    options: LearnOptions | None = None,
    *,
    output: PathLike | None = None,
    output_spectra: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    progress: Progress = NO_PROGRESS,
) -> Model:
    """Learn the target's signature, and write the model, its spectra and a report where asked.

    `write_bags` gets the diagnosis of each feature before any file is replaced. For that or for a
    report, every method but `auto` must learn again for each fold.
    """
    progress, report = progress.recording(), Report.of(report)
    with open_scene(raster) as scene, ExitStack() as stack:
        spectra = spectra_files(output_spectra) if output_spectra else []
        refuse_overwrite([output, *spectra, report.path if report else None], scene.files)
        # Staged before the work, so that a folder that cannot be written costs no waiting.
        wanted = [(write_model, output), (write_spectra, output_spectra)]
        files = [(write, stack.enter_context(staged(path))) for write, path in wanted if path]
        report = report and stack.enter_context(report.staged())
        step = progress.part(0, 0.9 if report else 0.99)
        learned = learn(scene, labels, options or LearnOptions(), bool(write_bags or report), step)
        for write, temporary in files:
            write(learned.model, temporary)
        if report:
            report_learning(report, learned, progress.part(0.9, 0.99))
        if write_bags:
            write_bags(learned.table)
        progress.report(1)
    return learned.model


def learn(
    scene: Scene, labels: Labels, options: LearnOptions, wants_table: bool, progress: Progress
) -> Learned[Model]:
    check_choice("method", options.method, LEARNERS)
    if options.method != "efumi" and options.efumi != EfumiOptions():
        progress.warn(f"eFUMI's settings are ignored, since the method is '{options.method}'.")
    share = 0.5 if wants_table and options.method != "auto" else 0.95
    model, data = _fit(scene, labels, options, progress.part(0, share))
    bags, diagnosis, table = data.bags, model.fit.diagnosis, DataFrame()
    if wants_table:
        diagnosis = diagnosis or _diagnose(model, bags, options, progress.part(share, 0.95))
        table = bag_table(bags, diagnosis, _scorer(model), scene, progress.part(0.95, 1))
    if diagnosis:
        report_evidence(diagnosis, progress)
        warn_of_suspects(bags, diagnosis, progress)
    return Learned(model, data, diagnosis, table, _scorer(model))


def _fit(
    scene: Scene, labels: Labels, options: LearnOptions, progress: Progress
) -> tuple[Model, Gathered]:
    method, learner, step = options.method, LEARNERS[options.method], progress.part(0, 0.3)
    data = gather(
        scene, labels, method, options.exclude_bands, options.seed, step, learner.uses_scene
    )
    fit = learner.learn(data.bags, data.background, options, progress.part(0.3, 1))
    report_fit(fit, method, progress)
    record, bands = asdict(options) | labels.record, data.raster.bands
    model = Model(method, learner.detector, bands, data.background, fit, data.scene, record)
    if spectra := [pixels.mean(axis=0) for pixels in data.bags.rejected.values()]:
        model = replace(model, rejected=np.array(spectra))
    return model, data


def _diagnose(
    model: Model, bags: PlacedBags, options: LearnOptions, progress: Progress
) -> Diagnosis:
    folds = Folds.deal(bags, options.seed)

    def scorer_without(fold: int, step: Progress) -> Scorer:
        step.report(0)
        left = folds.bags_left(fold)
        background = Background.estimate(left.negative)
        fit = LEARNERS[model.method].learn(left, background, options, step)
        return _scorer(replace(model, background=background, fit=fit))

    return diagnose(folds, scorer_without, progress)


def _scorer(model: Model) -> Scorer:
    return scorer(model.detector, model, model.background)
