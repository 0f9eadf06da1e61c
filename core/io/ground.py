"""A raster's grid on the ground: lengths, areas, and longitude and latitude."""

import re

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.transform import Affine

from ..data.arrays import Floats
from ..progress import Progress
from .scene import Scene

_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+),([\d.]+)')
# A projection that keeps areas this well is taken at its word, as QGIS's measuring tools may.
TRUE_ENOUGH = 0.01
EARTH_RADII = 6.3e6, 6.4e6


def ground_steps(points: Floats, scene: Scene) -> Floats:
    """Return, at points on the grid, the vectors in metres of a step across and a step down.

    They are measured in geocentric coordinates, and so hold for degrees, feet and Mercator alike.
    With no CRS, a pixel counts as a metre.
    """
    if not scene.crs or not len(points):
        return np.tile(np.eye(2), (len(points), 1, 1))
    near = np.clip(points, 0, [scene.dataset.width - 1, scene.dataset.height - 1])
    corners = apply(scene.transform, near[:, None] + np.array([[0, 0], [1, 0], [0, 1]]))
    if centred := _on_own_ellipsoid(scene, "geocent"):
        x, y = corners.reshape(-1, 2).T
        in_space = warp.transform(scene.crs, centred, x, y, zs=np.zeros(len(x)))
        corners = np.transpose(in_space).reshape(-1, 3, 3)
    else:  # a local grid, tied to no place
        corners = corners * scene.crs.units_factor[1]
    return corners[:, 1:] - corners[:, :1]


def pixel_areas(points: Floats, scene: Scene) -> Floats:
    """Return a pixel's area in square metres, at points on the grid."""
    steps = ground_steps(points, scene)
    areas = np.sqrt(np.linalg.det(steps @ steps.swapaxes(1, 2)))
    if not (scene.crs and scene.crs.is_projected):
        return areas
    nominal = abs(scene.transform.determinant) * scene.crs.units_factor[1] ** 2
    return np.where(np.abs(areas / nominal - 1) < TRUE_ENOUGH, nominal, areas)


def warn_of_pixel_units(scene: Scene, progress: Progress) -> None:
    if not scene.crs:
        progress.warn("The raster has no CRS, so for areas a pixel counts as a square metre.")


def longitudes_and_latitudes(x: Floats, y: Floats, scene: Scene) -> Floats:
    """Return WGS 84 degrees for a GPS, or NaN if the raster is not tied to the Earth."""
    own = _on_own_ellipsoid(scene, "longlat")
    if not (len(x) and own and EARTH_RADII[0] < float(own["a"]) < EARTH_RADII[1]):
        return np.full((2, len(x)), np.nan)
    try:
        return np.array(warp.transform(scene.crs, "EPSG:4326", x, y))
    except CPLE_BaseError:  # such as a datum grid that is not installed
        return np.full((2, len(x)), np.nan)


def _on_own_ellipsoid(scene: Scene, projection: str) -> dict[str, str | float] | None:
    """The CRS's own ellipsoid needs no datum shift, for which PROJ may try to fetch a grid."""
    ellipsoid = _ELLIPSOID.search(scene.crs.to_wkt()) if scene.crs else None
    if not ellipsoid:
        return None
    radius, flattening = float(ellipsoid[1]), 1 / (float(ellipsoid[2]) or np.inf)
    return {"proj": projection, "a": radius, "b": radius * (1 - flattening)}


def apply(transform: Affine, points: Floats) -> Floats:
    matrix = np.array([[transform.a, transform.d], [transform.b, transform.e]])
    return points @ matrix + np.array([transform.c, transform.f])
