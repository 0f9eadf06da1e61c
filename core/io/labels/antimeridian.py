"""Shapes laid on a raster whose map repeats round the world, as one in degrees does.

The raster may count longitudes from 0 to 360 or run past 180, and the shapes may count them
another way, cross the antimeridian or be split at it.
"""

from __future__ import annotations

import numpy as np
import shapely
from shapely import Geometry

from ...data.arrays import Flags, Floats, Indices
from ...progress import check_cancelled
from ..raster.grid import Grid
from ..raster.shapes import merge, outlines_of, owned_parts

# As shares of a turn. An edge from 175 to -175 degrees crosses the line. One from -100 to 100 does
# not, and nor does any edge of a box as tall as a hemisphere, which is meant to hold the world.
LEAST_JUMP, MOST_HEIGHT = 3 / 4, 1 / 4
NEARBY = 1 / 4  # a shape further from the raster is counted from -180 to 180, as messages show it


def wrap_shapes(shapes: np.ndarray, grid: Grid, may_jump: bool = True) -> np.ndarray:
    """Move each part of the shapes by whole turns of the world, so that it lies on the grid.

    A part that lies on both ends of a global raster is there twice. If they `may_jump`, an edge
    from one end of the map to the other crosses the line; otherwise it is taken as it is drawn.
    """
    if grid.turn is None:
        return shapes
    parts, owners = owned_parts(shapes)
    jumping = _jump(parts, grid.turn) if may_jump else np.zeros(len(parts), bool)
    parts[jumping] = [_unwrap(part, grid.turn) for part in parts[jumping]]
    copied, turns = _turns(shapely.bounds(parts), grid, grid.turn)
    points, own = shapely.get_coordinates(parts[copied], return_index=True)
    points[:, 0] += turns[own] * grid.turn
    parts, owners = shapely.set_coordinates(parts[copied], points), owners[copied]
    wrapped = shapes.copy()
    for at in np.unique(owners[(turns != 0) | jumping[copied]]):
        check_cancelled()
        first, stop = np.searchsorted(owners, [at, at + 1])
        wrapped[at] = merge(parts[first:stop]) if stop > first + 1 else parts[first]
    return wrapped


def _jump(parts: np.ndarray, turn: float) -> Flags:
    """Flag the parts with an edge that crosses the line. One of a whole turn spans the world."""
    left, bottom, right, top = shapely.bounds(parts).T
    wide = np.flatnonzero((right - left > LEAST_JUMP * turn) & (top - bottom < MOST_HEIGHT * turn))
    lines, owners = outlines_of(parts[wide])
    points, own = shapely.get_coordinates(lines, return_index=True)
    steps = np.abs(np.diff(points[:, 0])) / turn
    is_jump = (own[:-1] == own[1:]) & (steps > LEAST_JUMP) & (steps < 1 - 1e-9)
    return np.isin(np.arange(len(parts)), wide[owners[own[1:][is_jump]]])


def _unwrap(part: Geometry, turn: float) -> Geometry:
    """Let x run on across the line. A ring that then fails to close goes round a pole."""
    lines: list[Floats] = []
    for line in outlines_of(np.array([part]))[0]:
        points = shapely.get_coordinates(line)
        points[:, 0] = np.unwrap(points[:, 0], period=turn)
        if lines:  # a hole belongs with its shell
            points[:, 0] += turn * np.round((lines[0][:, 0].mean() - points[:, 0].mean()) / turn)
        lines.append(points)
    if shapely.get_dimensions(part) < 2:
        return shapely.LineString(lines[0])
    shell, *holes = lines
    if abs(shell[-1, 0] - shell[0, 0]) > turn / 2:
        pole = np.copysign(max(turn / 4, np.abs(shell[:, 1]).max()), shell[:, 1].mean())
        shell = np.vstack([shell, [shell[-1, 0], pole], [shell[0, 0], pole]])
    return shapely.Polygon(shell, holes)


def _turns(bounds: Floats, grid: Grid, turn: float) -> tuple[Indices, Floats]:
    """Choose the copies to make. For each, return the part that it copies and its turns east."""
    corners = grid.to_map(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [grid.width, grid.height])
    west, east = corners[:, 0].min(), corners[:, 0].max()
    choices = np.array([0, -1, 1, -2, 2], float)
    left, right = (bounds[:, [side]] + choices * turn for side in (0, 2))
    gaps = np.maximum(west - right, left - east)
    is_chosen = (gaps < 0) | ((left == west) & (right == west))
    offsets = np.abs(left + right) / 2
    usual = np.where(offsets.min(axis=1) <= turn / 2, offsets.argmin(axis=1), 0)
    nearest = np.where(gaps.min(axis=1) < NEARBY * turn, gaps.argmin(axis=1), usual)
    missing = np.flatnonzero(~is_chosen.any(axis=1))
    is_chosen[missing, nearest[missing]] = True
    copied, chosen = np.nonzero(is_chosen)
    return copied, choices[chosen]
