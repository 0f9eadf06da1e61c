"""The classic detectors, and the rule that belongs to each method with a model of its own.

Where a class has several materials, a pixel scores as the one that it is most like.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from typing import cast

import numpy as np

from ...data.arrays import Floats, LocalScorer, Scorer, like, squared_lengths, unit_length
from ...data.background import Background
from ...data.blas import times
from ...data.blend import Blend
from ...data.classifier import Classifier, window_scores
from ...data.cover import Cover
from ...data.ensemble import Ensemble, Expert, Kernel, Space
from ...data.model import Detector
from ...errors import BagsightError
from ..auto import ensemble_scorer
from ..auto.scoring import Panel
from ..cover import cover_scorer
from ..efumi.em import target_abundance
from .blend_v1 import blend_scorer
from .rules import rule


@rule("ace", "adaptive cosine estimator, signed, from -1 to 1")
def _ace(detector: Detector) -> Scorer:
    """Signed, unlike the usual square, under which the target's opposite would score 1 too."""
    background = detector.background
    targets = unit_length(detector.directions @ background.whitener)

    def score(pixels: Floats) -> Floats:
        whitened = background.whiten(pixels)
        lengths = np.sqrt(squared_lengths(whitened))
        return _best_reach(whitened, targets) / np.where(lengths > 0, lengths, 1)

    return score


@rule("smf", "matched filter, in standard deviations of the background")
def _smf(detector: Detector) -> Scorer:
    return _matched_filter(detector.directions, detector.background)


@rule("cem", "constrained energy minimisation: the matched filter about zero")
def _cem(detector: Detector) -> Scorer:
    return _matched_filter(detector.spectra, detector.background.uncentred())


@rule("sam", "spectral angle in radians, negated so that 0 is best", uses_background=False)
def _sam(detector: Detector) -> Scorer:
    """Near 0, an angle has only half the digits of its cosine, so this is in double precision."""
    targets = unit_length(detector.spectra)
    return lambda pixels: (
        -np.arccos(np.clip(_best_reach(unit_length(pixels.astype(float)), targets), -1, 1))
    )


@rule("abundance", "the target's share of the pixel; eFUMI models only", uses_background=False)
def _abundance(detector: Detector) -> Scorer:
    if detector.fit.mixture is None:
        raise BagsightError(
            "Abundance needs the background endmembers of an eFUMI model, and this one has none. "
            "Learn with 'efumi', or choose another detector."
        )
    return partial(target_abundance, target=detector.spectra[0], mixture=detector.fit.mixture)


@rule("blend", "the detectors that the method 'auto' chose, from -1 to 1; its models only")
def _blend(detector: Detector) -> Scorer | LocalScorer:
    if isinstance(detector.fit.learned, Ensemble):
        return ensemble_scorer(detector.fit.learned)
    if not isinstance(detector.fit.learned, Blend):
        raise BagsightError(
            "Only the method 'auto' learns a blend, and this model was learned with another. "
            "Learn with 'auto', or choose another detector."
        )
    return blend_scorer(detector.fit.learned)


@rule(
    "local-ace",
    "ACE on each pixel less its neighbours; for targets of a pixel or two",
    is_local=True,
)
def _local_ace(detector: Detector) -> LocalScorer:
    return _local(detector, is_cosine=True)


@rule("local-smf", "the matched filter on each pixel less its neighbours", is_local=True)
def _local_smf(detector: Detector) -> LocalScorer:
    return _local(detector, is_cosine=False)


@rule("cover", "", uses_background=False)
def _cover(detector: Detector) -> LocalScorer:
    each = cover_scorer([cast(Cover, detector.fit.learned)])
    return replace(each, of_image=lambda image: each.of_image(image)[..., 0])


@rule("emil", "", uses_background=False)
def _emil(detector: Detector) -> Scorer | LocalScorer:
    classifier, side = cast(Classifier, detector.fit.learned), detector.window
    if side == 1:
        return classifier.score_pixels
    return LocalScorer(
        classifier.score_pixels,
        lambda image: window_scores(image[..., 0].astype(float), side, classifier.kappa),
        margin=side // 2,
    )


def _local(detector: Detector, is_cosine: bool) -> LocalScorer:
    space = cast(Space, detector.space)
    mean = space.background.mean
    experts = [[Expert("local", is_cosine, one[None], 0, 1, 1)] for one in detector.directions]
    panel = Panel(space, Kernel(mean, np.empty((len(mean), 0)), np.empty((0, 0))), experts)
    return LocalScorer(panel.features, panel.in_image, margin=1)


def _matched_filter(directions: Floats, background: Background) -> Scorer:
    weights = np.array([background.filter_weights(direction) for direction in directions])
    return lambda pixels: _best_reach(pixels - like(background.mean, pixels), weights)


def _best_reach(rows: Floats, directions: Floats) -> Floats:
    return reduce(np.maximum, (times(rows, like(direction, rows)) for direction in directions))
