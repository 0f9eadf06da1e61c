"""An ensemble's scores, for the price of one whitening and of a few dozen values a neighbour.

This is most of the time that a default map takes. So arrays here have a row for each feature and
a column for each pixel, which with few bands is several times as fast as the other way round.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, best_of_groups, like, squared_lengths, unit_length
from ...data.blas import times
from ...data.scorer import Scorer
from ...data.space import Space
from ...progress import check_cancelled
from ..kernel import Kernel
from .experts import OWN_SHARE, Expert
from .views import ace_lengths

TILE_VALUES = 2**18  # that are scored at once, so as to stay in the processor's cache
LEAST_TILE, TILE_WIDTH = 2**13, 512  # pixels
HALF_HEIGHT = 3.0  # the height that scores 0.5
Blend = Sequence[Expert]  # whose weighted sum is a material's height


def bounded(heights: Floats) -> Floats:
    """Bring heights, on which one pixel of the scene in 100 reaches 1, to between -1 and 1."""
    return heights / (HALF_HEIGHT + np.abs(heights))


def unbounded(scores: Floats) -> Floats:
    """Undo `bounded`."""
    return HALF_HEIGHT * scores / np.maximum(1 - np.abs(scores), 1e-6)


@dataclass(frozen=True)
class _Term:
    """A part of a material's height: the best of some filters, over the length in a view or 1."""

    material: int
    rows: slice
    divisor: str | None


class Committee:
    """The experts of every material of some classes, which share their work on a pixel.

    Experts that differ only in their filter are added up beforehand. A pixel's features begin with
    those that its neighbours need too, which are its smoothest components. With few bands these
    are the whole pixel. With many, the kernel's coordinates follow, then the pixel's reach along
    each filter, and last the squared length that the components leave out.
    """

    def __init__(self, space: Space, kernel: Kernel, classes: Sequence[Sequence[Blend]]) -> None:
        blends = [blend for materials in classes for blend in materials]
        views = {expert.view for blend in blends for expert in blend}
        self._background, self._kernel = space.background, kernel
        self._sizes = [len(materials) for materials in classes]
        self._floors = np.array(
            [[sum(one.weight * one.centre / one.scale for one in blend)] for blend in blends]
        )
        self._has_area = "area" in views

        deviations, axes = space.components
        self._is_whole = len(deviations) == len(axes)
        if not self._is_whole and "local" not in views:
            deviations, axes = deviations[:0], axes[:, :0]
        self._gains = 1 / deviations[:, None]  # take a step from the neighbours to the local view
        self._terms, on_pixel, on_steps = _filters(blends, space, axes)
        self._on_steps = on_steps @ axes

        to_kernel = np.linalg.solve(space.background.whitener, kernel.projection).T
        self._offset = ((space.background.mean - kernel.centre) @ kernel.projection)[:, None]
        if self._is_whole:
            self._shared = len(axes)
            self._to_features = (space.background.whitener @ axes).T
            self._to_kernel, self._to_reaches = to_kernel @ axes, on_pixel @ axes
        else:
            shared = np.vstack([axes.T, to_kernel]) if self._has_area else axes.T
            self._shared = len(shared)
            self._to_features = np.vstack([shared, on_pixel])
            own_row = np.eye(len(self._to_features) + 1)
            self._to_kernel = own_row[len(deviations) : self._shared, : self._shared]
            self._to_reaches = own_row[self._shared : -1]

        if self._has_area:
            weights = _area_weights(blends, kernel)
            on_coordinates, self._on_distances = np.split(weights, [len(to_kernel)], axis=1)
            self._on_blur = on_coordinates @ self._to_kernel
            self._floors -= on_coordinates @ self._offset

    def scorer(self) -> Scorer:
        """Give a pixel each class's height, which is that of its likeliest material."""
        return Scorer(self._features, self._in_image, margin=1)

    def apart(self, pixels: Floats, around: Floats) -> Floats:
        """Return each class's height at some pixels, given the mean of their neighbours."""
        own, near = self._features(pixels).T, self._features(around).T[: self._shared]
        is_alone = np.isnan(around[:, 0])
        return self._heights(own, own[: self._shared] - np.nan_to_num(near), is_alone)

    def _features(self, pixels: Floats) -> Floats:
        to_features = like(self._to_features, pixels)
        if self._is_whole:
            return times(to_features, (pixels - like(self._background.mean, pixels)).T).T
        whitened = self._background.whiten(pixels)
        features = np.empty((len(to_features) + 1, len(pixels)), whitened.dtype)
        features[:-1] = times(to_features, whitened.T)
        features[-1] = squared_lengths(whitened) - squared_lengths(features[: len(self._gains)].T)
        return features.T

    def _in_image(self, image: Floats) -> Floats:
        rows, columns, count = image.shape
        pixels = max(TILE_VALUES // count, LEAST_TILE)
        width = min(columns, max(TILE_WIDTH, pixels // rows))
        height = max(pixels // width, 1)
        planes = np.moveaxis(image, -1, 0)
        heights = np.empty((rows, columns, len(self._sizes)), image.dtype)
        for top in range(0, rows, height):
            for left in range(0, columns, width):
                check_cancelled()
                part = heights[top : top + height, left : left + width]
                part[:] = self._in_tile(_framed(planes, top, left, *part.shape[:2]))
        return heights

    def _in_tile(self, tile: Floats) -> Floats:
        """Score all but the frame of a tile.

        Its rows are laid end to end, so that every neighbour is at a fixed distance in memory.
        """
        count, height, width = tile.shape
        flat = tile.reshape(count, -1)
        is_valid = ~np.isnan(flat[0])
        flat[:, np.flatnonzero(~is_valid)] = 0
        counts = _neighbour_sums(is_valid.astype(flat.dtype), width)
        means = _neighbour_sums(flat[: self._shared], width)
        means *= 1 / np.maximum(counts, 1)
        own = flat[:, width + 1 : -width - 1]
        steps = np.subtract(own[: self._shared], means, out=means)
        is_alone = (counts == 0) & is_valid[width + 1 : -width - 1]

        heights = np.empty(((height - 2) * width, len(self._sizes)), flat.dtype)
        heights[:-2] = self._heights(own, steps, is_alone)
        return heights.reshape(height - 2, width, -1)[:, :-2]

    def _heights(self, own: Floats, steps: Floats, is_alone: np.ndarray) -> Floats:
        """Return (pixels, classes), from features and from each one's step from its neighbours.

        A pixel that is alone steps from the scene's mean, and is its own blur.
        """
        heights = np.repeat(-like(self._floors, own), own.shape[1], axis=1)
        if self._has_area:
            heights += self._area_heights(own[: self._shared], steps, is_alone)

        count = len(self._gains)
        local = steps[:count]
        local *= like(self._gains, own)
        reaches = times(like(self._to_reaches, own), own)
        reaches += times(like(self._on_steps, own), local)
        lengths = {}
        for view, components in (("pixel", own[:count]), ("local", local)):
            if any(term.divisor == view for term in self._terms):
                squares = squared_lengths(components.T)
                if not self._is_whole:
                    squares += own[-1]
                lengths[view] = ace_lengths(squares, len(self._background.mean))
        for term in self._terms:
            reach = reaches[term.rows].max(axis=0)
            if term.divisor:
                reach /= lengths[term.divisor]
            heights[term.material] += reach
        return best_of_groups(heights.T, self._sizes)

    def _area_heights(self, own: Floats, steps: Floats, is_alone: np.ndarray) -> Floats:
        """Most models weigh only the blurred coordinates, and need no distances."""
        pull = np.where(is_alone, 0, OWN_SHARE - 1).astype(own.dtype)
        on_blur = like(self._on_blur, own)
        heights = times(on_blur, own) + pull * times(on_blur, steps)
        if self._on_distances.any():
            blurred = steps * pull
            blurred += own
            coordinates = times(like(self._to_kernel, own), blurred)
            coordinates += like(self._offset, own)
            heights += self._kernel.weighted_distances(self._on_distances, coordinates)
        return heights


def _filters(
    blends: Sequence[Blend], space: Space, axes: Floats
) -> tuple[list[_Term], Floats, Floats]:
    """Return the terms, and their filters on a whitened pixel and on its steps, as rows.

    The local view is the pixel with its smoothest components replaced by their steps.
    """
    terms: list[_Term] = []
    rows = [np.empty((0, 2, len(axes)))]

    def add(material: int, divisor: str | None, filters: Floats) -> None:
        first = sum(map(len, rows))
        terms.append(_Term(material, slice(first, first + len(filters)), divisor))
        rows.append(filters)

    for material, blend in enumerate(blends):
        sums: dict[str | None, Floats] = {}
        for expert in blend:
            if expert.view == "area":
                continue
            filters = np.zeros((len(expert.directions), 2, len(axes)))
            if expert.view == "pixel":
                filters[:, 0] = unit_length(expert.directions @ space.background.whitener)
            else:
                filters[:, 1] = unit_length(expert.directions @ space.local_whitener)
                filters[:, 0] = filters[:, 1] - filters[:, 1] @ axes @ axes.T
            filters *= expert.weight / expert.scale
            divisor = expert.view if expert.is_cosine else None
            if len(filters) > 1:  # the main filter and the best variant count half each
                filters /= 2
                add(material, divisor, filters[1:])
            sums[divisor] = sums.get(divisor, 0) + filters[:1]
        for divisor, total in sums.items():
            add(material, divisor, total)
    stacked = np.concatenate(rows)
    return terms, stacked[:, 0], stacked[:, 1]


def _area_weights(blends: Sequence[Blend], kernel: Kernel) -> Floats:
    """Return each material's weights on the kernel's terms."""
    weights = np.zeros((len(blends), kernel.size))
    for total, blend in zip(weights, blends):
        for expert in blend:
            if expert.view == "area":
                total += expert.directions[0] * expert.weight / expert.scale
    return weights


def _framed(planes: Floats, top: int, left: int, height: int, width: int) -> Floats:
    """Copy a tile with a frame of one pixel. What lies beyond the image is nodata."""
    tile = np.empty((len(planes), height + 2, width + 2), planes.dtype)
    tile[0] = np.nan
    part = planes[:, max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    down, across = int(top == 0), int(left == 0)
    tile[:, down : down + part.shape[1], across : across + part.shape[2]] = part
    return tile


def _neighbour_sums(flat: Floats, width: int) -> Floats:
    """Add up the eight neighbours of each pixel that has them, in rows laid end to end."""
    beside = flat[..., :-2] + flat[..., 2:]
    threes = beside + flat[..., 1:-1]
    sums = threes[..., : -2 * width] + threes[..., 2 * width :]
    sums += beside[..., width:-width]
    return sums
