"""A pixel's distances from some landmarks, by which land cover need not be one spectrum."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.arrays import Floats, like, squared_lengths
from ..data.background import Background
from ..data.blas import times
from ..data.stored import Part, array

SOFTNESS = 0.01  # added to each squared distance, so that the terms are smooth at a landmark
FAR = 1000.0  # a squared length from which single precision could round that away
PIXELS_AT_ONCE = 2048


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

    @property
    def size(self) -> int:
        """How many terms it has."""
        return self.projection.shape[1] + len(self.landmarks)

    def terms(self, coordinates: Floats) -> Floats:
        """Return each row of coordinates, followed by its distances from the landmarks."""
        return np.hstack([coordinates, self._distances(_extended(coordinates.T)).T])

    def weighted_distances(self, weights: Floats, coordinates: Floats) -> Floats:
        """Add up the distances from the landmarks by each row of weights, for columns of pixels.

        The distances are never all held at once, and so stay in the processor's cache.
        """
        extended, weights = _extended(coordinates), like(weights, coordinates)
        sums = np.empty((len(weights), coordinates.shape[1]), coordinates.dtype)
        for first in range(0, coordinates.shape[1], PIXELS_AT_ONCE):
            some = slice(first, first + PIXELS_AT_ONCE)
            sums[:, some] = times(weights, self._distances(extended[:, some]))
        return sums

    def _distances(self, extended: Floats) -> Floats:
        squares = times(like(self._to_squares, extended), extended)
        if self._has_far_landmark:
            np.abs(squares, out=squares)
        return np.sqrt(squares, out=squares)

    @cached_property
    def _has_far_landmark(self) -> bool:
        return bool(squared_lengths(self.landmarks).max() > FAR)

    @cached_property
    def _to_squares(self) -> Floats:
        """Takes extended coordinates to their squared distances from the landmarks."""
        ones, squares = np.ones(len(self.landmarks)), squared_lengths(self.landmarks)
        return np.column_stack([-2 * self.landmarks, ones, squares + SOFTNESS])

    def resample(self, weights: Floats, background: Background) -> Kernel:
        """For the bands that it then lacks, it gets the values that the background predicts."""
        cross = weights @ background.covariance @ self.projection
        projection = np.linalg.solve(background.resample(weights).covariance, cross)
        return Kernel(weights @ self.centre, projection, self.landmarks)


def _extended(coordinates: Floats) -> Floats:
    """Put under each column of coordinates its squared length, and a 1."""
    squares = squared_lengths(coordinates.T)
    return np.vstack([coordinates, squares, np.ones_like(squares)])
