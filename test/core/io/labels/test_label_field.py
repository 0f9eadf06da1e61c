"""Which field labels the features when none is named, and how far each feature grows."""

import numpy as np
import pytest
from bagsight import BagsightError, Labels, LearnOptions, classify, learn_signature, score_map
from bagsight.core.io.labels.classes import numbers_among
from bagsight.core.io.labels.placing import place_labels
from bagsight.test.scenes import on_map, scene_of, write_raster
from pandas import DataFrame
from shapely import Point, box

BOXES = [box(4 * k, 2, 4 * k + 2, 4) for k in range(4)]
NONE = [None] * 4


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    cube = np.random.default_rng(0).random((30, 30, 2))
    with scene_of(tmp_path_factory.mktemp("scene"), cube) as scene:
        yield scene


def meaning(scene, fields, **options):
    """Give each box the first letter of its class, - if it is negative, and ? if it is left out."""
    placed = place_labels(Labels(on_map(BOXES, **fields), **options), scene)
    letters = {name: placed.names[k][0] for name, k in zip(placed.positive.index, placed.classes)}
    letters |= dict.fromkeys([*placed.negative.index, *placed.rejected.index], "-")
    letters = {getattr(name, "feature", name): letter for name, letter in letters.items()}
    return "".join(letters.get(k, "?") for k in range(4))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"label": [1, 1, 0, 0]}, "tt--"),
        ({"LABEL ": ["1", "NA", "0", "1.0"]}, "t?-t"),
        ({"Presence": ["P", "A", "P", "A"]}, "t-t-"),
        ({"is_target": [True, False, True, True]}, "t-tt"),
        ({"occurrenceStatus": ["PRESENT", "ABSENT"] * 2, "species": list("aabb")}, "t-t-"),
        ({"status": ["detected", "not_detected", "Not detected", "pos"]}, "t--t"),
        ({"role": ["positive"] * 2 + ["negative"] * 2, "label": [1, 1, 0, None]}, "tt--"),
        ({"class": ["oak", "elm", "ash", "yew"], "review": NONE}, "oeay"),
        (
            {"class": ["oak", "elm", "background", "oak"], "review": [*NONE[:2], "rejected", None]},
            "oe-o",
        ),
        ({"class": ["oak", "elm"] * 2, "review": ["confirmed"] * 2 + ["rejected", None]}, "oe-?"),
        ({"class": ["oak"] * 4, "review": ["confirmed"] * 2 + ["rejected", None]}, "tt-?"),
        ({"class": ["tarp", "Not tarp"] * 2}, "t-t-"),
        ({"label": ["non-water", "water"] * 2}, "-w-w"),
        ({"class": ["oak", "other"] * 2}, "o-o-"),
        ({"class": ["oak", "elm", "none", "other"]}, "oe-o"),
        ({"label": ["P", "N"] * 2}, "t-t-"),
        ({"label": ["P", "A"] * 2}, "t-t-"),
        ({"class": ["P", "A"] * 2}, "PAPA"),
        ({"target_type": ["brown", "green"] * 2}, "tttt"),
        ({"Class": [3, 7, 3, 7]}, "3737"),
        ({"label": ["oak", "elm"] * 2}, "oeoe"),
        ({"id": [0, 1, 2, 3], "name": list("abcd"), "count": [0, 1, 0, 5]}, "tttt"),
        ({"visited": ["yes", "no"] * 2, "checked": [1, 0, 0, 1], "role": list("abab")}, "tttt"),
        ({"label": ["P1", "P2", "by the barn", None], "class": ["oak"] * 4}, "tttt"),
    ],
)
def test_a_field_that_plainly_holds_labels_is_used(scene, fields, expected):
    assert meaning(scene, fields) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"label": [0, 1, 2, 1]},
        {"label": [1, 2, 1, 2]},
        {"presence": [0, 3, 12, 1]},
        {"occurrenceStatus": ["present", "absent", "doubtful", "present"]},
        {"status": [1, 0, 1, 0]},
        {"role": ["positive"] * 3 + ["negative"], "kind": ["oak", "elm", "oak", None]},
        {"species": ["oak", "elm"] * 2},
        {"tarp": ["present", "absent"] * 2},
        {"name": ["a", "b", "c", "background"]},
        {"label": [1, 1, 0, 0], "presence": [1, 0, 1, 0]},
        {"class": ["oak", "elm"] * 2, "role": ["positive", "negative"] * 2},
    ],
)
def test_a_doubtful_field_is_asked_about(scene, fields):
    with pytest.raises(BagsightError, match=f"'{next(iter(fields))}'.*LABEL_FIELD.*ALL_POSITIVE"):
        meaning(scene, fields)
    assert meaning(scene, fields, all_positive=True) == "tttt"


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("cover", [0, 5, 40, 80], "percent cover"),
        ("share", ["0%", "5%", "5%", "80%"], "percent cover"),
        (
            "seen",
            ["present", "absent", "unsure", "absent"],
            "neither positive nor negative: unsure",
        ),
        ("kind", ["b\ufffdr"] * 4, "encoding"),
        ("kind", "bär bör bär bör".encode("mac_roman").decode("cp1252").split(), "encoding"),
    ],
)
def test_values_that_are_no_classes_are_refused(scene, field, values, message):
    with pytest.raises(BagsightError, match=message):
        meaning(scene, {field: values}, label_field=field)


@pytest.mark.parametrize(
    ("names", "values", "expected"),
    [
        (["bär"], ["bar"], [0]),
        (["bär"], ["bar", "BÄR"], [-1, 0]),
        (["bär"], ["bår"], [-1]),
        (["bär", "bår"], ["bar", "bår"], [-1, 1]),
    ],
)
def test_an_accent_is_overlooked_only_if_one_class_can_be_meant(names, values, expected):
    assert numbers_among(names, DataFrame({"class": values}), "class").tolist() == expected


def test_the_truth_has_its_label_field_found_and_no_position_error(tmp_path):
    scores = np.zeros((30, 30, 1))
    scores[5, 5], scores[5, 21] = 9, 8  # the second lies a pixel beside its target
    points = [Point(5.5, 5.5), Point(20.5, 5.5), Point(9.5, 20.5)]
    scored = score_map(
        write_raster(tmp_path / "s.tif", scores), Labels(on_map(points, label=[1, 1, 0]))
    )
    assert scored.targets["score"].tolist() == [9, 0]


def test_classes_and_their_truth_need_no_field_named(tmp_path):
    cube = np.random.default_rng(0).normal(1, 0.01, (20, 20, 3))
    cube[:, 10:, 0] += 1
    bags = on_map([box(0, 0, 8, 8), box(12, 0, 20, 8)], Class=["west", "east"])
    truth = on_map(
        [Point(k + 0.5, 15.5) for k in (2, 4, 14, 16)], label=["west"] * 2 + ["east"] * 2
    )
    raster = write_raster(tmp_path / "s.tif", cube)
    assert classify(raster, Labels(bags), tmp_path / "m.tif", truth=truth).confusion.overall == 1


@pytest.mark.parametrize(
    ("cells", "stated", "expected"),
    [
        (None, None, [5, 5, 0]),
        (None, 0, [0, 0, 0]),
        ([2, None, 3], None, [2, 5, 3]),
        ([0, np.nan, None], 1, [0, 1, 1]),
        (["2,5", "± 4 m", "n/a"], None, [2.5, 4, 0]),
        (["1,250", "0,5", ""], None, [1.25, 0.5, 0]),
    ],
)
def test_each_feature_grows_by_its_own_error(scene, cells, stated, expected):
    features = on_map([Point(5, 5), Point(15, 15), box(20, 20, 22, 22)], Acc=cells or NONE[:3])
    placed = place_labels(
        Labels(features, position_error=stated, error_field=cells and "acc"), scene
    )
    left, _, right, _ = placed.positive.bounds.to_numpy().T  # in pixels of 2 m
    assert right - left - [0, 0, 2] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("cell", [-1, "good", "12 ft", np.inf, True, "1,250"])
def test_a_cell_that_is_no_error_is_refused(scene, cell):
    with pytest.raises(BagsightError, match="'acc'"):
        place_labels(Labels(on_map([Point(5, 5)], acc=[cell]), error_field="acc"), scene)


@pytest.mark.parametrize("copies", [1, 101])  # many small bags are read together
def test_a_polygon_beside_grown_points_keeps_its_own_pixels(tmp_path, copies):
    cube = np.random.default_rng(0).random((30, 30, 2))
    features = on_map([Point(5.5, 5.5), box(20.6, 20.6, 24.4, 24.4)] * copies, acc=[2, 0] * copies)
    labels, raster = Labels(features, error_field="acc"), write_raster(tmp_path / "s.tif", cube)
    model = learn_signature(raster, labels, LearnOptions("mean"))
    assert model.spectrum == pytest.approx(np.mean([cube[4:7, 4:7], cube[21:24, 21:24]], (0, 1, 2)))


@pytest.mark.parametrize("field", ["bag_label", "lbl", "label_1", "absent", "is_background"])
def test_ones_and_zeros_under_a_telling_name_are_asked_about(scene, field):
    with pytest.raises(BagsightError, match=f"not clear whether the field '{field}'"):
        meaning(scene, {field: [1, 1, 0, 0]})


def test_a_class_map_keeps_the_opposite_of_a_class(patchwork, tmp_path):
    features = patchwork.labels.features
    kinds = np.where(features["kind"] == "forest", "forest", "non-forest")
    labels = Labels(features.assign(kind=kinds), "kind")
    areas = classify(patchwork.raster, labels, tmp_path / "map.tif").areas
    assert areas["class"].tolist() == ["forest", "non-forest", "no class"]
