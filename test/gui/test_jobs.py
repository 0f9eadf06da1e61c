"""The panel's other jobs, in the real QGIS window. The checks are in `job_checks.py`."""

from pathlib import Path

import pytest
from bagsight.tools.window import checks

FILE = Path(__file__).with_name("job_checks.py")


@pytest.fixture(scope="module")
def failures(request, tmp_path_factory):
    names = checks.selected_checks(request)
    return checks.run_checks(FILE, names, checks.in_window, tmp_path_factory.mktemp("jobs"))


@pytest.mark.parametrize("check", checks.checks_in(FILE))
def test_in_the_window(failures, check):
    checks.require_passed(failures[check])
