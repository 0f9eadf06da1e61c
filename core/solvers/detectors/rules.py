"""The table of scoring rules, and what every rule's scorer does about rejected detections."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, Indices, LocalScorer, Scorer, in_steps, unit_length
from ...data.bags import Bags
from ...data.blend import Blend
from ...data.ensemble import Ensemble
from ...data.model import Detector

Prepare = Callable[[Detector], Scorer | LocalScorer]


@dataclass(frozen=True)
class Rule:
    """A way to score pixels, by which a higher score is more like the target.

    Args:
        prepare: Does once what every block of pixels would otherwise repeat.
        summary: A line for the help text. A rule with none is no choice of `DETECTOR`.
        uses_background: Whether it gains from statistics of the scene that it maps.
        is_local: Whether it needs a `Space`, which is always measured on the scene that it maps.
    """

    prepare: Prepare
    summary: str
    uses_background: bool
    is_local: bool = False


RULES: dict[str, Rule] = {}


def rule(
    name: str, summary: str, uses_background: bool = True, is_local: bool = False
) -> Callable[[Prepare], Prepare]:
    """Enter a function under a `name`, with the `summary`, `uses_background` and `is_local`."""

    def enter(prepare: Prepare) -> Prepare:
        RULES[name] = Rule(prepare, summary, uses_background, is_local)
        return prepare

    return enter


def choices() -> dict[str, str]:
    """Return the summary of each rule that a user may choose as the detector."""
    return {name: one.summary for name, one in RULES.items() if one.summary}


def scorer(detector: Detector) -> Scorer | LocalScorer:
    """Return the scorer of a `detector`, which also heeds its rejected detections."""
    score = RULES[detector.rule].prepare(detector)
    if detector.rejected is None:
        return score
    share = _share_kept(detector, detector.rejected)
    if isinstance(score, LocalScorer):
        return _local_with_share(score, share)

    def shunning(pixels: Floats) -> Floats:
        scores = score(pixels)
        rows = np.flatnonzero(scores > 0)
        scores[rows] *= share(pixels[rows])
        return scores

    return shunning


def pixel_scorer(detector: Detector) -> Scorer:
    """Return the scorer of a `detector` that needs no neighbours, so as to build on it."""
    score = scorer(detector)
    assert not isinstance(score, LocalScorer)
    return score


def scores_apart(detector: Detector) -> Callable[[Floats, Floats], Floats]:
    """Return a function that scores loose pixels as a `detector`'s map does.

    It takes pixels, and the mean of each one's neighbours, or NaN where that is unknown.
    """
    score = scorer(detector)
    if not isinstance(score, LocalScorer):
        return lambda pixels, around: score(pixels)

    def in_a_row(pixels: Floats, around: Floats) -> Floats:
        """Give each pixel that mean as its only neighbour, and then a gap."""
        own, near = (score.of_pixels(some).reshape(len(pixels), -1) for some in (pixels, around))
        image = np.stack([own, near, np.nan * own], axis=1).reshape(1, 3 * len(own), -1)
        return score.of_image(image)[0, ::3]

    return in_a_row


def bag_scores(detector: Detector, bags: Bags, rows: Indices) -> Floats:
    """Return what the map of a `detector` shows at some `rows` of the pixels of `bags`."""
    score = scores_apart(detector)
    return in_steps(lambda some: score(bags.pixels[some], bags.around(some)), rows)


def _local_with_share(score: LocalScorer, share: Scorer) -> LocalScorer:
    """Carry each pixel's share to the image as one more feature."""

    def of_pixels(pixels: Floats) -> Floats:
        return np.column_stack([score.of_pixels(pixels), share(pixels)])

    def of_image(image: Floats) -> Floats:
        scores = score.of_image(image[..., :-1])
        return np.where(scores > 0, scores * image[..., -1], scores)

    return LocalScorer(of_pixels, of_image, score.margin)


def _share_kept(detector: Detector, rejected: Floats) -> Scorer:
    """Shrink the scores of pixels that point more nearly at a false alarm than at a target.

    The others keep theirs. Adding the false alarms to the covariance would weaken every target.
    """
    learned, background = detector.fit.learned, detector.background
    if isinstance(learned, Blend) and detector.rule == "blend":
        background = learned.views[0].background
    elif isinstance(learned, Ensemble) and detector.rule == "blend":
        background = learned.space.background
    targets = np.vstack(detector.materials)
    directions = unit_length(background.whiten(np.vstack([targets, rejected])))

    def share(pixels: Floats) -> Floats:
        cosines = unit_length(background.whiten(pixels.astype(float))) @ directions.T
        angles = np.arccos(np.clip(cosines, 0, 1)) + 1e-9
        return angles.min(axis=1) / angles[:, : len(targets)].min(axis=1)

    return share
