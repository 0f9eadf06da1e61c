"""An ensemble's scores, for the price of one whitening and of a few dozen values a neighbour."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from ...data.arrays import (
    Floats,
    best_of_groups,
    like,
    neighbour_means,
    squared_lengths,
    unit_length,
)
from ...data.blas import times
from ...data.scorer import Scorer
from ...data.space import Space
from ...progress import check_cancelled
from ..kernel import Kernel
from .bank import with_variants
from .experts import OWN_SHARE, Expert
from .views import ace_lengths

TILE = 32, 256  # rows and columns that are scored at once, so as to stay in the processor's cache
HALF_HEIGHT = 3.0  # the height that scores 0.5
Blend = Sequence[Expert]  # whose weighted sum is a material's height


def bounded(heights: Floats) -> Floats:
    """Bring `heights`, on which one pixel of the scene in 100 reaches 1, to between -1 and 1."""
    return heights / (HALF_HEIGHT + np.abs(heights))


class Committee:
    """The experts of every material of some classes, which share their work on a pixel.

    A pixel's features are the components and the kernel's coordinates, which its neighbours need
    too, then its reach along each filter, and last its squared length.
    """

    def __init__(self, space: Space, kernel: Kernel, classes: Sequence[Sequence[Blend]]) -> None:
        blends = [blend for materials in classes for blend in materials]
        self._sizes = [len(materials) for materials in classes]
        experts = [one for blend in blends for one in blend]
        self._space, self._kernel, self._experts = space, kernel, experts
        owners = np.repeat(range(len(blends)), [len(blend) for blend in blends])
        self._weights = (owners == np.c_[: len(blends)]) * [one.weight for one in experts]
        views, background = {one.view for one in experts}, space.background
        deviations, axes = (
            part[..., : None if "local" in views else 0] for part in space.components
        )
        projection = kernel.projection[:, : None if "area" in views else 0]
        self._deviations, self._shared = deviations, len(deviations) + projection.shape[1]
        self._offset = (background.mean - kernel.centre) @ projection
        whiteners = {"pixel": background.whitener}
        if "local" in views:
            whiteners["local"] = space.local_whitener
        columns = [axes, np.linalg.solve(background.whitener, projection)]
        self._on_components = []
        for one in experts:
            filters = (
                unit_length(one.directions @ whiteners[one.view])
                if one.view in whiteners
                else np.empty((0, len(axes)))
            )
            self._on_components.append(filters @ axes)
            columns.append(filters.T - axes @ self._on_components[-1].T * (one.view == "local"))
        self._columns = np.hstack(columns)

    def scorer(self) -> Scorer:
        """Give a pixel each class's height, which is that of its likeliest material."""
        return Scorer(self.features, self.in_image, margin=1)

    def features(self, pixels: Floats) -> Floats:
        """Return a row of features for each of the `pixels`."""
        whitened = self._space.background.whiten(pixels)
        features = np.empty((len(pixels), self._columns.shape[1] + 1), whitened.dtype)
        features[:, :-1] = times(whitened, like(self._columns, whitened))
        features[:, -1] = squared_lengths(whitened)
        return features

    def apart(self, pixels: Floats, around: Floats) -> Floats:
        """Return each class's height at some pixels, given the mean of their neighbours."""
        return best_of_groups(
            self._blended(self.features(pixels), self.features(around)).T, self._sizes
        )

    def in_image(self, image: Floats) -> Floats:
        heights = np.empty((*image.shape[:2], len(self._sizes)), image.dtype)
        for top, left in product(*map(range, (0, 0), image.shape, TILE)):
            check_cancelled()
            tile = image[max(top - 1, 0) : top + TILE[0] + 1, max(left - 1, 0) : left + TILE[1] + 1]
            around = neighbour_means(np.ascontiguousarray(tile[..., : self._shared]))
            count, down, right = tile.shape[0] * tile.shape[1], int(top > 0), int(left > 0)
            each = self._blended(tile.reshape(count, -1), around.reshape(count, self._shared))
            best = best_of_groups(each.T, self._sizes)
            best = best.reshape(*tile.shape[:2], -1)[down:, right:]
            heights[top : top + TILE[0], left : left + TILE[1]] = best[: TILE[0], : TILE[1]]
        return heights

    def _blended(self, features: Floats, around: Floats) -> Floats:
        return times(like(self._weights, features), np.array([*self._heights(features, around)]))

    def _heights(self, features: Floats, around: Floats) -> Iterator[Floats]:
        count, first, bands = len(self._deviations), self._shared, len(self._columns)
        own, near = features[:, :first], around[:, :first]
        if first and (is_alone := np.isnan(near[:, :1])).any():
            near = np.where(is_alone, own * (np.arange(first) >= count), near)
        steps = (own[:, :count] - near[:, :count]) / like(self._deviations, own)
        squares = {"pixel": features[:, -1]}
        squares["local"] = (
            features[:, -1] - squared_lengths(own[:, :count]) + squared_lengths(steps)
        )
        if first > count:
            blurred = OWN_SHARE * own[:, count:] + (1 - OWN_SHARE) * near[:, count:]
            terms = self._kernel.terms(blurred + like(self._offset, own))
        for one, on_components in zip(self._experts, self._on_components):
            reaches = features[:, first : (first := first + len(on_components))].T
            if one.view == "area":
                reaches = times(like(one.directions, own), terms.T)
            elif one.view == "local":
                reaches = reaches + times(like(on_components, own), steps.T)
            scores = with_variants(reaches)
            if one.is_cosine:
                scores = scores / ace_lengths(squares[one.view], bands)
            yield (scores - one.centre) / one.scale
