"""What every kind of learning shares: reading the training set, and reporting on its bags."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pandas import DataFrame, Index, concat

from .. import log
from ..data.arrays import Floats
from ..data.background import Background
from ..data.bags import NONE, Bags, Diagnosis
from ..data.model import Detector, Model
from ..data.options import LearnOptions
from ..data.sources import Labels
from ..io.labels.bags import read_bags
from ..io.labels.placing import Placed, place_labels
from ..io.raster.scene import Scene
from ..progress import Progress
from ..solvers.detectors import bag_scores
from ..solvers.learners import LEARNERS
from ..solvers.screening import Screening, screen_scene
from ..transfer import Survey


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a method learns from.

    Args:
        survey: The rasters, on the bands in use.
        placed: The labels on the first one's grid.
        bags: Their pixels, of every class. They number the rasters in the survey's own order.
        background: The statistics of the negative ones.
        record: How the labels were read, for the model file.
        screening: What of the scene is among the negative pixels.
    """

    survey: Survey
    placed: Placed
    bags: Bags
    background: Background
    record: dict[str, object]
    screening: Screening

    @property
    def scene(self) -> Scene:
        """The first raster."""
        return self.survey.scenes[0]

    def each_class(self, others_count: bool = False) -> Iterator[Bags]:
        """Yield each class's bags. If the `others_count`, those of other classes are negative.

        A signature does better without them, since they may hold some of its own target too. It is
        told from the other classes as it is mapped.
        """
        for number in range(len(self.placed.names)):
            bags, own = self.bags.of_class(number, others_count), self.screening.own.get(number)
            yield bags if own is None else bags.with_background(own)

    def about(self, number: int) -> AbstractContextManager[object]:
        """Name the class with a `number` in all that is said within the block, if it has rivals."""
        return log.about(self.placed.names[number] if len(self.placed.names) > 1 else "")

    def model(self, method: str, detectors: list[Detector], options: dict[str, object]) -> Model:
        """Return the model of the `detectors` that a `method` learned here with some `options`."""
        summary = self.survey.summary(self.background)
        by_name = dict(zip(self.placed.names, detectors))
        return Model(method, self.survey.bands, by_name, summary, options | self.record)


@dataclass(frozen=True, eq=False)
class Checked:
    """One class's `diagnosis` if it has any, and a `table` of the bags that it was learned from."""

    diagnosis: Diagnosis | None
    table: DataFrame


@dataclass(frozen=True, eq=False)
class Learned:
    """A `model` with the `data` that it came from, and how each of its classes was `checked`."""

    model: Model
    data: TrainingSet
    checked: list[Checked]

    @cached_property
    def table(self) -> DataFrame:
        """A row for each bag: from its own class, or else from the class that scores it highest."""
        if len(self.checked) == 1:
            return self.checked[0].table
        rows = concat([one.table for one in self.checked])
        rows = rows.iloc[np.lexsort((-rows["score"], rows["role"] != "positive"))]
        return rows[~rows.index.duplicated()].reindex(_names(self.data.bags))


def read_training_set(
    scenes: Sequence[Scene],
    labels: Labels,
    options: LearnOptions,
    progress: Progress,
    uses_scene: bool = False,
    of_cover: bool = False,
) -> TrainingSet:
    """Read the pixels of some `labels` on the `scenes`, with the bands and the seed of `options`.

    A method that `uses_scene` also gets each pixel's neighbours. The labels may be `of_cover`.
    """
    survey = Survey.join(scenes, options.exclude_bands, progress.part(0, 0.3))
    scene, ordered = survey.scenes[0], survey.in_order(survey.scenes)
    # Labels with no CRS are in that of the raster that the user gave first.
    layers = (
        one for one in (labels.features, labels.negatives, labels.reviewed) if one is not None
    )
    home = ordered[0] if all(one.geometry.crs for one in layers) else scene
    placed = place_labels(labels, home, of_cover)
    bags = read_bags(
        ordered, placed.moved(home, ordered[0]), options.seed, progress.part(0.3, 0.9), uses_scene
    )
    placed = placed.moved(home, scene)
    learner = LEARNERS.get(options.method)
    screening = screen_scene(bags, bool(learner and learner.unmixes), uses_scene)
    if len(screening.shared) < len(bags.scene) and not bags.has_own_scene:
        log.assume("The target seems common, so what is like it is left out of the background.")
    bags = bags.with_background(screening.shared)
    if bags.has_own_scene:
        log.assume(
            f"Beside the {bags.is_labelled.sum()} negative pixels, the scene serves as background "
            "where it is unlike the target."
        )
    log.info(
        f"Learning with {options.method} from {len(bags.positive_pixels)} pixels in "
        f"{len(bags.positive)} positive bags and {len(bags.negative)} background pixels, on "
        f"{len(survey.bands)} of {survey.bands.total} bands."
    )
    progress.report(0.95)
    background = Background.estimate(bags.negative)
    progress.report(1)
    return TrainingSet(survey, placed, bags, background, placed.record, screening)


def report_settings(settings: dict[str, float]) -> None:
    """Log the `settings` that a method used, if it has any."""
    if settings:
        listed = ", ".join(f"{k.replace('_', ' ')} {v:.4g}" for k, v in settings.items())
        log.info(f"Settings used: {listed}.")


def bag_table(
    survey: Survey,
    bags: Bags,
    diagnosis: Diagnosis,
    detector: Detector,
    scores: Floats | None = None,
) -> DataFrame:
    """Return a row for each bag, as in OUTPUT_BAGS.

    Args:
        survey, bags: The rasters, and the bags of one class on them.
        diagnosis: What holding them out showed. It says nothing of rejected detections.
        detector: Finds each bag's best pixel.
        scores: Those of the diagnosed bags, if they are not their best pixels'.
    """
    rows = np.flatnonzero(bags.table["bag"] != NONE)
    owners, values = bags.table["bag"][rows], bag_scores(detector, bags, rows)
    order = np.lexsort((-values, owners))
    peaks = order[np.unique(owners[order], return_index=True)[1]]
    x, y = _centres(survey, bags.table[rows[peaks]])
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


def _centres(survey: Survey, pixels: np.ndarray) -> Floats:
    """Return the x and the y, in the first raster's CRS, of some rows of a table of bags."""
    points, first = np.column_stack([pixels["column"], pixels["row"]]) + 0.5, survey.scenes[0].grid
    for number, scene in enumerate(survey.in_order(survey.scenes)):
        own = pixels["raster"] == number
        if scene.grid is not first:
            points[own] = scene.grid.onto(first, points[own])
    return first.to_map(points).T


def warn_of_suspects(bags: Bags, diagnosis: Diagnosis, placed: Placed) -> None:
    """Name the `bags` that a `diagnosis` flags, but for those that are `placed` in other classes.

    Without a common target, no bag is more to blame than another, so none is named.
    """
    if diagnosis.has_evidence:
        names, suspect = _names(bags)[: len(diagnosis.suspect)], diagnosis.suspect
        is_positive = np.arange(len(names)) < len(bags.positive)
        log.warn_features("Positive bags look empty", names[suspect & is_positive])
        is_negative = ~is_positive & ~names.isin([*placed.positive.index])
        log.warn_features("Negative bags seem to hold the target", names[suspect & is_negative])


def _names(bags: Bags) -> Index:
    return Index(bags.names, dtype=object, tupleize_cols=False)
