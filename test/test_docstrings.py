"""Every public function and class says what it is, and names each of its parameters."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = sorted(path for top in ("core", "algorithms") for path in (ROOT / top).rglob("*.py"))
# `progress` and `outputs` mean the same everywhere, and docs/architecture.md describes them.
UNDERSTOOD = {"self", "cls", "progress", "outputs"}
# These override a method that QGIS, or the algorithms' base class, describes.
INHERITED = {
    *("name", "displayName", "group", "groupId", "shortHelpString", "tags", "createInstance"),
    *("initAlgorithm", "checkParameterValues", "processAlgorithm", "postProcessLayer", "execute"),
    *("helpUrl", "prepareAlgorithm"),
}


def is_public(node):
    return isinstance(node, (ast.FunctionDef, ast.ClassDef)) and not node.name.startswith("_")


def parameters(node):
    if isinstance(node, ast.FunctionDef):
        return {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)} - UNDERSTOOD
    fields = {one.target.id for one in node.body if isinstance(one, ast.AnnAssign)}
    fields = {name for name in fields if not name.startswith("_")}
    makers = [one for one in node.body if getattr(one, "name", "") == "__init__"]
    return {name for name in fields if name.islower()}.union(*map(parameters, makers))


def described(docstring):
    """A parameter is in backticks, or starts a line under `Args:`."""
    listed = re.findall(r"^    (\w+(?:, \w+)*):", docstring, re.MULTILINE)
    return {*re.findall(r"`(\w+)`", docstring), *", ".join(listed).split(", ")}


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_public_names_are_described(path):
    tops = list(filter(is_public, ast.parse(path.read_text("utf-8")).body))
    methods = [one for top in tops if isinstance(top, ast.ClassDef) for one in top.body]
    gaps = {}
    for node in (*tops, *filter(is_public, methods)):
        if node.name in INHERITED and "algorithms" in path.relative_to(ROOT).parts:
            continue
        docstring = ast.get_docstring(node) or ""
        if (missing := parameters(node) - described(docstring)) or not docstring:
            gaps[node.name] = sorted(missing) or "no docstring"
    assert gaps == {}
