"""Several classes in one run, one model and one map."""

from dataclasses import replace

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from bagsight import (
    ArrayCube,
    BagsightError,
    Labels,
    LearnOptions,
    Limit,
    abundance_maps,
    apply_emil,
    detection_map,
    extract_detections,
    find_targets,
    learn_signature,
    read_model,
    score_map,
    train_emil,
)
from bagsight.core.io.labels.classes import read_classes
from bagsight.core.io.library import read_library
from bagsight.test.reports import Parsed
from bagsight.test.scenes import GRID, WAVELENGTHS, on_map, places

MI_ACE = LearnOptions("mi-ace")


def named(detections):
    return dict(zip(places(detections), detections["class"]))


def bands_of(path):
    with rasterio.open(path) as file:
        return file.descriptions, file.read()


@pytest.mark.parametrize("method", ["auto", "mi-ace", "mi-smf", "efumi"])
def test_every_target_is_listed_once_under_its_class(kinds, tmp_path, method):
    outputs = {"output_map": tmp_path / "map.tif", "output_model": tmp_path / "model.json"}
    found = find_targets(kinds.raster, kinds.labels, LearnOptions(method), Limit(14), **outputs)
    assert named(found.detections) == kinds.truth
    names, scores = bands_of(tmp_path / "map.tif")
    assert names == ("best class", "net", "tarp")
    assert np.array_equal(scores[0], scores[1:].max(axis=0))

    detection_map(kinds.raster, tmp_path / "model.json", tmp_path / "again.tif", block_pixels=130)
    assert bands_of(tmp_path / "again.tif")[1] == pytest.approx(scores, abs=1e-5)
    assert named(extract_detections(tmp_path / "again.tif", Limit(14))) == kinds.truth
    assert set(extract_detections(tmp_path / "map.tif", Limit(6), band=2)["class"]) == {"net"}


@pytest.mark.parametrize("detector", ["model", "ace", "smf", "local-ace"])
def test_the_classes_carry_over_to_other_bands_and_the_scenes_background(kinds, tmp_path, detector):
    other = kinds.variant("other.tif", 100 * kinds.cube[..., 1:], WAVELENGTHS[1:])
    model = learn_signature(kinds.raster, kinds.labels)
    detection_map(other, model, tmp_path / "map.tif", detector=detector, background="scene")
    scores = bands_of(tmp_path / "map.tif")[1][1:]
    best = {at: ["net", "tarp"][scores[:, at[0], at[1]].argmax()] for at in kinds.truth}
    assert best == kinds.truth


def test_the_map_reads_the_raster_once_whatever_the_classes(kinds, tmp_path):
    class Counting(ArrayCube):
        pixels = 0

        def read(self, window):
            self.pixels += window.width * window.height
            return super().read(window)

    counts = []
    for labels in (kinds.labels, replace(kinds.labels, positive_value="net")):
        cube = Counting(np.moveaxis(kinds.cube, -1, 0), GRID, wavelengths=WAVELENGTHS)
        detection_map(cube, learn_signature(kinds.raster, labels, MI_ACE), tmp_path / "map.tif")
        counts.append(cube.pixels)
    assert counts[0] == counts[1]


def test_a_class_scores_a_rival_lower_than_it_does_alone(kinds, tmp_path):
    like = kinds.cube[kinds.OTHERS[0]] / 2 + kinds.cube[kinds.LABELLED[3]] / 2
    for place in kinds.OTHERS:
        kinds.cube[place] = like
    raster, scores = kinds.variant("alike.tif", kinds.cube), []
    for labels in (kinds.labels, Labels(kinds.labels.features[:4], "kind")):
        find_targets(raster, labels, MI_ACE, output_map=tmp_path / "map.tif")
        scores.append(bands_of(tmp_path / "map.tif")[1][-1])
    together, alone = scores
    assert together[kinds.OTHERS[-1]] < 0.5 * alone[kinds.OTHERS[-1]]
    assert together[kinds.HIDDEN[-1]] == pytest.approx(alone[kinds.HIDDEN[-1]], abs=0.05)


def test_touching_objects_of_two_classes_are_two_detections(kinds):
    kinds.cube[18:20, 5:7], kinds.cube[18:20, 7:9] = kinds.OTHER, kinds.cube[kinds.LABELLED[3]]
    found = find_targets(kinds.variant("touching.tif", kinds.cube), kinds.labels, MI_ACE, Limit(16))
    beside = [
        name
        for (row, column), name in named(found.detections).items()
        if 18 <= row < 20 and column < 9
    ]
    assert sorted(beside) == ["net", "tarp"]


@pytest.mark.parametrize(
    ("values", "names", "numbers"),
    [
        (["b", " B ", "Background", None, "a"], ("a", "b"), [1, 1, -1, -3, 0]),
        ([10, 9, 2.0], ("2", "9", "10"), [2, 1, 0]),
        (["target", "tree", "background"], ("target", "tree"), [0, 1, -1]),
        (["yes", "no"], ("target",), [0, -1]),
    ],
)
def test_how_a_field_names_classes(values, names, numbers):
    features = on_map([shapely.Point(0, 0)] * len(values), kind=values)
    classes = read_classes(Labels(features, "kind"))
    assert (classes.names, classes.numbers.tolist()) == (names, numbers)


@pytest.mark.parametrize(
    ("values", "message"), [(["yes", "no", "maybe"], "maybe"), (range(101), "at most 100 classes")]
)
def test_a_field_that_cannot_be_of_classes(values, message):
    with pytest.raises(BagsightError, match=message):
        read_classes(Labels(on_map([shapely.Point(0, 0)] * len(values), kind=values), "kind"))


def test_the_diagnosis_and_the_report_name_classes_and_features(kinds, tmp_path, log):
    extra = [shapely.box(40, 0, 46, 4), shapely.box(0, 34, 6, 40)]
    features = on_map(
        kinds.boxes + extra, kind=[*kinds.labels.features["kind"], "net", "background"]
    )
    features["name"], tables = [*"abcdefgh", "By the gate", None], []
    options = {"write_bags": tables.append, "report": tmp_path / "r.html", "progress": log.progress}
    find_targets(kinds.raster, Labels(features, "kind"), **options)
    assert log.said("net: Positive bags look empty: feature 'By the gate' (8).")
    assert tables[0].index.tolist() == [*range(10)]
    assert tables[0]["flag"].tolist() == ["ok"] * 8 + ["looks empty", "ok"]
    report = Parsed(tmp_path / "r.html")
    assert report.within("h1") == ["Targets found: net, tarp"]
    assert {"net", "tarp", "'By the gate' (8)"} < set(report.within("td"))


def test_a_confirmed_detection_joins_its_own_class(kinds, log):
    first = find_targets(kinds.raster, kinds.labels, MI_ACE, Limit(15)).detections
    first["review"] = ["confirmed"] * 14 + ["rejected"]
    again = find_targets(kinds.raster, replace(kinds.labels, reviewed=first), MI_ACE, Limit(14))
    assert named(again.detections[:14]) == kinds.truth
    assert again.detections["class"].iloc[-1] == first["class"].iloc[-1]
    alone = find_targets(kinds.raster, Labels(first, "class"), MI_ACE, Limit(14))
    assert named(alone.detections[:14]) == kinds.truth
    with pytest.raises(BagsightError, match="need a field 'class'"):
        find_targets(kinds.raster, replace(kinds.labels, reviewed=first.drop(columns="class")))


def test_the_class_that_the_user_gave_is_carried_on(kinds):
    first = find_targets(kinds.raster, kinds.labels, MI_ACE, Limit(14)).detections
    first["review"], moved = "confirmed", places(first).index(kinds.HIDDEN[0])
    first.loc[moved, "class"] = "net"
    again = find_targets(kinds.raster, replace(kinds.labels, reviewed=first), MI_ACE, Limit(14))
    assert named(again.detections[:14])[kinds.HIDDEN[0]] == "net"
    only = replace(kinds.labels, positive_value="tarp", reviewed=first)
    carried = find_targets(kinds.raster, only, MI_ACE, Limit(8)).detections
    assert carried["class"].value_counts().to_dict() == {"net": 7, "tarp": 7}


def test_a_class_called_zero_is_warned_of(log):
    read_classes(Labels(on_map([shapely.Point(0, 0)] * 3, kind=[0, 1, 2]), "kind"))
    assert log.warned("'0' is learned as a class")


def test_a_class_with_no_bag_on_the_raster_is_named(kinds):
    features = on_map([*kinds.boxes[:4], shapely.box(90, 0, 95, 5)], kind=[*"aaaab"])
    with pytest.raises(BagsightError, match=r"class 'b' lies on the raster.*MORE_INPUTS"):
        learn_signature(kinds.raster, Labels(features, "kind"))


@pytest.mark.parametrize("name", ["spectra.csv", "spectra.sli"])
def test_spectra_and_abundances_are_named_by_class(kinds, tmp_path, name):
    features = kinds.labels.features.replace({"kind": {"net": "Tarnnetz, grün"}})
    labels = Labels(features, "kind")
    model = learn_signature(kinds.raster, labels, MI_ACE, output_spectra=tmp_path / name)
    assert read_library(tmp_path / name).choose("grün").values == pytest.approx(model.spectrum)
    assert abundance_maps(kinds.raster, model, tmp_path / "a.tif")[:2] == ["Tarnnetz, grün", "tarp"]


def test_emil_learns_and_tells_the_classes(kinds, tmp_path):
    train_emil(kinds.raster, kinds.labels, output=tmp_path / "m.json", report=tmp_path / "r.html")
    assert [*read_model(tmp_path / "m.json").detectors] == ["net", "tarp"]
    parcels = on_map([*kinds.boxes[3:5], shapely.box(40, 0, 46, 5)])
    table = apply_emil(
        kinds.raster, tmp_path / "m.json", tmp_path / "map.tif", bags=parcels, window=3
    )
    assert table["class"].fillna("").tolist() == ["tarp", "net", ""]
    assert bands_of(tmp_path / "map.tif")[0] == ("best class", "net", "tarp")


def test_each_class_is_scored_on_its_own_band(kinds, tmp_path):
    find_targets(kinds.raster, kinds.labels, MI_ACE, output_map=tmp_path / "map.tif")
    points = [shapely.Point(column + 0.5, row + 0.5) for row, column in kinds.truth]
    truth = on_map(points, kind=[*kinds.truth.values()])
    scored = score_map(tmp_path / "map.tif", Labels(truth, "kind"), report=tmp_path / "r.html")
    assert scored.classes.to_numpy().tolist() == [["net", 1, 1, 6, 0], ["tarp", 1, 1, 8, 0]]
    assert (scored.scoring.nauc, scored.targets.index.tolist()) == (1, [*range(14)])
    assert "Classes" in Parsed(tmp_path / "r.html").within("h2")
    swapped = truth.replace({"kind": {"net": "tarp", "tarp": "net"}})
    assert score_map(tmp_path / "map.tif", Labels(swapped, "kind")).scoring.nauc < 0.3


def test_labelled_background_leaves_unknown_targets_aside():
    scores = np.random.default_rng(0).random((40, 50))
    scores[5, 5], scores[30:32, 10:20] = 2, 3  # one known target, and better ones that are not
    shapes = [shapely.Point(5.5, -5.5), shapely.box(0, -25, 50, -10)]
    truth = Labels(geopandas.GeoDataFrame({"label": [1, 0]}, geometry=shapes), "label")
    assert score_map(scores, truth).scoring.nauc == 0
    labelled = score_map(scores, truth, background="labelled").scoring
    assert (labelled.nauc, labelled.auc, labelled.limit) == (1, 1, 0.005 * 750)
    with pytest.raises(BagsightError, match="no feature of the truth is negative"):
        score_map(scores, Labels(truth.features[:1]), background="labelled")


def test_the_gulfport_cloths_get_their_colours(shared):
    points = geopandas.read_file(shared("gulfport/targets.gpkg"))
    labels = Labels(points, "Targets_Type", position_error=None)
    found = find_targets(shared("gulfport/crop.img"), labels, limit=Limit(6)).detections
    nearest = [points.distance(outline).idxmin() for outline in found.geometry]
    assert len(set(nearest)) == 6
    assert found["class"].tolist() == points["Targets_Type"][nearest].tolist()
