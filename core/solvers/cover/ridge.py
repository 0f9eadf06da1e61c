"""Kernel ridge regression on the indicators of classes, through a few landmarks."""

import numpy as np

from ...data.arrays import Floats, Indices, squared_gaps
from ...data.blas import times

RIDGE = 4e-3
SOFTNESS = 1e-3  # added to each squared distance, so that rounding cannot matter at a landmark


def distances_to(points: Floats, landmarks: Floats) -> Floats:
    return np.sqrt(squared_gaps(points, landmarks) + SOFTNESS)


def kernel_width(landmarks: Floats) -> float:
    return float(np.median(distances_to(landmarks, landmarks)))


def terms_of(points: Floats, landmarks: Floats, width: float) -> tuple[Floats, Floats]:
    """Return Nyström's features and a 1 for each point, and their mixing."""
    among = distances_to(landmarks, landmarks)
    values, vectors = np.linalg.eigh(np.exp(-among / width))
    mixing = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    features = times(np.exp(-distances_to(points, landmarks) / width), mixing)
    return np.column_stack([features, np.ones(len(points))]), mixing


def normal_equations(terms: Floats, shares: Floats, classes: Indices, count: int) -> Floats:
    """Return both sides of the normal equations, side by side."""
    return times(terms.T * shares, np.hstack([terms, classes[:, None] == np.arange(count)]))


def solve(sums: Floats, count: int) -> Floats:
    ridge = np.diag(np.r_[np.full(len(sums) - 1, RIDGE), 0])
    return np.linalg.solve(sums[:, :-count] + ridge, sums[:, -count:])
