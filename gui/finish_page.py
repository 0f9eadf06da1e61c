"""The panel's last page: the whole raster mapped, or the command that maps it."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsRasterLayer, QgsVectorFileWriter, QgsVectorLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths, QUrl
from qgis.PyQt.QtWidgets import (
    QApplication,
    QFormLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QWidget,
)

from ..algorithms.common.command import command_of
from ..algorithms.common.inputs import Inputs
from ..core.data.sources import CLASS
from ..core.errors import BagsightError
from .mark_page import row
from .marks import MARKS, VERDICTS, processing_context
from .runs import Runner, algorithm, loaded
from .session import Session


class FinishPage(QWidget):
    """Runs "Find targets" on the marks. Each run gets a new folder, so nothing is overwritten."""

    def __init__(self, session: Session, library: QgsFileWidget) -> None:
        super().__init__()
        self._session, self._library = session, library
        self.runner = Runner(self)
        self.folder = QgsFileWidget(storageMode=QgsFileWidget.StorageMode.GetDirectory)
        self.run = QPushButton("Map the whole raster")
        self.run.setToolTip("Writes the list, the map, waypoints, the model and a report.")
        self.copy = QPushButton("Copy the command")
        self.copy.setToolTip(
            "Saves the marks, and copies a qgis_process command that maps by them."
        )
        self._bar, self.cancel = QProgressBar(), QPushButton("Cancel")
        self.outcome = QLabel(wordWrap=True, openExternalLinks=True)
        form = QFormLayout(self)
        form.addRow("Save in", self.folder)
        form.addRow(row(self.run, self.copy))
        form.addRow(row(self._bar, self.cancel))
        form.addRow(self.outcome)
        self.run.clicked.connect(self._run)
        self.copy.clicked.connect(self._copy)
        self.cancel.clicked.connect(self.runner.cancel)
        self.runner.progressed.connect(lambda percent: self._bar.setValue(int(percent)))
        self.runner.failed.connect(session.failed)
        self.runner.ended.connect(self._ended)
        session.taught.connect(self._enable)
        session.opened.connect(self.outcome.clear)
        self._enable()

    def showEvent(self, _: object) -> None:
        self.folder.lineEdit().setPlaceholderText(str(self._home()))

    def _home(self) -> Path:
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        return Path(self.folder.filePath() or QgsProject.instance().homePath() or documents)

    def _enable(self) -> None:
        for button in (self.run, self.copy):
            button.setEnabled(self._session.lesson is not None and not self.runner.is_busy)
        self._bar.setVisible(self.runner.is_busy)
        self.cancel.setVisible(self.runner.is_busy)

    def _run(self) -> None:
        if parameters := self._parameters():
            self.outcome.clear()
            self._bar.setValue(0)
            self.runner.start("findtargets", parameters)
            self._enable()

    def _ended(self, results: dict[str, Any]) -> None:
        self._enable()
        if results:
            report = Path(results["REPORT"])
            self.outcome.setText(
                f"Done. Open {_link(report, 'the report')} or {_link(report.parent)}."
            )

    def _copy(self) -> None:
        if parameters := self._parameters():
            inputs = Inputs(algorithm("findtargets"), parameters, processing_context())
            command, caveats = command_of(inputs)
            QApplication.clipboard().setText(command)
            folder = _link(Path(parameters["BAGS"]).parent)
            self.outcome.setText(" ".join([f"Copied. The marks are in {folder}.", *caveats]))

    def _parameters(self) -> dict[str, Any]:
        """Save the marks in a new folder, and return the parameters of a run into it."""
        raster, workspace = self._session.raster, self._session.workspace
        marks = self._session.marks
        if raster is None or workspace is None:
            return {}
        try:
            folder = _new_folder(self._home())
            bags, verdicts = (_saved(marks.layer(role), folder, role) for role in (MARKS, VERDICTS))
        except BagsightError as error:
            self._session.failed.emit(str(error))
            return {}
        is_on_earth = workspace.scene.grid.footprint is not None
        return {
            "INPUT": _own_copy(raster),
            "BAGS": bags,
            "LABEL_FIELD": CLASS,
            "POSITION_ERROR": 0,  # the marks' outlines hold it already
            "REVIEWED": verdicts,
            "LIBRARY": self._library.filePath() or None,
            "OUTPUT": loaded(folder / "detections.gpkg", f"Detections ({raster.name()})"),
            "OUTPUT_MAP": loaded(folder / "map.tif", f"Detection map ({raster.name()})"),
            "OUTPUT_WAYPOINTS": str(folder / "waypoints.gpx") if is_on_earth else None,
            "OUTPUT_MODEL": str(folder / "model.json"),
            "REPORT": str(folder / "report.html"),
        }


def _link(path: Path, text: str = "") -> str:
    address = QUrl.fromLocalFile(str(path)).toEncoded().data().decode()
    return f'<a href="{address}">{text or path.name}</a>'


def _new_folder(home: Path) -> Path:
    try:
        folders = (home / f"bagsight-{number}" for number in count(1))
        folder = next(one for one in folders if not one.exists())
        folder.mkdir(parents=True)
    except OSError as error:
        raise BagsightError(
            f"Cannot make a folder in '{home}': {error.strerror}. Choose another place to save in."
        ) from error
    return folder.absolute()


def _saved(layer: QgsVectorLayer | None, folder: Path, role: str) -> str | None:
    if layer is None or not layer.featureCount():
        return None
    path = str(folder / f"{role.lower()}.gpkg")
    context = QgsProject.instance().transformContext()
    options = QgsVectorFileWriter.SaveVectorOptions()
    error, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, context, options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise BagsightError(f"Cannot write '{path}': {message}")
    return path


def _own_copy(raster: QgsRasterLayer) -> QgsRasterLayer:
    """Copy the layer with its nodata, since the user may remove it while it is being mapped."""
    copy, given = raster.clone(), raster.dataProvider()
    for band in range(1, raster.bandCount() + 1):
        copy.dataProvider().setUserNoDataValue(band, given.userNoDataValues(band))
        copy.dataProvider().setUseSourceNoDataValue(band, given.useSourceNoDataValue(band))
    return copy
