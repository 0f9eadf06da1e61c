"""A Processing algorithm run for the panel, in the background, with its outputs loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .marks import processing_context

RESULT_OF = "bagsight/result_of"  # a property of a finished layer: the id of its raster


def algorithm(name: str) -> QgsProcessingAlgorithm:
    return QgsApplication.processingRegistry().createAlgorithmById(f"bagsight:{name}")


def loaded(path: Path, name: str) -> QgsProcessingOutputLayerDefinition:
    """Describe an output that QGIS adds to the project under this name."""
    output = QgsProcessingOutputLayerDefinition(str(path), QgsProject.instance())
    output.destinationName = name
    return output


class _Feedback(QgsProcessingFeedback):
    def __init__(self) -> None:
        super().__init__()
        self.error = ""
        self.warnings: list[str] = []

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error


@dataclass(frozen=True)
class Ending:
    """How a run ended.

    Args:
        results, layers: What it returned, and the layers that it loaded, if it succeeded.
        error: Why it failed. With neither results nor an error, it was cancelled.
    """

    results: dict[str, Any]
    layers: list[QgsMapLayer]
    warnings: list[str]
    error: str


class Runner(QObject):
    """Runs one algorithm at a time. Closing the project cancels it."""

    progressed = pyqtSignal(float)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._task: QgsProcessingAlgRunnerTask | None = None
        QgsProject.instance().aboutToBeCleared.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def start(self, name: str, parameters: dict[str, Any], done: Callable[[Ending], None]) -> None:
        self._done = done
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
        project, feedback = QgsProject.instance(), self._feedback
        before, error = project.mapLayers(), "" if feedback.isCanceled() else feedback.error
        if is_done and not feedback.isCanceled():
            self._context.setProject(project)
            for path in self._context.layersToLoadOnCompletion():  # or they take their files' names
                self._context.layerToLoadOnCompletionDetails(path).forceName = True
            handleAlgorithmResults(self._algorithm, self._context, feedback)
        else:
            results = {}
        layers = [layer for name, layer in project.mapLayers().items() if name not in before]
        self._parameters = {}
        self._done(Ending(results, layers, feedback.warnings, error))
