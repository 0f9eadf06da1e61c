"""The table of detectors. Each scores a pixel by itself, and higher is more like the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Floats, Scorer, like, squared_lengths, unit_length
from ..data.background import Background, Moments
from ..data.blend import Blend, View
from ..data.model import Model
from ..errors import BagsightError
from ..progress import Progress
from .auto import blend_scorer
from .efumi import target_abundance


def _new_background(model: Model, sums: Sequence[Moments]) -> tuple[Model, Background]:
    return model, sums[0].background()


@dataclass(frozen=True)
class Detector:
    """`prepare` does once what every block of pixels would otherwise repeat.

    `adapt` gives it its arguments for another scene, from sums over that scene's pixels: one for
    each of its `views`, which say whether the pixels are first scaled to length 1.
    """

    prepare: Callable[[Model, Background], Scorer]
    uses_background: bool
    summary: str
    adapt: Callable[[Model, Sequence[Moments]], tuple[Model, Background]] = _new_background
    views: Callable[[Model], list[bool]] = lambda model: [False]


def ace(model: Model, background: Background) -> Scorer:
    """Signed, unlike the usual square, under which the target's opposite would score 1 too."""
    target = unit_length(model.fit.signature.direction(background) @ background.whitener)

    def score(pixels: Floats, _: Progress) -> Floats:
        whitened = background.whiten(pixels)
        lengths = np.sqrt(squared_lengths(whitened))
        return whitened @ like(target, pixels) / np.where(lengths > 0, lengths, 1)

    return score


def smf(model: Model, background: Background) -> Scorer:
    return _matched_filter(model.fit.signature.direction(background), background)


def cem(model: Model, background: Background) -> Scorer:
    return _matched_filter(model.spectrum, background.uncentred())


def _matched_filter(direction: Floats, background: Background) -> Scorer:
    weights = background.filter_weights(direction)
    return lambda pixels, _: (pixels - like(background.mean, pixels)) @ like(weights, pixels)


def sam(model: Model, background: Background) -> Scorer:
    """The angle, negated. Its cosine would lose small angles in a float32 map."""
    target = unit_length(model.spectrum)
    return lambda pixels, _: -_angles(pixels.astype(float, copy=False), target, -1)


def _angles(rows: Floats, directions: Floats, lowest_cosine: float) -> Floats:
    """Near 0, an angle has only half the digits of its cosine, so give double precision."""
    return np.arccos(np.clip(unit_length(rows) @ directions.T, lowest_cosine, 1))


def abundance(model: Model, background: Background) -> Scorer:
    mixture = model.fit.mixture
    if mixture is None:
        raise BagsightError(
            f"Abundance needs the background endmembers of an eFUMI model, and this one was "
            f"learned with '{model.method}'. Learn with 'efumi', or choose another detector."
        )
    return lambda pixels, progress: target_abundance(pixels, model.spectrum, mixture, progress)


def blend(model: Model, background: Background) -> Scorer:
    return blend_scorer(_blend_of(model))


def _views(model: Model) -> list[bool]:
    return [view.unit_norm for view in _blend_of(model).views]


def _new_views(model: Model, sums: Sequence[Moments]) -> tuple[Model, Background]:
    views = tuple(map(View.over, _views(model), sums))
    fit = replace(model.fit, blend=replace(_blend_of(model), views=views))
    return replace(model, fit=fit), model.background


def _blend_of(model: Model) -> Blend:
    if model.fit.blend is None:
        raise BagsightError(
            f"Only the method 'auto' learns a blend, and this model was learned with "
            f"'{model.method}'. Learn with 'auto', or choose another detector."
        )
    return model.fit.blend


DETECTORS = {
    "ace": Detector(ace, True, "adaptive cosine estimator, signed, from -1 to 1"),
    "smf": Detector(smf, True, "matched filter, in standard deviations of the background"),
    "cem": Detector(cem, True, "constrained energy minimisation: the matched filter about zero"),
    "sam": Detector(sam, False, "spectral angle in radians, negated so that 0 is best"),
    "abundance": Detector(abundance, False, "the target's share of the pixel; eFUMI models only"),
    "blend": Detector(
        blend, True, "ACE to each of several signatures; auto models only", _new_views, _views
    ),
}


def scorer(name: str, model: Model, background: Background) -> Scorer:
    """Return a detector's scorer, which also heeds the model's rejected detections."""
    score = DETECTORS[name].prepare(model, background)
    if model.rejected is None:
        return score
    if model.fit.blend and name == "blend":
        background = model.fit.blend.views[0].background
    return _shunning(score, np.array([*model.targets.values()]), model.rejected, background)


def _shunning(score: Scorer, targets: Floats, rejected: Floats, background: Background) -> Scorer:
    """Shrink the positive scores of pixels that point more nearly at a false alarm than a target.

    The others keep theirs. Adding the false alarms to the covariance would weaken every target.
    """
    directions = unit_length(background.whiten(np.vstack([targets, rejected])))

    def shunned(pixels: Floats, progress: Progress) -> Floats:
        scores = score(pixels, progress)
        rows = np.flatnonzero(scores > 0)
        angles = _angles(background.whiten(pixels[rows].astype(float)), directions, 0) + 1e-9
        scores[rows] *= angles.min(axis=1) / angles[:, : len(targets)].min(axis=1)
        return scores

    return shunned
