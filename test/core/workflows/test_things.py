"""A class map from boxes round small things shows the things, and not the ground round them."""

import numpy as np
import pytest
import rasterio
import shapely
from bagsight import BagsightError, Labels, classify, detection_map
from bagsight.core.io.raster.opening import open_quietly
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, TwoKinds, on_map, read_map, write_raster
from geopandas import GeoDataFrame
from pandas import concat
from scipy.ndimage import find_objects, label

TARPS = (5, 5), (20, 35), (36, 6), (50, 36), (35, 50), (6, 21), (21, 51)
NETS = (5, 51), (51, 21), (21, 6)


def lay(patchwork, corners, spectrum):
    """Lay squares of 3 x 3 pixels, and return where they are, and a box round each."""
    rng, where = np.random.default_rng(len(corners)), np.zeros((60, 60), bool)
    for row, column in corners:
        where[row : row + 3, column : column + 3] = True
    patchwork.cube[where] = rng.normal(spectrum, 0.01, (where.sum(), 21))
    return where, [shapely.box(c - 3, r - 3, c + 6, r + 6) for r, c in corners]


def mapped(patchwork, features, folder, bands=slice(None), **options):
    raster = write_raster(folder / "things.tif", patchwork.cube[..., bands], WAVELENGTHS[bands])
    classify(raster, Labels(features, "kind"), folder / "map.tif", **options)
    return read_map(folder / "map.tif")


@pytest.mark.parametrize("bands", [slice(None), slice(1, 14, 6)], ids=["21 bands", "3 bands"])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_boxes_round_a_rare_thing_give_a_map_of_it(patchwork, tmp_path, count, bands):
    tarps, boxes = lay(patchwork, TARPS, TwoKinds.OTHER)
    classes = mapped(patchwork, on_map(boxes[:count], kind=["tarp"] * count), tmp_path, bands)
    assert np.mean(classes[tarps] == 1) > 0.9
    assert np.mean(classes[~tarps] == 1) < 0.002


def test_two_things_lie_on_the_land_cover_in_the_map_and_in_its_model(patchwork, tmp_path, log):
    tarps, boxes = lay(patchwork, TARPS, TwoKinds.OTHER)
    nets, more = lay(patchwork, NETS, 0.7 - TwoKinds.OTHER)
    things = on_map(boxes[:2] + more[:2], kind=["tarp", "tarp", "net", "net"])
    features = concat([patchwork.labels.features, things], ignore_index=True)
    options = {"output_model": tmp_path / "model.json", "progress": log.progress}
    classes = mapped(patchwork, features, tmp_path, **options)  # crop, forest, net, tarp, water
    truth = np.select([nets, tarps, patchwork.values == 3], [3, 4, 5], patchwork.values)
    assert np.mean(classes == truth) > 0.97
    assert np.mean((classes == truth)[tarps | nets]) > 0.95
    assert log.said("for plain ground: net, tarp.")
    detection_map(tmp_path / "things.tif", tmp_path / "model.json", tmp_path / "scores.tif")
    with rasterio.open(tmp_path / "scores.tif") as file:
        assert np.mean((file.read(5) > 0.5) != (classes == 4)) < 0.001


def test_gps_points_and_a_background_polygon_map_things_of_one_pixel(planted, tmp_path):
    points = [shapely.Point(column + 1.5, row - 0.5) for row, column in planted.LABELLED]
    labels = Labels(on_map(points), negatives=on_map([shapely.box(14, 8, 20, 14)]))
    classify(planted.raster, labels, tmp_path / "map.tif")
    found = {*map(tuple, np.argwhere(read_map(tmp_path / "map.tif")).tolist())}
    assert found <= {*planted.LABELLED, *planted.HIDDEN}
    assert len(found) >= 6


def test_boxes_round_ponds_map_the_lakes_too(patchwork, tmp_path):
    patchwork.cube[48:57, 3:12] = patchwork.cube[:9, :9]  # without the roof
    ponds, boxes = lay(patchwork, TARPS[:2], SPECTRA[3])
    classes = mapped(patchwork, on_map(boxes, kind=["water"] * 2), tmp_path, slice(1, 18, 8))
    assert np.mean((classes == 1) == (ponds | (patchwork.values == 3))) > 0.9


def test_a_thing_that_looks_like_much_of_the_scene_is_refused(tmp_path):
    cube = np.random.default_rng(0).normal(0.3, 0.01, (60, 60, 3))
    cube[:, 40:] += 0.03
    cube[8:14, 8:14] += 0.03
    cube[38:44, 18:24] += 0.03
    labels = Labels(on_map([shapely.box(4, 4, 18, 18), shapely.box(14, 34, 28, 48)]))
    with pytest.raises(BagsightError, match="Find targets"):
        classify(write_raster(tmp_path / "net.tif", cube), labels, tmp_path / "map.tif")


@pytest.mark.parametrize(
    ("scene", "bands"),
    [
        ("abu_airport_1", slice(None, None, 4)),
        ("abu_urban_5", slice(None, None, 4)),
        ("abu_urban_5", [10, 20, 30]),
        ("hydice_urban", [10, 20, 30]),
    ],
)
def test_boxes_round_faint_real_objects_claim_little_of_the_scene(shared, tmp_path, scene, bands):
    with open_quietly(str(shared(f"tasks/scenes/{scene}.tif"))) as file:
        cube = file.read()[bands]
    objects = label(read_map(shared(f"scenes/{scene}_truth.tif")) == 1, np.ones((3, 3)))[0]
    boxes = [
        shapely.box(columns.start - 4, -rows.stop - 4, columns.stop + 4, 4 - rows.start)
        for rows, columns in find_objects(objects)[2:4]
    ]
    classify(cube, Labels(GeoDataFrame(geometry=boxes)), tmp_path / "map.tif")
    assert 0 < np.mean(read_map(tmp_path / "map.tif") == 1) < 0.08


def test_a_lone_class_leaves_out_the_neighbours_that_its_rough_bags_touch(patchwork, tmp_path):
    features = patchwork.labels.features
    classes = mapped(patchwork, features[features["kind"] == "forest"], tmp_path)
    assert np.mean((classes == 1) == (patchwork.values == 2)) > 0.95


def test_a_lone_class_may_cover_nearly_all_the_scene(patchwork, tmp_path):
    is_lake = np.ones((60, 60), bool)
    is_lake[:6] = False
    patchwork.cube[is_lake] = np.random.default_rng(0).normal(SPECTRA[3], 0.01, (54 * 60, 21))
    boxes = [shapely.box(corner, corner, corner + 8, corner + 8) for corner in (10, 25, 40)]
    classes = mapped(patchwork, on_map(boxes, kind=["lake"] * 3), tmp_path)
    assert np.mean(classes[is_lake] == 1) > 0.98
    assert np.mean(classes[:5][patchwork.values[:5] != 3] == 1) < 0.02
