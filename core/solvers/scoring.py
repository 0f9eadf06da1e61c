"""A model's scores: its detectors', told from one another and from rejected detections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..data.arrays import Floats, RowFunction, best_of_groups, like
from ..data.background import Background
from ..data.detector import Detector
from ..data.model import Model
from ..data.options import check_choice
from ..data.scorer import Scorer
from ..errors import BagsightError
from .rules import RULES
from .signature import Signature

CLEARLY = 0.9  # a rival counts if its angle from a pixel is under this share of the class's own
BLEND = "blend"  # the one kind of learned detector that users can choose by name


def choices() -> dict[str, str]:
    """Return the summary of each choice of `DETECTOR`, but for the model's own."""
    summaries = {name: rule.summary for name, rule in RULES.items()}
    summaries[BLEND] = "the detectors that the method 'auto' chose, from -1 to 1; its models only"
    return summaries


def check_detector(choice: str, own: str) -> None:
    """Refuse a choice of `DETECTOR` that a model whose detector has this name cannot follow."""
    if choice in ("model", own):
        return
    check_choice("detector", choice, choices())
    if choice == BLEND:
        raise BagsightError(
            "Only the method 'auto' learns a blend, and this model was learned with another. "
            "Learn with 'auto', or choose another detector."
        )


def with_rule(model: Model, choice: str) -> Model:
    """Return the model that scores as the user's choice of `DETECTOR` says."""
    if choice in ("model", model.detector.name):
        return model
    model.require_spectra()
    return model.rescored(lambda detector: Signature.of(detector, choice))


def map_scorer(model: Model) -> Scorer:
    """Return the bands of a model's map. Named classes each get one, after that of the best."""
    each = model_scorer(model)
    return each.then(with_best) if model.has_classes else each


def model_scorer(model: Model) -> Scorer:
    """Give a pixel a score for each class of a model."""
    return class_scorer([*model.detectors.values()], model.background, model.rejected)


def with_best(scores: Floats) -> Floats:
    """Put the highest of each pixel's scores before them."""
    return np.concatenate([scores.max(axis=-1, keepdims=True), scores], axis=-1)


def class_scorer(
    detectors: Sequence[Detector], background: Background, rejected: Floats | None = None
) -> Scorer:
    """Give a pixel a score for each class. All the detectors must be of one kind."""
    first = detectors[0]
    scorer = first.joint_scorer(detectors, background)
    if not len(first.spectra):
        return scorer
    yardstick = first.yardstick(background)
    if sum(not one.is_cover for one in detectors) > 1:
        scorer = _tell_apart(scorer, detectors, yardstick)
    if rejected is not None:
        scorer = _lower_rejected(scorer, detectors, rejected, yardstick)
    return scorer


def _tell_apart(scorer: Scorer, detectors: Sequence[Detector], yardstick: Background) -> Scorer:
    """Take from each class's score what a rival explains, so a pixel of two still scores for both.

    A faint target's cosines are mostly noise, so the rival must also be clearly the nearer.
    Land cover has no one spectrum to be told by, and is no rival.
    """
    is_cover = np.array([one.is_cover for one in detectors])
    groups = [one.all_spectra for one in detectors]
    cosines = _best_cosines(groups, yardstick)
    leaks = np.minimum([cosines(group).max(axis=0) for group in groups], 0.999)
    leaks[:, is_cover] = 0

    def share_kept(pixels: Floats) -> Floats:
        own = cosines(pixels)
        rivals = np.where(is_cover, 0, own)
        leak = like(leaks, own)[rivals.argmax(axis=-1)]
        best = rivals.max(axis=-1, keepdims=True)
        unexplained = (own - leak * best) / ((1 - leak) * own)
        nearness = (np.arccos(best) + 1e-9) / (np.arccos(own) + 1e-9) / CLEARLY
        return np.minimum(np.maximum(unexplained, nearness), 1)

    return _scale_down(scorer, share_kept, len(detectors))


def _lower_rejected(
    scorer: Scorer, detectors: Sequence[Detector], rejected: Floats, yardstick: Background
) -> Scorer:
    """Lower the scores of pixels that point more nearly at a rejected detection than at a class.

    To add the false alarms to the covariance instead would weaken every target.
    """
    cosines = _best_cosines([*(one.all_spectra for one in detectors), rejected], yardstick)

    def share_kept(pixels: Floats) -> Floats:
        # A rejected pixel lies at an angle of 0, which has only half the digits of its cosine.
        angles = np.arccos(cosines(pixels.astype(float))) + 1e-9
        return np.minimum(angles[:, -1:] / angles[:, :-1], 1)

    return _scale_down(scorer, share_kept, len(detectors))


def _scale_down(scorer: Scorer, share_kept: RowFunction, classes: int) -> Scorer:
    """Multiply the positive scores by shares, which travel with each pixel's features."""

    def of_pixels(pixels: Floats) -> Floats:
        return np.hstack([scorer.features(pixels), share_kept(pixels)])

    def of_image(image: Floats) -> Floats:
        scores = np.atleast_3d(scorer.of_image(image[..., :-classes]))
        return np.where(scores > 0, scores * image[..., -classes:], scores)

    return Scorer(of_pixels, of_image, scorer.margin)


def _best_cosines(groups: Sequence[Floats], yardstick: Background) -> RowFunction:
    """Give a pixel its best ACE in each group of spectra, kept within (0, 1]."""
    cosines = yardstick.cosines(np.vstack(groups) - yardstick.mean)
    sizes = [len(group) for group in groups]
    return lambda pixels: np.clip(best_of_groups(cosines(pixels), sizes), 1e-9, 1)
