"""A made-up scene with GPS points and truth, for someone who has no data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from rasterio.transform import Affine
from scipy import ndimage
from scipy.spatial import KDTree

from .. import log
from ..data.arrays import Floats, Indices
from ..data.bands import Bands
from ..data.options import check_range
from ..data.sources import CLASS
from ..io.labels.geometry import set_crs
from ..io.maps.geotiff import Checksum, read_checksum
from ..io.maps.map_file import claim_map
from ..io.output import Outputs, PathLike
from ..io.raster.grid import Grid
from ..progress import Progress, advance, job

CRS, TRANSFORM = "EPSG:32633", Affine(1, 0, 500_000, 0, -1, 5_000_000)
GAIN = 1e-4
SIDE, CELL = 200, 33
_EVERY = np.arange(400.0, 2451, 25)
WAVELENGTHS = _EVERY[(np.abs(_EVERY - 1400) > 50) & (np.abs(_EVERY - 1875) > 75)]
BANDS = Bands(len(WAVELENGTHS), np.arange(len(WAVELENGTHS)) + 1, WAVELENGTHS)
TARGETS, MARKED, VEHICLES = 16, 6, 12
SHARES = 0.1, 0.45
GPS_ERROR = 3.0  # in pixels
NOISE = 0.004
KINDS = "field", "wood", "water", "road", "roof"
RINGS, TRUE_POINTS = (8, 4, 2, 3, 0), 50  # of each kind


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
class Example:
    """The farm's layers, in the raster's coordinates.

    Args:
        bags, truth: GPS points near some of the scraps, and the true places of them all.
        cover, cover_truth: Rough polygons of its land cover, and random points of known cover.
    """

    bags: GeoDataFrame
    truth: GeoDataFrame
    cover: GeoDataFrame
    cover_truth: GeoDataFrame


@job
def example_scene(
    output: PathLike,
    *,
    seed: int = 0,
    write_bags: Callable[[GeoDataFrame], None] | None = None,
    write_truth: Callable[[GeoDataFrame], None] | None = None,
    write_cover: Callable[[GeoDataFrame], None] | None = None,
    write_cover_truth: Callable[[GeoDataFrame], None] | None = None,
    with_crs: bool = True,
    progress: Progress | None = None,
) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Write a made-up farm that hides scraps of tarpaulin, each smaller than a pixel.

    Args:
        output: The GeoTIFF to write.
        seed: Each seed gives another farm.
        write_bags, write_truth: Get the two layers of points, before the raster is put in place.
        write_cover, write_cover_truth: Get rough polygons of its land cover, and random points of
            known cover. Both have a column `class`, and the raster's coordinates.
        with_crs: Whether to set the CRS on the returned layers.

    Returns:
        GPS points near some of the scraps, to learn from, and the true places of them all.
    """
    with Outputs() as outputs:
        example = make_example(outputs, output, seed)
        for write, features in (
            (write_bags, example.bags),
            (write_truth, example.truth),
            (write_cover, example.cover),
            (write_cover_truth, example.cover_truth),
        ):
            if write:
                write(features)
    if with_crs:
        return set_crs(example.bags, CRS), set_crs(example.truth, CRS)
    return example.bags, example.truth


def make_example(outputs: Outputs, path: PathLike, seed: int) -> Example:
    """Write the farm of a `seed` to `path` among the `outputs`, and return its layers."""
    check_range("The seed", seed, 0)
    draft = claim_map(outputs, path)
    cube, targets, shares, gps, kinds = _make_farm(seed)
    advance(0.5)
    draft.write(partial(_write_cube, cube), read_checksum)
    to_map = Grid(SIDE, SIDE, TRANSFORM).to_map
    notes = ["near a tarpaulin"] * MARKED + ["a mistake: nothing is there"]
    bags = GeoDataFrame({"note": notes}, geometry=shapely.points(to_map(gps)))
    truth = GeoDataFrame({"share": shares.round(2)}, geometry=shapely.points(to_map(targets)))
    log.info(
        f"This made-up farm hides {len(truth)} scraps of tarpaulin, each under half a pixel. "
        f"{MARKED} of the GPS points are within {GPS_ERROR:g} m of one, and the last is a "
        "mistake. Give the scene and the points to 'Find targets from rough labels'."
    )
    return Example(bags, truth, *_cover_labels(kinds, seed))


def _write_cube(cube: Floats, path: Path) -> Checksum:
    stored, checksum = np.moveaxis(cube / GAIN, -1, 0).round().astype(np.int16), Checksum()
    checksum.add(stored)
    with rasterio.open(
        path, "w", "GTiff", SIDE, SIDE, len(stored), CRS, TRANSFORM, "int16"
    ) as file:
        file.write(stored)
        file.scales = [GAIN] * len(WAVELENGTHS)
        file.descriptions = [f"{wavelength:g} nm" for wavelength in WAVELENGTHS]
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Generated by Bagsight; not a real place")
    return checksum


def _make_farm(seed: int) -> tuple[Floats, Floats, Floats, Floats, Indices]:
    """Return the reflectance, the targets' places and shares, GPS points, and each pixel's kind."""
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

    centres = spots[:, ::-1].astype(float) + 0.5
    turns, reach = rng.uniform(0, 2 * np.pi, MARKED + 1), rng.uniform(0.5, 1, MARKED + 1)
    errors = (GPS_ERROR * reach * np.array([np.cos(turns), np.sin(turns)])).T
    gps = centres[[*range(MARKED), -1]] + errors  # the last is a mistake, on nothing
    return cube, centres[:TARGETS], shares, gps, kinds


def _cover(rng: np.random.Generator) -> tuple[Floats, Indices]:
    """Return each pixel's share of each of the `COVERS`, and which of the `KINDS` it is."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    fields = KDTree(rng.uniform(0, SIDE, (18, 2))).query(np.dstack([rows, columns]), p=1)[1]
    cover = np.zeros((SIDE, SIDE, len(COVERS)))
    cover[..., :ROAD] = rng.dirichlet([1.2, 0.7, 0.6], 18)[fields]
    cover[..., LEAF] *= np.exp(0.3 * _texture(rng, 4))
    cover /= cover.sum(axis=-1, keepdims=True)

    kinds, woods = np.eye(len(COVERS)), _texture(rng, 10) + 0.3 * _texture(rng, 2) > 1.3
    cover[woods] = np.outer(np.exp(0.25 * _texture(rng, 1.2)[woods] - 0.5), kinds[LEAF])
    pond = np.hypot(rows - 0.2 * SIDE, columns - 0.75 * SIDE) + 4 * _texture(rng, 8) < 17
    cover[pond] = kinds[WATER]
    road = (SIDE * (0.6 + 0.12 * np.sin(columns / 45 + rng.uniform(0, 6)))).round().astype(int)
    cover[np.abs(rows - road) < 3] = kinds[ROAD]
    for column in range(20, SIDE - 20, 45):
        top = road[0, column] + 10
        cover[top : top + rng.integers(6, 10), column : column + rng.integers(8, 14)] = kinds[TILE]
    which = np.select([cover[..., k] == 1 for k in (TILE, ROAD, WATER)] + [woods], [4, 3, 2, 1])
    return ndimage.gaussian_filter(cover, (0.5, 0.5, 0)), which


def _cover_labels(kinds: Indices, seed: int) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Draw rings that spill over the edges of their kinds, and a stratified sample."""
    rng, to_map = np.random.default_rng([seed, 1]), Grid(SIDE, SIDE, TRANSFORM).to_map
    rings, points = [], []
    for number, name in enumerate(KINDS):
        places = np.argwhere(kinds == number)[:, ::-1] + 0.5
        drawn = rng.permutation(places)
        points += [(name, point) for point in shapely.points(to_map(drawn[:TRUE_POINTS]))]
        depths = ndimage.distance_transform_edt(kinds == number)[kinds == number]
        is_inner = (depths >= min(depths.max(initial=0), 3)) & (
            np.abs(places - SIDE / 2).max(axis=1) < 0.42 * SIDE
        )
        gaps = np.where(is_inner, SIDE + rng.random(len(places)), 0)
        for _ in range(RINGS[number] * is_inner.any()):  # each as far as can be from those before
            at = gaps.argmax()
            gaps = np.minimum(gaps, np.linalg.norm(places - places[at], axis=1))
            turns, reach = np.arange(7) * 2 * np.pi / 7, min(depths[at] + 3, 12)
            steps = reach * rng.uniform(0.8, 1.2, (7, 1)) * np.c_[np.cos(turns), np.sin(turns)]
            rings.append((name, shapely.Polygon(to_map(places[at] + steps))))
    polygons, truth = (GeoDataFrame(rows, columns=[CLASS, "geometry"]) for rows in (rings, points))
    return polygons, truth


def _texture(rng: np.random.Generator, grain: float) -> Floats:
    smooth = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), grain, mode="wrap")
    return smooth / smooth.std()


def _scatter(count: int, rng: np.random.Generator) -> Indices:
    """Return rows and columns, one in a cell of a coarse grid so that no two lie close."""
    cells = rng.permutation(np.argwhere(np.ones((SIDE // CELL,) * 2)))[:count]
    return cells * CELL + rng.integers(9, CELL - 8, (count, 2))
