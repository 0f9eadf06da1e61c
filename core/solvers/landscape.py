"""A made-up farm, with scraps of green tarpaulin that no eye can tell from the crops."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..data.arrays import Floats, Indices
from ..data.bands import Bands

SIDE, CELL = 200, 33
_EVERY = np.arange(400.0, 2451, 25)
WAVELENGTHS = _EVERY[(np.abs(_EVERY - 1400) > 50) & (np.abs(_EVERY - 1875) > 75)]
BANDS = Bands(len(WAVELENGTHS), np.arange(len(WAVELENGTHS)) + 1, WAVELENGTHS)
TARGETS, SURVEYED, VEHICLES = 16, 6, 12
SHARES = 0.1, 0.45
GPS_ERROR = 3.0  # in pixels
NOISE = 0.004


@dataclass(frozen=True, eq=False)
class Landscape:
    """Reflectance, and places as columns and rows. The last GPS point is a mistake, on nothing."""

    cube: Floats
    targets: Floats
    shares: Floats
    gps: Floats


def _bump(centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)


def _step(centre: float, width: float) -> Floats:
    return 0.5 + 0.5 * np.tanh((WAVELENGTHS - centre) / width)


_MOIST = 1 - 0.5 * _step(1380, 90) - 0.25 * _step(1900, 90) - 0.1 * _bump(1200, 50)
_LEAF = (0.035 + 0.07 * _bump(550, 35) + 0.42 * _step(720, 25)) * _MOIST
_STRAW = (0.08 + 0.3 * _step(600, 190)) * (1 - 0.3 * _bump(2100, 110) - 0.2 * _step(2300, 150))
_SOIL = (0.05 + 0.24 * _step(720, 380)) * (1 - 0.15 * _bump(2200, 30) - 0.08 * _bump(900, 90))
_ROAD = 0.15 + 0.05 * _step(900, 800)
_WATER = 0.008 + 0.05 * _bump(500, 95)
_TILE = 0.07 + 0.2 * _step(595, 35) + 0.15 * _step(1100, 300) - 0.06 * _bump(870, 80)
GROUND = np.array([_LEAF, _STRAW, _SOIL, _ROAD, _WATER, _TILE])
LEAF, ROAD, WATER, TILE = 0, 3, 4, 5
# Green dye, and the absorptions of polyethylene.
_PLASTIC = 1 - 0.2 * _bump(1210, 25) - 0.4 * _bump(1730, 30) - 0.5 * _bump(2320, 50)
TARPAULIN = (0.05 + 0.07 * _bump(535, 45) + 0.26 * _step(770, 50)) * _PLASTIC


def make_landscape(seed: int) -> Landscape:
    rng = np.random.default_rng(seed)
    cube = _cover(rng) @ GROUND
    for centre in np.linspace(450, 2400, 8):  # no two places of one kind are quite alike
        cube *= 1 + 0.025 * _texture(rng, 5)[..., None] * _bump(centre, 200)

    spots = _scatter(TARGETS + VEHICLES + 1, rng)
    shares = rng.uniform(*SHARES, TARGETS)
    for (row, column), share in zip(spots, shares, strict=False):
        cube[row, column] += share * (TARPAULIN - cube[row, column])
    for row, column in spots[TARGETS:-1]:
        paint = rng.uniform(0.1, 0.4) + 0.25 * _bump(rng.uniform(420, 680), 50)
        cube[row : row + 2, column : column + 3] = paint
    cube = rng.normal(cube * (1 + 0.04 * _texture(rng, 1.2))[..., None], NOISE)

    centres = spots[:, ::-1].astype(float) + 0.5
    turns, reach = rng.uniform(0, 2 * np.pi, SURVEYED + 1), rng.uniform(0.5, 1, SURVEYED + 1)
    errors = (GPS_ERROR * reach * np.array([np.cos(turns), np.sin(turns)])).T
    return Landscape(cube, centres[:TARGETS], shares, centres[[*range(SURVEYED), -1]] + errors)


def _cover(rng: np.random.Generator) -> Floats:
    """Return each pixel's share of each kind of ground: fields, woods, a pond, a road and roofs."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    fields = KDTree(rng.uniform(0, SIDE, (18, 2))).query(np.dstack([rows, columns]), p=1)[1]
    cover = np.zeros((SIDE, SIDE, len(GROUND)))
    cover[..., :ROAD] = rng.dirichlet([1.2, 0.7, 0.6], 18)[fields]
    cover[..., LEAF] *= np.exp(0.3 * _texture(rng, 4))
    cover /= cover.sum(axis=-1, keepdims=True)

    kinds, woods = np.eye(len(GROUND)), _texture(rng, 10) + 0.3 * _texture(rng, 2) > 1.3
    cover[woods] = np.outer(np.exp(0.25 * _texture(rng, 1.2)[woods] - 0.5), kinds[LEAF])
    pond = np.hypot(rows - 0.2 * SIDE, columns - 0.75 * SIDE) + 4 * _texture(rng, 8) < 17
    cover[pond] = kinds[WATER]
    road = (SIDE * (0.6 + 0.12 * np.sin(columns / 45 + rng.uniform(0, 6)))).round().astype(int)
    cover[np.abs(rows - road) < 3] = kinds[ROAD]
    for column in range(20, SIDE - 20, 45):
        top = road[0, column] + 10
        cover[top : top + rng.integers(6, 10), column : column + rng.integers(8, 14)] = kinds[TILE]
    return ndimage.gaussian_filter(cover, (0.5, 0.5, 0))


def _texture(rng: np.random.Generator, grain: float) -> Floats:
    smooth = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), grain, mode="wrap")
    return smooth / smooth.std()


def _scatter(count: int, rng: np.random.Generator) -> Indices:
    """Return rows and columns, one in a cell of a coarse grid so that no two lie close."""
    cells = rng.permutation(np.argwhere(np.ones((SIDE // CELL,) * 2)))[:count]
    return cells * CELL + rng.integers(9, CELL - 8, (count, 2))
