"""What turns pixels into scores, for a map and for bags alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats, RowFunction


def _unchanged(image: Floats) -> Floats:
    return image


@dataclass(frozen=True)
class Scorer:
    """Scores pixels in two stages: each by itself, and then among its neighbours.

    Several threads call it at once, perhaps with pixels in single precision.

    Args:
        of_pixels: From (pixels, bands) to one feature, or a row of them, for each pixel.
        of_image: From an image of those, (rows, columns, features), to an image of scores, or of
            rows of them. Nodata is NaN, and what lies beyond the edge must be treated alike.
            By default the features are the scores.
        margin: How far from a pixel `of_image` looks, in pixels.
    """

    of_pixels: RowFunction
    of_image: Callable[[Floats], Floats] = _unchanged
    margin: int = 0

    def features(self, pixels: Floats) -> Floats:
        """Return the first stage's result as (pixels, features)."""
        features = self.of_pixels(pixels)
        return features[:, None] if features.ndim == 1 else features

    def image(self, features: Floats) -> Floats:
        """Return the second stage's result as (rows, columns, scores). Nodata stays NaN."""
        is_missing = np.isnan(features[..., :1])
        scores = np.atleast_3d(self.of_image(features))
        return np.where(is_missing, np.nan, scores) if is_missing.any() else scores

    def at_centres(self, squares: Floats) -> Floats:
        """Score the middle pixel of each square of features, of shape (count, side, side, ...)."""
        count, side = squares.shape[:2]
        in_a_row = squares.swapaxes(0, 1).reshape(side, count * side, -1)
        return self.image(in_a_row)[side // 2, side // 2 :: side]

    def alone(self, pixels: Floats) -> Floats:
        """Score pixels that have no neighbours, as (pixels, scores)."""
        features = self.features(pixels)
        if not self.margin:
            return self.image(features[None])[0]
        stride = self.margin + 1
        spaced = np.full((1, len(pixels) * stride, features.shape[1]), np.nan, features.dtype)
        spaced[0, ::stride] = features
        return self.image(spaced)[0, ::stride]

    def then(self, function: Callable[[Floats], Floats]) -> "Scorer":
        """Return a scorer that passes this one's image of scores through a function."""
        return replace(self, of_image=lambda image: function(np.atleast_3d(self.of_image(image))))


def side_by_side(scorers: Sequence[Scorer], bands: int) -> Scorer:
    """Return a scorer that gives the scores of several, one after another."""
    if len(scorers) == 1:
        return scorers[0]
    ends = np.cumsum([one.features(np.ones((1, bands))).size for one in scorers])

    def of_pixels(pixels: Floats) -> Floats:
        return np.hstack([one.features(pixels) for one in scorers])

    def of_image(image: Floats) -> Floats:
        parts = np.split(image, ends[:-1], axis=-1)
        return np.dstack([one.of_image(part) for one, part in zip(scorers, parts)])

    return Scorer(of_pixels, of_image, max(one.margin for one in scorers))
