"""Tests that must run in a QGIS of their own, each with its own verdict.

Such a *check* is an ordinary test function, which pytest runs inside that QGIS. The checks of a
file share one QGIS for as long as they pass. After a failure, a crash or a hang, the rest get a
new one, so none can spoil another.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from . import run_in_window
from .recorder import CRASH, FAILURES

IN_WINDOW = """
from bagsight.tools.window import driving, recorder
driving.when_ready(lambda: recorder.run({checks!r}))
"""
WITHOUT_WINDOW = """
from bagsight.tools.window import recorder
recorder.run({checks!r})
"""
Launcher = Callable[[list[str], Path], None]


def in_window(checks: list[str], folder: Path) -> None:
    """Run the checks in the real QGIS window."""
    script = folder / "script.py"
    script.write_text(IN_WINDOW.format(checks=checks))
    run_in_window(script, folder)


def without_window(checks: list[str], folder: Path) -> None:
    """Run the checks in a plain Python process, in which they start QGIS themselves."""
    command = [sys.executable, "-c", WITHOUT_WINDOW.format(checks=checks)]
    subprocess.run(command, cwd=folder, check=True)


def checks_in(file: Path) -> list[str]:
    """List the checks of a file without importing it, which only QGIS can do."""
    return re.findall(r"^def (test_\w+)", file.read_text("utf-8"), re.MULTILINE)


def selected_checks(request: pytest.FixtureRequest) -> list[str]:
    """Return the parameter `check` of each test that pytest is to run in the requesting module."""
    items = [item for item in request.session.items if item.path == request.path]
    return [item.callspec.params["check"] for item in items if hasattr(item, "callspec")]


def run_checks(file: Path, names: Sequence[str], launch: Launcher, home: Path) -> dict[str, str]:
    """Return the traceback of each named check, or "" if it passed. Each QGIS works in `home`/N."""
    failures: dict[str, str] = {}
    while waiting := [name for name in names if name not in failures]:
        folder = home / str(len(failures))
        folder.mkdir()
        with suppress(subprocess.CalledProcessError):  # the record says in which check
            launch([f"{file}::{name}" for name in waiting], folder)
        crash = _text_of(folder / CRASH)
        recorded = json.loads(_text_of(folder / FAILURES) or "{}")
        if not recorded:
            raise RuntimeError(f"QGIS ran no check of {file.name}.\n{crash}")
        failures |= {name: text + crash if text else "" for name, text in recorded.items()}
        if crash and not any(recorded.values()):
            raise RuntimeError(f"QGIS crashed after its last check.\n{crash}")
    return failures


def require_passed(failure: str) -> None:
    """Fail the calling test with the traceback of its check, if there is one."""
    if failure:
        pytest.fail(failure, pytrace=False)


def _text_of(file: Path) -> str:
    return file.read_text("utf-8") if file.exists() else ""
