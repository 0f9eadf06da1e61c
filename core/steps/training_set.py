"""Reading all that a method learns from."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from .. import log
from ..data.arrays import Flags
from ..data.bags import Bags, ClassBags
from ..data.options import BandList, band_text
from ..data.sources import Labels
from ..io.labels.bags import read_bags
from ..io.labels.placing import Placement, place_labels
from ..io.raster.encoding import is_complete
from ..io.raster.sample import read_squares
from ..io.raster.scene import Scene
from ..progress import step
from ..solvers.learners import LEARNERS
from ..solvers.screening import screen_scene
from ..transfer import Survey
from ..transfer.dates import as_seen, filled_share


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The pixels of some labels, read as one method needs them.

    Args:
        method: A key of `LEARNERS`.
        survey: The rasters, on the bands in use.
        placed: The labels on the first one's grid.
        classes: Their pixels. The bags number the rasters in the survey's own order.
        record: How the rasters and the labels were read, for the model file.
    """

    method: str
    survey: Survey
    placed: Placement
    classes: ClassBags
    record: dict[str, object]

    @property
    def bags(self) -> Bags:
        """The bags of all the classes."""
        return self.classes.bags

    @property
    def scene(self) -> Scene:
        """The first raster."""
        return self.survey.scenes[0]


def read_training_set(
    scenes: Sequence[Scene],
    labels: Labels,
    method: str,
    exclude_bands: BandList,
    seed: int,
    foreign: Sequence[Collection[object]] = (),
) -> TrainingSet:
    """`foreign` has for each scene the names of any features that say nothing of it."""
    learner = LEARNERS[method]
    with step(0.3):
        survey = Survey.join(scenes, exclude_bands)
    scene, ordered = survey.scenes[0], survey.in_order(survey.scenes)
    # Labels with no CRS are in that of the raster that the user gave first.
    layers = [labels.features, labels.negatives, labels.reviewed]
    all_have_crs = all(layer is None or layer.geometry.crs for layer in layers)
    home = ordered[0] if all_have_crs else scene
    placed = place_labels(labels, home, learner.of_cover)
    with step(0.6):
        foreign = survey.in_order(foreign) if foreign else ()
        bags = read_bags(ordered, placed.moved(home, ordered[0]), seed, learner.margin, foreign)
    placed = placed.moved(home, scene)

    screening = screen_scene(bags, learner.unmixes, learner.measures_scene)
    if len(screening.shared) < len(bags.scene) and not bags.has_own_scene:
        log.assume("The target seems common, so what is like it is left out of the background.")
    bags = bags.with_background(screening.shared)
    if bags.has_own_scene:
        log.assume(
            f"Beside the {bags.is_labelled.sum()} negative pixels, the scene serves as background "
            "where it is unlike the target."
        )
    log.info(
        f"Learning with {learner.title or method} from {len(bags.positive_pixels)} pixels in "
        f"{len(bags.positive)} positive bags and {len(bags.negative)} background pixels, on "
        f"{len(survey.bands)} of {survey.bands.total} bands."
    )
    names = [str(labels.positive_value)] if labels.positive_value else placed.names
    is_filled = _filled_rows(bags, ordered) if learner.of_cover else None
    classes = ClassBags(bags, names, screening.own, learner.separates, is_filled)
    record = {"exclude_bands": band_text(exclude_bands), **placed.record}
    return TrainingSet(method, survey, placed, classes, record)


def _filled_rows(bags: Bags, stacks: Sequence[Scene]) -> Flags:
    is_filled = np.zeros(len(bags.pixels), bool)
    for at, stack in enumerate(stacks):
        if filled_share(stack):
            seen, is_own = as_seen(stack), bags.table["raster"] == at
            own = bags.table[is_own]
            is_filled[is_own] = ~is_complete(read_squares(seen, own["row"], own["column"], 0)[:, 0])
    return is_filled
