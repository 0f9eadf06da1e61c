"""Parameters reach the workflows, and faults come back as plain messages."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from bagsight.core.workflows import detection_map
from bagsight.test.scenes import CRS, on_map, read_map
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
