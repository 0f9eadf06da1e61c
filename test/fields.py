"""Photographs of round objects on textured ground, whose every object is known."""

import numpy as np
import shapely
from bagsight import Labels
from geopandas import GeoDataFrame
from scipy.ndimage import gaussian_filter

GROUND, PAINT = np.array([90.0, 110.0, 70.0]), np.array([170.0, 80.0, 75.0])


def ground(side, seed):
    """Return (3, side, side) of green ground that varies in brightness and a little in colour."""
    rng = np.random.default_rng(seed)
    light = 1 + gaussian_filter(rng.normal(size=(side, side)), 3)
    tints = 40 * gaussian_filter(rng.normal(size=(3, side, side)), (0, 2, 2))
    return GROUND[:, None, None] * light + tints + rng.normal(0, 3, (3, side, side))


def paint(image, centres, radius, seed=0):
    """Paint a disc round each (column, row), in place."""
    rng = np.random.default_rng(seed)
    for x, y in centres:
        top, left = max(int(y - radius) - 1, 0), max(int(x - radius) - 1, 0)
        part = image[:, top : int(y + radius) + 2, left : int(x + radius) + 2]
        rows, columns = np.indices(part.shape[1:]) + 0.5
        cover = np.clip(radius + 0.5 - np.hypot(left + columns - x, top + rows - y), 0, 1)
        colour = (PAINT + rng.normal(0, 5, 3))[:, None, None] + rng.normal(0, 4, part.shape)
        part += cover * (colour - part)
    return image


def lattice(side, spacing, seed=0):
    """Return centres about so far apart, in a random order."""
    rng = np.random.default_rng(seed)
    steps = np.arange(spacing / 2, side - spacing / 3, spacing)
    centres = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return rng.permutation(centres + rng.uniform(-0.15, 0.15, centres.shape) * spacing)


def discs(centres, radius):
    """Return discs on the map of an array, where y is minus the row."""
    return shapely.buffer(shapely.points(np.multiply(centres, [1, -1])), radius)


def rings(centres, radius, **more):
    """Return rough labels round some objects."""
    return Labels(GeoDataFrame(geometry=discs(np.add(centres, [1, -1]), radius + 4)), **more)


def hits(detections, centres, radius):
    """Count the ranked detections whose peak lies on each object."""
    ranked = detections[detections["rank"].notna()]
    peaks = shapely.points(ranked[["x", "y"]].to_numpy())
    return np.array([shapely.contains(one, peaks).sum() for one in discs(centres, radius + 1)])
