import json
import subprocess
import sys
from pathlib import Path

SCRIPT = """
raster, mean = FOLDER + "/scene.tif", bagsight.LearnOptions("mean")
gps, truth = bagsight.example_scene(raster)
labels = bagsight.Labels(gps)
found = bagsight.find_targets(raster, labels, mean, output_map=FOLDER + "/map.tif").detections
anomalies = bagsight.find_anomalies(bagsight.MaskedCube(raster, found[:1]))
listed = bagsight.extract_detections(FOLDER + "/map.tif", labels=labels)
assert all(one.crs is not None for one in (gps, found, listed, anomalies))
assert bagsight.extract_detections(FOLDER + "/map.tif", with_crs=False).crs is None
"""
OWN_USE = "assert found.crs.to_epsg() == 32633 and found.to_crs(4326).total_bounds[0] < 180"


def run_in_background(jobs):
    script = Path(__file__).with_name("background_runs.py")
    subprocess.run([sys.executable, script, json.dumps(jobs)], check=True, timeout=120)


def test_a_job_is_safe_in_a_thread_where_another_plugin_has_used_pyproj(tmp_path):
    run_in_background(["import pyproj; pyproj.CRS(4326)", f"FOLDER = {str(tmp_path)!r}{SCRIPT}"])


def test_each_algorithm_and_a_script_with_a_crs_run_twice_in_a_row_in_the_background(
    job, planted, tmp_path
):
    learn, signature = job | {"POSITION_ERROR": 1}, str(tmp_path / "signature.json")
    detect = {"INPUT": job["INPUT"], "MODEL": job["OUTPUT"]}
    jobs = [
        ("learnsignature", learn | {"OUTPUT": signature}),
        ("learnsignature", learn),
        ("detectionmap", detect | {"OUTPUT": str(tmp_path / "first.tif"), "MASK": job["BAGS"]}),
        ("detectionmap", detect | {"OUTPUT": str(tmp_path / "second.tif")}),
    ]
    classes = {"BAGS": job["BAGS"], "OUTPUT_BAGS": str(tmp_path / "classes.gpkg"), "WINDOW": 3}
    jobs += 2 * [("trainemil", learn | {"OUTPUT_BAGS": "memory:"})]
    jobs += 2 * [("applyemil", detect | classes | {"OUTPUT": "TEMPORARY_OUTPUT"})]
    scores = {"INPUT": str(tmp_path / "second.tif")}
    jobs += 2 * [("extractdetections", scores | {"BAGS": job["BAGS"], "OUTPUT": "memory:"})]
    jobs += 2 * [("score", scores | {"TRUTH": job["BAGS"], "POSITION_ERROR": 1})]
    jobs += 2 * [("unmix", detect | {"MODEL": signature, "OUTPUT": "TEMPORARY_OUTPUT"})]
    jobs += 2 * [f"FOLDER = {str(tmp_path)!r}{SCRIPT}{OWN_USE}"]
    run_in_background(jobs)
    assert (tmp_path / "first.tif").exists()
    assert (tmp_path / "classes.gpkg").exists()
    assert planted.found_in(tmp_path / "second.tif")
