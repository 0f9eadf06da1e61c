"""Learning a signature from a raster and rough labels, and saving what any method learned."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.arrays import Floats, Indices
from ..data.background import Background
from ..data.bags import Bags, Diagnosis
from ..data.ensemble import Ensemble, Material
from ..data.model import Detector, Model
from ..data.options import EfumiOptions, LearnOptions, check_choice
from ..data.signature import Fit, Signature
from ..data.sources import Labels
from ..io.draft import Draft
from ..io.labels.classes import unnamed
from ..io.library.export import claim_spectra, write_spectra
from ..io.model_file import write_model
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, Scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.detectors import bag_scores
from ..solvers.diagnosis import Folds, diagnose
from ..solvers.learners import LEARNERS
from .inputs import open_scenes
from .reporting import Report, claim_report, report_learning
from .training_set import (
    Checked,
    Learned,
    TrainingSet,
    bag_table,
    read_training_set,
    report_settings,
    warn_of_suspects,
)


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
    progress: Progress = NO_PROGRESS,
) -> Model:
    """Learn the signature of the target, or of each class, from rough labels.

    For `write_bags` or a report, every method but `auto` must learn again for each fold.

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
    method = partial(learn, labels, options or LearnOptions(), bool(write_bags or report))
    with Outputs.of_job(outputs) as outputs:
        learned = train(
            method, raster, more_rasters, outputs, output, output_spectra, report, progress
        )
        if write_bags:
            write_bags(unnamed(learned.table))
    return learned.model


def train(
    method: Callable[[list[Scene], Progress], Learned],
    raster: Raster,
    more_rasters: Iterable[Raster],
    outputs: Outputs,
    model: PathLike | None,
    spectra: PathLike | None,
    report: Report | PathLike | None,
    progress: Progress,
) -> Learned:
    """Learn from a `raster` and `more_rasters` by a `method`, and write what is asked for.

    Among the `outputs` go any file of the `model`, of its `spectra`, and of a `report`.
    """
    with open_scenes(raster, more_rasters) as scenes:
        outputs.protect(file for scene in scenes for file in scene.cube.files)
        model_draft = outputs.claim(model) if model else None
        spectra_drafts = claim_spectra(outputs, spectra) if spectra else None
        report_draft = claim_report(outputs, report)
        learned = method(scenes, progress.part(0, 0.9 if report else 0.99))
        if model_draft:
            save_model(learned.model, model_draft)
        if spectra_drafts:
            write_spectra(learned.model, spectra_drafts)
        if report_draft:
            report_learning(report_draft, learned, progress.part(0.9, 0.99))
        progress.report(1)
    return learned


def save_model(model: Model, draft: Draft) -> None:
    """Write a `model` to a `draft`."""

    def parse(path: Path) -> None:
        json.loads(path.read_bytes())

    draft.write(partial(write_model, model), parse)


def learn(
    labels: Labels,
    options: LearnOptions,
    wants_table: bool,
    scenes: list[Scene],
    progress: Progress,
) -> Learned:
    """Learn from `labels` on `scenes` with `options`, and diagnose them if one `wants_table`."""
    check_choice("method", options.method, LEARNERS)
    if options.method != "efumi" and options.efumi != EfumiOptions():
        log.warn(f"eFUMI's settings are ignored, since the method is '{options.method}'.")
    learner, share = (
        LEARNERS[options.method],
        0.5 if wants_table and options.method != "auto" else 0.95,
    )
    step = progress.part(0, 0.3 * share)
    data = read_training_set(scenes, labels, options, step, learner.uses_scene)
    count, step = len(data.placed.names), progress.part(0.3 * share, share)
    if learner.together:
        fits = learner.together(data.bags, data.each_class(), options, step)
    else:
        pairs = enumerate(zip(data.each_class(), step.split(count)))
        fits = [_learn_class(data, number, bags, options, own) for number, (bags, own) in pairs]
    spectra = [pixels.mean(axis=0) for pixels in data.bags.rejected]
    rejected = np.array(spectra) if spectra else None
    detectors, checked = (
        [Detector(learner.rule, fit, data.background, rejected) for fit in fits],
        [],
    )
    each = data.each_class(), progress.part(share, 0.95).split(count)
    for number, (detector, bags, step) in enumerate(zip(detectors, *each)):
        with data.about(number):
            _report_fit(detector.fit, options.method)
            diagnosis, table = detector.fit.diagnosis, DataFrame()
            if wants_table:
                diagnosis = diagnosis or _diagnose(detector, bags, options, step)
                table = bag_table(data.survey, bags, diagnosis, detector)
            if diagnosis:
                _report_evidence(diagnosis)
                warn_of_suspects(bags, diagnosis, data.placed)
        checked.append(Checked(diagnosis, table))
    return Learned(data.model(options.method, detectors, asdict(options)), data, checked)


def _learn_class(
    data: TrainingSet, number: int, bags: Bags, options: LearnOptions, progress: Progress
) -> Fit:
    """Learn against the class's own background, and give any direction from the shared one."""
    learner = LEARNERS[options.method]
    if number not in data.screening.own:
        return learner.learn(bags, data.background, options, progress)
    own = Background.estimate(bags.negative)
    fit = learner.learn(bags, own, options, progress)
    if isinstance(fit.learned, Signature) and fit.learned.kind == "direction":
        step = fit.learned.spectrum(own) - data.background.mean
        return replace(fit, learned=replace(fit.learned, values=step))
    return fit


def _fit(bags: Bags, background: Background, options: LearnOptions, progress: Progress) -> Detector:
    learner = LEARNERS[options.method]
    return Detector(learner.rule, learner.learn(bags, background, options, progress), background)


def _diagnose(
    detector: Detector, bags: Bags, options: LearnOptions, progress: Progress
) -> Diagnosis:
    folds = Folds.deal(bags, options.seed)

    def score_without(rows: Indices) -> Iterator[Floats]:
        for fold, step in enumerate(progress.split(len(folds))):
            step.report(0)
            left = folds.bags_left(fold)
            unseen = _fit(left, Background.estimate(left.negative), options, step)
            yield bag_scores(replace(unseen, rejected=detector.rejected), bags, rows)

    return diagnose(folds, score_without)


def _report_fit(fit: Fit, method: str) -> None:
    report_settings(fit.settings)
    if isinstance(fit.learned, Ensemble):
        _report_materials(fit.learned.materials)
    elif fit.ending == "drift":
        log.warn(
            f"{method} did not converge: after {len(fit.history)} iterations its target began to "
            "drift away from the positive bags. The model holds the last estimate before that, and "
            "records this. If the map is poor, the target may be too faint to unmix: try auto."
        )
    elif fit.ending == "limit":
        log.warn(
            f"{method} did not converge in {len(fit.history)} iterations. The model holds the last "
            "estimate, and records this. Allow more iterations, or check the bags."
        )
    elif fit.history:
        log.info(f"Converged at iteration {len(fit.history)}.")


def _report_evidence(diagnosis: Diagnosis) -> None:
    if diagnosis.luck is None:
        log.warn(
            "The labels cannot be checked: to hold a bag out takes two separate positive bags. "
            "The map may show anything that stands out in the bag. Add one if you can."
        )
    elif diagnosis.has_evidence and diagnosis.has_rival:
        log.warn(
            "The positive bags share more than one rare thing, so the map may show the wrong one. "
            "Check the top of the list. Draw the bags tighter, or add one that holds the target "
            "alone."
        )
    elif diagnosis.has_evidence:
        log.info(
            "The positive bags share a target: held out, they clearly beat bags placed at random."
        )
    else:
        log.warn(
            "The labels give no evidence of a common target: held out, the positive bags do not "
            "clearly beat bags placed at random. The map may still be right, if the target is "
            "common or the bags are few, but do not rely on it. Check that the bags lie on the "
            "right places and the negatives hold no target, draw them tighter, or add more."
        )


def _report_materials(materials: tuple[Material, ...]) -> None:
    if len(materials) > 1:
        log.info(f"The positive bags hold {len(materials)} materials, and all are mapped.")
    for number, material in enumerate(materials, 1):
        title = f"Material {number}" if len(materials) > 1 else "The target"
        log.info(f"{title} is learned from {_main_shares(material.guesses)}.")
        log.info(f"It is scored by {_main_shares(material.rules)}.")


def _main_shares(shares: dict[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return "; ".join(f"{name} ({share:.0%})" for name, share in ranked[:3] if share >= 0.05)
