"""Class maps, their areas and their accuracy."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from bagsight import BagsightError, Labels, MaskedCube, classify, detection_map, find_targets
from bagsight.core.data.style import class_colours
from bagsight.test.reports import Parsed
from bagsight.test.scenes import GRID, WAVELENGTHS, on_map, read_map, write_raster
from rasterio.transform import Affine

PIXEL_HA = 4e-4


def test_rough_rings_give_the_fields_and_the_roof_gets_no_class(patchwork, tmp_path, log):
    path = tmp_path / "classes.tif"
    areas = classify(patchwork.raster, patchwork.labels, path, progress=log.progress).areas
    mapped = read_map(path)
    assert np.mean(mapped == patchwork.values) > 0.98
    assert not mapped[49:56, 4:11].any()
    assert areas["class"].tolist() == [*patchwork.names, "no class"]
    assert areas["hectares"].to_numpy() == pytest.approx(
        PIXEL_HA * np.roll(np.bincount(mapped.ravel()), -1)
    )
    with rasterio.open(path) as file:
        assert (file.dtypes, file.nodata, file.tags(1)["CLASS_3"]) == (("uint8",), 255, "water")
        assert file.colormap(1)[3][2] > file.colormap(1)[3][0]
    assert not log.warnings


@pytest.mark.parametrize("how", ["alone", "positive value", "background"])
def test_one_class_needs_no_threshold(patchwork, tmp_path, how):
    features = patchwork.labels.features
    is_forest = features["kind"] == "forest"
    labels = {
        "alone": Labels(features[is_forest]),
        "positive value": replace(patchwork.labels, positive_value="forest"),
        "background": Labels(
            features.assign(kind=features["kind"].where(is_forest, "background")), "kind"
        ),
    }[how]
    classify(patchwork.raster, labels, tmp_path / "forest.tif")
    assert np.mean(read_map(tmp_path / "forest.tif") == (patchwork.values == 2)) > 0.97


def test_cloud_is_warned_of_or_else_excluded(patchwork, tmp_path, log):
    patchwork.cube[45:, 15:] = 0.8 + 0.1 * patchwork.cube[45:, 15:]
    raster, path = write_raster(tmp_path / "cloudy.tif", patchwork.cube), tmp_path / "classes.tif"
    classify(raster, patchwork.labels, path, progress=log.progress)
    assert log.warned("If that is cloud or shadow, the areas are too small")
    with MaskedCube(raster, on_map([shapely.box(15, 45, 60, 60)])) as clear:
        areas = classify(clear, patchwork.labels, path, progress=log.progress).areas
    assert (read_map(path)[45:, 15:] == 255).all()
    assert areas["hectares"].sum() == pytest.approx(PIXEL_HA * (3600 - 675))
    assert log.said("Excluded pixels count as nodata: 675, or 18.8%")


def test_bags_under_cloud_are_named(patchwork, tmp_path, log):
    patchwork.cube[:15, 35:] = 0.8 + 0.1 * patchwork.cube[:15, 35:]
    raster = write_raster(tmp_path / "cloudy.tif", patchwork.cube)
    classify(raster, patchwork.labels, tmp_path / "a.tif", progress=log.progress)
    assert log.warned("or the cloud is mapped as that class: feature 2.")


def test_an_overlap_counts_once(patchwork, tmp_path):
    west = write_raster(tmp_path / "west.tif", patchwork.cube[:, :40], WAVELENGTHS)
    grid = GRID * Affine.translation(25, 0)
    east = write_raster(tmp_path / "east.tif", patchwork.cube[:, 25:], WAVELENGTHS, transform=grid)
    truth = on_map(shapely.points([(7, 52), (33, 52), (55, 52)]), kind=["roof", "water", "crop"])
    options = {"more_rasters": [east], "truth": truth, "report": tmp_path / "report.html"}
    found = classify(west, patchwork.labels, tmp_path / "classes.tif", **options)
    assert found.areas["hectares"].sum() == pytest.approx(PIXEL_HA * 3600)
    assert np.mean(read_map(tmp_path / "classes_2.tif") == patchwork.values[:, 25:]) > 0.98
    assert np.array_equal(found.confusion.counts, np.diag([1, 1, 0, 1]))


def test_truth_corrects_the_areas_and_a_polygon_is_one_sample(patchwork, tmp_path, log):
    shapes = [shapely.box(50, top, 55, top + 4) for top in (5, 20, 35, 50)] + [shapely.Point(12, 7)]
    truth = on_map(shapes, cover=["crop", "Fórest", "water", "water", "crop"])  # one is crop
    options = {"truth": truth, "truth_field": "cover", "report": tmp_path / "report.html"}
    found = classify(
        patchwork.raster, patchwork.labels, tmp_path / "a.tif", **options, progress=log.progress
    )
    assert found.confusion.counts[1:, 1:].tolist() == [[20, 0, 20], [0, 20, 0], [0, 0, 20]]
    crop = found.areas.iloc[0]
    assert (crop["samples"], crop["users"], crop["true_ha"]) == (2, 0.5, crop["hectares"] / 2)
    assert crop["high_ha"] > crop["true_ha"] + crop["hectares"]
    assert log.said("in a bag or off the map are left out: 1")
    assert log.warned("figures are rough")
    assert {"Areas", "Confusion matrix"} < set(Parsed(tmp_path / "report.html").within("h2"))


def test_truth_of_other_classes_stops_the_run_and_keeps_the_old_map(patchwork, tmp_path):
    (path := tmp_path / "a.tif").write_text("old")
    with pytest.raises(BagsightError, match="is a class: crop, forest, water"):
        classify(
            patchwork.raster, patchwork.labels, path, truth=on_map([shapely.Point(1, 1)], kind=[7])
        )
    assert path.read_text() == "old"


def test_the_saved_model_gives_the_same_classes_at_any_block_size(patchwork, tmp_path):
    classify(
        patchwork.raster, patchwork.labels, tmp_path / "a.tif", output_model=tmp_path / "m.json"
    )
    fewer = write_raster(tmp_path / "fewer.tif", patchwork.cube[..., 2:], WAVELENGTHS[2:])
    mapped = read_map(tmp_path / "a.tif")
    for raster, least in ((patchwork.raster, 1), (fewer, 0.99)):
        detection_map(raster, tmp_path / "m.json", tmp_path / "b.tif", block_pixels=170)
        with rasterio.open(tmp_path / "b.tif") as file:
            assert np.mean((file.read([2, 3, 4]).argmax(axis=0) + 1 == mapped)[mapped > 0]) >= least


def test_a_wrong_label_is_named(patchwork, tmp_path, log):
    features = patchwork.labels.features.copy()
    features.loc[9] = {
        "kind": "water",
        "geometry": on_map([shapely.box(48, 3, 57, 12)]).geometry[0],
    }
    classify(patchwork.raster, Labels(features, "kind"), tmp_path / "a.tif", progress=log.progress)
    assert log.warnings == [
        "Bags are mostly unlike the others of their class. If they are right, add more like them: "
        "feature 9."
    ]


def test_land_cover_is_not_told_about_false_alarms(patchwork, tmp_path, log):
    labels, report = replace(patchwork.labels, positive_value="forest"), tmp_path / "report.html"
    find_targets(patchwork.raster, labels, report=report, progress=log.progress)
    assert log.warned("use 'Map classes from rough labels'")
    assert "false alarm" not in report.read_text("utf-8")


def test_no_two_classes_share_a_colour():
    names = ["water", "deep water", *map(str, range(98))]
    assert len(set(class_colours(names))) == 100
