"""What a user takes away: the right list, a true count, and a warning only where it matters."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from bagsight import (
    ArrayCube,
    BagsightError,
    LearnOptions,
    Limit,
    apply_emil,
    detection_map,
    extract_detections,
    find_anomalies,
    find_targets,
    read_model,
    train_emil,
)
from bagsight.test.fields import discs, ground, hits, lattice, paint, rings
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, Log
from geopandas import GeoDataFrame
from rasterio.transform import Affine

SIDE, RADIUS, BAGS = 200, 5, 4
CENTRES = lattice(SIDE, 50)


def placed(image, metres=1):
    return ArrayCube(image, Affine.scale(metres, -metres), CRS)


def interval(detections):
    return detections.attrs["new_targets_low"], detections.attrs["new_targets_high"]


@pytest.fixture(scope="module")
def photo():
    return placed(paint(ground(SIDE, 1), CENTRES, RADIUS))


@pytest.fixture(scope="module")
def labels():
    return rings(CENTRES[:BAGS], RADIUS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lists")


@pytest.fixture(scope="module")
def found(photo, labels, folder):
    files = {"output_map": folder / "map.tif", "output_model": folder / "model.json"}
    return find_targets(photo, labels, report=folder / "report.html", **files)


def test_each_object_is_one_entry_with_its_outline(found):
    table = found.detections
    assert hits(table, CENTRES, RADIUS).tolist() == [1] * len(table)
    assert table["confidence"].is_monotonic_decreasing
    assert table["confidence"].min() > 0.8
    for disc in discs(CENTRES, RADIUS):
        assert (table.intersection(disc).area / table.union(disc).area).max() > 0.7


def test_the_count_is_of_the_targets_outside_the_bags(found):
    figures, (low, high) = found.detections.attrs, interval(found.detections)
    assert figures["new_targets"] == pytest.approx(12, abs=1)
    assert 4 <= low <= 12 <= high <= 30
    assert min(figures["expected_precision"], figures["expected_recall"]) > 0.85


def test_the_report_opens_with_the_answer(found, folder):
    _, answer, how_sure, *_ = Parsed(folder / "report.html").within("p")
    assert answer.startswith("4 at your labels, 12 more likely, ")
    assert "95% interval of {} to {}".format(*interval(found.detections)) in how_sure


@pytest.mark.parametrize("radius", [0.6, 4])
def test_a_thousand_targets_give_a_long_list(radius):
    centres = lattice(640, 20)
    table = find_targets(
        paint(ground(640, 1), centres, radius), rings(centres[:5], radius)
    ).detections
    assert np.mean(hits(table, centres, radius) == 1) > 0.97
    assert len(table) < 1.03 * len(centres)
    low, high = interval(table)
    assert low <= len(centres) - 5 <= high


@pytest.mark.parametrize("count", [0, 3])
def test_a_saved_model_lists_just_what_another_scene_holds(found, folder, tmp_path, count):
    centres = lattice(SIDE, 50, seed=7)[:count]
    other = placed(paint(ground(SIDE, 2), centres, RADIUS, seed=5))
    detection_map(other, folder / "model.json", tmp_path / "other.tif")
    table = extract_detections(tmp_path / "other.tif")
    assert len(table) == count
    assert table.attrs["new_targets"] == pytest.approx(count, abs=1)
    assert count == 0 or (hits(table, centres, RADIUS) == 1).all()


def test_a_target_keeps_its_size_in_metres_on_finer_pixels(found):
    finer = placed(paint(ground(2 * SIDE, 2), 2 * CENTRES[:6], 2 * RADIUS), metres=0.5)
    scores = placed(np.atleast_3d(detection_map(finer, found.model)).reshape(1, 2 * SIDE, -1), 0.5)
    table = extract_detections(scores, model=found.model)
    assert hits(table, CENTRES[:6], RADIUS).tolist() == [1] * len(table)


def test_touching_objects_are_split(labels):
    centres = np.vstack([CENTRES, CENTRES[BAGS:10] + 2 * RADIUS * np.array([0.8, 0.6])])
    table = find_targets(paint(ground(SIDE, 1), centres, RADIUS), labels).detections
    fits = [
        (table.intersection(one).area / table.union(one).area).max()
        for one in discs(centres, RADIUS)
    ]
    assert len(table) <= len(centres)
    assert np.mean(np.array(fits) > 0.6) > 0.9  # a pair as one entry would fit each by under half


def test_a_cloud_of_the_targets_colour_is_not_listed():
    centres = lattice(300, 60)
    centres = centres[np.hypot(*(centres - 150).T) > 70]
    image = paint(paint(ground(300, 1), centres, 4), [(150, 150)], 45)
    table = find_targets(image, rings(centres[:5], 4)).detections
    assert (hits(table, centres, 4) == 1).all()
    assert not table.intersects(discs([(150, 150)], 45)[0]).any()


@pytest.mark.parametrize("tile_pixels", [None, 1500])
def test_learn_map_and_extract_give_the_same_list(found, photo, folder, tmp_path, tile_pixels):
    detection_map(photo, folder / "model.json", tmp_path / "map.tif", block_pixels=tile_pixels)
    table = extract_detections(tmp_path / "map.tif", tile_pixels=tile_pixels)
    assert table.geom_equals(found.detections.geometry).all()
    assert table["confidence"].tolist() == pytest.approx(found.detections["confidence"], abs=1e-4)


@pytest.mark.parametrize("limit", [Limit(top_n=400), Limit(false_alarms_per_ha=2)])
def test_a_limit_changes_neither_the_confidences_nor_the_interval(found, folder, limit):
    table, usual = extract_detections(folder / "map.tif", limit), found.detections
    assert len(table) > len(usual)
    assert table["confidence"][: len(usual)].tolist() == pytest.approx(usual["confidence"])
    assert interval(table)[0] == interval(usual)[0]


@pytest.mark.parametrize("method", ["efumi", "mi-smf", "emil"])
def test_other_methods_compare_with_their_own_bags(planted, tmp_path, method):
    if method == "emil":
        model = train_emil(planted.raster, planted.labels).model
        apply_emil(planted.raster, model, tmp_path / "map.tif")
        table = extract_detections(tmp_path / "map.tif", labels=planted.labels)
    else:
        table = find_targets(planted.raster, planted.labels, LearnOptions(method)).detections
    assert len(table) == 8
    low, high = interval(table)
    assert low <= 4 <= high


def test_a_map_without_exemplars_takes_them_from_the_bags(found, photo, labels):
    scores, log = detection_map(photo, found.model, detector="smf"), Log()
    table = extract_detections(scores, labels=labels, progress=log.progress)
    assert hits(table, CENTRES, RADIUS).tolist() == [1] * len(table)
    assert log.said("taken from the bags")


def test_without_labels_or_a_model_the_confidence_only_means_standing_out(planted):
    log = Log()
    table = find_anomalies(planted.raster, progress=log.progress)
    assert table["confidence"].to_numpy() == pytest.approx(1 - table["chance"])
    assert log.said("only means that a place stands out")


def test_every_confirmed_detection_heads_the_list_the_waypoints_and_the_report(photo, tmp_path):
    """One lies on a target, one is a point on bare ground, and one lies off the raster."""
    shapes = [discs(CENTRES[9:10], RADIUS)[0], shapely.Point(50, -50), shapely.box(-9, 5, -5, 9)]
    reviewed = GeoDataFrame({"review": ["confirmed"] * 3}, geometry=shapes)
    files = {"output_waypoints": tmp_path / "w.csv", "report": tmp_path / "r.html"}
    labels = rings(CENTRES[:BAGS], RADIUS, reviewed=reviewed)
    table = find_targets(photo, labels, **files).detections
    assert table["rank"][:3].tolist() == [1, 2, 3]
    assert table["confidence"][:3].tolist() == [1, 1, 1]
    assert table["review"].notna().tolist() == [True] * 3 + [False] * (len(table) - 3)
    assert all(table[:3].distance(shape).min() < 1 for shape in shapes)
    assert (hits(table, CENTRES, RADIUS) == 1).all()
    assert len((tmp_path / "w.csv").read_text().splitlines()) == 1 + len(table)
    page = Parsed(tmp_path / "r.html")
    assert page.within("p")[1].startswith("3 confirmed, ")
    assert page.within("td").count("100%") == 3
    assert len(find_targets(photo, labels, limit=Limit(top_n=1)).detections) == 3


def test_verdicts_move_the_confidence_and_the_count_of_the_others(found, folder):
    new = found.detections[found.detections["in_bag"] == 0]
    lists = {}
    for verdict in ("confirmed", "rejected"):
        labels = rings(CENTRES[:BAGS], RADIUS, reviewed=new[:6].assign(review=verdict))
        lists[verdict] = extract_detections(folder / "map.tif", Limit(top_n=30), labels=labels)
    up, down = (
        one["confidence"][one.intersects(new.geometry.iloc[-1].centroid)].item()
        for one in lists.values()
    )
    assert down < 0.5 < new["confidence"].iloc[-1] <= up
    assert lists["rejected"].attrs["new_targets"] < lists["confirmed"].attrs["new_targets"]


def test_a_good_run_is_not_warned_of_though_a_bag_is_wrong_and_one_is_cut_off(photo):
    log = Log()
    find_targets(photo, rings([*CENTRES[:6], (2, 100)], RADIUS), progress=log.progress)
    assert log.warnings == []
    assert log.said("partly on nodata or off the raster")
    assert log.said("look empty: feature 6")


def test_labels_round_nothing_are_warned_of():
    log = Log()
    find_targets(placed(ground(SIDE, 4)), rings(CENTRES[:BAGS], RADIUS), progress=log.progress)
    assert log.warned("no evidence of a common target")


@pytest.mark.parametrize("key", ["radius", "traits", "marks"])
def test_damaged_exemplars_are_named(found, folder, tmp_path, key):
    document = json.loads((folder / "model.json").read_text())
    document["exemplars"][key] = [-1]
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(BagsightError, match=key):
        read_model(tmp_path / "model.json")
    (tmp_path / "map.tif").write_bytes((folder / "map.tif").read_bytes())
    with rasterio.open(tmp_path / "map.tif", "r+") as file:
        file.update_tags(BAGSIGHT_EXEMPLARS=json.dumps({"target": document["exemplars"]}))
    with pytest.raises(BagsightError, match="Make the map again"):
        extract_detections(tmp_path / "map.tif")
