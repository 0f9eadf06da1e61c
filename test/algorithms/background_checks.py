"""Jobs as background tasks, as the dialog runs them, in a QGIS that they are free to crash.

`test_background_tasks.py` runs these checks, and `test_scheduler.py` runs the last.
"""

import json
from pathlib import Path

import bagsight
import pyproj
import pytest
from bagsight.test.scenes import CRS, Planted
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsTask,
)
from qgis.PyQt.QtCore import QEventLoop


def run_in_background(name, parameters):
    algorithm = QgsApplication.processingRegistry().algorithmById(f"bagsight:{name}")
    context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, _: loop.exit(0 if succeeded else 1))
    QgsApplication.taskManager().addTask(task)
    assert loop.exec() == 0, feedback.textLog()


def run_twice(name, parameters):
    for _ in range(2):
        run_in_background(name, parameters)


def call_in_background(function):
    loop = QEventLoop()
    task = QgsTask.fromFunction("script", lambda task: function())
    task.taskCompleted.connect(lambda: loop.exit(0))
    task.taskTerminated.connect(lambda: loop.exit(1))
    QgsApplication.taskManager().addTask(task)
    if loop.exec():
        raise task.exception


def users_script():
    gps, _ = bagsight.example_scene("example.tif")
    labels, mean = bagsight.Labels(gps), bagsight.LearnOptions("mean")
    found = bagsight.find_targets("example.tif", labels, mean, output_map="own.tif").detections
    anomalies = bagsight.find_anomalies(bagsight.MaskedCube("example.tif", found[:1]))
    listed = bagsight.extract_detections("own.tif", labels=labels)
    assert all(one.crs is not None for one in (gps, found, listed, anomalies))
    assert bagsight.extract_detections("own.tif", with_crs=False).crs is None
    return found


@pytest.fixture(scope="module", autouse=True)
def _qgis():
    application = QgsApplication([], False)
    application.initQgis()
    plugin = bagsight.classFactory(None)
    plugin.initProcessing()
    # The crash that these checks guard against needs a second run on the same thread.
    QgsApplication.taskManager().threadPool().setMaxThreadCount(1)
    yield
    application.exitQgis()


@pytest.fixture(scope="module")
def planted():
    return Planted(Path.cwd())


@pytest.fixture(scope="module")
def bags(planted):
    """The labels, in another CRS than the raster."""
    planted.labels.features.set_crs(CRS).to_crs(4326).to_file("bags.gpkg")
    return "bags.gpkg"


@pytest.fixture(scope="module")
def learning(planted, bags):
    return {"INPUT": planted.raster.path, "BAGS": bags, "POSITION_ERROR": 1}


@pytest.fixture(scope="module")
def signature(learning):
    run_twice("learnsignature", learning | {"OUTPUT": "signature.json"})
    return {"INPUT": learning["INPUT"], "MODEL": "signature.json"}


@pytest.fixture(scope="module")
def scores(signature):
    run_in_background("detectionmap", signature | {"OUTPUT": "scores.tif"})
    return "scores.tif"


def test_learn_and_map(signature, scores, bags, planted):
    run_in_background("detectionmap", signature | {"OUTPUT": "part.tif", "MASK": bags})
    assert planted.found_in(scores)
    assert Path("part.tif").exists()


def test_train_and_apply_emil(learning, bags):
    run_twice("trainemil", learning | {"OUTPUT": "emil.json", "OUTPUT_BAGS": "memory:"})
    job = {"INPUT": learning["INPUT"], "MODEL": "emil.json", "BAGS": bags, "WINDOW": 3}
    run_twice("applyemil", job | {"OUTPUT": "TEMPORARY_OUTPUT", "OUTPUT_BAGS": "classes.gpkg"})
    assert Path("classes.gpkg").exists()


def test_extract_detections_and_their_waypoints(scores, bags):
    outputs = {"OUTPUT": "memory:", "OUTPUT_WAYPOINTS": "points.gpx"}
    run_twice("extractdetections", {"INPUT": scores, "BAGS": bags} | outputs)
    assert "<wpt" in Path("points.gpx").read_text()


def test_score(scores, bags):
    run_twice("score", {"INPUT": scores, "TRUTH": bags, "POSITION_ERROR": 1})


def test_unmix(signature):
    run_twice("unmix", signature | {"OUTPUT": "TEMPORARY_OUTPUT"})


def test_a_script_that_uses_the_crs_of_its_results():
    def script():
        found = users_script()
        assert found.crs.to_epsg() == 32633
        assert found.to_crs(4326).total_bounds[0] < 180

    for _ in range(2):
        call_in_background(script)


def test_a_script_in_a_thread_where_another_plugin_has_used_pyproj():
    call_in_background(lambda: pyproj.CRS(4326).name)
    call_in_background(users_script)


def test_the_maps_of_a_file_of_jobs():
    for job in json.loads(Path("../jobs.json").read_text()):
        run_in_background("detectionmap", job)
