"""How much of its bags, and of the scene, a class takes up, as the automatic method sees it.

That method tries every guess from one pixel a bag to all of them, and so settles what the quick
tests of `rarity` and `things` leave in doubt. It takes about a second.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Indices
from ..data.bags import Bags
from ..progress import step
from .auto.learner import heights_of, learn_ensemble
from .auto.views import spread

SCENE_PIXELS = 3000
OF_THE_CLASS = 0.5
SMALL_FILL, SMALL_SHARE = 0.3, 0.1
ONE_DEVIATION = 0.84  # as a quantile
BEYOND_NOISE = 3.5  # deviations, which the best pixel of a plain bag seldom reaches


@dataclass(frozen=True, eq=False)
class Extent:
    """Scores from 0 for plain ground to 1 for a typical bag's best pixel.

    Args:
        rows, scores: The rows of the class's pixels, and their scores.
        scene_rows, scene_scores: The same of a sample of the scene.
        has_evidence: Whether the bags show a common target when they are held out.
    """

    rows: Indices
    scores: Floats
    scene_rows: Indices
    scene_scores: Floats
    has_evidence: bool

    @property
    def own(self) -> Indices:
        """The rows of the pixels in its bags that are of the class."""
        return self.rows[self.scores > OF_THE_CLASS]

    @property
    def fill(self) -> float:
        """How much of its bags that is."""
        return len(self.own) / len(self.rows)

    @property
    def is_small(self) -> bool:
        """Whether the class stands out in a little of its bags, and of the scene."""
        share = np.mean(self.scene_scores > OF_THE_CLASS)
        low, middle = np.quantile(self.scores, [1 - ONE_DEVIATION, 0.5])
        stands_out = 1 - middle > BEYOND_NOISE * (middle - low)
        return bool(stands_out and 0 < self.fill < SMALL_FILL and share < SMALL_SHARE)


def measure_extent(bags: Bags, number: int) -> Extent:
    """Learn one class, and score its bags and the sample of the scene."""
    own = bags.of_class(number, others_count=False)
    with step(0):
        ensemble, diagnosis = learn_ensemble(own, seed=0)
    rows = np.flatnonzero(bags.table["class"] == number)
    scene = spread(np.arange(len(bags.pixels))[bags.scene_rows], SCENE_PIXELS)
    scores, scene_scores = (heights_of([ensemble], bags, some)[:, 0] for some in (rows, scene))
    top = max(float(np.median(own.stack.maxima(scores))), 1e-12)
    return Extent(rows, scores / top, scene, scene_scores / top, diagnosis.has_evidence)
