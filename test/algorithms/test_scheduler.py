"""'Target detection map' on a real Dask cluster."""

import json
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from bagsight.test.scenes import read_map
from bagsight.tools.window import checks
from qgis.core import QgsProcessingException, QgsProcessingFeedback


@pytest.fixture
def mapping(run, job, client, tmp_path):
    model = run("learnsignature", **job)["OUTPUT"]
    inputs = {"INPUT": job["INPUT"], "MODEL": model, "OUTPUT": str(tmp_path / "map.tif")}
    return inputs | {
        "DETECTOR": "ace",
        "BACKGROUND": "scene",
        "SCHEDULER": client.scheduler.address,
    }


def test_the_map_is_the_same_with_no_child_process_and_a_rerun_keeps_it(
    run, mapping, client, tmp_path
):
    before, seen, feedback = set(psutil.Process().children()), set(), QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _: seen.update(psutil.Process().children()))
    run("detectionmap", feedback, **mapping)
    assert seen == before
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
    run("detectionmap", **mapping | {"SCHEDULER": "", "OUTPUT": tmp_path / "here.tif"})
    np.testing.assert_array_equal(read_map(mapping["OUTPUT"]), read_map(tmp_path / "here.tif"))

    assert run("detectionmap", feedback, **mapping)["OUTPUT"] == mapping["OUTPUT"]
    assert "already finished" in feedback.textLog()


def test_it_runs_twice_as_a_background_task(mapping, planted, tmp_path):
    jobs = [mapping | {"OUTPUT": str(tmp_path / f"{k}.tif")} for k in range(2)]
    (tmp_path / "jobs.json").write_text(json.dumps(jobs))
    file, check = (
        Path(__file__).with_name("background_checks.py"),
        "test_the_maps_of_a_file_of_jobs",
    )
    checks.require_passed(checks.run_checks(file, [check], checks.without_window, tmp_path)[check])
    assert planted.found_in(tmp_path / "1.tif")


def test_only_a_scheduler_needs_dask(run, mapping, planted, monkeypatch):
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "distributed", None)
        with pytest.raises(QgsProcessingException, match="needs the Python package distributed"):
            run("detectionmap", **mapping)
        assert planted.found_in(run("detectionmap", **mapping | {"SCHEDULER": " "})["OUTPUT"])
