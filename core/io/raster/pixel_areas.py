"""The area on the ground of each pixel of a grid, from a lattice of pixels that are measured."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices

# Over this distance on the map, the Earth's curve and a projection's scale are linear to 0.01%.
SPACING_METRES = 100_000
MOST_NODES = 512  # along a side, which only a grid larger than the Earth would pass
# A projection that keeps areas this well all over a grid is taken at its word, so that a pixel of
# 10 m in the middle of a UTM zone has 100 square metres.
TRUE_ENOUGH = 0.001


@dataclass(frozen=True, eq=False)
class PixelAreas:
    """The areas, in square metres, of the pixels where some rows and columns of a grid cross."""

    rows: Floats
    columns: Floats
    areas: Floats

    @classmethod
    def uniform(cls, area: float) -> PixelAreas:
        """Give every pixel the same `area`."""
        return cls(np.zeros(1), np.zeros(1), np.full((1, 1), area))

    @classmethod
    def measure(
        cls, shape: tuple[int, int], sides: Floats, in_space: Callable[[Floats], Floats]
    ) -> PixelAreas:
        """Measure a lattice of a grid's pixels.

        Args:
            shape: The grid's rows and columns.
            sides: A pixel's height and width on the map, in metres.
            in_space: Takes points on the grid to geocentric coordinates.
        """
        rows, columns = (_nodes(count, side) for count, side in zip(shape, sides))
        down, across = (_cuts(nodes, side) for nodes, side in zip((rows, columns), sides))
        corners = in_space(np.dstack(np.meshgrid(across.ravel(), down.ravel())))
        corners = corners.reshape(*down.shape, *across.shape, 3)
        falling = corners[:, 1:, :, 1:] - corners[:, :-1, :, :-1]
        rising = corners[:, 1:, :, :-1] - corners[:, :-1, :, 1:]
        areas = np.linalg.norm(np.cross(falling, rising), axis=-1).sum(axis=(1, 3)) / 2
        return cls(rows, columns, _without_gaps(areas, float(sides.prod())))

    def are_all(self, area: float) -> bool:
        """Return whether every pixel has this `area`, near enough."""
        return bool((np.abs(self.areas - area) < TRUE_ENOUGH * area).all())

    def of(self, window: Window) -> Floats:
        """Return the area of each pixel of a `window`, in an array that must not be changed."""
        if self.areas.size == 1:
            return np.broadcast_to(self.areas, (window.height, window.width))
        rows, columns = (np.arange(*span) for span in window.toranges())
        by_row = _interpolate(self.areas.T, self.rows, rows).T
        return _interpolate(by_row, self.columns, columns)

    def at(self, rows: Indices, columns: Indices) -> Floats:
        """Return the areas of some scattered pixels."""
        from scipy.ndimage import map_coordinates

        down = np.interp(rows, self.rows, np.arange(len(self.rows)))
        across = np.interp(columns, self.columns, np.arange(len(self.columns)))
        return np.asarray(map_coordinates(self.areas, [down, across], order=1, mode="nearest"))

    def total(self, window: Window, flags: Flags) -> float:
        """Return the area of the flagged pixels of a window."""
        if not flags.any():
            return 0.0
        if not flags.all():
            return float(self.of(window).sum(where=flags))
        # Interpolation is linear, so the rows can be added up before it, which is far less work.
        rows, columns = (np.arange(*span) for span in window.toranges())
        by_node = _interpolate(self.areas.T, self.rows, rows).sum(axis=1)
        return float(_interpolate(by_node[None], self.columns, columns).sum())


def _nodes(count: int, side: float) -> Floats:
    """Return the rows or the columns to measure. They include the first and the last."""
    wanted = math.ceil(count * side / SPACING_METRES) + 1
    return np.linspace(0, count - 1, min(wanted, count, MOST_NODES))


def _cuts(nodes: Floats, side: float) -> Floats:
    """Return for each node the edges of its pixel, cut up if it is too large to be flat."""
    pieces = min(math.ceil(side / SPACING_METRES), MOST_NODES // len(nodes))
    return nodes[:, None] + np.linspace(0, 1, pieces + 1)


def _without_gaps(areas: Floats, nominal: float) -> Floats:
    """A node beyond the edge of a map of the world takes the area of the nearest one on it."""
    from scipy.ndimage import distance_transform_edt

    is_lost = np.isnan(areas)
    if is_lost.all():
        return np.full(areas.shape, nominal)
    nearest = distance_transform_edt(is_lost, return_distances=False, return_indices=True)
    return areas[tuple(nearest)]


def _interpolate(values: Floats, nodes: Floats, wanted: Floats) -> Floats:
    """Interpolate each row of values linearly, from the nodes to the wanted places."""
    places = np.interp(wanted, nodes, np.arange(len(nodes)))
    before, after = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    share = places - before
    return values[:, before] * (1 - share) + values[:, after] * share
