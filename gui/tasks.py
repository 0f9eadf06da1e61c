"""Background work for the panel, of which only the newest request counts."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..core import log
from ..core.errors import BagsightError, Cancelled
from ..core.progress import Journal, Progress

Result = TypeVar("Result")


@dataclass(eq=False)
class _Task:
    """Work in the background. It must touch no layer or widget, since either may go meanwhile."""

    work: Callable[[], Any]
    done: Callable[[Any], None]
    is_cancelled: bool = False
    share: float = 0.0
    result: Any = None
    error: str = ""
    journal: Journal = field(default_factory=Journal)

    def run(self) -> None:
        progress = Progress(self._show, lambda: self.is_cancelled, lambda _: None, lambda _: None)
        try:
            # The panel has its own words for any doubt about the marks.
            with progress.running() as run, log.keeping_doubts():
                self.journal = run.journal
                self.result = None if self.is_cancelled else self.work()
        except Cancelled:
            pass
        except BagsightError as error:
            self.error = str(error)
        except Exception as error:  # noqa: BLE001 (the panel must go on, and say what happened)
            level = Qgis.MessageLevel.Critical
            QgsMessageLog.logMessage(traceback.format_exc(), "Bagsight", level, notifyUser=False)
            self.error = f"Something went wrong: {error!r}. The Log Messages panel has the details."

    def _show(self, share: float) -> None:
        self.share = share


class Lane(QObject):
    """Runs one task at a time. A new one cancels the last, whose result is then dropped.

    Each lane has its own thread. QGIS's tasks share a thread for each core, so on a small machine a
    click would wait for the map of a whole raster.
    """

    failed = pyqtSignal(str)
    _ended = pyqtSignal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.journal = Journal()  # of the task that ended last
        self._thread = ThreadPoolExecutor(1, "bagsight")
        self._tasks: list[_Task] = []
        self._ended.connect(self._deliver)

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def share(self) -> float:
        """How much of the newest task is done."""
        return self._tasks[-1].share if self._tasks else 0.0

    def start(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        """Do the work in the background, and give its result to `done` in the main thread."""
        self.cancel()
        self.queue(work, done)

    def queue(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        """Do as `start` does, but after the earlier tasks, and not in their place."""
        self._tasks.append(_Task(work, done))
        self._thread.submit(self._run, self._tasks[-1])

    def cancel(self) -> None:
        for task in self._tasks:
            task.is_cancelled = True

    def close(self) -> None:
        """Cancel, and wait, so that none of the plugin's code runs after it is unloaded."""
        self.cancel()
        self._thread.shutdown()

    def _run(self, task: _Task) -> None:
        task.run()
        self._ended.emit(task)

    def _deliver(self, task: _Task) -> None:
        self._tasks.remove(task)
        if task.is_cancelled:
            return
        self.journal = task.journal
        if task.error:
            self.failed.emit(task.error)
        else:
            task.done(task.result)
