"""The table of learning methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..data.background import Background
from ..data.bags import Bags
from ..data.options import LearnOptions
from ..data.signature import Fit, Signature
from ..progress import Progress
from .auto import learn_auto, learn_ensembles
from .efumi.learner import learn_efumi
from .mi_ace import learn_mi_ace, learn_mi_smf


@dataclass(frozen=True)
class Learner:
    """A learning method.

    Args:
        learn: Finds the target from the bags, the background's statistics and the options.
        rule, summary: The scoring rule that suits what it learns, and a line for the help text.
        uses_scene: Whether it compares each pixel with its neighbours in the scene.
        unmixes: Whether it takes the background for pure materials, which no trace of the target
            may be among.
        together: Learns several classes on what they share of the scene, if it can.
    """

    learn: Callable[[Bags, Background, LearnOptions, Progress], Fit]
    rule: str
    summary: str
    uses_scene: bool = False
    unmixes: bool = False
    together: Callable[[Bags, Iterable[Bags], LearnOptions, Progress], list[Fit]] | None = None


def _mean(bags: Bags, background: Background, options: LearnOptions, progress: Progress) -> Fit:
    return Fit(Signature(np.mean(bags.positive_pixels, axis=0), "spectrum"))


LEARNERS = {
    "auto": Learner(
        learn_auto,
        "blend",
        "tries many learners and detectors, and blends them by held-out evidence",
        uses_scene=True,
        together=learn_ensembles,
    ),
    "efumi": Learner(
        learn_efumi, "ace", "unmixes the bags to find the target's own spectrum", unmixes=True
    ),
    "mi-ace": Learner(learn_mi_ace, "ace", "the best direction for ACE; suits faint targets"),
    "mi-smf": Learner(learn_mi_smf, "smf", "the best direction for the matched filter"),
    "mean": Learner(_mean, "smf", "the average positive pixel; suits polygons full of target"),
}
