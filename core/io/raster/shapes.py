"""Work on geometries that takes time in step with their vertices, and can be cancelled.

To buffer, check or overlay a ragged outline, GEOS needs time that grows with the square of its
vertices, and it cannot be stopped. So an intricate shape never goes to those steps whole. It may
stay invalid, and its parts may overlap: `Region` and `overlaps` mind neither.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import shapely
from shapely import Geometry

from ...data.arrays import Flags, Floats, Indices
from ...progress import check_cancelled

MOST_VERTICES = 1000  # of a shape that is not intricate
VERTICES_AT_ONCE, SHAPES_AT_ONCE = 4000, 200
RUN_EDGES = 512, 128, 32, 8  # an outline is buffered in runs, the longest that are smooth enough
# An intricate shape may grow too far by this share of the distance, or by this much of a pixel.
SLACK_SHARE, SLACK_PIXELS = 0.02, 0.1


def are_intricate(shapes: np.ndarray) -> Flags:
    """Flag the `shapes` that have too many vertices for GEOS to take whole."""
    return np.asarray(shapely.get_num_coordinates(shapes) > MOST_VERTICES)


def batches(shapes: np.ndarray) -> Iterator[slice]:
    """Yield slices of `shapes` that are each a moment's work, and look for a cancel before each."""
    weights = np.maximum(shapely.get_num_coordinates(shapes), VERTICES_AT_ONCE // SHAPES_AT_ONCE)
    starts = np.unique(np.cumsum(weights) // VERTICES_AT_ONCE, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(shapes)]):
        check_cancelled()
        yield slice(start, stop)


def owned_parts(geometries: Iterable[Geometry]) -> tuple[np.ndarray, Indices]:
    """Split geometries into simple parts, and return with them the geometry that each is from."""
    parts = np.array(list(geometries), dtype=object)
    owners = np.arange(len(parts))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        owners = owners[parents]
    is_there = shapely.get_num_coordinates(parts) > 0
    return parts[is_there], owners[is_there]


def simple_parts(geometries: Iterable[Geometry]) -> np.ndarray:
    """Split multipart `geometries` and collections, however nested, and drop what is empty."""
    return owned_parts(geometries)[0]


def need_repair(shapes: np.ndarray) -> Flags:
    """Flag the `shapes` that are invalid. Intricate ones are not checked."""
    flags = ~shapely.is_missing(shapes) & ~are_intricate(shapes)
    for some in batches(shapes):
        checked = np.flatnonzero(flags[some]) + some.start
        flags[checked] = ~shapely.is_valid(shapes[checked])
    return np.asarray(flags)


def merge(parts: np.ndarray) -> Geometry:
    """Make one shape of simple `parts`, each repaired alone, or an overlap would become a hole."""
    parts = parts.copy()
    for at in np.flatnonzero(need_repair(parts)):
        check_cancelled()
        parts[at] = shapely.make_valid(parts[at])
    if shapely.get_num_coordinates(parts).sum() <= MOST_VERTICES:
        return shapely.union_all(parts)
    return parts[0] if len(parts) == 1 else shapely.geometrycollections(parts)


def roughly_within(shapes: np.ndarray, frame: Geometry) -> np.ndarray:
    """Clip `shapes` to a `frame`, to judge their size. An intricate one counts as its bounds."""
    is_intricate = are_intricate(shapes)
    plain = shapes.copy()
    plain[is_intricate] = shapely.envelope(shapes[is_intricate])
    return np.asarray(shapely.intersection(plain, frame))


def ranges(starts: Indices, counts: Indices) -> Indices:
    """Join the runs of whole numbers that have these starts and lengths."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def outlines_of(parts: np.ndarray) -> tuple[np.ndarray, Indices]:
    """Return the rings, lines and points of simple parts, and the part that each is from."""
    rings, owners = shapely.get_rings(parts, return_index=True)
    others = np.flatnonzero(shapely.get_dimensions(parts) < 2)
    return np.concatenate([rings, parts[others]]), np.concatenate([owners, others])


def cut_lines(lines: np.ndarray, edges: int) -> tuple[np.ndarray, Indices]:
    """Cut lines into runs of at most so many edges, and return the line that each is from."""
    sizes = shapely.get_num_coordinates(lines).astype(np.intp)
    short, long = np.flatnonzero(sizes <= edges + 1), np.flatnonzero(sizes > edges + 1)
    if not len(long):
        return lines, short
    counts, ends = -(-(sizes[long] - 1) // edges), np.cumsum(sizes[long])
    starts = np.repeat(ends - sizes[long], counts) + edges * ranges(np.zeros_like(counts), counts)
    lengths = np.minimum(edges + 1, np.repeat(ends, counts) - starts)
    points = shapely.get_coordinates(lines[long])[ranges(starts, lengths)]
    runs = shapely.linestrings(points, indices=np.repeat(np.arange(len(starts)), lengths))
    return np.concatenate([lines[short], runs]), np.concatenate([short, np.repeat(long, counts)])


def widen(
    shapes: np.ndarray, distances: float | Floats, pixel: float = 1.0, quad_segs: int = 8
) -> np.ndarray:
    """Buffer shapes, with `quad_segs` edges to a quarter circle.

    An intricate shape becomes a collection of pieces that overlap. `pixel` is a pixel's side.
    """
    distances, is_intricate = np.broadcast_to(distances, len(shapes)), are_intricate(shapes)
    widened = shapes.copy()
    for some in batches(shapes):
        plain = np.flatnonzero(~is_intricate[some]) + some.start
        widened[plain] = shapely.buffer(shapes[plain], distances[plain], quad_segs=quad_segs)
    for at in np.flatnonzero(is_intricate):
        parts, distance = simple_parts([shapes[at]]), float(distances[at])
        is_large = are_intricate(parts)
        slack = max(SLACK_SHARE * distance, SLACK_PIXELS * pixel)
        runs = _smooth_runs(outlines_of(parts[is_large])[0], distance, slack)
        pieces = widen(np.concatenate([parts[~is_large], runs]), distance)
        widened[at] = shapely.geometrycollections(np.concatenate([parts[is_large], pieces]))
    return widened


def _smooth_runs(lines: np.ndarray, distance: float, slack: float) -> np.ndarray:
    """Cut lines into short pieces, which together have the same buffer, give or take the slack.

    A run's convex hull stands for it if the hull is thin, or too small for a bay to show.
    """
    pieces = []
    for edges in RUN_EDGES:
        lines = cut_lines(lines, edges)[0]
        hulls = np.empty(len(lines), dtype=object)
        for some in batches(lines):
            hulls[some] = shapely.convex_hull(lines[some])
        corners = shapely.bounds(lines)
        size = np.linalg.norm(corners[:, 2:] - corners[:, :2], axis=1)
        is_thin = 4 * shapely.area(hulls) <= slack * shapely.length(hulls)
        is_small = (size <= distance) & (size**2 <= 6 * slack * distance)
        pieces.append(hulls[is_thin | is_small])
        lines = lines[~is_thin & ~is_small]
    return np.concatenate([*pieces, lines])
