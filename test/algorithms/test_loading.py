"""What must hold of the plugin in any QGIS: it loads whole, is ready for Qt 6, and has its help."""

import ast
import importlib
import shlex
from enum import Enum
from pathlib import Path

import pytest
from bagsight.algorithms.common import dependencies, shell
from bagsight.processing_provider.provider import ALGORITHMS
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
                    value, checked = getattr(owner, node.attr, None), checked + 1
                    is_member = isinstance(value, (int, Enum)) and type(value) not in (int, bool)
                    unscoped += [f"{file.name}: {ast.unparse(node)}"] * is_member
    assert (unscoped, checked > 100) == ([], True)


def test_the_main_job_runs(run, job, tmp_path):
    outputs = {"OUTPUT": tmp_path / "found.gpkg", "REPORT": tmp_path / "report.html"}
    done = run("findtargets", **job | outputs)
    assert "Targets found" in Path(done["REPORT"]).read_text("utf-8")


@pytest.mark.parametrize("kind", ALGORITHMS)
def test_help_opens_the_manual_at_the_algorithm(kind):
    address = QUrl(kind().helpUrl())
    assert f"\n## {kind.TITLE}\n" in Path(address.toLocalFile()).read_text("utf-8")
    assert address.fragment() == kind.TITLE.lower().replace(" ", "-")


def test_a_missing_package_is_named_at_once_with_the_installers_steps(monkeypatch):
    assert dependencies.notice() == ""
    monkeypatch.setattr(dependencies, "REQUIRED", ("no_such_package",))
    monkeypatch.setattr(dependencies, "_system", lambda: "win32")
    assert "OSGeo4W Setup" in dependencies.notice()
    assert "python3-no-such-package" in dependencies.notice()


def test_a_command_is_quoted_for_its_own_shell(monkeypatch):
    words = ["A=C:\\x\\a.tif", "B=D:\\R&D\\b.gpkg|layername=c", "C=50%", 'D=say "no"', "E=a b\\"]
    assert shlex.split(shell.command_line(words, "darwin")) == words
    assert shell.command_line(words, "win32") == (
        'A=C:\\x\\a.tif "B=D:\\R&D\\b.gpkg|layername=c" "C=50"^%"" "D=say ""no""" "E=a b\\\\"'
    )
    monkeypatch.setenv("OSGEO4W_ROOT", "root")
    assert Path(shell.launcher("win32")).match("root/bin/qgis_process-*.bat")
