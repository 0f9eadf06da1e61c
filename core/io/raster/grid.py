"""A raster's grid of pixels, and its place on the ground.

Points on the grid are columns and rows, counted from the top left corner of the first pixel.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.windows import Window

from ...data.arrays import Floats

_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+),([\d.]+)')
# A projection that keeps areas this well is taken at its word, as QGIS's measuring tools may.
TRUE_ENOUGH = 0.01
EARTH_RADII = 6.3e6, 6.4e6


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
    def pixel_size(self) -> Floats:
        """The width and the height of the central pixel, in metres."""
        centre = np.array([[self.width, self.height]]) / 2
        return np.linalg.norm(self.ground_steps(centre)[0], axis=1)

    @property
    def footprint(self) -> Floats | None:
        """West, south, east and north in degrees, or `None` if the raster is not on the Earth."""
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [self.width, self.height]
        degrees = self.degrees(*self.to_map(corners).T)
        if not (self.georeference and np.isfinite(degrees).all()):
            return None
        return np.r_[degrees.min(axis=1), degrees.max(axis=1)]

    def to_map(self, points: Floats) -> Floats:
        """Return x and y, along the last axis, of `points` on the grid."""
        return _apply(self.transform, points)

    def from_map(self, points: Floats) -> Floats:
        """Return the column and the row, along the last axis, of `points` on the map."""
        return _apply(~self.transform, points)

    def onto(self, other: Grid, points: Floats) -> Floats:
        """Return rows of `points` on an `other` grid, or NaN if they lie beyond its CRS's reach."""
        points = self.to_map(points)
        if self.crs and other.crs and self.crs != other.crs and len(points):
            try:
                points = np.transpose(warp.transform(self.crs, other.crs, *points.T))
            except CPLE_BaseError:
                return np.full(points.shape, np.nan)
        return other.from_map(points)

    def ground_steps(self, points: Floats) -> Floats:
        """Return, at `points` on the grid, the vectors in metres of a step across and a step down.

        They are measured in geocentric coordinates, so hold for degrees, feet and Mercator alike.
        """
        if not self.crs or not len(points):
            return np.tile(np.eye(2), (len(points), 1, 1))
        near = np.clip(points, 0, [self.width - 1, self.height - 1])
        corners = self.to_map(near[:, None] + np.array([[0, 0], [1, 0], [0, 1]]))
        if ellipsoid := self._ellipsoid():
            x, y = corners.reshape(-1, 2).T
            in_space = warp.transform(self.crs, {"proj": "geocent", **ellipsoid}, x, y, zs=0 * x)
            corners = np.transpose(in_space).reshape(-1, 3, 3)
        else:  # a local grid, tied to no place
            corners = corners * self.crs.units_factor[1]
        return corners[:, 1:] - corners[:, :1]

    def pixel_areas(self, points: Floats) -> Floats:
        """Return a pixel's area in square metres, at `points` on the grid."""
        steps = self.ground_steps(points)
        areas = np.sqrt(np.linalg.det(steps @ steps.swapaxes(1, 2)))
        if not (self.crs and self.crs.is_projected):
            return areas
        nominal = abs(self.transform.determinant) * self.crs.units_factor[1] ** 2
        return np.where(np.abs(areas / nominal - 1) < TRUE_ENOUGH, nominal, areas)

    def degrees(self, x: Floats, y: Floats) -> Floats:
        """Return the longitudes and latitudes of `x` and `y` for a GPS, or NaN if off the Earth."""
        if not (len(x) and EARTH_RADII[0] < self._ellipsoid().get("a", 0) < EARTH_RADII[1]):
            return np.full((2, len(x)), np.nan)
        try:
            return np.array(warp.transform(self.crs, "EPSG:4326", x, y))
        except CPLE_BaseError:  # such as a datum grid that is not installed
            return np.full((2, len(x)), np.nan)

    def _ellipsoid(self) -> dict[str, float]:
        """The CRS's own ellipsoid needs no datum shift, for which PROJ may try to fetch a grid."""
        if not (found := _ELLIPSOID.search(self.crs.to_wkt()) if self.crs else None):
            return {}
        radius, flattening = float(found[1]), 1 / (float(found[2]) or np.inf)
        return {"a": radius, "b": radius * (1 - flattening)}


def _apply(transform: Affine, points: Floats) -> Floats:
    matrix = np.array([[transform.a, transform.d], [transform.b, transform.e]])
    return points @ matrix + np.array([transform.c, transform.f])
