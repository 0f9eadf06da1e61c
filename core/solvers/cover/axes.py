"""The few coordinates in which a classifier of land cover measures how alike two pixels are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats
from ...data.bags import Bags
from ...data.blas import times
from ...data.space import Space
from ..auto.views import scene_rows, spread
from .examples import Examples

# Principal components tell the main kinds of ground apart, and the smoothest ones fields of crops.
COMPONENTS, SMOOTH_SHARE = 14, 0.12
BAG_PIXELS = 3000
# Of the widest spread within the classes, which is added to every spread. On seven scenes, 0.01
# put 2.5 more pixels in 100 right than the scene's own axes did, and 0.1 put 1.5.
SHRINKAGE = 0.02


@dataclass(frozen=True, eq=False)
class Axes:
    """Takes pixels to coordinates, in which those of the scene lie about 1 from their mean."""

    centre: Floats
    projection: Floats

    @classmethod
    def of_scene(cls, bags: Bags) -> Axes:
        rows = np.r_[scene_rows(bags), spread(np.arange(len(bags.positive_pixels)), BAG_PIXELS)]
        return cls.of_space(Space.estimate(bags.pixels[rows], bags.around(rows)))

    @classmethod
    def of_space(cls, space: Space) -> Axes:
        covariance, (steps, axes) = space.background.covariance, space.components
        deviations = np.sqrt(covariance.diagonal())
        principal = np.linalg.eigh(covariance / np.outer(deviations, deviations))[1][:, ::-1]
        both = principal / deviations[:, None], space.background.whitener @ axes / steps
        parts = []
        for part, share in zip(both, (1 - SMOOTH_SHARE, SMOOTH_SHARE)):
            first = part[:, :COMPONENTS]
            parts.append(first * np.sqrt(share / np.trace(first.T @ covariance @ first)))
        # This keeps every distance, with no more coordinates than there are bands.
        return cls(space.background.mean, np.linalg.qr(np.hstack(parts).T, mode="r").T)

    def place(self, pixels: Floats) -> Floats:
        return times(pixels - self.centre, self.projection)


def within_class_whitener(classes: list[Examples], scene: Floats, size: int) -> Floats:
    """Return what shrinks the directions in which a class varies, and keeps the scene's spread.

    Fields of one crop differ in soil and light far more than two crops do, and a few fields
    cannot teach a kernel that. Only the first `size` coordinates are changed.
    """
    within = [np.cov(one.points[:, :size].T, aweights=one.weights, bias=True) for one in classes]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.mean(within, axis=0)))
    whitener = axes / np.sqrt(variances + SHRINKAGE * variances.max() + 1e-9)
    matrix = np.eye(scene.shape[1])
    before, after = scene[:, :size], times(scene[:, :size], whitener)
    matrix[:size, :size] = whitener * np.sqrt(before.var(axis=0).sum() / after.var(axis=0).sum())
    return matrix
