"""A Processing algorithm run for the panel, in the background, with its outputs loaded."""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .marks import processing_context


def algorithm(name: str) -> QgsProcessingAlgorithm:
    return QgsApplication.processingRegistry().createAlgorithmById(f"bagsight:{name}")


def loaded(path: Path, name: str) -> QgsProcessingOutputLayerDefinition:
    """Describe an output that QGIS adds to the project under this name."""
    output = QgsProcessingOutputLayerDefinition(str(path), QgsProject.instance())
    output.destinationName = name
    return output


class _Feedback(QgsProcessingFeedback):
    error = ""

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error


class Runner(QObject):
    """Runs one algorithm at a time. Closing the project cancels it."""

    ended = pyqtSignal(dict)  # with the results, which are empty unless it succeeded
    progressed = pyqtSignal(float)
    failed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._task: QgsProcessingAlgRunnerTask | None = None
        QgsProject.instance().aboutToBeCleared.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def start(self, name: str, parameters: dict[str, Any]) -> None:
        # The task owns none of these.
        self._algorithm, self._parameters = algorithm(name), parameters
        self._context, self._feedback = processing_context(), _Feedback()
        self._feedback.progressChanged.connect(self.progressed)
        self._task = QgsProcessingAlgRunnerTask(
            self._algorithm, parameters, self._context, self._feedback
        )
        self._task.executed.connect(self._load)
        QgsApplication.taskManager().addTask(self._task)

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def close(self) -> None:
        if (task := self._task) is not None:
            task.executed.disconnect(self._load)
            task.cancel()
            task.waitForFinished()
            # QGIS still ends the task later, with its context and its feedback.
            task.keep = self._context, self._feedback, self._parameters

    def _load(self, is_done: bool, results: dict[str, Any]) -> None:
        from processing.gui.Postprocessing import handleAlgorithmResults

        self._task = None
        is_cancelled = self._feedback.isCanceled()
        if is_done and not is_cancelled:
            self._context.setProject(QgsProject.instance())
            for path in self._context.layersToLoadOnCompletion():  # or they take their files' names
                self._context.layerToLoadOnCompletionDetails(path).forceName = True
            handleAlgorithmResults(self._algorithm, self._context, self._feedback)
        elif not is_cancelled:
            self.failed.emit(self._feedback.error)
        self.ended.emit(results if is_done and not is_cancelled else {})
        self._parameters = {}
