"""Maps are compared only with those near them, and an overlap still counts once."""

import numpy as np
import pytest
from bagsight.core.io.maps.areas import earlier_neighbours, hectares_of
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.io.raster.scene import Scene
from rasterio import Affine


def tile(x, y, crs, pixel=10):
    cube = ArrayCube(np.ones((10, 10)), Affine(pixel, 0, x, 0, -pixel, y), crs)
    return Scene(cube, cube.bands, None)


@pytest.mark.parametrize(("crs", "pixel_m2"), [("EPSG:32633", 100), (None, 1)])
def test_a_row_of_tiles(crs, pixel_m2):
    maps = [tile(500_000 + 80 * k, 5_000_000, crs) for k in range(12)]
    near = earlier_neighbours([one.grid for one in maps])
    assert [one.tolist() for one in near] == [[], *([k] for k in range(11))]
    assert hectares_of(maps, np.zeros_like, 1) == pytest.approx([980 * pixel_m2 / 10_000])


def test_tiles_meet_across_the_antimeridian_and_in_other_systems():
    maps = [tile(x, 0.05, "EPSG:4326", 0.01) for x in (179.95, 10, -179.98)]
    maps.append(tile(1_115_000, 0, "EPSG:3857"))
    near = earlier_neighbours([one.grid for one in maps])
    assert [one.tolist() for one in near] == [[], [], [0], [1]]
