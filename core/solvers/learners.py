"""The table of learning methods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..data.background import Background
from ..data.bags import Bags, ClassBags
from ..data.detector import Detector, Fit
from ..data.options import LearnOptions
from ..progress import steps
from .auto.ensemble import Ensemble
from .auto.learner import learn_auto
from .cover.detector import Cover
from .cover.learner import learn_cover
from .efumi.learner import learn_efumi
from .emil.classifier import Classifier
from .emil.learner import explain_emil, learn_emil
from .explanations import explain_fit
from .mi_ace import learn_mi_ace, learn_mi_smf
from .percent.detector import PercentCover
from .percent.learner import learn_percent
from .signature import Signature


@dataclass(frozen=True)
class Learner:
    """A learning method.

    Args:
        kind: What it learns, which also reads its model files.
        learn: Returns a fit for each class, given the `ClassBags` and the options. See
            `one_by_one`. Percent cover is learned from `Plots` instead.
        summary: A line for the help text. A method with none has a tool of its own, and its own
            type of options, and is no choice of `METHOD`.
        title: What the log and the report call it, if not by its key.
        checks_labels: Whether its fits come with a diagnosis, at no further cost.
        margin: How far round a pixel it looks, as it learns or as it scores a bag.
        explain: Logs how a fit went.
        measures_scene: Whether it takes its statistics from the scene, and not from the negatives.
        unmixes: Whether it takes the background for pure materials, which no trace of the target
            may be among.
        separates: Whether it learns each class against the other classes and the rejected
            detections. Otherwise those are told from it as it is mapped.
        of_cover: Whether the labels are of land cover, in which "other" may be a class.
    """

    kind: type[Detector]
    learn: Callable[[Any, Any], list[Fit]]
    summary: str = ""
    title: str = ""
    checks_labels: bool = False
    margin: int = 0
    explain: Callable[[Fit, str], None] = explain_fit
    measures_scene: bool = False
    unmixes: bool = False
    separates: bool = False
    of_cover: bool = False


def one_by_one(
    learn: Callable[[Bags, Background, Any], Fit],
) -> Callable[[ClassBags, Any], list[Fit]]:
    """Make a `Learner.learn` of a function that learns one class against its background."""

    def learn_each(classes: ClassBags, options: object) -> list[Fit]:
        fits = []
        for number, bags in enumerate(steps(classes)):
            with classes.about(number):
                fits.append(learn(bags, bags.background, options))
        return fits

    return learn_each


def _learn_mean(bags: Bags, background: Background, options: LearnOptions) -> Fit:
    return Fit(Signature(bags.positive_pixels.mean(axis=0, keepdims=True), "smf"))


LEARNERS = {
    "auto": Learner(
        Ensemble,
        learn_auto,
        "tries many learners and detectors, and blends them by held-out evidence",
        checks_labels=True,
        margin=1,
        measures_scene=True,
    ),
    "efumi": Learner(
        Signature,
        one_by_one(learn_efumi),
        "unmixes the bags to find the target's own spectrum",
        unmixes=True,
    ),
    "mi-ace": Learner(
        Signature, one_by_one(learn_mi_ace), "the best direction for ACE; suits faint targets"
    ),
    "mi-smf": Learner(
        Signature, one_by_one(learn_mi_smf), "the best direction for the matched filter"
    ),
    "mean": Learner(
        Signature,
        one_by_one(_learn_mean),
        "the average positive pixel; suits polygons full of target",
    ),
    "emil": Learner(
        Classifier,
        one_by_one(learn_emil),
        title="eMIL",
        checks_labels=True,
        explain=explain_emil,
        separates=True,
    ),
    "cover": Learner(
        Cover, learn_cover, margin=1, measures_scene=True, separates=True, of_cover=True
    ),
    "percent": Learner(PercentCover, learn_percent),
}


def methods() -> dict[str, str]:
    """Return the summary of each choice of `METHOD`."""
    return {name: learner.summary for name, learner in LEARNERS.items() if learner.summary}
