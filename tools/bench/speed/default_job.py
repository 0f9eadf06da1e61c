"""The default "Find targets" on what users mostly have: compressed tiles and few bands."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from rasterio.transform import from_origin
from rasterio.windows import Window

from ...shared_data import shared_file
from ..bounds import at_most
from ..timing import apart, in_qgis, read_in_threads, seconds
from .cubes import warm

SIDE, SMALL_SIDE, BANDS = 5490, 256, 10  # the larger is a Sentinel-2 tile at 20 m
MATERIALS, TILE_SIDE, METRES, CRS = 6, 512, 20, "EPSG:32633"
CORNERS, BAG_SIDE = range(10, 240, 30), 12
NOISE, REPEATS = 20, 3
READS = {"Sentinel-2": 5.8, "mixtures": 6.6}
MEGABYTES = {"Sentinel-2": 648, "mixtures": 656}

Ground = Callable[[int, int, int], np.ndarray]  # from a top row, a height and a width to pixels


def run() -> bool:
    print(f"'Find targets' on {SIDE} x {SIDE} x {BANDS} in Deflate tiles, the best of {REPEATS}.")
    reads, megabytes = {}, {}
    for name, ground in (("Sentinel-2", _sentinel2), ("mixtures", _mixtures)):
        print(f"{name}: ", end="", flush=True)
        reads[name], megabytes[name] = _measure(ground)
    is_fast = at_most("Reads beyond a small scene", reads, READS, factor=1.25)
    return at_most("MB", megabytes, MEGABYTES, margin=40) and is_fast


def _measure(ground: Callable[[], Ground]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bags = write_bags(folder / "bags.gpkg")
        small = write_scene(folder / "small.tif", SMALL_SIDE, ground())
        large = write_scene(folder / "large.tif", SIDE, ground())
        warm(large)
        reads, small_costs, large_costs = [], [], []
        for _ in range(REPEATS):
            reads.append(apart(partial(seconds, partial(read_in_threads, large))))
            small_costs.append(_find_targets(small, bags))
            large_costs.append(_find_targets(large, bags))
    read = min(reads)
    small_seconds, small_megabytes = np.min(small_costs, axis=0)
    large_seconds, large_megabytes = np.min(large_costs, axis=0)
    ratio = (large_seconds - small_seconds) / read
    print(
        f"{large_seconds:.1f} s and {large_megabytes:.0f} MB through qgis_process, against "
        f"{small_seconds:.1f} s and {small_megabytes:.0f} MB for {SMALL_SIDE} x {SMALL_SIDE}. "
        f"One threaded read takes {read:.2f} s, and the difference is {ratio:.1f} times that."
    )
    return ratio, large_megabytes


def _sentinel2() -> Ground:
    """A real scene, repeated."""
    with rasterio.open(shared_file("data/tasks/scenes/sentinel2_amazon.tif")) as file:
        scene = np.moveaxis(file.read()[-BANDS:], 0, -1).astype(float)
    return repeated(scene * 2000 / scene.mean())


def repeated(scene: np.ndarray) -> Ground:
    def ground(top: int, height: int, width: int) -> np.ndarray:
        rows = np.arange(top, top + height) % scene.shape[0]
        return scene[np.ix_(rows, np.arange(width) % scene.shape[1])]

    return ground


def _mixtures() -> Ground:
    """Random mixtures, on which the method learns a land-cover expert: the costliest kind."""
    rng = np.random.default_rng(0)
    spectra = rng.uniform(500, 5000, (MATERIALS, BANDS))
    return lambda top, *shape: rng.dirichlet(np.full(MATERIALS, 0.3), shape) @ spectra


def write_scene(path: Path, side: int, ground: Ground) -> Path:
    """Write noisy ground, with half a pixel of a target in each bag."""
    rng = np.random.default_rng(1)
    target = rng.uniform(500, 5000, BANDS)
    profile = {"dtype": "uint16", "crs": CRS, "transform": from_origin(0, 0, METRES, METRES)}
    profile |= {"tiled": True, "blockxsize": TILE_SIDE, "blockysize": TILE_SIDE}
    profile |= {"compress": "deflate", "predictor": 2, "num_threads": "all_cpus"}
    with rasterio.open(path, "w", "GTiff", side, side, BANDS, **profile) as file:
        for top in range(0, side, TILE_SIDE):
            height = min(TILE_SIDE, side - top)
            pixels = ground(top, height, side)
            pixels += NOISE * rng.standard_normal(pixels.shape, np.float32)
            if top == 0:
                centres = np.array(CORNERS) + BAG_SIDE // 2
                pixels[centres, centres] += (target - pixels[centres, centres]) / 2
            bands = np.moveaxis(pixels, -1, 0).astype(np.uint16)
            file.write(bands, window=Window(0, top, side, height))
    return path


def write_bags(path: Path) -> Path:
    """Write the positive bags, which lie along the diagonal of the small scene."""
    starts = METRES * np.array(CORNERS)
    ends = starts + METRES * BAG_SIDE
    GeoDataFrame(geometry=shapely.box(starts, -ends, ends, -starts), crs=CRS).to_file(path)
    return path


def _find_targets(raster: Path, bags: Path) -> tuple[float, float]:
    inputs = {
        "INPUT": raster,
        "BAGS": bags,
        "OUTPUT": raster.with_name("detections.gpkg"),
        "OUTPUT_MAP": raster.with_name("map.tif"),
        "REPORT": raster.with_name("report.html"),
    }
    return in_qgis("findtargets", inputs)
