"""A cube's pixels on another cube's grid.

GDAL's warper places a pixel a little differently in each window that holds it, and takes longer to
start than a sample's small patch takes to read. So the places come from a lattice that is fixed on
the grid.
"""

from __future__ import annotations

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import Bands
from ...errors import BagsightError
from .cube import Cube, View
from .encoding import has_data
from .grid import Grid

LATTICE = 16  # pixels between the points that are reprojected exactly
IN_REGISTER = 1e-3  # of a pixel
FINER = 1.25  # times as many pixels along a side, from which they are averaged
VALUES_AT_ONCE = 2**21


def on_grid_of(first: Cube, cube: Cube) -> Cube:
    """Return a cube on the grid of the `first`: itself, if it lies on that already."""
    ours, theirs = first.grid, cube.grid
    is_same_size = ours.window == theirs.window
    if not (ours.georeference and theirs.georeference):
        if is_same_size:
            return cube
        raise BagsightError(
            f"'{cube.name}' and '{first.name}' differ in size, and are not both placed on a map. "
            "Give each its CRS and georeference."
        )
    corners = np.array([[0.0, 0], [ours.width, 0], [0, ours.height], [ours.width, ours.height]])
    if is_same_size and np.abs(ours.onto(theirs, corners) - corners).max() < IN_REGISTER:
        return cube
    return Regridded(cube, ours)


def read_values(cube: Cube, window: Window) -> Floats:
    """Return (pixels, bands) with NaN for nodata, in single precision unless the file has more."""
    stored = cube.read_stored(window, cube.bands)
    fills: set[float] | None = set() if len(cube.bands) > 1 else None  # a lone 0 is a value
    return stored.encoding.decode(stored.numbers, stored.hidden, precision_of(cube), fills)[0]


def precision_of(cube: Cube) -> type:
    """Return the type that holds a cube's values without loss."""
    return np.float64 if cube.layout.item_bytes > 4 else np.float32


class Regridded(View):
    """A cube on another `grid`. Finer pixels are averaged, and others interpolated bilinearly."""

    def __init__(self, cube: Cube, grid: Grid) -> None:
        super().__init__(cube)
        self.grid = grid
        steps = np.array([[0, 0], [1, 0], [0, 1]])
        centre, *beside = grid.onto(cube.grid, steps + np.array([grid.width, grid.height]) / 2)
        ratio = float(np.nan_to_num(np.linalg.norm(beside - centre, axis=1).max(), nan=1))
        # How many points along a pixel's side are averaged.
        self._points = int(np.ceil(ratio - 0.05)) if ratio > FINER else 1

    def read(self, window: Window) -> tuple[Floats, Flags]:
        values = np.moveaxis(self._bands_in(window), 0, -1)
        return values, has_data(values)

    def states_units(self, bands: Bands) -> bool:
        return self.cube.states_units(bands)

    def identity(self) -> object:
        return self.cube.identity(), str(self.cube.grid.crs), tuple(self.cube.grid.transform)

    def _bands_in(self, window: Window) -> Floats:
        """Return (bands, rows, columns). A window that would take much memory is halved."""
        count, shape = len(self.bands), (window.height, window.width)
        can_split = max(shape) > 1
        if can_split and np.prod(shape) * self._points**2 * count > VALUES_AT_ONCE:
            return self._in_halves(window)
        columns, rows = self._places(window)
        whole = self.cube.grid
        inside = (columns >= 0) & (columns < whole.width) & (rows >= 0) & (rows < whole.height)
        if not inside.any():
            return np.full((count, *shape), np.nan, precision_of(self.cube))
        columns, rows = columns[inside], rows[inside]
        left, top = int(columns.min()) - 1, int(rows.min()) - 1
        under = Window(left, top, int(columns.max()) + 2 - left, int(rows.max()) + 2 - top)
        under = under.intersection(whole.window)
        if can_split and under.width * under.height * count > 2 * VALUES_AT_ONCE:
            return self._in_halves(window)
        source = read_values(self.cube, under).T.reshape(count, under.height, under.width)
        pick = _nearest if self._points > 1 else _bilinear
        values = np.full((count, *inside.shape), np.nan, source.dtype)
        values[:, inside] = pick(source, columns - under.col_off, rows - under.row_off)
        return _means(values, self._points) if self._points > 1 else values

    def _in_halves(self, window: Window) -> Floats:
        left, top, width, height = window.flatten()
        if height > width:
            half = height // 2
            parts = Window(left, top, width, half), Window(left, top + half, width, height - half)
        else:
            half = width // 2
            parts = Window(left, top, half, height), Window(left + half, top, width - half, height)
        return np.concatenate([self._bands_in(part) for part in parts], 1 if height > width else 2)

    def _places(self, window: Window) -> Floats:
        """Return the cube's columns and then its rows, at each point of a window's pixels."""
        (top, bottom), (left, right) = window.toranges()
        ys, xs = (
            (np.arange(start * self._points, stop * self._points) + 0.5) / self._points / LATTICE
            for start, stop in ((top, bottom), (left, right))
        )
        knots = [LATTICE * np.arange(int(side[0]), int(side[-1]) + 2.0) for side in (xs, ys)]
        places = np.moveaxis(self.grid.onto(self.cube.grid, np.dstack(np.meshgrid(*knots))), -1, 0)
        across, down = xs.astype(int) - int(xs[0]), ys.astype(int) - int(ys[0])
        places = places[:, :, across] + np.diff(places, axis=2)[:, :, across] * (xs % 1)
        places = places[:, down] + np.diff(places, axis=1)[:, down] * (ys % 1)[:, None]
        return places.round(6)  # so that a grid that is only shifted by whole pixels is copied


def _nearest(source: Floats, columns: Floats, rows: Floats) -> Floats:
    """Return (bands, points) from the pixels of (bands, rows, columns) that hold some points."""
    _, height, width = source.shape
    cells = rows.clip(0, height - 1).astype(int) * width + columns.clip(0, width - 1).astype(int)
    return source.reshape(len(source), -1).take(cells, axis=1)


def _bilinear(source: Floats, columns: Floats, rows: Floats) -> Floats:
    """A point on nodata has none. Beside nodata, its own pixel stands in for the missing one."""
    own = _nearest(source, columns, rows)
    values = own.copy()
    across, down = columns % 1 - 0.5, rows % 1 - 0.5
    wide, high = np.abs(across), np.abs(down)
    for column, row, weights in (
        (columns + np.sign(across), rows, wide * (1 - high)),
        (columns, rows + np.sign(down), (1 - wide) * high),
        (columns + np.sign(across), rows + np.sign(down), wide * high),
    ):
        if weights.any():
            steps = _nearest(source, column, row) - own
            steps[np.isnan(steps)] = 0
            values += steps * weights.astype(source.dtype)
    return values


def _means(values: Floats, side: int) -> Floats:
    """Average each square of (bands, rows, columns). One that is mostly nodata has no value."""

    def sums(image: Floats) -> Floats:
        count, height, width = image.shape
        rows = image.reshape(count, height // side, side, width).sum(axis=2, dtype=float)
        return np.einsum("...i->...", rows.reshape(count, height // side, width // side, side))

    is_known = ~np.isnan(values)
    counts = sums(is_known)
    means = sums(np.where(is_known, values, 0)) / np.where(2 * counts >= side**2, counts, np.nan)
    return means.astype(values.dtype)
