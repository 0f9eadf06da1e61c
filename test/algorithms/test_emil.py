"""Train eMIL and Apply eMIL through Processing, and the layers that they write."""

import json
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
import shapely
from bagsight.test.scenes import CRS, on_map, read_map
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsRemappingSinkDefinition,
    QgsVariantUtils,
    QgsVectorLayer,
)

MODEL = Path(__file__).parents[1] / "samples/model-v1-emil-linear.json"
ADDED = ["predicted", "score", "distance", "bound", "peak", "pixels"]


@pytest.fixture
def parcels(planted, tmp_path):
    """Parcels in another CRS: one with a target, one with none, and one off the raster."""
    boxes = [shapely.box(20, 15, 25, 20), shapely.box(10, 15, 15, 20), shapely.box(90, 0, 95, 5)]
    features = on_map(boxes, owner=["Åse", "Bo", "Cy"]).set_crs(CRS).to_crs(4326)
    features.to_file(tmp_path / "parcels.gpkg")
    return {"INPUT": planted.raster.path, "MODEL": str(MODEL), "BAGS": f"{tmp_path}/parcels.gpkg"}


def column(layer, name):
    values = [feature[name] for feature in layer.getFeatures()]
    return [None if QgsVariantUtils.isNull(value) else value for value in values]


def test_train_and_map_with_nothing_else_filled_in(run, job, planted):
    feedback = QgsProcessingFeedback()
    trained = run("trainemil", feedback, **job)
    assert "Accuracy on held-out bags" in feedback.textLog()
    mapped = run("applyemil", INPUT=job["INPUT"], MODEL=job["OUTPUT"], OUTPUT="TEMPORARY_OUTPUT")
    assert list(trained) == list(mapped) == ["OUTPUT"]
    assert planted.found_in(mapped["OUTPUT"])


@pytest.mark.parametrize(
    ("parameters", "settings"),
    [
        ({"SOLVER": "socp", "LAMBDA": 0.5, "PROBABILITY": 0.2}, {"lambda": 0.5, "kappa": 2}),
        ({"KERNEL": "rbf", "KAPPA": 0, "GAMMA": 0.01}, {"lambda": 0.05, "kappa": 0, "gamma": 0.01}),
    ],
)
def test_every_training_parameter_reaches_the_model(run, job, parameters, settings):
    feedback = QgsProcessingFeedback()
    run("trainemil", feedback, SEED=7, EXCLUDE_BANDS="1-9", **job, **parameters)
    model = json.loads(Path(job["OUTPUT"]).read_text())
    assert model["fit"]["settings"] == settings | {"bag_pixels": 30}
    assert (model["options"]["seed"], model["bands"]["numbers"][0]) == (7, 10)
    assert ("SOCP step 1" in feedback.textLog()) == ("SOLVER" in parameters)


def test_training_bags_come_back_with_their_scores(run, job, tmp_path):
    layer = QgsVectorLayer(run("trainemil", OUTPUT_BAGS=tmp_path / "b.gpkg", **job)["OUTPUT_BAGS"])
    assert layer.fields().names() == [
        "fid",
        "role",
        "score",
        "held_out",
        "chance",
        "peak_x",
        "peak_y",
        "flag",
    ]
    assert min(column(layer, "score")) > 0
    assert max(column(layer, "held_out")) > 1


@pytest.mark.parametrize("name", ["a b/ü.gpkg", "out.shp", "out.geojson"])
def test_parcels_come_back_whole_with_their_classes(run, parcels, tmp_path, name):
    for _ in range(2):  # the second run replaces the first's files
        results = run("applyemil", OUTPUT_BAGS=tmp_path / name, **parcels)
    assert results == {"OUTPUT_BAGS": str(tmp_path / name)}
    layer, source = QgsVectorLayer(results["OUTPUT_BAGS"]), QgsVectorLayer(parcels["BAGS"])
    assert layer.fields().names() == ["fid", "owner", *ADDED]
    assert column(layer, "owner") == ["Åse", "Bo", "Cy"]
    assert column(layer, "predicted") == [1, 0, None]
    assert column(layer, "pixels") == [25, 25, 0]
    assert np.sign(column(layer, "distance")[:2]).tolist() == [1, -1]
    assert layer.crs() == source.crs()
    for ours, theirs in zip(layer.getFeatures(), source.getFeatures()):
        assert ours.geometry().hausdorffDistance(theirs.geometry()) < 1e-9
    assert not list(tmp_path.rglob(".bagsight*"))


@pytest.mark.parametrize("name", ["TEMPORARY_OUTPUT", "memory:", "{}/out.gpkg"])
def test_both_outputs_are_opened_in_the_project(parcels, project, tmp_path, name):
    parcels["OUTPUT"] = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    parcels["OUTPUT_BAGS"] = QgsProcessingOutputLayerDefinition(name.format(tmp_path), project)
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("bagsight:applyemil")
    context = QgsProcessingContext()
    results, _ = algorithm.run(parcels | {"WINDOW": 3}, context, QgsProcessingFeedback())
    assert set(context.layersToLoadOnCompletion()) == set(results.values())
    layer = QgsProcessingUtils.mapLayerFromString(results["OUTPUT_BAGS"], context)
    assert column(layer, "predicted") == [1, 0, None]
    assert (read_map(results["OUTPUT"]) > 0).sum() == 8 * 9


def test_the_dialogs_temporary_layer_is_skipped_when_there_are_no_bags(run, parcels):
    outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "OUTPUT_BAGS": "TEMPORARY_OUTPUT"}
    assert list(run("applyemil", **parcels | outputs | {"BAGS": None})) == ["OUTPUT"]


def test_only_selected_features_are_classified(run, parcels, project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(parcels["BAGS"]))
    layer.selectByIds([2])
    parcels["BAGS"] = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
    output = run("applyemil", OUTPUT_BAGS=tmp_path / "out.gpkg", **parcels)["OUTPUT_BAGS"]
    assert column(QgsVectorLayer(output), "owner") == ["Bo"]
    assert column(QgsVectorLayer(output), "predicted") == [0]


def test_a_field_of_the_same_name_is_kept(run, parcels, tmp_path):
    first = run("applyemil", OUTPUT_BAGS=tmp_path / "a.gpkg", **parcels)["OUTPUT_BAGS"]
    feedback, parcels["BAGS"] = QgsProcessingFeedback(), first
    second = run("applyemil", feedback, OUTPUT_BAGS=tmp_path / "b.gpkg", **parcels)["OUTPUT_BAGS"]
    assert QgsVectorLayer(second).fields().names()[2:] == ADDED + [f"{name}_2" for name in ADDED]
    assert "already have fields named predicted, score" in feedback.textLog()


def test_a_table_may_join_the_bags_file_but_not_replace_the_bags(run, parcels):
    def table(name):
        return f"""ogr:dbname='{parcels["BAGS"]}' table="{name}" (geom)"""

    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run("applyemil", OUTPUT_BAGS=table("Parcels"), **parcels)
    output = run("applyemil", OUTPUT_BAGS=table("classes"), **parcels)["OUTPUT_BAGS"]
    assert column(QgsVectorLayer(output), "predicted") == [1, 0, None]
    assert QgsVectorLayer(parcels["BAGS"] + "|layername=parcels").featureCount() == 3


def test_appending_keeps_what_was_there(run, parcels, tmp_path):
    path = run("applyemil", OUTPUT_BAGS=tmp_path / "out.gpkg", **parcels)["OUTPUT_BAGS"]
    output = QgsProcessingOutputLayerDefinition(path)
    output.setRemappingDefinition(QgsRemappingSinkDefinition())
    run("applyemil", OUTPUT_BAGS=output, **parcels)
    assert column(QgsVectorLayer(path), "owner") == ["Åse", "Bo", "Cy", None, None, None]


@pytest.mark.parametrize("fids", [[1, 1, 2, 2], ["a", "b", "c", "d"]])
def test_a_fid_that_is_no_key_stays_as_a_field(run, parcels, planted, tmp_path, fids):
    on_map(planted.boxes, fid=fids).set_crs(CRS).to_file(tmp_path / "merged.shp")
    parcels["BAGS"] = tmp_path / "merged.shp"
    output = run("applyemil", OUTPUT_BAGS=tmp_path / "out.gpkg", **parcels)["OUTPUT_BAGS"]
    assert column(QgsVectorLayer(output), "fid") == fids


@pytest.mark.parametrize(
    ("driver", "raster", "bags"),
    [("ENVI", "a.dat", "a.tab"), ("EHdr", "a.bil", "a.shp"), ("GTiff", "a.gpkg", "a.gpkg")],
)
def test_a_layers_other_files_may_not_replace_the_rasters(
    run, parcels, planted, tmp_path, driver, raster, bags
):
    parcels["INPUT"] = planted.variant(raster, planted.cube.astype("float32"), driver=driver).path
    before = {path: path.read_bytes() for path in tmp_path.glob("a.*")}
    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run("applyemil", OUTPUT_BAGS=tmp_path / bags, **parcels)
    assert {path: path.read_bytes() for path in before} == before


def test_bags_that_cannot_be_written_leave_the_old_model(run, job, tmp_path):
    Path(job["OUTPUT"]).write_text("old")
    with pytest.raises(QgsProcessingException, match="does not write a file named"):
        run("trainemil", OUTPUT_BAGS=tmp_path / "bags.mif", **job)
    assert Path(job["OUTPUT"]).read_text() == "old"


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson"])
def test_a_disk_that_fills_keeps_the_old_bags(run, parcels, tmp_path, name):
    path = tmp_path / "out" / name
    run("applyemil", OUTPUT_BAGS=path, **parcels)
    old, handler = path.read_bytes(), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, limits[1]))
        with pytest.raises(QgsProcessingException, match="Cannot write") as caught:
            run("applyemil", OUTPUT_BAGS=path, **parcels)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "Traceback" not in str(caught.value)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [old]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"SOLVER": "newton"}, "Unknown solver 'newton'"),
        ({"KERNEL": "poly"}, "Unknown kernel 'poly'"),
        ({"LAMBDA": 0}, "λ is 0"),
        ({"PROBABILITY": 5}, "probability is 5"),
        ({"KAPPA": 1, "PROBABILITY": 0.5}, "only one of them"),
    ],
)
def test_bad_training_input(run, job, change, message):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        run("trainemil", **job | change)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"OUTPUT_BAGS": None}, "nothing to do"),
        ({"BAGS": None}, "no bags to classify"),
        ({"OUTPUT_BAGS": "{}/out.what"}, "vector format's suffix"),
        ({"OUTPUT_BAGS": "{}/out.mif", "OUTPUT": "{}/map.tif"}, "does not write a file named"),
        ({"OUTPUT_BAGS": "ogr:{}/parcels.gpkg"}, "would overwrite an input"),
        ({"OUTPUT_BAGS": "{}/parcels.gpkg"}, "would overwrite an input"),
        ({"OUTPUT_BAGS": "{}/m.json", "MODEL": "{}/m.json"}, "would overwrite an input"),
        ({"MODEL": str(MODEL.with_name("model-v1-efumi.json"))}, "'Target detection map'"),
    ],
)
def test_bad_applying_input(run, parcels, tmp_path, change, message):
    change = {"OUTPUT_BAGS": "{}/out.gpkg"} | change
    with pytest.raises(QgsProcessingException, match=message) as caught:
        run("applyemil", **parcels | {k: v and v.format(tmp_path) for k, v in change.items()})
    assert "Traceback" not in str(caught.value)
    assert {path.name.split(".")[0] for path in tmp_path.iterdir()} == {"parcels", "scene"}
