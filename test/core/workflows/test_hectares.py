"""Every area that a job reports, on a grid whose pixels halve in size from south to north."""

import numpy as np
import pytest
import shapely
from bagsight.core.io.maps.score_map import open_scores
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.workflows import Labels, Limit, classify, extract_detections, score_map
from bagsight.test.scenes import on_map, read_map
from pyproj import Geod
from rasterio.transform import from_origin

GRID = from_origin(10, 70, 0.5, 0.5)
ROWS = on_map(shapely.box(0, np.arange(60), 1, np.arange(60) + 1), GRID).geometry
HECTARES = np.abs([Geod(ellps="WGS84").geometry_area_perimeter(row)[0] / 1e4 for row in ROWS])


def hectares(flags):
    return pytest.approx(flags.sum(axis=1) @ HECTARES, rel=1e-3)


def test_a_detection_and_the_background():
    scores = np.random.default_rng(0).random((60, 20))
    scores[:50, 3:5], scores[:20, 10:] = 5, np.nan
    scores[1, 3], cube = 6, ArrayCube(scores, GRID, 4326)
    found = extract_detections(cube, Limit(threshold=2), tile_pixels=200)
    assert found["area_m2"].item() / 1e4 == hectares(scores > 2)
    truth = Labels(on_map([shapely.box(3, 0, 5, 50)], GRID))
    assert score_map(cube, truth).scoring.hectares == hectares(scores < 2)


def test_mapped_and_true_areas(tmp_path):
    values = np.random.default_rng(0).normal(1, 0.01, (3, 60, 20))
    values[0, :, :10] += 0.5
    bags = on_map(shapely.box([1, 3, 15, 17], 29, [3, 5, 17, 19], 31), GRID, kind=[*"aabb"])
    # Of the west, which is all mapped as one class, the northern half is truly the other.
    boxes = shapely.box([0, 0, 10], [30, 0, 0], [10, 10, 20], [60, 30, 60])
    truth, path = on_map(boxes, GRID, kind=[*"abb"]), tmp_path / "map.tif"
    areas = classify(ArrayCube(values, GRID, 4326), Labels(bags, "kind"), path, truth=truth).areas
    assert areas["hectares"][0] == hectares(read_map(path) == 1)
    assert areas["true_ha"][0] == pytest.approx(10 * HECTARES[30:].sum(), rel=0.005)


def test_the_ground_that_was_searched():
    scores = np.random.default_rng(0).random((60, 20))
    scores[:10], scores[10:25, 10:] = np.nan, np.nan  # tiles with no score, some, and all
    with open_scores(ArrayCube(scores, GRID, 4326), tile_pixels=200) as surface:
        assert surface.hectares == hectares(~np.isnan(scores))
