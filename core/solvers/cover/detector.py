"""What is learned of land cover: a kernel classifier, of which each class holds its own part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from ...data.arrays import Floats, Indices, like
from ...data.background import Background
from ...data.blas import times
from ...data.detector import Detector
from ...data.scorer import Scorer
from ...data.stored import Part, amount, array, expect
from ..kernel import Kernel
from .change import Change
from .expectation import Calibration, Expectation
from .ridge import SOFTNESS

SHARPNESS = 6.0  # of the softmax that turns votes into chances
BLUR, MARGIN = 1.0, 2  # pixels
PIXELS_AT_ONCE = 2048  # whose distances from the landmarks stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Cover(Detector):
    """One class of land cover.

    Args:
        kernel: Takes a pixel to its distances from some landmarks. All the classes share it.
        weights, bias: The class's vote is the bias, plus each weight times exp(−distance).
        own: Which of the landmarks are of this class.
        reach: How far from the nearest of those a pixel of the class may lie.
        spectrum: The mean of the pixels that were taken to be of the class.
        is_thing: Whether it is a small thing that lies on the land cover. Things are told from one
            another and from all ground by votes of their own, and are not blurred.
        change, has_changed: What tells changed ground, if that counts, and whether the class is
            such ground. Then its only rivals are the classes that did as it did.
        expected: How right it should be, if that was measured.
        calibration: Turns its chances into certainties. All the classes share it.
    """

    kernel: Kernel
    weights: Floats
    bias: float
    own: Indices
    reach: float
    spectrum: Floats
    is_thing: bool = False
    change: Change | None = None
    has_changed: bool = False
    expected: Expectation | None = None
    calibration: Calibration = field(default_factory=Calibration)

    KIND, TOOL = "one of classes", "'Apply a class model' (bagsight:classmap)"
    SHARED = ("cover", ("kernel", "change", "calibration"))

    @property
    def spectra(self) -> Floats:
        return self.spectrum[None]

    @property
    def is_cover(self) -> bool:
        return True

    def scorer(self, background: Background) -> Scorer:
        return self.joint_scorer([self], background)

    @classmethod
    def joint_scorer(cls, detectors: Sequence[Cover], background: Background) -> Scorer:
        return chance_scorer(detectors).then(lambda image: image[..., :-1])

    def resample(self, weights: Floats, background: Background) -> Cover:
        kernel = self.kernel.resample(weights, background)
        change = self.change and self.change.resample(weights, background)
        return replace(self, kernel=kernel, spectrum=weights @ self.spectrum, change=change)

    def to_dict(self, background: Background) -> Part:
        return {"cover": asdict(self)}

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> Cover:
        stored, bands = part["cover"], len(background.mean)
        kernel = Kernel.from_dict(stored["kernel"], bands)
        own = array(stored, "own", None)
        expect(len(own) and np.isin(own, range(len(kernel.landmarks))).all(), "own")
        change, expected = stored.get("change"), stored.get("expected")
        return cls(
            kernel,
            array(stored, "weights", len(kernel.landmarks)),
            float(array(stored, "bias")),
            own.astype(np.intp),
            amount(stored, "reach"),
            array(stored, "spectrum", bands),
            bool(stored["is_thing"]),
            change and Change.from_dict(change, bands),
            bool(change and stored["has_changed"]),
            expected and Expectation.from_dict(expected),
            Calibration.from_dict(stored["calibration"]) if expected else Calibration(),
        )


def chances_of(votes: Floats) -> Floats:
    """Return each class's chance, and last that of none. The bias is free, so votes sum to 1."""
    from scipy.special import softmax

    by_class = np.vstack([votes.T, 1 - votes.sum(axis=1)])  # rows this long are the quickest
    return softmax(SHARPNESS * by_class, axis=0).T


def class_numbers(chances: Floats) -> Floats:
    """Turn chances into the likeliest class's number from 1, or 0 for no class."""
    best = 1 - chances.sum(axis=-1)
    numbers = np.zeros_like(best)
    for number, own in enumerate(np.moveaxis(chances, -1, 0), 1):  # `argmax` would copy them all
        numbers[own > best] = number
        np.maximum(best, own, out=best)
    return numbers


def number_scorer(covers: Sequence[Cover], with_certainty: bool) -> Scorer:
    """Give a pixel its class's number, and if asked, how likely that is to be right."""

    def decide(image: Floats) -> Floats:
        numbers = class_numbers(image[..., :-1])
        if not with_certainty:
            return numbers
        certainty = covers[0].calibration.certainty(image[..., :-1], image[..., -1])
        return np.dstack([numbers, certainty])

    return chance_scorer(covers).then(decide)


def mean_certainty(covers: Sequence[Cover], pixels: Floats) -> float:
    """Return how sure the classifier is of some pixels, each taken by itself."""
    features = chance_scorer(covers).alone(pixels)
    return float(covers[0].calibration.certainty(features[:, :-1], features[:, -1]).mean())


def chance_scorer(covers: Sequence[Cover]) -> Scorer:
    """Give a pixel the chance of each class, and last its remoteness, averaged over its neighbours.

    Its remoteness is its distance from the nearest class, as a share of that class's reach. A
    thing's chance is the pixel's own, and land cover has what the things leave.
    """
    kinds = [(one.is_thing, one.has_changed) for one in covers]
    rivals = {kind: [at for at, own in enumerate(kinds) if own == kind] for kind in set(kinds)}
    things, change = np.flatnonzero([one.is_thing for one in covers]), covers[0].change

    def of_pixels(pixels: Floats) -> Floats:
        votes, remoteness = _votes(covers, pixels)
        features = np.empty((len(covers) + 1, len(pixels)), votes.dtype)
        changed = change.chances(pixels) if change else None
        for (is_thing, has_changed), some in rivals.items():
            is_reached = remoteness[some].min(axis=0) <= 1
            features[some] = np.where(is_reached, chances_of(votes[some].T).T[:-1], 0)
            if changed is not None and not is_thing:
                features[some] *= changed if has_changed else 1 - changed
        features[-1] = np.minimum(remoteness.min(axis=0), 1)
        return features.T

    def of_image(image: Floats) -> Floats:
        valid = ~np.isnan(image[..., 0])
        counts = np.where(valid, _blur(valid.astype(image.dtype)), 1)
        blurred = np.empty_like(image)
        for at in range(image.shape[-1]):
            blurred[..., at] = _blur(np.where(valid, image[..., at], 0)) / counts
        if len(things):
            blurred[..., :-1] *= 1 - image[..., things].sum(axis=-1, keepdims=True)
            blurred[..., things] = image[..., things]
        return blurred

    return Scorer(of_pixels, of_image, MARGIN)


def _votes(covers: Sequence[Cover], pixels: Floats) -> tuple[Floats, Floats]:
    """Return each class's vote and each pixel's remoteness from it, as (classes, pixels)."""
    kernel = covers[0].kernel
    points = times(like(kernel.projection, pixels).T, (pixels - like(kernel.centre, pixels)).T)
    # One product of these two gives all the squared distances.
    points = np.vstack([points, np.square(points).sum(axis=0), np.ones_like(points[0])])
    squares = np.square(kernel.landmarks).sum(axis=1) + SOFTNESS
    marks = like(np.column_stack([-2 * kernel.landmarks, np.ones(len(squares)), squares]), pixels)
    weights = like(np.array([one.weights for one in covers]), pixels)
    votes, nearest = np.empty((2, len(covers), len(pixels)), points.dtype)
    for first in range(0, len(pixels), PIXELS_AT_ONCE):
        some = slice(first, first + PIXELS_AT_ONCE)
        values = times(marks, points[:, some])
        np.sqrt(np.abs(values, out=values), out=values)
        for at, one in enumerate(covers):
            values[one.own].min(axis=0, out=nearest[at, some])
        votes[:, some] = times(weights, np.exp(np.negative(values, out=values), out=values))
    biases, reaches = like(np.array([(one.bias, one.reach) for one in covers]), pixels).T
    return votes + biases[:, None], nearest / reaches[:, None]


def _blur(image: Floats) -> Floats:
    """A Gaussian, with 0 beyond the edge. In slices it is three times as fast as SciPy's."""
    weights = np.exp(-0.5 * (np.arange(1, MARGIN + 1) / BLUR) ** 2).tolist()
    for _ in ("down", "across"):
        sums = image.copy("K")
        for step, weight in enumerate(weights, 1):
            part = image * weight
            sums[step:] += part[:-step]
            sums[:-step] += part[step:]
        image = sums.T
    return image
