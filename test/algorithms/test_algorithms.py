"""Parameters reach the workflows, and faults come back as plain messages."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from bagsight.core.io.model_file import read_model
from bagsight.core.workflows import detection_map
from bagsight.test.scenes import CRS, WAVELENGTHS, on_map, read_map
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
)


class Warnings(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.warnings = []

    def pushWarning(self, text):
        self.warnings.append(text)

    def count(self, words):
        return sum(words in text for text in self.warnings)


def test_learn_and_map_with_nothing_else_filled_in(run, job, planted):
    feedback, bar = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(bar.append)
    learned = run("learnsignature", feedback, **job | {"OUTPUT": "TEMPORARY_OUTPUT"})
    mapped = run(
        "detectionmap", INPUT=job["INPUT"], MODEL=learned["OUTPUT"], OUTPUT="TEMPORARY_OUTPUT"
    )
    assert planted.found_in(mapped["OUTPUT"])
    assert json.loads(Path(learned["OUTPUT"]).read_text())["method"] == "auto"
    assert bar == sorted(bar)
    assert len(bar) > 10
    assert bar[-1] == 100


def test_the_map_is_opened_in_the_project_when_asked(run, job, project):
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    parameters = {
        "INPUT": job["INPUT"],
        "MODEL": run("learnsignature", **job)["OUTPUT"],
        "OUTPUT": output,
    }
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("bagsight:detectionmap")
    context = QgsProcessingContext()
    results, _ = algorithm.run(parameters, context, QgsProcessingFeedback())
    assert list(context.layersToLoadOnCompletion()) == [results["OUTPUT"]]


def test_every_learning_parameter_reaches_the_model(run, job, tmp_path):
    efumi = {
        "endmembers": 4,
        "u": 0.01,
        "gamma": 0.0,
        "beta": 20,
        "alpha": 1.5,
        "slack_penalty": 3,
        "start": "published",
        "e_step": "ratio",
        "unit_norm": True,
        "prune_below": 0.01,
        "max_iterations": 3,
        "tolerance": 1e-9,
        "settings": "tuned",
    }
    parameters = {f"EFUMI_{name.upper()}": value for name, value in efumi.items()}
    parameters |= {"METHOD": "efumi", "SEED": 7, "EXCLUDE_BANDS": "1-2", "POSITION_ERROR": 2.5}
    feedback, spectra = QgsProcessingFeedback(), tmp_path / "spectra.csv"
    results = run("learnsignature", feedback, OUTPUT_SPECTRA=spectra, **job, **parameters)

    model = json.loads(Path(results["OUTPUT"]).read_text())
    assert model["options"]["efumi"] == efumi
    assert (model["options"]["seed"], model["options"]["position_error"]) == (7, 2.5)
    assert model["bands"]["numbers"][0] == 3
    assert model["fit"]["settings"]["gamma"] == 0
    assert "did not converge" in feedback.textLog()
    assert Path(results["OUTPUT_SPECTRA"]).read_text().startswith("wavelength_nm,target,")


@pytest.mark.parametrize(
    ("settings", "u"), [(None, 0.05), ("", 0.05), ("published", 0.05), ("tuned", 0.005)]
)
def test_beta_switches_efumis_settings_only_if_none_are_chosen(run, job, settings, u):
    feedback, given = Warnings(), {"EFUMI_SETTINGS": settings, "EFUMI_MAX_ITERATIONS": 2}
    run("learnsignature", feedback, METHOD="efumi", EFUMI_BETA=20, **given, **job)
    assert json.loads(Path(job["OUTPUT"]).read_text())["fit"]["settings"]["u"] == u
    assert feedback.count("EFUMI_SETTINGS") == (0 if settings else 1)


def test_every_mapping_parameter_reaches_the_map(run, job, planted, tmp_path):
    model, mask = run("learnsignature", **job)["OUTPUT"], on_map([shapely.box(0, 0, 30, 30)])
    mask.set_crs(CRS).to_crs(3857).to_file(tmp_path / "mask.gpkg")
    options = {"DETECTOR": "cem", "BACKGROUND": "scene", "MASK": tmp_path / "mask.gpkg"}
    run("detectionmap", INPUT=job["INPUT"], MODEL=model, OUTPUT=tmp_path / "a.tif", **options)
    detection_map(
        planted.raster, model, tmp_path / "b.tif", detector="cem", background="scene", mask=mask
    )
    np.testing.assert_array_equal(read_map(tmp_path / "a.tif"), read_map(tmp_path / "b.tif"))
    assert np.isfinite(read_map(tmp_path / "a.tif")).sum() == 900


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"METHOD": "best"}, "Unknown method 'best'"),
        ({"LABEL_FIELD": "kind"}, "has no field 'kind'"),
        ({"EXCLUDE_BANDS": "1-21"}, "at least two bands"),
        ({"EFUMI_SETTINGS": "best"}, "Unknown eFUMI settings 'best'"),
        ({"EFUMI_U": 1}, "eFUMI's u"),
        ({"INPUT": "none.tif"}, "none.tif"),
        ({"NEGATIVE_BAGS": "none.gpkg"}, "none.gpkg"),
    ],
)
def test_bad_input_gives_a_plain_message(run, job, change, message):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        run("learnsignature", **job | change)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("change", [{}, {"LABEL_FIELD": "missing"}], ids=["succeeds", "fails"])
def test_a_run_opens_its_raster_once_and_closes_it(run, job, tmp_path, monkeypatch, change):
    opened, real_open = [], rasterio.open

    def counting_open(name, *arguments, **options):
        dataset = real_open(name, *arguments, **options)
        if str(name) == job["INPUT"]:
            opened.append(dataset)
        return dataset

    monkeypatch.setattr(rasterio, "open", counting_open)
    job |= {"OUTPUT": tmp_path / "found.gpkg", "OUTPUT_BAGS": tmp_path / "checked.shp"}
    with pytest.raises(QgsProcessingException, match="no field") if change else nullcontext():
        run("findtargets", METHOD="mean", **job, **change)
    assert [dataset.closed for dataset in opened] == [True]


@pytest.mark.parametrize(
    ("name", "given", "metres"),
    [
        ("learnsignature", {"METHOD": "mean"}, 5),
        ("learnsignature", {"METHOD": "mean", "POSITION_ERROR": 0.0}, 0),
        ("learnsignature", {"METHOD": "mean", "POSITION_ERROR": 3}, 3),
        ("learnsignature", {"METHOD": "mean", "ERROR_FIELD": "ACC"}, 2.5),
        ("trainemil", {}, 5),
    ],
)
def test_the_position_error_of_points(run, job, planted, name, given, metres):
    points = on_map(shapely.Point(column + 0.5, row + 0.5) for row, column in planted.LABELLED)
    points.assign(acc="2,5").set_crs(CRS).to_file(job["BAGS"])
    run(name, **job | given)
    assert read_model(job["OUTPUT"]).options["position_error"] == metres


@pytest.mark.parametrize(("value", "column"), [("1.1", 0), ("1.10", 10)])
def test_text_classes_that_are_equal_as_numbers_stay_apart(run, job, planted, value, column):
    boxes = [shapely.box(left, 0, left + 10, 10) for left in (0, 10)]
    on_map(boxes, kind=["1.1", "1.10"]).set_crs(CRS).to_file(job["BAGS"])
    run("learnsignature", METHOD="mean", LABEL_FIELD="kind", POSITIVE_VALUE=value, **job)
    mean = planted.cube[:10, column : column + 10].mean(axis=(0, 1))
    assert read_model(job["OUTPUT"]).spectrum == pytest.approx(mean)


def test_ace_maps_both_materials_of_a_model(run, job, planted, tmp_path):
    other, places = 0.3 + 0.2 * np.sin(WAVELENGTHS / 60), [(13, 12), (14, 32), (23, 17), (36, 44)]
    for place in places:
        planted.cube[place] += 0.5 * (other - planted.cube[place])
    boxes = [shapely.box(column - 2, row - 2, column + 3, row + 3) for row, column in places]
    on_map(planted.boxes + boxes).set_crs(CRS).to_file(job["BAGS"])
    job["INPUT"] = planted.variant("two.tif", planted.cube).path
    run("learnsignature", feedback := QgsProcessingFeedback(), **job)
    assert "hold 2 materials" in feedback.textLog()
    path = tmp_path / "map.tif"
    run("detectionmap", INPUT=job["INPUT"], MODEL=job["OUTPUT"], DETECTOR="ace", OUTPUT=path)
    scores = read_map(path)
    best = np.argwhere(scores >= np.sort(scores, axis=None)[-12])
    assert set(map(tuple, best)) == {*places, *planted.LABELLED, *planted.HIDDEN}


def test_an_output_may_not_replace_the_bags(run, job):
    before = Path(job["BAGS"]).read_bytes()
    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run(
            "learnsignature",
            **job | {"BAGS": job["BAGS"] + "|layername=bags", "OUTPUT": job["BAGS"]},
        )
    assert Path(job["BAGS"]).read_bytes() == before


def test_an_output_may_not_replace_a_shapefiles_table(run, job, planted, tmp_path):
    planted.labels.features.set_crs(CRS).to_file(tmp_path / "bags.shp")
    job |= {"BAGS": tmp_path / "bags.shp", "OUTPUT": tmp_path / "bags.dbf"}
    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run("learnsignature", **job)


def test_a_cancel_fails_the_run_and_writes_nothing(run, job):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 40 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("learnsignature", feedback, **job)
    assert feedback.progress() < 50
    assert not Path(job["OUTPUT"]).exists()
