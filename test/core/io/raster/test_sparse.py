"""A sample of a raster that is mostly nodata takes few reads, and is as right as any other."""

import numpy as np
import pytest
import shapely
from bagsight.core.data.arrays import neighbour_means
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.io.raster.regions import Region
from bagsight.core.io.raster.sampling import sample_pixels
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.progress import NO_PROGRESS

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
        found = sample_pixels(scene, limit, np.random.default_rng(0), NO_PROGRESS, **options)
    assert cube.reads < 520
    return found


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("limit", "fill"), [(2000, 0), (50_000, np.nan)])
def test_the_few_valid_pixels_are_sampled_evenly(name, limit, fill):
    is_valid, values = SHAPES[name], np.random.default_rng(1).uniform(1, 2, (2, SIDE, SIDE))
    found = sample(np.where(is_valid, values, fill), limit, with_contrasts=True)
    every = np.flatnonzero(is_valid)
    assert len(np.intersect1d(found.places, every)) == len(found.places) == min(limit, len(every))
    assert (found.is_partial, found.is_clipped) == (limit < len(every), True)
    assert np.mean(found.places < np.median(every)) == pytest.approx(0.5, abs=0.04)
    image = np.moveaxis(np.where(is_valid, values, np.nan), 0, -1)
    np.testing.assert_array_equal(found.pixels, image.reshape(-1, 2)[found.places])
    around = neighbour_means(image).reshape(-1, 2)[found.places]
    np.testing.assert_allclose(found.around, around, atol=1e-5)


def test_so_are_the_few_outside_a_region():
    values = np.random.default_rng(1).uniform(1, 2, (2, SIDE, SIDE))
    found = sample(values, 50_000, outside=Region([shapely.box(0, 3, SIDE, SIDE)]))
    assert (found.places.tolist(), found.is_clipped) == ([*range(3 * SIDE)], False)
