"""The steps that every kind of learning shares: bands, bags and background."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
from pandas import DataFrame

from ..data.arrays import Floats, Scorer
from ..data.background import Background
from ..data.bags import PlacedBags
from ..data.diagnosis import Diagnosis
from ..data.model import Kind, SceneSummary
from ..data.sources import Labels
from ..io.bag_reader import read_bags
from ..io.labels import Placed, place_labels
from ..io.scene import Scene
from ..io.survey import exclude, survey
from ..progress import Progress

MAX_UNLIKE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Gathered:
    """`raster` is the scene on the bands in use, and `scene` its summary."""

    raster: Scene
    placed: Placed
    bags: PlacedBags
    background: Background
    scene: SceneSummary


@dataclass(frozen=True, eq=False)
class Learned(Generic[Kind]):
    """A model, what it was learned from, and any diagnosis with its row for each feature."""

    model: Kind
    data: Gathered
    diagnosis: Diagnosis | None
    table: DataFrame
    score: Scorer


def gather(
    scene: Scene,
    labels: Labels,
    method: str,
    exclude_bands: str,
    seed: int,
    progress: Progress,
    uses_scene: bool = False,
) -> Gathered:
    scene = exclude(scene, exclude_bands, progress)
    look = survey(scene, progress.part(0, 0.3))
    scene = scene.select(look.live)
    placed = place_labels(labels, scene, progress.part(0.3, 0.35))
    bags = read_bags(scene, placed, seed, progress.part(0.35, 0.9))
    progress.report(0.92)
    progress.info(
        f"Learning with {method} from {len(bags.positive_pixels)} pixels in "
        f"{len(bags.positive)} positive bags and {len(bags.negative)} background pixels, on "
        f"{len(scene.bands)} of {scene.bands.total} bands."
    )
    progress.report(0.94)
    background = Background.estimate(bags.negative)
    if not (bags.is_whole_scene or uses_scene):
        _check_coverage(background, bags.negative, look.pixels, progress.part(0.96, 0.98))
    progress.report(0.98)
    return Gathered(scene, placed, bags, background, SceneSummary.of(look.pixels, background))


def report_settings(settings: dict[str, float], progress: Progress) -> None:
    if settings:
        listed = ", ".join(f"{k.replace('_', ' ')} {v:.4g}" for k, v in settings.items())
        progress.info(f"Settings used: {listed}.")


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
