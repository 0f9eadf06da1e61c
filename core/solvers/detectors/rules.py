"""The table of scoring rules, and what every rule's scorer does about rejected detections."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, LocalScorer, Scorer, unit_length
from ...data.blend import Blend
from ...data.model import Detector

Prepare = Callable[[Detector], Scorer | LocalScorer]


@dataclass(frozen=True)
class Rule:
    """A way to score pixels, by which a higher score is more like the target.

    Args:
        prepare: Does once what every block of pixels would otherwise repeat.
        summary: A line for the help text. A rule with none is no choice of `DETECTOR`.
        uses_background: Whether it gains from statistics of the scene that it maps.
    """

    prepare: Prepare
    summary: str
    uses_background: bool


RULES: dict[str, Rule] = {}


def rule(name: str, summary: str, uses_background: bool = True) -> Callable[[Prepare], Prepare]:
    """Enter a function in `RULES` under a `name`; `Rule` tells of `summary`, `uses_background`."""

    def enter(prepare: Prepare) -> Prepare:
        RULES[name] = Rule(prepare, summary, uses_background)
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
    """Return the scorer of a `detector` that needs no neighbours, as a model's own rule does."""
    score = scorer(detector)
    assert not isinstance(score, LocalScorer)
    return score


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
    targets = np.vstack(detector.materials)
    directions = unit_length(background.whiten(np.vstack([targets, rejected])))

    def share(pixels: Floats) -> Floats:
        cosines = unit_length(background.whiten(pixels.astype(float))) @ directions.T
        angles = np.arccos(np.clip(cosines, 0, 1)) + 1e-9
        return angles.min(axis=1) / angles[:, : len(targets)].min(axis=1)

    return share
