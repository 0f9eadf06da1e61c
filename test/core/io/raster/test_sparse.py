"""A sample of a raster that is mostly nodata takes few reads, and is as right as any other."""

import numpy as np
import pytest
import shapely
from bagsight.core.data.arrays import neighbour_means
from bagsight.core.data.sources import RasterSource
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.io.raster.regions import Region
from bagsight.core.io.raster.sampling import CLUMP, sample_pixels
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.core.io.raster.test_virtual import build
from bagsight.test.core.io.raster.watched import WatchedFile
from bagsight.test.scenes import GRID, write_raster
from rasterio import Affine

SIDE = 640  # which makes 1,600 patches
ROWS, COLUMNS = np.indices((SIDE, SIDE))
SHAPES = {
    "a corner": (ROWS < 70) & (COLUMNS < 70),
    "a diagonal": np.abs(ROWS - COLUMNS) < 5,
    "specks": np.random.default_rng(0).random((SIDE, SIDE)) < 0.012,
}


class CountingCube(ArrayCube):
    reads = 0

    def read(self, window):
        self.reads += 1
        return super().read(window)


def sample(values, limit, **options):
    cube = CountingCube(values)
    with open_scene(cube) as scene:
        found = sample_pixels(scene, limit, np.random.default_rng(0), **options)
    assert cube.reads < 520
    return found


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("limit", "fill"), [(2000, 0), (50_000, np.nan)])
def test_the_few_valid_pixels_are_sampled_evenly(name, limit, fill):
    is_valid, values = SHAPES[name], np.random.default_rng(1).uniform(1, 2, (2, SIDE, SIDE))
    found = sample(np.where(is_valid, values, fill), limit, margin=1)
    every = np.flatnonzero(is_valid)
    assert len(np.intersect1d(found.places, every)) == len(found.places) == min(limit, len(every))
    assert (found.is_partial, found.is_clipped) == (limit < len(every), True)
    error = 0.5 / np.sqrt(len(found.places) / CLUMP**2)
    assert np.mean(found.places < np.median(every)) == pytest.approx(0.5, abs=2 * error)
    image = np.moveaxis(np.where(is_valid, values, np.nan), 0, -1)
    np.testing.assert_array_equal(found.pixels, image.reshape(-1, 2)[found.places])
    around = neighbour_means(image).reshape(-1, 2)[found.places]
    np.testing.assert_allclose(found.around, around, atol=1e-5)


def test_so_are_the_few_outside_a_region():
    values = np.random.default_rng(1).uniform(1, 2, (2, SIDE, SIDE))
    found = sample(values, 50_000, outside=Region([shapely.box(0, 3, SIDE, SIDE)]))
    assert (found.places.tolist(), found.is_clipped) == ([*range(3 * SIDE)], False)


def sample_file(source):
    """Return the places of all the valid pixels, and the share of the raster that was read."""
    with WatchedFile(source) as cube, open_scene(cube) as scene:
        found = sample_pixels(scene, 10**6, np.random.default_rng(0))
    assert found.is_clipped
    return found.places, cube.pixels_read / (cube.grid.width * cube.grid.height)


@pytest.mark.parametrize(
    "profile",
    [
        {"tiled": True, "sparse_ok": True, "nodata": 9},
        {"tiled": True, "compress": "deflate", "nodata": 9},
        {"tiled": True, "compress": "lzw", "interleave": "band"},
        {"compress": "deflate", "blockysize": 8},
    ],
)
def test_empty_blocks_are_not_read_and_other_plain_ones_are(tmp_path, profile):
    values = np.full((2100, 2000, 2), profile.get("nodata", 0), "u2")
    values[:40, :40] = np.random.default_rng(0).integers(10, 99, (40, 40, 2))
    values[512:768, 512:768] = values[-1, -1] = 7
    places, share = sample_file(write_raster(tmp_path / "a.tif", values, **profile))
    np.testing.assert_array_equal(places, np.flatnonzero(values[..., 0] != values[-1, 0, 0]))
    assert share < 0.4


def test_the_rows_of_one_tall_strip_are_not_taken_for_missing_blocks(tmp_path):
    values = np.zeros((2100, 300, 2), "u1")
    values[1900:1905, :40] = 5
    source = write_raster(tmp_path / "a.tif", values, compress="deflate", blockysize=2100)
    np.testing.assert_array_equal(sample_file(source)[0], np.flatnonzero(values[..., 0]))


def test_the_ground_between_the_sources_of_a_mosaic_is_not_read(tmp_path):
    values = np.random.default_rng(0).integers(10, 99, (30, 30, 2)).astype("u2")
    for at in (0, 2000):
        write_raster(tmp_path / f"{at}.tif", values, transform=GRID * Affine.translation(at, at))
    mosaic = build(tmp_path / "a.vrt", *tmp_path.glob("*.tif"))
    places, share = sample_file(RasterSource(str(mosaic)))
    assert len(places) == 2 * 30 * 30
    assert share < 0.2
