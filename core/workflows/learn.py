"""From a raster and rough labels to a model."""

from contextlib import ExitStack
from dataclasses import asdict

from ..data.model import Model
from ..data.options import LearnOptions, check_choice
from ..data.signature import Fit
from ..data.sources import Labels, RasterSource
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.scene import Scene, open_scene
from ..io.spectra import write_spectra
from ..progress import NO_PROGRESS, Progress
from ..solvers.learners import LEARNERS
from .gathering import gather, report_settings


def learn_signature(
    raster: RasterSource,
    labels: Labels,
    options: LearnOptions | None = None,
    *,
    output: PathLike | None = None,
    output_spectra: PathLike | None = None,
    progress: Progress = NO_PROGRESS,
) -> Model:
    """Learn the target's signature, and write the model and its spectra where asked."""
    options = options or LearnOptions()
    check_choice("method", options.method, LEARNERS)
    with open_scene(raster) as scene, ExitStack() as stack:
        refuse_overwrite([output, output_spectra], scene.files)
        # Staged before the work, so that a folder that cannot be written costs no waiting.
        wanted = [(write_model, output), (write_spectra, output_spectra)]
        files = [(write, stack.enter_context(staged(path))) for write, path in wanted if path]
        model = _learn(scene, labels, options, progress)
        for write, temporary in files:
            write(model, temporary)
        progress.report(1)
    return model


def _learn(scene: Scene, labels: Labels, options: LearnOptions, progress: Progress) -> Model:
    data = gather(
        scene, labels, options.method, options.exclude_bands, options.seed, progress.part(0, 0.3)
    )
    learner = LEARNERS[options.method]
    fit = learner.learn(data.bags, data.background, options, progress.part(0.3, 0.95))
    _report(fit, options.method, progress)
    record = asdict(options) | labels.record
    return Model(
        options.method, learner.detector, data.bands, data.background, fit, data.scene, record
    )


def _report(fit: Fit, method: str, progress: Progress) -> None:
    report_settings(fit.settings, progress)
    if fit.ending == "drift":
        progress.warn(
            f"{method} did not converge: after {len(fit.history)} iterations its target began to "
            "drift away from the positive bags. The model holds the last estimate before that, and "
            "records this. If the map is poor, the target may be too faint to unmix: try mi-ace."
        )
    elif fit.ending == "limit":
        progress.warn(
            f"{method} did not converge in {len(fit.history)} iterations. The model holds the last "
            "estimate, and records this. Allow more iterations, or check the bags."
        )
    elif fit.history:
        progress.info(f"Converged at iteration {len(fit.history)}.")
