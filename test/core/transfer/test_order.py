"""The order in which the rasters of a survey are given changes no result."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import rasterio.warp
import shapely
from bagsight import ArrayCube, Labels, LearnOptions, Limit, classify, find_targets, learn_signature
from bagsight.test.scenes import CRS, GRID, SPECTRA, WAVELENGTHS, on_map, places, read_map
from rasterio.transform import Affine

WATER = np.linspace(0.03, 0.002, 21)


def tile(values, column, name):
    cube = ArrayCube(
        np.moveaxis(values, -1, 0), GRID * Affine.translation(column, 0), CRS, WAVELENGTHS
    )
    cube.name = name
    return cube


def test_lines_in_other_light_and_units_give_one_list_in_any_order(planted, tmp_path):
    cube = planted.cube
    lines = [
        tile(cube[:, :22], 0, "west"),
        tile(0.7 * cube[:, 14:38] + 0.05, 14, "hazy"),
        tile(10_000 * cube[:, 30:], 30, "east"),
    ]
    results = []
    for first, *more in [*permutations(lines)][::2]:
        outputs = {"more_rasters": more, "output_map": tmp_path / f"{first.name}.tif"}
        found = find_targets(first, planted.labels, LearnOptions("mi-ace"), Limit(12), **outputs)
        maps = {one.name: read_map(file) for one, file in zip([first, *more], found.map_files)}
        table = pd.DataFrame(found.detections.drop(columns="geometry"))
        results.append((table, maps, found.model.spectrum))
    table, maps, spectrum = results[0]
    assert set(places(table[:8])) == {*planted.LABELLED, *planted.HIDDEN}
    assert maps["hazy"][:, :8] == pytest.approx(maps["west"][:, 14:], abs=1e-4)
    assert maps["hazy"][:, 16:] == pytest.approx(maps["east"][:, :8], abs=1e-4)
    for other_table, other_maps, other_spectrum in results[1:]:
        pd.testing.assert_frame_equal(other_table, table)
        np.testing.assert_equal(other_maps, maps)
        assert np.array_equal(other_spectrum, spectrum)


def test_a_lake_tile_is_water_whichever_comes_first(patchwork, tmp_path, log):
    lake = np.random.default_rng(0).normal(WATER, 0.0005, (60, 40, 21))
    tiles = [tile(patchwork.cube, 0, "land"), tile(lake, 60, "lake")]
    ponds = on_map([shapely.box(65, row, 75, row + 10) for row in (5, 40)], kind=["lake"] * 2)
    features = pd.concat([patchwork.labels.features, ponds], ignore_index=True)
    labels, areas = Labels(features, "kind"), []
    for first, second in (tiles, tiles[::-1]):
        path = tmp_path / f"{first.name}.tif"
        found = classify(first, labels, path, more_rasters=[second], progress=log.progress)
        areas.append(found.areas.set_index("class")["hectares"])
    assert areas[0].equals(areas[1])
    assert areas[0]["lake"] == pytest.approx(60 * 40 * 4 / 10_000, rel=0.01)
    assert not log.said("multiplied")
    assert not log.said("gain and offset")


def test_an_overlap_that_differs_counts_the_same_either_way(patchwork, tmp_path):
    later = patchwork.cube[:, 20:].copy()
    later[:15, :15] = patchwork.cube[15:30, 20:35]
    tiles = [tile(patchwork.cube[:, :40], 0, "west"), tile(later, 20, "east")]
    truth = on_map([shapely.Point(24.5, 1.5), shapely.Point(55.5, 55.5)], kind=["forest", "crop"])
    results = [
        classify(a, patchwork.labels, tmp_path / f"{a.name}.tif", more_rasters=[b], truth=truth)
        for a, b in (tiles, tiles[::-1])
    ]
    pd.testing.assert_frame_equal(results[0].areas, results[1].areas)


@pytest.mark.parametrize("units", [1, 100, 10_000])
def test_a_plain_tile_beside_a_varied_one_keeps_its_light(planted, units):
    plain = SPECTRA[1] + (planted.cube[:, 25:] - SPECTRA[1]) / 40
    west, options = tile(planted.cube[:, :25], 0, "west"), LearnOptions("mean")
    expected = learn_signature(
        tile(np.hstack([planted.cube[:, :25], plain]), 0, "whole"), planted.labels, options
    )
    east = tile(units * plain, 25, "east")
    for first, second in ((west, east), (east, west)):
        model = learn_signature(first, planted.labels, options, more_rasters=[second])
        assert model.spectrum == pytest.approx(expected.spectrum)


@pytest.mark.parametrize("units", [1, 10_000])
def test_a_shadow_over_the_whole_overlap_is_not_the_tiles_light(patchwork, tmp_path, units):
    west, maps = tile(patchwork.cube[:, :50], 0, "west"), []
    for shade in (1, 0.6):
        east = units * np.hstack([patchwork.cube[:, 44:], patchwork.cube[:, :30]])
        east[:, :6] *= shade
        more = [tile(east, 44, "east")]
        result = classify(west, patchwork.labels, tmp_path / "map.tif", more_rasters=more)
        maps.append(read_map(result.map_files[1])[:, 10:])
    assert np.mean(maps[0] == maps[1]) > 0.98


def test_rasters_in_two_zones_give_one_model_in_either_order(planted):
    x, y = rasterio.warp.transform(CRS, "EPSG:32632", [GRID.c + 60], [GRID.f])
    values, grid = np.moveaxis(planted.cube[:, 30:], -1, 0), Affine(2, 0, x[0], 0, -2, y[0])
    rasters = [tile(planted.cube, 0, "west"), ArrayCube(values, grid, "EPSG:32632", WAVELENGTHS)]
    points = on_map([shapely.Point(column, row) for row, column in planted.LABELLED])
    points = points.set_crs(CRS)
    one, other = (
        learn_signature(first, Labels(points), LearnOptions("mean"), more_rasters=[second])
        for first, second in permutations(rasters)
    )
    assert np.array_equal(one.spectrum, other.spectrum)
