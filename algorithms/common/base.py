"""What every algorithm shares: its name, its errors, and its link to QGIS's progress bar."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProject,
)
from qgis.PyQt.QtCore import QCoreApplication

from ...core.errors import BagsightError, Cancelled
from ...core.io.output import Outputs
from ...core.progress import Progress, advance
from .dependencies import require
from .field_files import with_text_tables
from .inputs import Inputs
from .loaded_files import let_go, shown_files
from .loading import prepare_loading
from .manual import help_address
from .recent_models import MODEL_FILES, TARGETS, remember_model
from .styles import Look

# The toolbox's folders, which it sorts by their titles.
WHOLE_JOBS = ("find", "Find and map")
STEPS = ("steps", "Step by step")
EMIL_GROUP = ("emil", "Train/apply eMIL")
TUTORIAL = ("tutorial", "Tutorial data")


class Algorithm(QgsProcessingAlgorithm):
    """A subclass sets its texts and group, declares its parameters, and implements `execute`."""

    NAME: str
    TITLE: str
    HELP: str
    GROUP: tuple[str, str]  # the id and title of its folder in the toolbox
    LOOKS: tuple[tuple[str, Look], ...] = ()  # by output
    REPORT_TITLE: str
    MODEL_KIND = TARGETS  # of any model that it writes or reads

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        """Hand the inputs to a workflow, and write its results as layers among the outputs."""
        raise NotImplementedError

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return self.TITLE

    def groupId(self) -> str:
        return self.GROUP[0]

    def group(self) -> str:
        return self.GROUP[1]

    def shortHelpString(self) -> str:
        return self.HELP

    def tags(self) -> list[str]:
        return ["hyperspectral", "multispectral", "target", "detection", "spectrum", "efumi"]

    def createInstance(self) -> Algorithm:
        return type(self)()

    def add(self, parameter: QgsProcessingParameterDefinition, help: str) -> None:
        """Declare a parameter, with the text of its tooltip."""
        parameter.setHelp(help)
        self.addParameter(parameter)

    def add_advanced(self, parameter: QgsProcessingParameterDefinition, help: str) -> None:
        """Declare a parameter in the dialog's Advanced section."""
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        self.add(parameter, help)

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Load the raster first, since QGIS calls any that it cannot load "not found"."""
        parameters = with_text_tables(self, parameters)
        name = parameters.get("INPUT")
        definition = self.parameterDefinition("INPUT")
        is_raster = definition and definition.type() == "raster"
        if name and isinstance(name, str) and is_raster:
            try:
                layer = Inputs(self, parameters, context).raster_layer()
            except BagsightError as error:
                return False, str(error)
            parameters = parameters | {"INPUT": layer}
        if parameters.get("DATES"):
            try:
                layers = Inputs(self, parameters, context).raster_layers("DATES")
            except BagsightError as error:
                return False, str(error)
            parameters = parameters | {"DATES": layers}
        return super().checkParameterValues(parameters, context)

    def helpUrl(self) -> str:
        return help_address(self.TITLE)

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: object
    ) -> bool:
        """Note the project's open files, since only this method runs in the main thread."""
        project = context.project() or QgsProject.instance()
        self._let_go = partial(let_go, project, shown_files(project))
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> dict[str, Any]:
        # Only an exception makes qgis_process exit non-zero, after a cancel too.
        progress = _progress(feedback or QgsProcessingFeedback())
        try:
            require()
            inputs = Inputs(self, with_text_tables(self, parameters), context)
            with progress.running(), inputs.opened:
                advance(0)
                destinations = inputs.destinations  # which refuses a bad name before any work
                with Outputs(self._let_go) as outputs:
                    outputs.protect(inputs.files())
                    self.execute(inputs, outputs)
                    advance(1)
                results: dict[str, Any] = destinations | inputs.figures
                prepare_loading(inputs, self.LOOKS)
            for one in self.destinationParameterDefinitions():
                is_model = one.type() == "fileDestination" and one.fileFilter() == MODEL_FILES
                if is_model and one.name() in results:
                    remember_model(self.MODEL_KIND, results[one.name()])
            # The batch dialog ends in a Python error if it has HTML to list (QGIS bug 47884).
            if feedback and feedback.inherits("QgsProcessingBatchFeedback") and "REPORT" in results:
                progress.info(f"The report is {results.pop('REPORT')}")
            return results
        except BagsightError as error:
            message = str(error)
        except Cancelled:
            message = "Cancelled. No output was changed."
        raise QgsProcessingException(message)  # out here, so that no traceback is chained to it


def _progress(feedback: QgsProcessingFeedback) -> Progress:
    def is_cancelled() -> bool:
        if QgsApplication.platform() == "qgis_process":
            QCoreApplication.processEvents()  # Ctrl-C arrives as an event
        return bool(feedback.isCanceled())

    return Progress(
        show=lambda fraction: feedback.setProgress(100 * fraction),
        is_cancelled=is_cancelled,
        info=feedback.pushInfo,
        warn=feedback.pushWarning,
    )
