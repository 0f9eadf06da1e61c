"""A pixel's distances from some landmarks, by which land cover need not be one spectrum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, like, squared_lengths
from ..data.background import Background
from ..data.blas import times
from ..data.stored import Part, array


@dataclass(frozen=True, eq=False)
class Kernel:
    """A few coordinates for a pixel, and landmarks among them.

    Args:
        centre, projection: Take a blurred pixel to a few coordinates.
        landmarks: Pixels in those coordinates, of the bags and of the scene.
    """

    centre: Floats
    projection: Floats
    landmarks: Floats

    @classmethod
    def none(cls, centre: Floats) -> Kernel:
        """Return a kernel for an ensemble in which no expert uses one."""
        return cls(centre, np.zeros((len(centre), 1)), np.zeros((1, 1)))

    @classmethod
    def from_dict(cls, part: Part, bands: int) -> Kernel:
        projection = array(part, "projection", bands, None)
        landmarks = array(part, "landmarks", None, projection.shape[1])
        return cls(array(part, "centre", bands), projection, landmarks)

    def terms(self, coordinates: Floats) -> Floats:
        """Return the `coordinates`, followed by their distances from the landmarks."""
        landmarks = like(self.landmarks, coordinates)
        squares = times(coordinates, -2 * landmarks.T)
        squares += squared_lengths(coordinates)[:, None] + squared_lengths(landmarks) + 0.01
        return np.hstack([coordinates, np.sqrt(np.abs(squares))])

    def resample(self, weights: Floats, background: Background) -> Kernel:
        """Return it on other bands, each a row of `weights`.

        For the bands that it then lacks, it gets the values that its `background` predicts.
        """
        cross = weights @ background.covariance @ self.projection
        projection = np.linalg.solve(background.resample(weights).covariance, cross)
        return Kernel(weights @ self.centre, projection, self.landmarks)
