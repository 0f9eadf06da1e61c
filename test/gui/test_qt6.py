"""Every Qt name that the plugin uses, against the real PyQt6, which QGIS 4 has.

PyQt5 and PyQt6 cannot share a process, so each check has one of its own.
"""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("algorithms", "gui", "processing_provider")
FILES = [ROOT / "plugin.py", *(file for one in FOLDERS for file in (ROOT / one).rglob("[!_]*.py"))]
MODULES = ("QtCore", "QtGui", "QtWidgets")
RESTORED = ("QAction", "QActionGroup", "QShortcut")  # which `qgis.PyQt` puts back in QtWidgets
ONLY_QT5 = """
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QWheelEvent
from qgis.PyQt.QtWidgets import QUndoStack

def use(event: QWheelEvent) -> None:
    print(QUndoStack, Qt.AlignTop, event.posF())
"""
RESOLVE = """
import json, pkgutil, sys
for name in json.load(sys.stdin):
    try:
        pkgutil.resolve_name(name)
    except AttributeError:
        print(name)
"""


class _Qt6Branch(ast.NodeTransformer):
    def visit_If(self, node):
        return node.body if ast.unparse(node.test) == "IS_QT6" else self.generic_visit(node)


def qt_names(source):
    """Return each name that is imported from Qt, and each dotted name that starts with one."""
    nodes = list(ast.walk(_Qt6Branch().visit(ast.parse(source))))
    homes = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.PyQt."):
            for one in node.names:
                module = "QtGui" if one.name in RESTORED else node.module.split(".")[-1]
                homes[one.name] = f"PyQt6.{module}"
    dotted = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    plain = [one for one in dotted if all(map(str.isidentifier, one.split(".")))]
    return {
        f"{homes[first]}:{one}" for one in [*homes, *plain] if (first := one.split(".")[0]) in homes
    }


def missing_from_pyqt6(names):
    command = [sys.executable, "-c", RESOLVE]
    done = subprocess.run(command, input=json.dumps(sorted(names)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_every_imported_name_and_enum_is_in_pyqt6():
    names = {name for file in FILES for name in qt_names(file.read_text("utf-8"))}
    assert len(names) > 120
    assert missing_from_pyqt6(names) == []
    assert missing_from_pyqt6(qt_names(ONLY_QT5)) == [
        "PyQt6.QtCore:Qt.AlignTop",
        "PyQt6.QtWidgets:QUndoStack",
    ]


@pytest.fixture
def as_qgis_4(tmp_path):
    """Types in which `qgis.PyQt` is PyQt6, and QGIS's own classes may have any name."""
    (tmp_path / "qgis/PyQt").mkdir(parents=True)
    anything = "from typing import Any\ndef __getattr__(name: str) -> Any: ...\n"
    for name in ("__init__", "core", "gui", "PyQt/__init__"):
        (tmp_path / f"qgis/{name}.pyi").write_text(anything)
    for name in MODULES:
        restored = RESTORED if name == "QtWidgets" else ()
        lines = [
            f"from PyQt6.{name} import *",
            *(f"from PyQt6.QtGui import {one} as {one}" for one in restored),
        ]
        (tmp_path / f"qgis/PyQt/{name}.pyi").write_text("\n".join(lines))
    (tmp_path / "only_qt5.py").write_text(ONLY_QT5)
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nfollow_imports_for_stubs = true\nalways_true = IS_QT6\n"
        "strict_optional = false\n[mypy-PyQt6.*,qgis.*]\nfollow_imports = silent\n"
    )
    return tmp_path


def test_every_method_that_is_called_on_a_qt_object_is_in_pyqt6(as_qgis_4):
    parts = (file.relative_to(ROOT).with_suffix("").parts for file in FILES)
    modules = ["only_qt5", *(".".join(("bagsight", *one)) for one in parts)]
    command = ["mypy", "--config-file=mypy.ini", *(f"--module={one}" for one in modules)]
    paths = {"MYPYPATH": os.environ["QGIS_PLUGINPATH"], "PYTHONPATH": ""}
    done = subprocess.run(
        command, cwd=as_qgis_4, env=os.environ | paths, capture_output=True, text=True
    )
    faults = [line for line in done.stdout.splitlines() if "has no attribute" in line]
    assert len([line for line in faults if line.startswith("only_qt5")]) == 3, done.stdout
    assert [line for line in faults if not line.startswith("only_qt5")] == []
