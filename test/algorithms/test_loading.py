"""What must hold of the plugin in any QGIS: it loads whole, is ready for Qt 6, and has its help."""

import ast
import importlib
import shlex
import sys
from enum import Enum
from pathlib import Path

import pytest
from bagsight.algorithms.common import dependencies, shell
from bagsight.processing_provider.provider import ALGORITHMS
from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import QUrl

ROOT = Path(__file__).parents[2]
FOLDERS = ("algorithms", "gui", "processing_provider")
FILES = [ROOT / "plugin.py", *(file for one in FOLDERS for file in (ROOT / one).rglob("[!_]*.py"))]


def test_every_module_loads_and_names_each_enum_with_its_scope():
    """PyQt6 has no `Qt.AlignTop`, only `Qt.AlignmentFlag.AlignTop`."""
    unscoped, checked = [], 0
    for file in FILES:
        names = vars(
            importlib.import_module(
                ".".join(("bagsight", *file.relative_to(ROOT).with_suffix("").parts))
            )
        )
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = names.get(node.value.id)
                if isinstance(owner, type) and owner.__name__.startswith("Q"):
                    checked += 1
                    value = getattr(owner, node.attr, None)
                    if isinstance(value, (int, Enum)) and type(value) not in (int, bool):
                        unscoped.append(f"{file.name}: {ast.unparse(node)}")
    assert unscoped == []
    assert checked > 100


def test_the_main_job_runs(run, job, tmp_path):
    outputs = {"OUTPUT": tmp_path / "found.gpkg", "REPORT": tmp_path / "report.html"}
    done = run("findtargets", **job | outputs)
    assert "Targets found" in Path(done["REPORT"]).read_text("utf-8")


@pytest.mark.parametrize("kind", ALGORITHMS)
def test_help_opens_the_manual_at_the_algorithm(kind):
    address = QUrl(kind().helpUrl())
    assert f"\n## {kind.TITLE}\n" in Path(address.toLocalFile()).read_text("utf-8")
    assert address.fragment() == kind.TITLE.lower().replace(" ", "-")


def test_a_missing_package_is_named_at_once_with_the_installers_steps(monkeypatch, tmp_path):
    assert dependencies.notice() == ""
    with monkeypatch.context() as on_windows:
        on_windows.setitem(sys.modules, "charset_normalizer", None)
        on_windows.setattr(sys, "prefix", str(tmp_path))  # which is no conda environment
        on_windows.setattr(sys, "platform", "win32")
        notice = dependencies.notice()
    assert "OSGeo4W Setup" in notice
    assert "python3-charset-normalizer" in notice


@pytest.mark.parametrize(
    ("system", "remedy"), [("darwin", "QGIS 3.44 or later"), ("linux", "conda-forge")]
)
def test_a_package_that_is_too_old_is_named_with_what_to_install(
    run, job, monkeypatch, tmp_path, system, remedy
):
    with monkeypatch.context() as old:
        old.setattr("shapely.__version__", "1.7.1")
        with pytest.raises(
            QgsProcessingException, match=r'shapely 2\.0, and has 1\.7\.1.*"shapely>'
        ):
            run("findtargets", **job | {"OUTPUT": tmp_path / "found.gpkg"})
    assert remedy in dependencies.how_to_update(["shapely"], system)


def test_the_oldest_versions_are_those_of_the_wheel():
    wheel = (ROOT / "pyproject.toml").read_text("utf-8")
    assert all(f'"{name}>={least}"' in wheel for name, least in dependencies.OLDEST.items())


def test_each_choice_has_a_name_and_each_report_a_title_of_its_own(plugin):
    parameters = [
        one for tool in plugin.provider.algorithms() for one in tool.parameterDefinitions()
    ]
    choices = [one for one in parameters if one.type() == "enum"]
    assert len(choices) > 10
    for one in choices:
        assert set(one.options()) <= set(one.metadata()["widget_wrapper"]["names"]), one.name()
    titles = [one.description() for one in parameters if one.name() == "REPORT"]
    assert len(set(titles)) == len(titles) > 10


def test_only_gpx_and_kml_waypoints_need_pyogrio(run, job, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    job = {"INPUT": job["INPUT"], "OUTPUT": tmp_path / "found.gpkg"}
    run("anomalies", OUTPUT_WAYPOINTS=tmp_path / "a.csv", **job)
    with pytest.raises(QgsProcessingException, match=r"waypoints needs.*conda-forge pyogrio"):
        run("anomalies", OUTPUT_WAYPOINTS=tmp_path / "a.gpx", **job)


def test_a_command_is_quoted_for_its_own_shell(monkeypatch):
    words = ["A=C:\\x\\a.tif", "B=D:\\R&D\\b.gpkg|layername=c", "C=50%", 'D=say "no"', "E=a b\\"]
    assert shlex.split(shell.command_line(words, "darwin")) == words
    assert shell.command_line(words, "win32") == (
        'A=C:\\x\\a.tif "B=D:\\R&D\\b.gpkg|layername=c" "C=50"^%"" "D=say ""no""" "E=a b\\\\"'
    )
    monkeypatch.setenv("OSGEO4W_ROOT", "root")
    assert Path(shell.launcher("win32")).match("root/bin/qgis_process-*.bat")
