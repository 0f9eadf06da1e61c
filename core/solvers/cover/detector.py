"""What is learned of land cover: a kernel classifier, of which each class holds its own part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from ...data.arrays import Floats, Indices, like, squared_lengths
from ...data.background import Background
from ...data.blas import times
from ...data.detector import Detector
from ...data.scorer import Scorer
from ...data.stored import Part, amount, array, expect
from ..kernel import Kernel

SHARPNESS = 6.0  # of the softmax that turns votes into chances
BLUR, MARGIN = 1.0, 2  # pixels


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
    """

    kernel: Kernel
    weights: Floats
    bias: float
    own: Indices
    reach: float
    spectrum: Floats
    is_thing: bool = False

    SHARED = ("cover", ("kernel",))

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
        return _chance_scorer(detectors)

    def resample(self, weights: Floats, background: Background) -> Cover:
        kernel = self.kernel.resample(weights, background)
        return replace(self, kernel=kernel, spectrum=weights @ self.spectrum)

    def to_dict(self, background: Background) -> Part:
        return {"cover": asdict(self)}

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> Cover:
        stored, bands = part["cover"], len(background.mean)
        kernel = Kernel.from_dict(stored["kernel"], bands)
        own = array(stored, "own", None)
        expect(len(own) and np.isin(own, range(len(kernel.landmarks))).all(), "own")
        return cls(
            kernel,
            array(stored, "weights", len(kernel.landmarks)),
            float(array(stored, "bias")),
            own.astype(np.intp),
            amount(stored, "reach"),
            array(stored, "spectrum", bands),
            bool(stored["is_thing"]),
        )


def distances_to(points: Floats, landmarks: Floats) -> Floats:
    squares = times(points, -2 * landmarks.T)
    squares += squared_lengths(points)[:, None] + squared_lengths(landmarks) + 1e-3
    return np.sqrt(np.abs(squares))


def chances_of(votes: Floats) -> Floats:
    """Return each class's chance, and last that of none. The bias is free, so votes sum to 1."""
    from scipy.special import softmax

    return softmax(SHARPNESS * np.column_stack([votes, 1 - votes.sum(axis=1)]), axis=1)


def class_numbers(chances: Floats) -> Floats:
    """Turn an image of chances into the likeliest class's number from 1, or 0 for no class."""
    has_class = chances.max(axis=-1) > 1 - chances.sum(axis=-1)
    return np.where(has_class, chances.argmax(axis=-1) + 1.0, 0.0)


def _chance_scorer(covers: Sequence[Cover]) -> Scorer:
    """Give a pixel the chance of each class, averaged with those of its neighbours.

    A thing's chance is the pixel's own, and land cover has what the things leave.
    """
    from scipy.ndimage import gaussian_filter

    kernel, weights = covers[0].kernel, np.column_stack([one.weights for one in covers])
    biases, reaches = np.array([(one.bias, one.reach) for one in covers]).T
    is_thing = np.array([one.is_thing for one in covers])
    rivals = [np.flatnonzero(kind) for kind in (~is_thing, is_thing) if kind.any()]

    def of_pixels(pixels: Floats) -> Floats:
        points = times(pixels - like(kernel.centre, pixels), like(kernel.projection, pixels))
        distances = distances_to(points, like(kernel.landmarks, pixels))
        votes = times(np.exp(-distances), like(weights, pixels)) + biases
        is_near = np.column_stack([distances[:, one.own].min(axis=1) for one in covers]) <= reaches
        chances = np.empty_like(votes)
        for some in rivals:
            is_reached = is_near[:, some].any(axis=1, keepdims=True)
            chances[:, some] = np.where(is_reached, chances_of(votes[:, some])[:, :-1], 0)
        return chances

    def of_image(image: Floats) -> Floats:
        valid = ~np.isnan(image[..., :1])
        sums, counts = (
            gaussian_filter(part, (BLUR, BLUR, 0), mode="constant", truncate=MARGIN / BLUR)
            for part in (np.nan_to_num(image), valid.astype(image.dtype))
        )
        blurred = sums / np.where(valid, counts, 1)
        if not is_thing.any():
            return blurred
        left = 1 - image[..., is_thing].sum(axis=-1, keepdims=True)
        return np.where(is_thing, image, blurred * left)

    return Scorer(of_pixels, of_image, MARGIN)
