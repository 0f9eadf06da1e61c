"""What a CRS says of the ground: where a point lies in another, in degrees and in space.

Points have x and y along their last axis. One that a CRS cannot reach becomes NaN.
"""

from __future__ import annotations

import math
import re

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError, CPLE_NotSupportedError
from rasterio.crs import CRS

from ...data.arrays import Floats

_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+),([\d.]+)')
DEGREES = CRS.from_epsg(4326)
EARTH_RADII = 6.3e6, 6.4e6
WGS84_AXES = 6378137.0, 6356752.314245


def reproject(points: Floats, source: CRS, target: CRS) -> Floats:
    """Bring points from one CRS into another."""
    rows = np.reshape(points, (-1, 2))
    moved = np.full(rows.shape, np.nan)
    is_finite = np.isfinite(rows).all(axis=1)
    if is_finite.any():
        moved[is_finite] = _reproject_rows(rows[is_finite], source, target)
    moved[~np.isfinite(moved).all(axis=1)] = np.nan
    return moved.reshape(np.shape(points))


def _reproject_rows(rows: Floats, source: CRS, target: CRS) -> Floats:
    """One bad point makes rasterio refuse them all, so the others are found by halving."""
    try:
        return np.transpose(warp.transform(source, target, *rows.T))
    except CPLE_BaseError as error:
        if len(rows) == 1 or isinstance(error, CPLE_NotSupportedError):
            return np.full(rows.shape, np.nan)
    return np.vstack([_reproject_rows(half, source, target) for half in np.array_split(rows, 2)])


def axes_of(crs: CRS | None) -> tuple[float, float] | None:
    """Return the long and the short radius of a CRS's ellipsoid, or `None` if it is local."""
    found = _ELLIPSOID.search(crs.to_wkt()) if crs else None
    if not found:
        return None
    radius, flattening = float(found[1]), 1 / (float(found[2]) or np.inf)
    return radius, radius * (1 - flattening)


def is_on_earth(crs: CRS | None) -> bool:
    """Return whether a `crs` is of the Earth, and not local or of another body."""
    axes = axes_of(crs)
    return axes is not None and EARTH_RADII[0] < axes[0] < EARTH_RADII[1]


def in_space(points: Floats, crs: CRS) -> Floats:
    """Return points as three geocentric coordinates, in metres."""
    axes = axes_of(crs)
    if axes is None:  # a local grid, tied to no place
        return np.dstack([points, np.zeros(points.shape[:-1])]) * crs.units_factor[1]
    if crs.is_geographic:  # the last row of a global grid may reach past the pole
        pole = math.pi / 2 / crs.units_factor[1]
        points = np.clip(points, [-np.inf, -pole], [np.inf, pole])
    longitudes, latitudes = np.moveaxis(np.radians(reproject(points, crs, _angles(axes))), -1, 0)
    # A map on a sphere, such as MODIS's, still gives the latitudes of the real Earth.
    long, short = WGS84_AXES if is_on_earth(crs) else axes
    across, up = long * np.cos(latitudes), short * np.sin(latitudes)
    length = np.hypot(across, up)
    from_axis, height = long * across / length, short * up / length
    return np.stack([from_axis * np.cos(longitudes), from_axis * np.sin(longitudes), height], -1)


def turn_of(crs: CRS | None) -> float | None:
    """Return by how much x grows once round the world, or `None` if the map does not repeat.

    Maps in degrees repeat, and so do cylindrical ones such as Web Mercator.
    """
    axes = axes_of(crs)
    if crs is None or axes is None:
        return None
    if crs.is_geographic:
        return round(2 * math.pi / crs.units_factor[1], 6)
    thirds = [[(-119, 0), (1, 0), (121, 0)], [(-119, 50), (1, 50), (121, 50)]]  # of two parallels
    x = np.sort(reproject(np.array(thirds, float), _angles(axes), crs)[..., 0])
    steps = np.diff(x)
    return 3 * float(steps[0, 0]) if np.allclose(steps, steps[0, 0], rtol=1e-9) else None


def _angles(axes: tuple[float, float]) -> CRS:
    """Degrees on a CRS's own ellipsoid need no datum shift, for which PROJ may fetch a grid."""
    return CRS.from_dict(proj="longlat", a=axes[0], b=axes[1])
