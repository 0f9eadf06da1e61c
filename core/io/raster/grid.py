"""A raster's grid of pixels, and its place on the ground.

Points on the grid are columns and rows, counted from the top left corner of the first pixel.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from ...data.arrays import Flags, Floats, Indices
from . import earth
from .pixel_areas import PixelAreas

RIM_POINTS = 33  # along each side of the lattice that finds where a grid lies


@dataclass(frozen=True, eq=False)
class Grid:
    """The size of a raster, and where it lies.

    Args:
        width, height: In pixels.
        georeference: From the grid to the map, or `None` if the raster is not placed.
        crs: The map's CRS. With none, a pixel counts as a metre.
        control: Any control points or sensor model, as the keywords of `rasterio.open`.
    """

    width: int
    height: int
    georeference: Affine | None = None
    crs: CRS | None = None
    control: Mapping[str, object] = field(default_factory=dict)

    @property
    def transform(self) -> Affine:
        """From the grid to the map. With no georeference, y is minus the row, as in QGIS."""
        return self.georeference or Affine.scale(1, -1)

    @property
    def window(self) -> Window:
        """The whole raster."""
        return Window(0, 0, self.width, self.height)

    @property
    def pixel_metres(self) -> float:
        """The side of a square as large as a pixel, or 0 if there is no CRS to tell by."""
        return float(np.sqrt(np.prod(self.pixel_size))) if self.crs else 0.0

    @property
    def pixel_size(self) -> Floats:
        """The width and the height of the central pixel, in metres."""
        centre = np.array([[self.width, self.height]]) / 2
        return np.linalg.norm(self.ground_steps(centre)[0], axis=1)

    @property
    def footprint(self) -> Floats | None:
        """West, south, east and north in degrees, or `None` if the raster is not on the Earth.

        West is from -180 to under 180. Across the antimeridian, east runs on past 180.
        """
        if not (self.georeference and earth.is_on_earth(self.crs)):
            return None
        box = self.bounds_on(
            Grid(360, 180, Affine(1, 0, -180, 0, -1, 90), earth.DEGREES), self.window
        )
        if box is None:
            return None
        west, south, east, north = box
        start = -180.0 if east - west >= 360 else (west + 180) % 360 - 180
        return np.array([start, max(south, -90), start + min(east - west, 360), min(north, 90)])

    @cached_property
    def turn(self) -> float | None:
        """By how much x grows once round the world, if the map repeats as one in degrees does."""
        return earth.turn_of(self.crs)

    @property
    def centre(self) -> Floats:
        """The middle of the raster, on the map."""
        return self.to_map(np.array([self.width, self.height]) / 2)

    def to_map(self, points: Floats) -> Floats:
        """Return x and y, along the last axis, of `points` on the grid."""
        return _apply(self.transform, points)

    def from_map(self, points: Floats) -> Floats:
        """Return the column and the row, along the last axis, of `points` on the map."""
        return _apply(~self.transform, points)

    def wrap(self, points: Floats) -> Floats:
        """Move `points` on the map by whole turns of the world, to lie nearest to the raster."""
        if self.turn is None:
            return points
        turns = np.floor((points[..., :1] - self.centre[0]) / self.turn + 0.5)
        return points - turns * np.array([self.turn, 0])

    def in_crs_of(self, other: Grid, points: Floats) -> Floats:
        """Take points on this grid to x and y in another grid's CRS, or to NaN beyond its reach."""
        points = self.to_map(points)
        if self.crs and other.crs and self.crs != other.crs:
            return earth.reproject(points, self.crs, other.crs)
        return points

    def onto(self, other: Grid, points: Floats) -> Floats:
        """Take points on this grid to another grid, or to NaN beyond the reach of its CRS."""
        return other.from_map(other.wrap(self.in_crs_of(other, points)))

    def holds(self, points: Floats) -> Flags:
        """Flag the points, as columns and rows, that lie on the grid."""
        return ((points >= 0) & (points < [self.width, self.height])).all(axis=1)

    def bounds_on(self, other: Grid, window: Window) -> Floats | None:
        """Return the least x and y, then the greatest, of a window in another grid's CRS.

        They are `None` if it lies beyond that map's reach. Where the map repeats, x runs on
        across the antimeridian without a jump, and may be whole turns away from the other raster.
        """
        sides = [
            np.linspace(start, stop, RIM_POINTS) for start, stop in reversed(window.toranges())
        ]
        lattice = self.in_crs_of(other, np.dstack(np.meshgrid(*sides)))
        points = lattice[np.isfinite(lattice).all(axis=-1)]
        if not len(points):
            return None
        box = np.r_[points.min(axis=0), points.max(axis=0)]
        if other.turn is None or self.crs == other.crs or not self.crs:
            return box
        box[[0, 2]] = _shortest_span(points[:, 0], other.turn)
        if other.crs and other.crs.is_geographic and not self.turn:
            poles = np.array([[0, -1], [0, 1]]) * other.turn / 4
            cells = self.from_map(earth.reproject(poles, other.crs, self.crs))
            least, most = [side[0] for side in sides], [side[-1] for side in sides]
            for _, y in poles[((cells >= least) & (cells <= most)).all(axis=1)]:
                box = np.array([-other.turn / 2, min(box[1], y), other.turn / 2, max(box[3], y)])
        return box

    def ground_steps(self, points: Floats) -> Floats:
        """Return the vectors, in metres, of one pixel's step across and down at each point.

        They are measured in geocentric coordinates, so hold for degrees, feet and Mercator alike.
        """
        if not self.crs or not len(points):
            return np.tile(np.eye(2), (len(points), 1, 1))
        # From the middles of a pixel's edges, since at a pole one edge has no length.
        centres = np.clip(points, 0.5, [self.width - 0.5, self.height - 0.5])[:, None]
        ahead, behind = (self._in_space(centres + step * np.eye(2)) for step in (0.5, -0.5))
        return ahead - behind

    def areas_in(self, window: Window) -> Floats:
        """Return the area in square metres of each pixel of a `window`."""
        return self._areas.of(window)

    def areas_at(self, rows: Indices, columns: Indices) -> Floats:
        """Return the area in square metres of each of some pixels."""
        return self._areas.at(rows, columns)

    def area_of(self, window: Window, flags: Flags) -> float:
        """Return the square metres of the flagged pixels of a window."""
        return self._areas.total(window, flags)

    def degrees(self, x: Floats, y: Floats) -> Floats:
        """Return the longitudes and latitudes of `x` and `y` for a GPS, or NaN if off the Earth."""
        if not (self.crs and earth.is_on_earth(self.crs)):
            return np.full((2, len(x)), np.nan)
        longitudes, latitudes = earth.reproject(np.column_stack([x, y]), self.crs, earth.DEGREES).T
        return np.array([longitudes - 360 * np.floor(longitudes / 360 + 0.5), latitudes])

    @cached_property
    def _areas(self) -> PixelAreas:
        if not self.crs:
            return PixelAreas.uniform(1.0)
        metres, axes = self.crs.units_factor[1], earth.axes_of(self.crs)
        if self.crs.is_geographic and axes:
            metres *= axes[0]
        nominal = abs(self.transform.determinant) * metres**2
        across, down = np.linalg.norm(self.transform.column_vectors[:2], axis=1) * metres
        shape = self.height, self.width
        areas = PixelAreas.measure(shape, np.array([down, across]), self._in_space)
        is_true = not self.crs.is_geographic and areas.are_all(nominal)
        return PixelAreas.uniform(nominal) if is_true else areas

    def _in_space(self, points: Floats) -> Floats:
        return earth.in_space(self.to_map(points), self.crs)


def _shortest_span(x: Floats, turn: float) -> tuple[float, float]:
    """Return the ends of the shortest stretch round the world that holds every x."""
    ordered = np.sort(x % turn)
    gaps = np.diff(ordered, append=ordered[0] + turn)
    if gaps.max() < 2 * turn / RIM_POINTS:  # no wider than those between the points of a lattice
        return -turn / 2, turn / 2
    start = float(ordered[(gaps.argmax() + 1) % len(ordered)])
    return start, start + turn - float(gaps.max())


def _apply(transform: Affine, points: Floats) -> Floats:
    matrix = np.array([[transform.a, transform.d], [transform.b, transform.e]])
    return points @ matrix + np.array([transform.c, transform.f])
