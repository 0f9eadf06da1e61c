"""From a raster and rough labels to a model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.arrays import Scorer
from ..data.background import Background
from ..data.bags import Bags, Diagnosis
from ..data.blend import Blend, Material
from ..data.model import Detector, Model
from ..data.options import EfumiOptions, LearnOptions, check_choice
from ..data.signature import Fit
from ..data.sources import Labels
from ..io.library.export import spectra_files, write_spectra
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.detectors import pixel_scorer
from ..solvers.diagnosis import Folds, diagnose
from ..solvers.learners import LEARNERS
from .reporting import Report, report_learning
from .training_set import Learned, bag_table, read_training_set, report_settings, warn_of_suspects


@job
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
    report = Report.of(report)
    with open_scene(raster) as scene, ExitStack() as stack:
        spectra = spectra_files(output_spectra) if output_spectra else []
        refuse_overwrite([output, *spectra, report.path if report else None], scene.cube.files)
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
) -> Learned:
    check_choice("method", options.method, LEARNERS)
    if options.method != "efumi" and options.efumi != EfumiOptions():
        log.warn(f"eFUMI's settings are ignored, since the method is '{options.method}'.")
    share = 0.5 if wants_table and options.method != "auto" else 0.95
    data = read_training_set(scene, labels, options, progress.part(0, 0.3 * share))
    detector = _fit(data.bags, data.background, options, progress.part(0.3 * share, share))
    _report_fit(detector.fit, options.method)
    if rejected := [pixels.mean(axis=0) for pixels in data.bags.rejected]:
        detector = replace(detector, rejected=np.array(rejected))
    diagnosis, table = detector.fit.diagnosis, DataFrame()
    if wants_table:
        diagnosis = diagnosis or _diagnose(detector, data.bags, options, progress.part(share, 0.95))
        table = bag_table(data, diagnosis, detector)
    if diagnosis:
        _report_evidence(diagnosis)
        warn_of_suspects(data.bags, diagnosis)
    return Learned(data.model(options.method, detector, asdict(options)), data, diagnosis, table)


def _fit(bags: Bags, background: Background, options: LearnOptions, progress: Progress) -> Detector:
    learner = LEARNERS[options.method]
    return Detector(learner.rule, learner.learn(bags, background, options, progress), background)


def _diagnose(
    detector: Detector, bags: Bags, options: LearnOptions, progress: Progress
) -> Diagnosis:
    folds = Folds.deal(bags, options.seed)

    def scorer_without(fold: int, step: Progress) -> Scorer:
        step.report(0)
        left = folds.bags_left(fold)
        unseen = _fit(left, Background.estimate(left.negative), options, step)
        return pixel_scorer(replace(unseen, rejected=detector.rejected))

    return diagnose(folds, scorer_without, progress)


def _report_fit(fit: Fit, method: str) -> None:
    report_settings(fit.settings)
    if isinstance(fit.learned, Blend):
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
    elif diagnosis.has_evidence:
        log.info(
            "The positive bags share a target: held out, they do better than nearly any bags "
            "placed at random would."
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
        if len(materials) > 1:
            log.info(f"Material {number}:")
        if material.baseline is not None:
            log.info("Held-out scores, where 1 is no better than background:")
            log.info(f"  {material.baseline:.2f}  the plain polygon mean")
            for candidate in sorted(material.candidates, key=lambda one: -one.weight):
                share = f"{candidate.weight:.0%} of the vote"
                log.info(f"  {candidate.score:.2f}  {candidate.name} ({share})")
        variants = len(material.spectra) - 1
        more = f" and {variants} variant{'s' * (variants > 1)} of it" if variants else ""
        log.info(f"Learned one signature{more}.")
