"""What a script inside the window needs, to do as a user does."""

from __future__ import annotations

import faulthandler
import os
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any

from qgis.core import QgsMapLayer, QgsProject
from qgis.gui import QgsProcessingAlgorithmDialogBase
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QTextEdit
from qgis.utils import iface


def when_ready(steps: Callable[[], None], seconds: float = 400) -> None:
    """Run the steps once QGIS is up, and quit with a status that says how they went."""

    def fail(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(error, file=sys.__stderr__)
        os._exit(1)

    def run() -> None:
        sys.excepthook = fail  # QGIS's own would show a box, and wait for a click
        faulthandler.dump_traceback_later(seconds, file=2, exit=True)
        steps()
        os._exit(0)

    QTimer.singleShot(0, run)


def wait(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def open_dialog(name: str, **parameters: object) -> QgsProcessingAlgorithmDialogBase:
    from qgis import processing

    dialog = processing.createAlgorithmDialog(f"bagsight:{name}", parameters)
    dialog.show()
    return dialog


def click_run(dialog: QgsProcessingAlgorithmDialogBase, seconds: float = 90) -> dict[str, Any]:
    """Run a dialog's algorithm. It signals no failure, but does enable its button again."""
    finished: list[dict[str, Any]] = []
    dialog.algorithmFinished.connect(lambda _, results: finished.append(results))
    dialog.runButton().click()
    deadline = time.monotonic() + seconds
    while not dialog.runButton().isEnabled() and time.monotonic() < deadline:
        wait(0.05)
    if not finished:
        raise RuntimeError(f"{dialog.algorithm().id()} failed:\n{log_of(dialog)}")
    iface.mapCanvas().waitWhileRendering()
    return finished[0]


def log_of(dialog: QgsProcessingAlgorithmDialogBase) -> str:
    return dialog.findChild(QTextEdit, "txtLog").toPlainText()


def layers_named(name: str) -> list[QgsMapLayer]:
    return list(QgsProject.instance().mapLayersByName(name))
