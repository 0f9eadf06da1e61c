"""The half of `checks` that runs inside QGIS: it calls pytest, and records each verdict."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import TextIO

import pytest

FAILURES, CRASH = "failures.json", "crash.txt"
MOST_SECONDS = 240  # for one check, with its fixtures
MODULES_AT_START = frozenset(sys.modules)  # before any check has imported its own


class _Recorder:
    def __init__(self, crash: TextIO) -> None:
        self._crash = crash
        self._file = Path(FAILURES).absolute()
        self._failures: dict[str, str] = {}
        self._tracebacks: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext, file=self._crash, flush=True)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._tracebacks = []
        self._record(nodeid, "QGIS ended during this check.\n")
        faulthandler.dump_traceback_later(MOST_SECONDS, file=self._crash, exit=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._tracebacks.append(report.longreprtext)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._record(nodeid, "\n".join(self._tracebacks))

    def end_on_error(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """An error in one of Qt's slots never reaches the check that set it off."""
        traceback.print_exception(kind, error, trace, file=self._crash)
        self._crash.flush()
        os._exit(1)

    def _record(self, nodeid: str, failure: str) -> None:
        self._failures[nodeid.partition("::")[2]] = failure
        self._file.write_text(json.dumps(self._failures))


def run(checks: list[str]) -> None:
    """Run the checks until one fails, and leave the record in the working folder."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["--exitfirst", "--quiet", "--noconftest", "--basetemp=temporary"]
    options += ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
    crash = Path(CRASH).open("w", encoding="utf-8")  # noqa: SIM115 (QGIS may crash as it ends)
    recorder = _Recorder(crash)
    faulthandler.enable(crash)
    sys.excepthook = recorder.end_on_error
    pytest.main([*options, *checks], plugins=[recorder])
