"""What a user installs: the plugin's zip, the wheel, and the package from a git URL."""

import json
import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import geopandas
import pytest
from bagsight import __version__
from bagsight.test.scenes import CRS
from bagsight.tools.make_zip import contents

ROOT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
CHECK = """
from pathlib import Path
assert bagsight.__file__.startswith(sys.path[0]), bagsight.__file__
scores = bagsight.RasterSource(Path("map.tif"), "EPSG:32633")
bagsight.score_map(scores, bagsight.Labels(truth), report="report.html")
assert not {"qgis", "PyQt5", "osgeo", "dask", "distributed", "cvxpy"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    subprocess.run([ROOT / "dev", "zip"], cwd=folder, check=True)
    with ZipFile(folder / f"bagsight-{__version__}.zip") as file:
        yield file


def test_the_zip_keeps_the_plugin_repositorys_rules(archive):
    names = archive.namelist()
    assert os.path.getsize(archive.filename) < 25e6
    assert {name.split("/")[0] for name in names} == {"bagsight"}
    assert not [name for name in names if re.search(r"/\.|__pycache__|/test/|/tools/", name)]
    assert not [entry for entry in archive.infolist() if entry.external_attr >> 16 & 0o111]
    binary = [name for name in names if b"\0" in archive.read(name)]
    assert {Path(name).suffix for name in binary} == {".png"}
    assert b"GNU GENERAL PUBLIC LICENSE" in archive.read("bagsight/LICENSE")
    metadata = ConfigParser()
    metadata.read_string(archive.read("bagsight/metadata.txt").decode())
    general = metadata["general"]
    assert f"bagsight/{general['icon']}" in names
    packages = "rasterio geopandas shapely scipy matplotlib jinja2 cvxpy dask threadpoolctl"
    assert [name for name in packages.split() if name not in general["about"].lower()] == []


def test_bandit_finds_nothing_in_the_zip(archive, tmp_path):
    archive.extractall(tmp_path)
    command = ["bandit", "--quiet", "--recursive", "-f", "json", "."]
    found = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    assert found["metrics"]["_totals"]["loc"] > 5000
    assert found["results"] == found["errors"] == []


def test_the_main_job_runs_from_the_zip_in_a_clean_profile(archive, planted, tmp_path):
    plugins = tmp_path / "config/profiles/default/python/plugins"
    archive.extractall(plugins)
    paths = [
        p for p in os.environ["PYTHONPATH"].split(os.pathsep) if not Path(p, "bagsight").exists()
    ]
    clean = {name: value for name, value in os.environ.items() if name != "QGIS_PLUGINPATH"}
    clean |= {
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "config"),
        "PYTHONPATH": os.pathsep.join(paths),
    }
    clean.pop("PYTHONDONTWRITEBYTECODE", None)

    def qgis_process(*arguments):
        command = ["qgis_process", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, timeout=120)

    planted.labels.features.set_crs(CRS).to_file(tmp_path / "bags.gpkg")
    job = ["run", "bagsight:findtargets", "--", "INPUT=scene.tif", "BAGS=bags.gpkg"]
    job += ["OUTPUT=found.gpkg", "OUTPUT_MAP=map.tif", "REPORT=report.html"]
    assert qgis_process("plugins", "enable", "bagsight").returncode == 0
    assert qgis_process(*job).returncode == 0
    assert (plugins / "bagsight/core/workflows/__pycache__").exists()  # so this copy ran
    assert planted.found_in(tmp_path / "map.tif")
    assert len(geopandas.read_file(tmp_path / "found.gpkg")) >= 8
    assert f"Bagsight {__version__}" in (tmp_path / "report.html").read_text()


@pytest.fixture
def checkout(tmp_path):
    """A repository of the files as they are now, in a folder of another name."""
    folder = tmp_path / "some clone"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "demo")
    )
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "test"]):
        subprocess.run(["git", "-c", "core.hooksPath=none", *command], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readmes_example_runs_from_what_pip_installs(checkout, tmp_path, source):
    wanted, site = f"git+{checkout.as_uri()}", tmp_path / "site"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path, checkout], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, wanted], check=True)
    shutil.rmtree(checkout)
    assert [one.version for one in distributions(path=[str(site)])] == [__version__]
    needed = [f.relative_to(ROOT) for f in contents() if f.suffix in (".py", ".html", ".txt")]
    assert [name for name in needed if not (site / "bagsight" / name).exists()] == []

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    script = f"import sys; sys.path.insert(0, {str(site)!r})\n{example}{CHECK}"
    printed = subprocess.check_output([sys.executable, "-I", "-c", script], cwd=tmp_path, text=True)
    assert printed.split()[:4] == ["rank", "confidence", "x", "y"]
    found = geopandas.read_file(tmp_path / "found.gpkg")
    assert found.crs.to_epsg() == 32633
    assert len(found) >= 16
    assert f"Bagsight {__version__}" in (tmp_path / "report.html").read_text()

    found.assign(geometry=found.centroid)[:4].to_file(tmp_path / "gps.geojson")
    command = [site / "bin/bagsight", "find", "scene.tif", "gps.geojson", "--output", "own.gpkg"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert len(geopandas.read_file(tmp_path / "own.gpkg")) >= 16
