import geopandas
import numpy as np
import pytest
import shapely
from bagsight.core.data.options import LearnOptions, Limit
from bagsight.core.data.sources import Labels, RasterSource
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.report.jobs import Report
from bagsight.core.solvers.learners import methods
from bagsight.core.workflows import detection_map, example_scene, find_targets, train_emil
from bagsight.test.scenes import GRID, SPECTRA, Log, on_map, read_map

DECOYS = (12, 14), (23, 30), (36, 46)


def places(detections):
    columns, rows = ~GRID * (detections["x"].to_numpy(), detections["y"].to_numpy())
    return list(zip(rows.astype(int).tolist(), columns.astype(int).tolist()))


@pytest.fixture
def with_decoys(planted):
    """A scene where another material, much like the target, outscores the faintest targets."""
    cube = planted.cube.copy()
    for place in DECOYS:
        cube[place] = SPECTRA[0] + 0.03 * np.sin(np.arange(21))
    return planted.variant("decoys.tif", cube)


def test_the_list_starts_with_the_targets_and_says_which_are_new(planted, tmp_path):
    outputs = {"output_map": tmp_path / "map.tif", "output_model": tmp_path / "model.json"}
    found = find_targets(planted.raster, planted.labels, **outputs).detections
    likely = found[found["confidence"] >= 0.5]
    assert set(places(likely[likely["in_bag"] == 1])) == set(planted.LABELLED)
    assert set(places(likely[likely["in_bag"] == 0])) == set(planted.HIDDEN)
    detection_map(planted.raster, tmp_path / "model.json", tmp_path / "again.tif")
    assert np.array_equal(read_map(tmp_path / "map.tif"), read_map(tmp_path / "again.tif"))


@pytest.mark.parametrize("seed", range(3))
def test_the_example_scene_needs_nothing_filled_in_and_meets_a_budget(tmp_path, log, seed):
    points, truth = example_scene(tmp_path / "scene.tif", seed=seed)
    raster, labels = RasterSource(str(tmp_path / "scene.tif")), Labels(points, position_error=None)
    limit = Limit(false_alarms_per_ha=2)
    found = find_targets(raster, labels, limit=limit, progress=log.progress).detections
    is_true = found.intersects(shapely.union_all(truth.geometry))
    assert is_true[:16].all()
    assert 8 / 2 <= (~is_true).sum() <= 8 * 2
    assert log.warnings == []
    assert log.said("Positive bags look empty: feature 6.")
    assert log.said("within 5 m (5 pixels) of each point")


def test_polygons_do_not_grow_unless_asked(planted):
    model = find_targets(planted.raster, planted.labels, LearnOptions("mean")).model
    assert model.options["position_error"] == 0


@pytest.mark.parametrize("with_others", [True, False])
def test_the_brown_cloths_of_gulfport_are_in_the_top_four(shared, with_others):
    points = geopandas.read_file(shared("gulfport/targets.gpkg"))
    brown = points[points["Targets_Type"] == "brown"]
    labels = Labels(points if with_others else brown, "Targets_Type", "brown", position_error=2.5)
    found = find_targets(RasterSource(str(shared("gulfport/crop.img"))), labels).detections[:4]
    peaks = shapely.points(found["x"], found["y"])
    assert all(shapely.distance(cloth, peaks).min() <= 2.5 for cloth in brown.geometry)


@pytest.mark.parametrize("method", sorted(set(methods()) - {"mean"}))
def test_rejecting_one_false_alarm_sinks_its_like(planted, with_decoys, tmp_path, method):
    def best(labels):
        options = LearnOptions(method), Limit(top_n=12)
        return find_targets(with_decoys, labels, *options, output_model=tmp_path / "m").detections

    first = best(planted.labels)
    before = dict(zip(places(first), first["score"]))
    first["review"] = ["rejected" if place == DECOYS[0] else None for place in places(first)]
    best(Labels(planted.labels.features, reviewed=first))
    detection_map(with_decoys, tmp_path / "m", tmp_path / "map.tif")
    after = read_map(tmp_path / "map.tif")
    assert all(after[place] < 0.9 * before[place] for place in DECOYS)
    assert all(after[place] == pytest.approx(before[place], rel=0.01) for place in planted.HIDDEN)


def test_verdicts_are_learned_from_and_carried_on(planted, log):
    first = find_targets(planted.raster, planted.labels, limit=Limit(top_n=12)).detections
    verdicts = {planted.HIDDEN[0]: "Confirmed", places(first)[11]: "rejected"}
    first["review"] = [verdicts.get(place) for place in places(first)]
    labels = Labels(planted.labels.features, reviewed=first)
    second = find_targets(planted.raster, labels, limit=Limit(top_n=8), progress=log.progress)
    table = second.detections
    assert log.said("in 5 positive bags")
    assert len(second.model.rejected) == 1
    assert places(table[table["review"] == "confirmed"]) == [planted.HIDDEN[0]]
    assert table["review"].notna().sum() == 2
    assert (table["review"][8], np.isnan(table["rank"][8])) == ("rejected", True)
    assert table.geometry[8].symmetric_difference(first.geometry[11]).area < 1e-3


def test_a_reviewed_layer_serves_as_the_bags_or_as_the_negatives(planted, log):
    boxes = [shapely.box(c, r, c + 1, r + 1) for r, c in (*planted.HIDDEN[:3], (1, 1), (2, 30))]
    layer = on_map(boxes, review=["confirmed"] * 3 + ["rejected", None])
    for labels in (Labels(layer), Labels(planted.labels.features, negatives=layer)):
        found = find_targets(planted.raster, labels, limit=Limit(top_n=8), progress=log.progress)
        assert found.model.rejected.tolist() == [planted.cube[1, 1].tolist()]
        assert set(places(found.detections[:8])) == {*planted.LABELLED, *planted.HIDDEN}
        assert sorted(found.detections["review"].dropna()) == ["confirmed"] * 3 + ["rejected"]
    assert log.said("'review' is their label field")
    assert log.said("only the rejected ones count")


def test_emil_learns_from_a_rejected_detection(planted, with_decoys):
    row, column = DECOYS[0]
    rejected = on_map([shapely.box(column, row, column + 1, row + 1)], review=["rejected"])
    decoy = SPECTRA[0] + 0.03 * np.sin(np.arange(21))
    leads = []
    for reviewed in (None, rejected):
        model = train_emil(with_decoys, Labels(planted.labels.features, reviewed=reviewed)).model
        plain, false, true = model.detector.score_pixels(np.array([SPECTRA[1], decoy, SPECTRA[0]]))
        leads.append((false - plain) / (true - plain))
    assert leads[1] < 0.5 * leads[0]


def test_a_layer_with_no_verdict_is_refused(planted):
    with pytest.raises(BagsightError, match="None of the reviewed detections"):
        find_targets(
            planted.raster, Labels(planted.labels.features, reviewed=planted.labels.features)
        )


@pytest.mark.parametrize("cancel_at", [0.3, 0.6, 0.85, 0.95, 1])
def test_a_cancel_at_any_step_replaces_nothing(planted, tmp_path, cancel_at):
    paths = [tmp_path / "out" / name for name in ("map.tif", "model.json", "report.html")]
    paths[0].parent.mkdir()
    for path in paths:
        path.write_text("old")
    with pytest.raises(Cancelled):
        find_targets(
            planted.raster,
            planted.labels,
            output_map=paths[0],
            output_model=paths[1],
            report=Report(paths[2]),
            progress=Log(cancel_at).progress,
        )
    assert {p: p.read_text() for p in paths[0].parent.iterdir()} == dict.fromkeys(paths, "old")


def test_an_output_may_not_replace_the_raster(planted):
    with pytest.raises(BagsightError, match="overwrite an input"):
        find_targets(planted.raster, planted.labels, report=Report(planted.raster.path))


def test_a_list_with_no_verdicts_as_the_negatives(planted, log):
    def learned(negatives):
        labels = Labels(planted.labels.features, negatives=negatives)
        return find_targets(planted.raster, labels, LearnOptions("mi-smf"), progress=log.progress)

    listed = learned(None).detections
    with pytest.raises(BagsightError, match="no verdict, and some lie in positive bags"):
        learned(listed)
    assert len(learned(listed[listed["in_bag"] == 0][-2:]).model.rejected) == 2
    assert log.said("all count as rejected")
    assert learned(on_map([shapely.box(0, 0, 9, 3)], review=["by JS"])).model.rejected is None


def test_doubtful_verdicts_are_named(planted, log):
    boxes = [shapely.box(c, r, c + 1, r + 1) for r, c in (planted.LABELLED[0], (1, 1))]
    labels = Labels(planted.labels.features, reviewed=on_map(boxes, review=["rejected", "reject"]))
    find_targets(planted.raster, labels, LearnOptions("mi-smf"), progress=log.progress)
    assert log.warned("lie in positive bags; any that is the target will sink its like: feature 0")
    assert log.warned("nor 'rejected' are ignored: feature 1")
