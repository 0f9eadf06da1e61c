"""From a raster and rough labels to a model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace

from pandas import DataFrame

from ..data.arrays import Scorer
from ..data.background import Background
from ..data.bags import PlacedBags
from ..data.diagnosis import Diagnosis
from ..data.model import Model
from ..data.options import EfumiOptions, LearnOptions, check_choice
from ..data.sources import Labels, RasterSource
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.scene import Scene, open_scene
from ..io.spectra import write_spectra
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import DETECTORS
from ..solvers.diagnosis import diagnose
from ..solvers.folds import Folds
from ..solvers.learners import LEARNERS
from .bag_table import bag_table, warn_of_suspects
from .gathering import gather
from .learn_log import report_evidence, report_fit


def learn_signature(
    raster: RasterSource,
    labels: Labels,
    options: LearnOptions | None = None,
    *,
    output: PathLike | None = None,
    output_spectra: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    progress: Progress = NO_PROGRESS,
) -> Model:
    """Learn the target's signature, and write the model and its spectra where asked.

    `write_bags` gets the diagnosis of each feature, first, so that if it fails nothing has been
    replaced. Every method but `auto` must learn again for each fold to make it.
    """
    options = options or LearnOptions()
    check_choice("method", options.method, LEARNERS)
    if options.method != "efumi" and options.efumi != EfumiOptions():
        progress.warn(f"eFUMI's settings are ignored, since the method is '{options.method}'.")
    with open_scene(raster) as scene, ExitStack() as stack:
        refuse_overwrite([output, output_spectra], scene.files)
        # Staged before the work, so that a folder that cannot be written costs no waiting.
        wanted = [(write_model, output), (write_spectra, output_spectra)]
        files = [(write, stack.enter_context(staged(path))) for write, path in wanted if path]
        share = 0.5 if write_bags else 0.99
        model, bags = _learn(scene, labels, options, progress.part(0, share))
        diagnosis = model.fit.diagnosis
        if write_bags:
            diagnosis = diagnosis or _diagnose(model, bags, options, progress.part(share, 0.95))
            write_bags(bag_table(bags, diagnosis, _scorer(model), scene, progress.part(0.95, 0.99)))
        if diagnosis:
            report_evidence(diagnosis, progress)
            warn_of_suspects(bags, diagnosis, progress)
        for write, temporary in files:
            write(model, temporary)
        progress.report(1)
    return model


def _learn(
    scene: Scene, labels: Labels, options: LearnOptions, progress: Progress
) -> tuple[Model, PlacedBags]:
    method, learner, step = options.method, LEARNERS[options.method], progress.part(0, 0.3)
    data = gather(
        scene, labels, method, options.exclude_bands, options.seed, step, learner.uses_scene
    )
    fit = learner.learn(data.bags, data.background, options, progress.part(0.3, 1))
    report_fit(fit, method, progress)
    record = asdict(options) | labels.record
    model = Model(method, learner.detector, data.bands, data.background, fit, data.scene, record)
    return model, data.bags


def _diagnose(
    model: Model, bags: PlacedBags, options: LearnOptions, progress: Progress
) -> Diagnosis:
    folds = Folds.deal(bags, options.seed)

    def scorer_without(fold: int, step: Progress) -> Scorer:
        step.report(0)
        left = folds.bags_left(fold)
        background = Background.estimate([left.negative])
        fit = LEARNERS[model.method].learn(left, background, options, step)
        return _scorer(replace(model, background=background, fit=fit))

    return diagnose(folds, scorer_without, progress)


def _scorer(model: Model) -> Scorer:
    return DETECTORS[model.detector].prepare(model, model.background)
