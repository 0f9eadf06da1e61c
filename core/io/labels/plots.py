"""From features with a percent cover to plots: their shapes on the grid, and their pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoSeries
from scipy.sparse import block_diag, csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from shapely import Geometry

from ... import log
from ...data.arrays import Flags, Floats, Indices
from ...data.plots import STEPS, Plots
from ...data.sources import Labels
from ...errors import BagsightError
from ...progress import steps
from ..maps.score_map import M2_PER_HA
from ..raster.encoding import is_complete
from ..raster.regions import in_reading_order
from ..raster.sample import read_squares
from ..raster.scene import Scene
from .bags import OTHER_LINE
from .classes import named
from .covers import read_covers
from .geometry import describe_extents, describe_lengths, describe_loss, grow
from .placing import locate_some
from .position_errors import position_errors
from .words import require_field

FEWEST_PLOTS = 5
# A large plot is read at a lattice of points. These are the most in all the plots, and the fewest
# and the most in one.
ALL_POINTS, FEWEST_POINTS, MOST_POINTS = 24_000, 25, 1000
FINE_POINTS = 100  # the fewest in a small plot, by which its share of each pixel is measured
MOST_TRIED = 250_000  # points in the bounds of a plot
# With no position error, a plot may still be off by this share of its side. The learner finds
# whether it is.
USUAL_SLIP = 1 / 3
STEP_OF_ERROR = 0.6  # three such steps, evenly likely, spread as a place within the error does
LEAST_SEEN = 0.5  # of a plot, under which its pixels do not stand for its cover
# Plots are of one site if they are nearer than this share of the spacing of an even grid of them.
SITE_REACH = 0.12
NEAREST = 16  # the most plots that one is linked to


@dataclass(frozen=True, eq=False)
class PlacedPlots:
    """Plots on a raster's grid.

    Args:
        shapes: Their outlines, indexed by the features' names.
        covers: From 0 to 1.
        errors: How far each may be off, across and down, in pixels.
    """

    shapes: GeoSeries
    covers: Floats
    errors: Floats

    def select(self, kept: Flags) -> PlacedPlots:
        return PlacedPlots(self.shapes[kept], self.covers[kept], self.errors[kept])


@dataclass(frozen=True, eq=False)
class _Reading:
    """The valid pixels in and round a plot, and how many of its points each holds at each step."""

    pixels: Floats
    around: Floats
    counts: Floats
    seen: float  # the share of the plot that has a valid pixel


def place_plots(labels: Labels, size: float | None, scene: Scene) -> PlacedPlots:
    """Place the features that have a cover in the label field.

    A point or a line is grown to the `size` in metres, or with none by its position error.
    """
    field = require_field(labels.features, str(labels.label_field))
    features = named(labels.features, field)
    covers = read_covers(features[field], field)
    has_cover = ~np.isnan(covers)
    log.warn_features(f"Plots with nothing in '{field}' are left out", features.index[~has_cover])
    shapes, kept = locate_some(features, has_cover, scene, "Plots")
    if shapes.empty:
        raise BagsightError(
            "No plot has a geometry that can be brought into the raster's CRS. "
            + describe_loss(features, scene)
        )
    metres = position_errors(labels, kept)[kept]
    is_stated = (metres > 0) | (labels.position_error is not None)
    is_bare = shapely.get_dimensions(shapes.to_numpy()) < 2
    if size and not is_bare.any():
        log.warn("The plot size is ignored, since the plots are polygons.")
    if not size and is_bare.any():
        log.assume(
            "No plot size is given, so a point or a line stands for the ground within its position "
            f"error: {describe_lengths(metres[is_bare], scene)}."
        )
        is_stated &= ~is_bare
    if is_stated.any():
        log.assume(f"The position error is {describe_lengths(metres[is_stated], scene)}.")
    shapes = grow(shapes, np.where(is_bare, size / 2 if size else metres, 0), scene)
    usual = USUAL_SLIP * np.sqrt(shapely.area(shapes.to_numpy()))
    errors = np.where(is_stated[:, None], metres[:, None] / scene.grid.pixel_size, usual[:, None])
    return PlacedPlots(shapes, covers[kept], errors)


def read_plots(
    placed: PlacedPlots, home: Scene, scenes: Sequence[Scene]
) -> tuple[Plots, PlacedPlots]:
    """Read the plots that are placed on the grid of `home`. Also return those that could be read.

    Each part of a plot is read from the first of the scenes that has a valid pixel there.
    """
    shapes = placed.shapes.to_numpy()
    most = int(np.clip(ALL_POINTS / len(shapes), FEWEST_POINTS, MOST_POINTS))
    found: dict[int, _Reading] = {}
    with home.caching():
        for at in steps(in_reading_order(shapes)):
            found[at] = _read_plot(shapes[at], placed.errors[at], most, home, scenes)
    seen = np.array([found[at].seen for at in range(len(shapes))])
    if not seen.any():
        raise BagsightError(
            "No plot holds a valid pixel: they lie off the raster, on nodata or on pixels that are "
            f"excluded. {describe_extents(placed.shapes, home)} {OTHER_LINE}"
        )
    is_kept = seen >= LEAST_SEEN
    names = placed.shapes.index
    log.warn_features(
        "Plots that lie mostly off the raster or on nodata are left out", names[~is_kept]
    )
    log.warn_features(
        "Plots lie partly off the raster or on nodata", names[is_kept & (seen < 1)], log.assume
    )
    placed = placed.select(is_kept)
    _require_enough(placed.covers)
    readings = [found[at] for at in np.flatnonzero(is_kept).tolist()]
    centres = shapely.get_coordinates(shapely.centroid(shapes[is_kept])) * home.grid.pixel_size
    plots = Plots(
        np.concatenate([one.pixels for one in readings]),
        np.concatenate([one.around for one in readings]),
        _shares(readings),
        placed.covers,
        _sites(centres, scenes),
        _span(centres, np.sqrt(shapely.area(shapes[is_kept]).mean() * home.grid.pixel_size.prod())),
    )
    return plots, placed


def _require_enough(covers: Floats) -> None:
    if len(covers) < FEWEST_PLOTS:
        raise BagsightError(
            f"Too few plots can be used: {len(covers)}. It takes {FEWEST_PLOTS} to learn and check "
            "a map at all, and 30 or more for a good one. Add plots, from bare to fully covered."
        )
    if not np.ptp(covers):
        raise BagsightError(
            f"Every plot has a cover of {100 * covers[0]:g}%, so nothing shows what more or less "
            "of it looks like. Add plots of other covers, or choose another field."
        )


def _lattice(shape: Geometry, most: int) -> tuple[Floats, float, Indices]:
    """Return a lattice's origin and spacing, and the column and row of its points in a shape."""
    area, corner, far = shape.area, np.array(shape.bounds[:2]), np.array(shape.bounds[2:])
    if not area:  # a line, or a point that is exact
        line = shapely.get_coordinates(shapely.segmentize(shape, max(shape.length / most, 0.5)))
        return np.full(2, 0.5), 1.0, np.floor(line).astype(np.intp)
    spacing = math.sqrt(area / most)
    if area < most:  # then each pixel gets the same number of points
        spacing = 1 / math.ceil(math.sqrt(FINE_POINTS / area))
    spacing = max(spacing, math.sqrt(np.prod(far - corner) / MOST_TRIED))
    origin = corner + spacing / 2
    nodes = np.indices(np.ceil((far - corner) / spacing).astype(np.intp)).reshape(2, -1).T
    shapely.prepare(shape)
    nodes = nodes[shapely.contains_xy(shape, *(origin + spacing * nodes).T)]
    return (origin, spacing, nodes) if len(nodes) else _lattice(shape.point_on_surface(), most)


def _read_plot(
    shape: Geometry, error: Floats, most: int, home: Scene, scenes: Sequence[Scene]
) -> _Reading:
    """Read a plot where it was recorded, and a step away on each side.

    A step is a whole number of the lattice's spacings, so that those places share their points.
    """
    origin, spacing, nodes = _lattice(shape, most)
    offsets = STEPS * np.round(STEP_OF_ERROR * error / spacing)
    points = (origin + spacing * (offsets[:, None] + nodes)).reshape(-1, 2)
    owners, values = np.full(len(points), -1), np.empty((0, 2, home.band_count))
    for scene in scenes:
        wanted = np.flatnonzero(owners < 0)
        there = points[wanted]
        if scene.grid is not home.grid:
            there = home.grid.onto(scene.grid, there)
        is_on = scene.grid.holds(there)
        if not is_on.any():
            continue
        columns, rows = there[is_on].astype(np.intp).T
        places, positions = np.unique(rows * scene.grid.width + columns, return_inverse=True)
        is_valid, more = _with_neighbours(scene, places)
        numbers = np.where(is_valid, len(values) + np.cumsum(is_valid) - 1, -1)
        owners[wanted[is_on]] = numbers[positions]
        values = np.concatenate([values, more])
    by_step = owners.reshape(len(STEPS), -1)
    counts = np.array([np.bincount(row[row >= 0], minlength=len(values)) for row in by_step], float)
    recorded = counts[len(STEPS) // 2]
    counts[~counts.any(axis=1)] = recorded  # a plot does not lie where there is no image
    return _Reading(values[:, 0], values[:, 1], counts, recorded.sum() / len(nodes))


def _with_neighbours(scene: Scene, places: Indices) -> tuple[Flags, Floats]:
    """Flag the valid ones of some pixels. For those, return each with its neighbours' mean."""
    squares = read_squares(scene, *np.divmod(places, scene.grid.width), reach=1)
    is_valid = is_complete(squares[:, 4])
    own, near = squares[is_valid, 4], np.delete(squares[is_valid], 4, axis=1)
    is_known = is_complete(near)[..., None]
    counts = is_known.sum(axis=1)
    around = np.where(counts > 0, near.sum(axis=1, where=is_known) / np.maximum(counts, 1), own)
    return is_valid, np.stack([own, around], axis=1)


def _shares(readings: Sequence[_Reading]) -> csr_matrix:
    blocks = [csr_matrix(one.counts / one.counts.sum(axis=1, keepdims=True)) for one in readings]
    return block_diag(blocks, "csr", np.float32)


def _span(centres: Floats, width: float) -> float:
    """Return the hectares of a rectangle in which random plots of a width would spread as these."""
    sides = np.sqrt(12 * np.linalg.eigvalsh(np.cov(centres.T)).clip(0))
    return float(np.prod(sides + width)) / M2_PER_HA


def _sites(centres: Floats, scenes: Sequence[Scene]) -> Indices:
    """Number the groups of plots that lie close together, whose errors are likely to be alike.

    If that leaves too few to hold out, they must lie closer still.
    """
    area = sum(one.grid.width * one.grid.height * one.grid.pixel_size.prod() for one in scenes)
    tree, reach = cKDTree(centres), SITE_REACH * math.sqrt(area / len(centres))
    gaps, nearest = tree.query(centres, min(len(centres), NEAREST))
    for halvings in range(12):
        plots, ranks = np.nonzero(gaps <= reach / 2**halvings)
        links = np.ones(len(plots)), (plots, nearest[plots, ranks])
        graph = csr_matrix(links, (len(centres), len(centres)))
        count, sites = connected_components(graph, directed=False)
        if count >= FEWEST_PLOTS:
            return np.asarray(sites, np.intp)
    raise BagsightError(
        f"The plots lie at too few places: {count}. It takes {FEWEST_PLOTS} to learn and check a "
        "map. Check the plots' coordinates, or add plots elsewhere."
    )
