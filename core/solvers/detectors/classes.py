"""Scoring for several classes at once, so that a map reads and whitens each pixel only once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...data.arrays import Floats, LocalScorer, Scorer, like, unit_length
from ...data.blas import times
from ...data.classifier import Classifier
from ...data.cover import Cover
from ...data.ensemble import Ensemble
from ...data.model import Detector
from ..auto import ensemble_scorer
from ..cover import cover_scorer
from .rules import RULES, adjusted, cosines_with, shunning

CLEARLY = 0.9  # a rival counts if its angle from a pixel is under this share of the class's own


def class_scorer(detectors: Sequence[Detector]) -> Scorer | LocalScorer:
    """Return a scorer that gives the best score of some `detectors`, and then that of each."""
    each = shunning(_told_apart(_together(detectors), detectors), detectors)

    def with_best(scores: Floats) -> Floats:
        return np.concatenate([scores.max(axis=-1, keepdims=True), scores], axis=-1)

    if isinstance(each, LocalScorer):
        of_image = each.of_image
        return LocalScorer(
            each.of_pixels, lambda image: with_best(np.atleast_3d(of_image(image))), each.margin
        )
    return lambda pixels: with_best(each(pixels))


def _told_apart(score: Scorer | LocalScorer, detectors: Sequence[Detector]) -> Scorer | LocalScorer:
    """Take from each class's score what a rival explains, so a pixel of two still scores for both.

    A faint target's cosines are mostly noise, so the rival must also be clearly the nearer.
    Land cover has no one spectrum to be told by.
    """
    is_rare = np.array([not one.is_cover for one in detectors])
    if is_rare.sum() < 2 or isinstance(detectors[0].fit.learned, Classifier):
        return score
    groups = [np.vstack(one.materials) for one in detectors]
    cosines = cosines_with(groups, detectors[0])
    leaks = np.minimum([cosines(group).max(axis=0) for group in groups], 0.999) * is_rare

    def lowered(scores: Floats, own: Floats) -> Floats:
        rivals = own * is_rare
        leak, best = like(leaks, scores)[rivals.argmax(axis=-1)], rivals.max(axis=-1, keepdims=True)
        unexplained = (own - leak * best) / ((1 - leak) * own)
        nearness = (np.arccos(best) + 1e-9) / (np.arccos(own) + 1e-9) / CLEARLY
        return np.where(
            scores > 0, scores * np.minimum(np.maximum(unexplained, nearness), 1), scores
        )

    return adjusted(score, cosines, len(detectors), lowered)


def _together(detectors: Sequence[Detector]) -> Scorer | LocalScorer:
    learned, rule = [one.fit.learned for one in detectors], detectors[0].rule
    if rule == "blend" and (ensembles := [one for one in learned if isinstance(one, Ensemble)]):
        return ensemble_scorer(*ensembles)
    if rule == "cover":
        return cover_scorer([one for one in learned if isinstance(one, Cover)])
    if rule == "ace":
        return _ace(detectors)
    scorers = [RULES[rule].prepare(one) for one in detectors]
    if local := [one for one in scorers if isinstance(one, LocalScorer)]:
        return _side_by_side(local, len(detectors[0].background.mean))
    plain = [one for one in scorers if not isinstance(one, LocalScorer)]
    return lambda pixels: np.column_stack([score(pixels) for score in plain])


def _ace(detectors: Sequence[Detector]) -> Scorer:
    background, directions = detectors[0].background, [one.directions for one in detectors]
    targets = unit_length(np.vstack(directions) @ background.whitener)
    firsts = np.cumsum([0, *map(len, directions[:-1])])

    def score(pixels: Floats) -> Floats:
        cosines = times(unit_length(background.whiten(pixels)), like(targets, pixels).T)
        return np.maximum.reduceat(cosines, firsts, axis=1)

    return score


def _side_by_side(scorers: list[LocalScorer], bands: int) -> LocalScorer:
    ends = np.cumsum([one.of_pixels(np.ones((1, bands))).size for one in scorers])

    def of_pixels(pixels: Floats) -> Floats:
        return np.column_stack([one.of_pixels(pixels) for one in scorers])

    def of_image(image: Floats) -> Floats:
        pairs = zip(scorers, np.split(image, ends[:-1], axis=-1))
        return np.dstack([one.of_image(part) for one, part in pairs])

    return LocalScorer(of_pixels, of_image, scorers[0].margin)
