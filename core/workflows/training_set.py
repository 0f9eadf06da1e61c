"""What every kind of learning shares: reading the training set, and reporting on its bags."""

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame, Index

from .. import log
from ..data.arrays import Floats
from ..data.background import Background
from ..data.bags import NONE, Bags, Diagnosis
from ..data.model import TARGET, Detector, Model, SceneSummary
from ..data.options import LearnOptions
from ..data.sources import NO_ERROR_STATED, USUAL_GPS_ERROR, Labels
from ..io.labels.bags import Placed, place_labels, read_bags
from ..io.labels.geometry import describe_length
from ..io.raster.sampling import exclude, live_bands
from ..io.raster.scene import Scene
from ..progress import Progress, check_cancelled
from ..solvers.detectors import bag_scores
from ..solvers.learners import LEARNERS

MAX_UNLIKE_SHARE = 0.2  # of the scene that may be unlike the negative bags


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a method learns from.

    Args:
        scene: The raster, on the bands in use.
        placed: The labels on its grid.
        bags: Their pixels.
        background: The statistics of the negative ones.
        sample: Some pixels from all over the scene.
        record: How the labels were read, for the model file.
    """

    scene: Scene
    placed: Placed
    bags: Bags
    background: Background
    sample: Floats
    record: dict[str, object]

    def model(self, method: str, detector: Detector, options: dict[str, object]) -> Model:
        """Return the model of a `detector` that a `method` learned here with some `options`."""
        summary = SceneSummary.of(self.sample, self.background, self.scene.grid.footprint)
        return Model(method, self.scene.bands, {TARGET: detector}, summary, options | self.record)


@dataclass(frozen=True, eq=False)
class Learned:
    """A `model` with the `data` that it came from, any `diagnosis`, and a `table` of its bags."""

    model: Model
    data: TrainingSet
    diagnosis: Diagnosis | None
    table: DataFrame


def read_training_set(
    scene: Scene, labels: Labels, options: LearnOptions, progress: Progress
) -> TrainingSet:
    """Read the pixels of some `labels` on a `scene`, with the bands and the seed of `options`."""
    scene = exclude(scene, options.exclude_bands)
    live, sample = live_bands(scene, progress.part(0, 0.3))
    scene = scene.select(live)
    placed = place_labels(labels, scene)
    are_points = placed.positive.geom_type.str.endswith("Point").any()
    if are_points and labels.position_error is NO_ERROR_STATED:
        log.warn(
            "The positive points have a position error of 0, so the target is sought only in the "
            "very pixel under each. For GPS points, set POSITION_ERROR (in Python, position_error) "
            f"to how far off they may be, such as {describe_length(USUAL_GPS_ERROR, scene)}."
        )
    uses_scene = options.method in LEARNERS and LEARNERS[options.method].uses_scene
    bags = read_bags(scene, placed, options.seed, progress.part(0.3, 0.95), uses_scene)
    log.info(
        f"Learning with {options.method} from {len(bags.positive_pixels)} pixels in "
        f"{len(bags.positive)} positive bags and {len(bags.negative)} background pixels, on "
        f"{len(scene.bands)} of {scene.bands.total} bands."
    )
    progress.report(0.95)
    background = Background.estimate(bags.negative)
    if not (bags.is_whole_scene or uses_scene):
        _check_coverage(background, bags.negative, sample)
    progress.report(1)
    return TrainingSet(scene, placed, bags, background, sample, labels.record)


def _check_coverage(background: Background, negative: Floats, scene: Floats) -> None:
    """Warn of negatives that miss much of the scene, as one polygon on a lake does.

    Taking the scene as background instead would ruin a target that covers much of it, so the
    choice is the user's.
    """
    check_cancelled()
    reach = np.quantile(background.squared_distances(negative), 0.99)
    unlike = np.mean(background.squared_distances(scene) > reach)
    if unlike > MAX_UNLIKE_SHARE:
        log.warn(
            f"{unlike:.0%} of the scene is unlike the negative bags, and may score as target. "
            "Unless the target is that common, add negatives on other kinds of ground, or give "
            "none, so that the whole scene serves as background."
        )


def report_settings(settings: dict[str, float]) -> None:
    """Log the `settings` that a method used, if it has any."""
    if settings:
        listed = ", ".join(f"{k.replace('_', ' ')} {v:.4g}" for k, v in settings.items())
        log.info(f"Settings used: {listed}.")


def bag_table(
    data: TrainingSet, diagnosis: Diagnosis, detector: Detector, scores: Floats | None = None
) -> DataFrame:
    """Return a row for each bag, as in OUTPUT_BAGS.

    Args:
        data: The bags.
        diagnosis: What holding them out showed. It says nothing of rejected detections.
        detector: Finds each bag's best pixel.
        scores: Those of the diagnosed bags, if they are not their best pixels'.
    """
    bags = data.bags
    rows = np.flatnonzero(bags.table["bag"] != NONE)
    owners, values = bags.table["bag"][rows], bag_scores(detector, bags, rows)
    order = np.lexsort((-values, owners))
    peaks = order[np.unique(owners[order], return_index=True)[1]]
    x, y = data.scene.grid.centres(bags.places[rows[peaks]])
    is_positive, count = np.arange(len(peaks)) < len(bags.positive), len(diagnosis.chances)
    faults = np.where(is_positive[:count], "looks empty", "holds target")
    flags = np.where(diagnosis.suspect, faults, "ok")
    diagnosed = {
        "held_out": diagnosis.held_out,
        "chance": diagnosis.chances,
        "peak_x": x[:count],
        "peak_y": y[:count],
        "flag": np.where(np.isnan(diagnosis.chances), np.array(None), flags),
    }
    best = values[peaks] if scores is None else np.r_[scores, values[peaks[count:]]]
    table = DataFrame({"role": np.where(is_positive, "positive", "negative"), "score": best})
    return table.join(DataFrame(diagnosed)).set_axis(_names(bags))


def warn_of_suspects(bags: Bags, diagnosis: Diagnosis) -> None:
    """Name the `bags` that a `diagnosis` flags.

    Without a common target, no bag is more to blame than another, so none is named.
    """
    if diagnosis.has_evidence:
        names, suspect = _names(bags)[: len(diagnosis.suspect)], diagnosis.suspect
        is_positive = np.arange(len(names)) < len(bags.positive)
        log.warn_features("Positive bags look empty", names[suspect & is_positive])
        log.warn_features("Negative bags seem to hold the target", names[suspect & ~is_positive])


def _names(bags: Bags) -> Index:
    return Index(bags.names, dtype=object, tupleize_cols=False)
