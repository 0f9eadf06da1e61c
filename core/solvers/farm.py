"""A made-up farm that hides scraps of tarpaulin, and the labels that someone might draw on it.

Places are columns and rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..data.arrays import Floats, Indices

SIDE = 200
CELL = 33  # pixels across a square that holds at most one small thing
_EVERY = np.arange(400.0, 2451, 25)
WAVELENGTHS = _EVERY[(np.abs(_EVERY - 1400) > 50) & (np.abs(_EVERY - 1875) > 75)]
TARGETS, MARKED, VEHICLES = 16, 6, 12
SHARES = 0.1, 0.45  # of its pixel that a target fills
GPS_ERROR = 3.0  # in pixels
NOISE = 0.004
KINDS = "field", "wood", "water", "road", "roof"
RINGS = 8, 4, 2, 3, 0  # that are drawn round each of the kinds
TRUE_POINTS = 50  # of each kind
PLOTS, PLOT_SIDE = 60, 10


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
COVERS = np.array([_LEAF, _STRAW, _SOIL, _ROAD, _WATER, _TILE])
LEAF, ROAD, WATER, TILE = 0, 3, 4, 5
# Green dye, and the absorptions of polyethylene.
_PLASTIC = 1 - 0.2 * _bump(1210, 25) - 0.4 * _bump(1730, 30) - 0.5 * _bump(2320, 50)
TARPAULIN = (0.05 + 0.07 * _bump(535, 45) + 0.26 * _step(770, 50)) * _PLASTIC


@dataclass(frozen=True, eq=False)
class Farm:
    """The scene, and what is known of it.

    Args:
        reflectance: An image of shape (rows, columns, bands).
        targets, shares: The centre of each scrap's pixel, and how much of it the scrap fills.
        gps: Points near the first few targets, and then one that is a mistake.
        kinds: Which of the `KINDS` each pixel is.
    """

    reflectance: Floats
    targets: Floats
    shares: Floats
    gps: Floats
    kinds: Indices


@dataclass(frozen=True, eq=False)
class CoverLabels:
    """Rough rings round the land cover, and a stratified sample of it, with their kinds' names."""

    rings: list[Floats]
    ring_kinds: list[str]
    points: Floats
    point_kinds: list[str]


def make_farm(seed: int) -> Farm:
    """Lay out fields, woods, a pond, a road and roofs, and scatter targets and vehicles on them."""
    rng = np.random.default_rng(seed)
    cover, kinds = _cover(rng)
    cube = cover @ COVERS
    for centre in np.linspace(450, 2400, 8):  # no two places of one kind are quite alike
        cube *= 1 + 0.025 * _texture(rng, 5)[..., None] * _bump(centre, 200)

    spots = _scatter(TARGETS + VEHICLES + 1, rng)
    shares = rng.uniform(*SHARES, TARGETS)
    for (row, column), share in zip(spots, shares):
        cube[row, column] += share * (TARPAULIN - cube[row, column])
    for row, column in spots[TARGETS:-1]:
        paint = rng.uniform(0.1, 0.4) + 0.25 * _bump(rng.uniform(420, 680), 50)
        cube[row : row + 2, column : column + 3] = paint
    cube = rng.normal(cube * (1 + 0.04 * _texture(rng, 1.2))[..., None], NOISE)

    centres = np.fliplr(spots).astype(float) + 0.5
    turns = rng.uniform(0, 2 * np.pi, MARKED + 1)
    reach = rng.uniform(0.5, 1, MARKED + 1)
    errors = (GPS_ERROR * reach * np.array([np.cos(turns), np.sin(turns)])).T
    gps = centres[[*range(MARKED), -1]] + errors  # the last is a mistake, on nothing
    return Farm(cube, centres[:TARGETS], shares, gps, kinds)


def _cover(rng: np.random.Generator) -> tuple[Floats, Indices]:
    """Return each pixel's share of each of the `COVERS`, and which of the `KINDS` it is."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    fields = KDTree(rng.uniform(0, SIDE, (18, 2))).query(np.dstack([rows, columns]), p=1)[1]
    cover = np.zeros((SIDE, SIDE, len(COVERS)))
    cover[..., :ROAD] = rng.dirichlet([1.2, 0.7, 0.6], 18)[fields]
    cover[..., LEAF] *= np.exp(0.3 * _texture(rng, 4))
    cover /= cover.sum(axis=-1, keepdims=True)

    pure = np.eye(len(COVERS))
    woods = _texture(rng, 10) + 0.3 * _texture(rng, 2) > 1.3
    cover[woods] = np.outer(np.exp(0.25 * _texture(rng, 1.2)[woods] - 0.5), pure[LEAF])
    pond = np.hypot(rows - 0.2 * SIDE, columns - 0.75 * SIDE) + 4 * _texture(rng, 8) < 17
    cover[pond] = pure[WATER]
    road = (SIDE * (0.6 + 0.12 * np.sin(columns / 45 + rng.uniform(0, 6)))).round().astype(int)
    cover[np.abs(rows - road) < 3] = pure[ROAD]
    for column in range(20, SIDE - 20, 45):
        top = road[0, column] + 10
        cover[top : top + rng.integers(6, 10), column : column + rng.integers(8, 14)] = pure[TILE]

    kinds = np.full((SIDE, SIDE), KINDS.index("field"))
    kinds[woods] = KINDS.index("wood")
    for name, number in (("water", WATER), ("road", ROAD), ("roof", TILE)):
        kinds[cover[..., number] == 1] = KINDS.index(name)
    return ndimage.gaussian_filter(cover, (0.5, 0.5, 0)), kinds


def draw_cover_labels(kinds: Indices, seed: int) -> CoverLabels:
    """Label an image of kinds as a person might, with rings that spill over the edges."""
    rng = np.random.default_rng([seed, 1])
    rings, ring_kinds, points, point_kinds = [], [], [], []
    for number, name in enumerate(KINDS):
        is_kind = kinds == number
        places = np.fliplr(np.argwhere(is_kind)).astype(float) + 0.5
        sample = rng.permutation(places)[:TRUE_POINTS]
        points.append(sample)
        point_kinds += [name] * len(sample)
        depths = ndimage.distance_transform_edt(is_kind)[is_kind]
        drawn = _draw_rings(places, depths, RINGS[number], rng)
        rings += drawn
        ring_kinds += [name] * len(drawn)
    return CoverLabels(rings, ring_kinds, np.vstack(points), point_kinds)


def draw_plots(kinds: Indices, seed: int) -> tuple[list[Floats], list[int]]:
    """Return the corners of random square plots, and the percentage of each that is wood."""
    corners = np.random.default_rng([seed, 2]).integers(0, SIDE - PLOT_SIDE + 1, (PLOTS, 2))
    is_wood = kinds == KINDS.index("wood")
    shares = [is_wood[y : y + PLOT_SIDE, x : x + PLOT_SIDE].mean() for x, y in corners]
    square = PLOT_SIDE * np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    return [corner + square for corner in corners], [round(100 * share) for share in shares]


def _draw_rings(
    places: Floats, depths: Floats, count: int, rng: np.random.Generator
) -> list[Floats]:
    """Draw rings on places that lie deep in their kind, each as far as can be from those before."""
    is_deep = depths >= min(depths.max(initial=0), 3)
    is_central = np.abs(places - SIDE / 2).max(axis=1) < 0.42 * SIDE
    gaps = np.where(is_deep & is_central, SIDE + rng.random(len(places)), 0)
    if not gaps.any():
        return []
    turns = np.arange(7) * 2 * np.pi / 7
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    rings = []
    for _ in range(count):
        at = gaps.argmax()
        gaps = np.minimum(gaps, np.linalg.norm(places - places[at], axis=1))
        radii = min(depths[at] + 3, 12) * rng.uniform(0.8, 1.2, (7, 1))
        rings.append(places[at] + radii * circle)
    return rings


def _texture(rng: np.random.Generator, grain: float) -> Floats:
    smooth = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), grain, mode="wrap")
    return smooth / smooth.std()


def _scatter(count: int, rng: np.random.Generator) -> Indices:
    """Return rows and columns, one in a cell of a coarse grid so that no two lie close."""
    across = SIDE // CELL
    cells = rng.permutation(np.argwhere(np.ones((across, across))))[:count]
    return cells * CELL + rng.integers(9, CELL - 8, (count, 2))
