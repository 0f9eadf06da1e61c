"""The table of scoring rules, and what every scorer does about rejected detections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Union, cast

import numpy as np

from ...data.arrays import Floats, Indices, LocalScorer, Scorer, in_steps, like, unit_length
from ...data.bags import Bags
from ...data.blas import times
from ...data.blend import Blend
from ...data.ensemble import Ensemble
from ...data.model import Detector

Prepare = Callable[[Detector], Union[Scorer, LocalScorer]]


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
    return shunning(RULES[detector.rule].prepare(detector), [detector])


def shunning(score: Scorer | LocalScorer, detectors: Sequence[Detector]) -> Scorer | LocalScorer:
    """Lower the `score` of each of some `detectors` where a pixel is like a rejected detection.

    Only pixels that point more nearly at one than at the class lose anything. Adding false alarms
    to the covariance would weaken every target.
    """
    if (rejected := detectors[0].rejected) is None:
        return score
    cosines = cosines_with(
        [*(np.vstack(one.materials) for one in detectors), rejected], detectors[0]
    )

    def shares(pixels: Floats) -> Floats:
        # A rejected pixel lies at an angle of 0, which has only half the digits of its cosine.
        angles = np.arccos(cosines(pixels.astype(float))) + 1e-9
        return np.minimum(angles[:, -1:] / angles[:, :-1], 1)

    def lowered(scores: Floats, kept: Floats) -> Floats:
        return np.where(scores > 0, scores * kept.reshape(scores.shape), scores)

    return adjusted(score, shares, len(detectors), lowered)


def adjusted(
    score: Scorer | LocalScorer,
    measure: Scorer,
    count: int,
    adjust: Callable[[Floats, Floats], Floats],
) -> Scorer | LocalScorer:
    """Let a function `adjust` a `score` by the `count` values that `measure` gives each pixel."""
    if not isinstance(score, LocalScorer):
        return lambda pixels: adjust(score(pixels), measure(pixels))
    return LocalScorer(
        lambda pixels: np.column_stack([score.of_pixels(pixels), measure(pixels)]),
        lambda image: adjust(score.of_image(image[..., :-count]), image[..., -count:]),
        score.margin,
    )


def cosines_with(groups: Sequence[Floats], detector: Detector) -> Scorer:
    """Give a pixel its best cosine with each of some `groups` of spectra, as a `detector` would."""
    learned, background = detector.fit.learned, detector.background
    if isinstance(learned, Blend) and detector.rule == "blend":
        background = learned.views[0].background
    elif isinstance(learned, Ensemble) and detector.rule == "blend":
        background = learned.space.background
    directions = unit_length(background.whiten(np.vstack(groups)))
    starts = np.cumsum([0, *map(len, groups[:-1])])

    def cosines(pixels: Floats) -> Floats:
        each = times(unit_length(background.whiten(pixels)), like(directions, pixels).T)
        return np.clip(np.maximum.reduceat(each, starts, axis=1), 1e-9, 1)

    return cosines


def pixel_scorer(detector: Detector) -> Scorer:
    """Return the scorer of a `detector` that needs no neighbours, so as to build on it."""
    return cast(Scorer, scorer(detector))


def scores_apart(detector: Detector) -> Callable[[Floats, Floats], Floats]:
    """Return a function that scores loose pixels as a `detector`'s map does.

    It takes pixels, and the mean of each one's neighbours, or NaN where that is unknown.
    """
    return loosely(scorer(detector))


def loosely(score: Scorer | LocalScorer) -> Callable[[Floats, Floats], Floats]:
    """Turn any `score` into a function of pixels and of the mean of each one's neighbours."""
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
