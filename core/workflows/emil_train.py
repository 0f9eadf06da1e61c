"""From a raster and rough labels to an eMIL classifier."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.arrays import Floats
from ..data.bags import Bags, Diagnosis
from ..data.model import Detector, Model
from ..data.options import BandList, EmilOptions, LearnOptions
from ..data.signature import Fit
from ..data.sources import Labels
from ..io.model_file import write_model
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.diagnosis import chance_of, conclude, group_overlaps
from ..solvers.emil import fit_emil
from ..solvers.emil.tiles import Tiles, tile_negatives
from .reporting import Report, report_learning
from .training_set import Learned, bag_table, read_training_set, report_settings, warn_of_suspects

POOR_ACCURACY = 0.65


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, and a table of the features that gave it pixels, as in OUTPUT_BAGS."""

    model: Model
    bags: DataFrame


@job
def train_emil(
    raster: Raster,
    labels: Labels,
    options: EmilOptions | None = None,
    *,
    exclude_bands: BandList = "",
    output: PathLike | None = None,
    write_bags: Callable[[DataFrame], None] | None = None,
    report: Report | PathLike | None = None,
    progress: Progress = NO_PROGRESS,
) -> Trained:
    """Train a classifier of bags, and write the model and a report where asked.

    `write_bags` gets the table before any file is replaced.
    """
    report = Report.of(report)
    with open_scene(raster) as scene, ExitStack() as stack:
        refuse_overwrite([output, report.path if report else None], scene.cube.files)
        temporary = stack.enter_context(staged(output)) if output else None
        report = report and stack.enter_context(report.staged())
        step = progress.part(0, 0.9 if report else 0.99)
        learned = _learn(scene, labels, options or EmilOptions(), exclude_bands, step)
        if temporary:
            write_model(learned.model, temporary)
        if report:
            report_learning(report, learned, progress.part(0.9, 0.99))
        if write_bags:
            write_bags(learned.table)
        progress.report(1)
    return Trained(learned.model, learned.table)


def _learn(
    scene: Scene, labels: Labels, options: EmilOptions, exclude_bands: BandList, progress: Progress
) -> Learned:
    if options.gamma is not None and options.kernel != "rbf":
        log.warn("γ is ignored, since only the rbf kernel has one.")
    shared = LearnOptions("eMIL", exclude_bands, options.seed)
    data = read_training_set(scene, labels, shared, progress.part(0, 0.1))
    fit, scores, diagnosis = _train(data.bags, options, progress.part(0.1, 1))
    _report(fit)
    detector = Detector("emil", fit, data.background)
    table = bag_table(data, diagnosis, detector, scores)
    warn_of_suspects(data.bags, diagnosis)
    model = data.model("emil", detector, asdict(options) | {"exclude_bands": shared.exclude_bands})
    return Learned(model, data, diagnosis, table)


def _train(bags: Bags, options: EmilOptions, progress: Progress) -> tuple[Fit, Floats, Diagnosis]:
    """Return the fit, and each feature's score and diagnosis."""
    count, size = len(bags.positive), round(np.median(bags.stack.sizes))
    tiles = tile_negatives(bags, size)
    log.info(
        f"The background is cut into {len(tiles.bags)} negative bags, to match the positive bags' "
        f"typical number of pixels, {size}."
    )
    every = [*bags.positive, *tiles.bags]
    training = fit_emil(
        every,
        np.arange(len(every)) < count,
        options,
        pixels=True,
        groups=np.concatenate([group_overlaps(bags), tiles.groups]),
        progress=progress.part(0, 0.95),
    )
    scores = training.classifier.classify(every).scores
    held_out = np.full(len(every), np.nan) if training.held_out is None else training.held_out
    settings = training.fit.settings | {"bag_pixels": size}
    diagnosis = _diagnose(bags, tiles, held_out)
    return replace(training.fit, settings=settings), _by_feature(bags, tiles, scores), diagnosis


def _by_feature(bags: Bags, tiles: Tiles, scores: Floats) -> Floats:
    """A feature that was cut into tiles seems to hold the target if any of them does."""
    count, best = len(bags.positive), np.full(len(bags.negative_sizes) + 1, np.nan)
    np.fmax.at(best, tiles.owners, scores[count:])
    return np.concatenate([scores[:count], best[:-1]])


def _diagnose(bags: Bags, tiles: Tiles, held_out: Floats) -> Diagnosis:
    """The negative tiles, held out like the rest, serve as the patches of background."""
    count, scores = len(bags.positive), _by_feature(bags, tiles, held_out)
    if np.isnan(held_out).any():
        return conclude(scores, scores, scores, count)
    areas = np.r_[np.ones(count), np.bincount(tiles.owners, minlength=len(scores))][: len(scores)]
    usual = held_out[count:]
    return conclude(scores, chance_of(scores, areas, usual), scores - np.median(usual), count)


def _report(fit: Fit) -> None:
    report_settings(fit.settings)
    outcome = f"{len(fit.history) - 1} steps, at an objective of {fit.history[-1]:.6g}"
    if fit.converged:
        log.info(f"Converged in {outcome}.")
    else:
        log.warn(
            f"eMIL did not converge: it stopped after {outcome}. The model holds the last "
            "estimate, and records this. A larger λ converges sooner."
        )
    accuracy = fit.accuracy
    if accuracy is None:
        log.warn(
            "No accuracy can be given. To hold bags out takes two of each class that share no "
            "pixel, and a background that varies in more than one place."
        )
        return
    log.info(
        f"Accuracy on held-out bags: {accuracy.balanced:.0%}, as the mean of "
        f"{accuracy.positives_right} of {accuracy.positives} positive and "
        f"{accuracy.negatives_right} of {accuracy.negatives} negative bags right."
    )
    if accuracy.balanced < POOR_ACCURACY:
        log.warn(
            "Held-out bags are classified little better than by chance, so do not rely on the "
            "predicted classes. The scores may still rank well. Add positive bags, or draw them "
            "tighter."
        )
