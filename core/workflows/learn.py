"""From a raster and rough labels to a model."""

from contextlib import ExitStack
from dataclasses import asdict

import numpy as np

from ..data.arrays import Floats
from ..data.background import Background
from ..data.model import Model, SceneSummary
from ..data.options import LearnOptions, check_choice
from ..data.signature import Fit
from ..data.sources import Labels, RasterSource
from ..io.bag_reader import read_bags
from ..io.band_ranges import named_bands
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.scene import Scene, open_scene
from ..io.spectra import write_spectra
from ..io.survey import survey
from ..progress import NO_PROGRESS, Progress
from ..solvers.learners import LEARNERS

MAX_UNLIKE_SHARE = 0.2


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
    excluded = named_bands(options.exclude_bands, scene.bands, progress)
    scene = scene.select(np.flatnonzero(~excluded))
    look = survey(scene, progress.part(0, 0.1))
    scene = scene.select(look.live)
    bags = read_bags(scene, labels, options.seed, progress.part(0.1, 0.28))
    progress.report(0.28)
    progress.info(
        f"Learning with {options.method} from {len(bags.positive_pixels)} pixels in "
        f"{len(bags.positive)} positive bags and {len(bags.negative)} background pixels, on "
        f"{len(scene.bands)} of {scene.bands.total} bands."
    )
    progress.report(0.29)
    background = Background.estimate([bags.negative])
    if not bags.is_whole_scene:
        _check_coverage(background, bags.negative, look.pixels, progress.part(0.295, 0.3))
    learner = LEARNERS[options.method]
    fit = learner.learn(bags, background, options, progress.part(0.3, 0.95))
    _report(fit, options.method, progress)

    record = asdict(options) | {
        "label_field": labels.label_field,
        "positive_value": labels.positive_value,
        "position_error": labels.position_error,
    }
    summary = SceneSummary.of(look.pixels, background)
    return Model(options.method, learner.detector, scene.bands, background, fit, summary, record)


def _check_coverage(
    background: Background, negative: Floats, scene: Floats, progress: Progress
) -> None:
    """Warn of negatives that miss much of the scene, as one polygon on a lake does.

    Taking the scene as background instead would ruin a target that covers much of it, so the
    choice is the user's.
    """
    progress.report(0)
    reach = np.quantile(background.squared_distances(negative), 0.99)
    unlike = np.mean(background.squared_distances(scene) > reach)
    if unlike > MAX_UNLIKE_SHARE:
        progress.warn(
            f"{unlike:.0%} of the scene is unlike the negative bags, and may score as target. "
            "Unless the target is that common, add negatives on other kinds of ground, or give "
            "none, so that the whole scene serves as background."
        )


def _report(fit: Fit, method: str, progress: Progress) -> None:
    if fit.settings:
        listed = ", ".join(f"{k.replace('_', ' ')} {v:.4g}" for k, v in fit.settings.items())
        progress.info(f"Settings used: {listed}.")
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
