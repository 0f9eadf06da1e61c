"""Background work for the panel, of which only the newest request counts."""

import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsTask
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..core.errors import BagsightError, Cancelled
from ..core.progress import Progress

Result = TypeVar("Result")


def log(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    QgsMessageLog.logMessage(text, "Bagsight", level, notifyUser=False)


class _Task(QgsTask):
    """Work in the background. It must touch no layer or widget, since either may go meanwhile."""

    def __init__(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        quiet = QgsTask.Flag.Hidden | QgsTask.Flag.Silent | QgsTask.Flag.CancelWithoutPrompt
        super().__init__("Bagsight", QgsTask.Flag.CanCancel | quiet)
        self._work, self.done = work, done
        self.result: Any = None
        self.error = ""

    def run(self) -> bool:
        progress = Progress(is_cancelled=self.isCanceled, info=lambda _: None, warn=log)
        try:
            with progress.running():
                self.result = self._work()
        except Cancelled:
            return False
        except BagsightError as error:
            self.error = str(error)
        except Exception as error:  # noqa: BLE001 (one that leaves a task aborts QGIS)
            log(traceback.format_exc(), Qgis.MessageLevel.Critical)
            self.error = f"Something went wrong: {error!r}. The Log Messages panel has the details."
        return True


class Lane(QObject):
    """Runs one task at a time. A new one cancels the last, whose result is then dropped."""

    failed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: _Task | None = None
        self._waiting: _Task | None = None

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def start(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        """Do the work in the background, and give its result to `done` in the main thread."""
        self.cancel()
        self._waiting = _Task(work, done)
        self._advance()

    def cancel(self) -> None:
        self._waiting = None
        if self._running is not None:
            self._running.cancel()

    def close(self) -> None:
        """Cancel, and wait, so that none of the plugin's code runs after it is unloaded."""
        self.cancel()
        if self._running is not None:
            self._running.waitForFinished()

    def _advance(self) -> None:
        if self._running is None and self._waiting is not None:
            self._running, self._waiting = self._waiting, None
            self._running.taskCompleted.connect(self._ended)
            self._running.taskTerminated.connect(self._ended)
            QgsApplication.taskManager().addTask(self._running)

    def _ended(self) -> None:
        task, self._running = self._running, None
        self._advance()
        if task is None or task.isCanceled():
            return
        if task.error:
            self.failed.emit(task.error)
        else:
            task.done(task.result)
