"""Each job twice in a row on one of QGIS's threads. The checks are in `background_checks.py`."""

from pathlib import Path

import pytest
from bagsight.tools.window import checks

FILE = Path(__file__).with_name("background_checks.py")
AFTER_PYPROJ = "test_a_script_in_a_thread_where_another_plugin_has_used_pyproj"
APART = (AFTER_PYPROJ, "test_the_maps_of_a_file_of_jobs")


@pytest.fixture(scope="module")
def failures(request, tmp_path_factory):
    names = checks.selected_checks(request)
    return checks.run_checks(FILE, names, checks.without_window, tmp_path_factory.mktemp("tasks"))


@pytest.mark.parametrize("check", [one for one in checks.checks_in(FILE) if one not in APART])
def test_twice_in_the_background(failures, check):
    checks.require_passed(failures[check])


def test_after_another_plugin_has_used_pyproj(tmp_path):
    """That use must be the thread's first, so this check has a QGIS to itself."""
    failures = checks.run_checks(FILE, [AFTER_PYPROJ], checks.without_window, tmp_path)
    checks.require_passed(failures[AFTER_PYPROJ])
