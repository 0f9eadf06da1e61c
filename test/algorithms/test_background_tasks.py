import json
import subprocess
import sys
from pathlib import Path


def test_each_algorithm_runs_twice_in_a_row_in_the_background(job, planted, tmp_path):
    learn = job | {"POSITION_ERROR": 1}
    detect = {"INPUT": job["INPUT"], "MODEL": job["OUTPUT"]}
    jobs = [
        ("learnsignature", learn),
        ("learnsignature", learn),
        ("detectionmap", detect | {"OUTPUT": str(tmp_path / "first.tif"), "MASK": job["BAGS"]}),
        ("detectionmap", detect | {"OUTPUT": str(tmp_path / "second.tif")}),
    ]
    script = Path(__file__).with_name("background_runs.py")
    subprocess.run([sys.executable, script, json.dumps(jobs)], check=True, timeout=120)
    assert (tmp_path / "first.tif").exists()
    assert planted.found_in(tmp_path / "second.tif")
