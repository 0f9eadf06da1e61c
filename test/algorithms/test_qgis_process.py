"""The command line, in a process of its own."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pandas
import pytest
from bagsight.algorithms.common.dependencies import how_to_install
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS
from qgis.core import QgsVectorLayer


def qgis_process(algorithm, inputs, **environment):
    name = algorithm if algorithm.endswith(".model3") else f"bagsight:{algorithm}"
    return subprocess.run(
        ["qgis_process", "--json", "run", name, "-"],
        input=json.dumps({"inputs": inputs}),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_learn_and_map(job, planted, tmp_path):
    model = str(tmp_path / "new folder/modèle 1.json")
    learned = json.loads(qgis_process("learnsignature", job | {"OUTPUT": model}).stdout)["results"]
    assert learned == {"OUTPUT": model}
    inputs = {"INPUT": job["INPUT"], "MODEL": model, "OUTPUT": str(tmp_path / "地图/map.tif")}
    mapped = json.loads(qgis_process("detectionmap", inputs).stdout)["results"]
    assert planted.found_in(mapped["OUTPUT"])


def test_train_by_socp_and_apply(job, planted, tmp_path):
    trained = json.loads(qgis_process("trainemil", job | {"SOLVER": "socp"}).stdout)["results"]
    outputs = {"OUTPUT": str(tmp_path / "map.tif"), "OUTPUT_BAGS": str(tmp_path / "new/bags.csv")}
    applied = qgis_process("applyemil", job | {"MODEL": trained["OUTPUT"]} | outputs)
    assert json.loads(applied.stdout)["results"] == outputs
    assert planted.found_in(outputs["OUTPUT"])
    assert pandas.read_csv(outputs["OUTPUT_BAGS"])["predicted"].tolist() == [1] * 4


def test_the_example_model_runs_on_the_example_scene(tmp_path):
    files = {"OUTPUT": "scene.tif", "OUTPUT_BAGS": "gps.gpkg", "OUTPUT_TRUTH": "truth.gpkg"}
    example = {name: str(tmp_path / file) for name, file in files.items()}
    assert qgis_process("examplescene", example).returncode == 0
    inputs = dict(zip(["raster", "bags", "truth"], example.values())) | {"error": 5}
    files = {"map": "map.tif", "detections": "list.csv", "report": "score.html"}
    outputs = {name: str(tmp_path / file) for name, file in files.items()}
    model = Path(__file__).parents[2] / "docs/learn-map-extract-score.model3"
    result = qgis_process(str(model), inputs | outputs)
    assert result.returncode == 0, result.stderr
    assert pandas.read_csv(outputs["detections"])["in_bag"][:16].sum() == 6
    assert Parsed(outputs["report"]).within("b")[:3] == ["1.000", "1.0000", "10 of 10"]


def test_paths_layers_and_labels_in_any_script(planted, tmp_path):
    (folder := tmp_path / "مشروع 1").mkdir()
    raster = planted.variant(folder / "场景 2.tif", planted.cube).path
    package, labels = folder / "поле 3.gpkg", {"종류": ["Bâche bleue"] * 4}
    planted.labels.features.assign(**labels).set_crs(CRS).to_file(package, layer="σημεία 4")
    files = {"OUTPUT_MAP": "地図 5.tif", "OUTPUT_BAGS": "थैले 6.csv", "REPORT": "דוח 7.html"}
    inputs = {name: str(folder / file) for name, file in files.items()} | {
        "INPUT": raster,
        "BAGS": f"{package}|layername=σημεία 4",
        "LABEL_FIELD": "종류",
        "POSITIVE_VALUE": "bache bleue",
        "OUTPUT": f"ogr:dbname='{package}' table=\"цели 8\" (geom)",
    }
    results = json.loads(qgis_process("findtargets", inputs).stdout)["results"]
    assert results["OUTPUT"] == f"{package}|layername=цели 8"
    assert QgsVectorLayer(results["OUTPUT"]).featureCount() >= 8
    assert planted.found_in(results["OUTPUT_MAP"])
    assert pandas.read_csv(results["OUTPUT_BAGS"])["종류"].tolist() == labels["종류"]
    assert "场景 2.tif" in Parsed(results["REPORT"]).within("title")[0]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("EXCLUDE_BANDS", "water", "Cannot read 'water'"),
        ("OUTPUT_BAGS", "{BAGS}", "would overwrite an input"),
        ("OUTPUT_BAGS", "ogr:dbname='{INPUT}/a.gpkg' table=\"a\"", "Cannot write"),
    ],
)
def test_bad_input_exits_non_zero_without_a_traceback(job, name, value, message):
    result = qgis_process("learnsignature", job | {name: value.format(**job)})
    assert result.returncode != 0
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr


def test_ctrl_c_stops_a_run_that_would_never_end(job, tmp_path):
    endless = job | {"EFUMI_TOLERANCE": 0, "EFUMI_MAX_ITERATIONS": 10**9}
    command = ["qgis_process", "run", "bagsight:learnsignature", "--"]
    command += [f"{name}={value}" for name, value in endless.items()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            assert any("Learning with" in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) != 0
        finally:
            process.kill()
    assert {path.name.split(".")[0] for path in tmp_path.iterdir()} == {"bags", "scene"}


def hiding(folder, *packages):
    """Return a search path on which these packages fail to import."""
    for name in packages:
        Path(folder, f"{name}.py").write_text(
            f'raise ModuleNotFoundError("No module named {name}")'
        )
    return f"{folder}{os.pathsep}{os.environ['PYTHONPATH']}"


def test_without_its_packages_the_provider_loads_and_a_run_says_what_to_install(job, tmp_path):
    path = hiding(tmp_path, "rasterio", "geopandas", "shapely", "cvxpy", "scipy", "pandas")
    result = qgis_process("learnsignature", job, PYTHONPATH=path)
    assert result.returncode != 0
    assert (
        "conda install -c conda-forge rasterio shapely geopandas" in result.stdout + result.stderr
    )
    assert "Traceback" not in result.stdout + result.stderr


def test_only_a_report_needs_matplotlib_and_jinja2(job, tmp_path):
    path, find = hiding(tmp_path, "matplotlib", "jinja2"), job | {"OUTPUT": "memory:"}
    assert qgis_process("findtargets", find, PYTHONPATH=path).returncode == 0
    result = qgis_process("findtargets", find | {"REPORT": "TEMPORARY_OUTPUT"}, PYTHONPATH=path)
    assert result.returncode != 0
    assert "conda-forge matplotlib jinja2" in result.stdout + result.stderr


def test_only_the_socp_solver_needs_cvxpy(job, tmp_path):
    path = hiding(tmp_path, "cvxpy")
    assert qgis_process("learnsignature", job, PYTHONPATH=path).returncode == 0
    assert qgis_process("trainemil", job, PYTHONPATH=path).returncode == 0
    result = qgis_process("trainemil", job | {"SOLVER": "socp"}, PYTHONPATH=path)
    assert result.returncode != 0
    assert "needs the Python package cvxpy" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("system", "words"), [("win32", "OSGeo4W"), ("darwin", "qgis.org"), ("linux", "apt install")]
)
def test_each_system_gets_its_own_remedy(system, words):
    assert words in how_to_install(["rasterio"], system)
    assert "rasterio" in how_to_install(["rasterio"], system)
    assert "charset-normalizer" in how_to_install(["charset_normalizer"], system)
