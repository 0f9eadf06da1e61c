"""The panel's last page: the results for this raster or for a folder, or the command for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.gui import QgsDoubleSpinBox, QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.common.command import command_of
from ..algorithms.common.inputs import Inputs
from ..core import log
from ..core.errors import BagsightError
from ..core.solvers.cover.learner import UNLIKE_BAGS
from ..core.workflows import live
from . import notes
from .flights import FolderRun, Row
from .job import MODEL_FILE, Job, Parameters, new_folder, own_copy, saved, saved_area, saved_labels
from .marks import processing_context
from .notes import Note, Notes, as_warnings
from .runs import RESULT_OF, Ending, Runner, algorithm, loaded
from .session import Session
from .tasks import Lane
from .widgets import ask_for_file, row

KEEPS = {"likely": "Confirmed and likely", "confirmed": "Confirmed only"}
WAYPOINTS = {".gpx": "GPX, for a GPS", ".kml": "KML, for Google Earth", ".csv": "CSV", "": "None"}
SUMMARY = "flights.csv"


class FinishPage(QWidget):
    """Each run gets a new folder, so nothing is overwritten."""

    sample_drawn = pyqtSignal(str)  # with its layer's id
    finished = pyqtSignal()  # this raster's results are on the map
    busy = pyqtSignal()  # with a run that the user should see

    def __init__(self, session: Session, library: Callable[[], str]) -> None:
        super().__init__()
        self._session, self._library = session, library
        self.runner, self._lane = Runner(self), Lane(self)
        self._flights: FolderRun | None = None
        self._has_results = False
        self._make_widgets()
        page, self._form = QVBoxLayout(self), QFormLayout()
        page.setContentsMargins(4, 4, 4, 4)
        page.setSpacing(4)
        self._form.addRow("Hand over", self.keep)
        self._form.addRow("Waypoints", self.waypoints)
        self._form.addRow("Smallest patch", self.min_area)
        self._form.addRow("Save in", self.folder)
        page.addLayout(self._form)
        page.addLayout(row(self.run, self.copy))
        page.addLayout(row(self.run_folder, self.in_area))
        page.addLayout(row(self._bar, self.cancel))
        page.addWidget(self.outcome, 1)

        self.run.clicked.connect(partial(self._prepare, self._run))
        self.copy.clicked.connect(partial(self._prepare, self._copy))
        self.run_folder.clicked.connect(self._ask_for_flights)
        self.cancel.clicked.connect(self._cancel)
        self.runner.progressed.connect(self._show_progress)
        self._lane.failed.connect(self._fail)
        session.taught.connect(self._enable)
        session.opened.connect(self._forget)
        session.marks.changed.connect(self._outdate)
        self._enable()

    def _make_widgets(self) -> None:
        self.keep, self.waypoints = QComboBox(), QComboBox()
        for box, choices in ((self.keep, KEEPS), (self.waypoints, WAYPOINTS)):
            for code, title in choices.items():
                box.addItem(title, code)
        self.keep.setToolTip("The targets that you marked count as confirmed.")
        self.min_area = QgsDoubleSpinBox()
        self.min_area.setDecimals(4)
        self.min_area.setRange(0, 1e6)
        self.min_area.setSuffix(" ha")
        self.min_area.setClearValue(0, "none")
        self.min_area.setToolTip("A smaller patch takes the class of its largest neighbour.")
        self.folder = QgsFileWidget(storageMode=QgsFileWidget.StorageMode.GetDirectory)
        self.run, self.copy = QPushButton("Write the results"), QPushButton("Copy the command")
        self.copy.setToolTip("Copies the qgis_process command that writes the same results.")
        self.run_folder = QPushButton("Run over a folder…")
        self.run_folder.setToolTip("Applies what was learned to each raster in a folder.")
        self.in_area = QCheckBox("Only in the area", checked=True)
        self._bar, self.cancel, self.outcome = QProgressBar(), QPushButton("Cancel"), Notes(None)
        self.outcome.setMinimumHeight(2 * self.fontMetrics().height())

    @property
    def is_busy(self) -> bool:
        return self.runner.is_busy or self._lane.is_busy

    def close_runs(self) -> None:
        self._lane.close()
        self.runner.close()

    def showEvent(self, _: object) -> None:
        self.folder.lineEdit().setPlaceholderText(str(self._home()))

    def _home(self) -> Path:
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        return Path(self.folder.filePath() or QgsProject.instance().homePath() or documents)

    def _job(self) -> Job:
        return Job(
            self._session.marks.setup.of_cover,
            self.keep.currentData(),
            self.waypoints.currentData(),
            self._library(),
            self.min_area.value(),
        )

    def _enable(self) -> None:
        session, of_cover = self._session, self._session.marks.setup.of_cover
        is_ready = session.lesson is not None and not session.is_learning and not self.is_busy
        for button in (self.run, self.copy, self.run_folder):
            button.setEnabled(is_ready)
        for widget in (self._bar, self.cancel):
            widget.setVisible(self.is_busy)
        self.in_area.setVisible(session.area is not None)
        for field in (self.keep, self.waypoints, self.min_area):
            for widget in (field, self._form.labelForField(field)):
                widget.setVisible(of_cover == (field is self.min_area))
        written = (
            "the class map, its polygons and areas" if of_cover else "the list, waypoints and map"
        )
        self.run.setToolTip(f"Writes {written}, with the model and a report.")

    def _say(self, *said: Note) -> None:
        self.outcome.put(notes.ADVICE, [*said])
        self._enable()

    def _forget(self) -> None:
        if not self.is_busy:
            self._note_results(False)
            self._say()

    def _note_results(self, are_written: bool) -> None:
        self._has_results = are_written
        self.outcome.put(notes.TROUBLE, [])

    def _fail(self, error: str) -> None:
        self._say(*as_warnings([error]))

    def _cancel(self) -> None:
        self._lane.cancel()
        self.runner.cancel()
        self._lane.queue(lambda: None, lambda _: self._enable())

    def _show_progress(self, percent: float) -> None:
        done, total = (
            (len(self._flights.rows), len(self._flights.flights)) if self._flights else (0, 1)
        )
        self._bar.setValue(int((100 * done + percent) / total))

    def _start(self, name: str, parameters: Parameters, done: Callable[[Ending], None]) -> None:
        """Run an algorithm, and go on to `done` if it succeeds."""

        def ended(ending: Ending) -> None:
            if ending.results:
                done(ending)
            else:
                self._say(Note(ending.error or "Cancelled.", is_warning=bool(ending.error)))

        self._bar.setValue(0)
        self.runner.start(name, parameters, ended)
        self._say()

    def _prepare(self, go: Callable[[str, Parameters, list[str]], None], *_: object) -> None:
        """Save what a run needs in a new folder. Then `go` with its algorithm and parameters."""
        session, job = self._session, self._job()
        raster, workspace, lesson = session.raster, session.workspace, session.lesson
        if raster is None or workspace is None or lesson is None:
            return
        is_on_earth, stored = workspace.scene.grid.footprint is not None, lesson.stored
        try:
            folder = new_folder(self._home())
            parameters = {"INPUT": own_copy(raster), **saved_area(session.marks, folder)}
            labels = saved_labels(session.marks, raster, folder, lesson.doubtful if stored else ())
        except BagsightError as error:
            self._fail(str(error))
            return
        self._note_results(True)
        parameters |= job.settings(folder, raster.name(), is_on_earth)
        model, warnings = str(folder / MODEL_FILE), job.warnings(is_on_earth)
        if stored is None:
            go(job.learner, parameters | labels | {"OUTPUT_MODEL": model}, warnings)
            return
        parameters |= {"MODEL": model, **({} if job.of_cover else labels)}
        write = partial(live.write_model, stored, model)
        self._lane.start(write, lambda _: go(job.applier, parameters, warnings))
        self._say()

    def _copy(self, name: str, parameters: Parameters, warnings: list[str]) -> None:
        command, caveats = command_of(Inputs(algorithm(name), parameters, processing_context()))
        QApplication.clipboard().setText(command)
        folder = Path(parameters["REPORT"]).parent
        self._say(_opens("Copied. What it reads is in", folder), *as_warnings(warnings + caveats))

    def _run(self, name: str, parameters: Parameters, warnings: list[str]) -> None:
        raster = self._session.raster
        raster_id, of_cover = "" if raster is None else raster.id(), self._job().of_cover

        def done(ending: Ending) -> None:
            _put_above(raster_id, ending.layers)
            self.finished.emit()
            report = Path(ending.results["REPORT"])
            # A class varies, so good lassos often get that warning. The class list says more.
            heeded = [one for one in ending.warnings if not one.startswith(UNLIKE_BAGS)]
            drawn = ending.results.get("OUTPUT_MAP") or ending.results["OUTPUT"]
            links = (
                _opens("Done. The results are in", report.parent),
                _opens("", report, "Open the report"),
            )
            check = partial(self._draw_sample, Path(drawn), of_cover, links)
            sample = Note("", "Check a sample of the map", check)
            self._say(*links, sample, *as_warnings(warnings + heeded))

        self._start(name, parameters, done)

    def _outdate(self) -> None:
        """Switch the finished results off once the marks change, so that the live map shows."""
        _switch_off(self._session.raster)
        if self._has_results:
            text = "Your marks or verdicts have changed since. Write the results again."
            self.outcome.put(notes.TROUBLE, as_warnings([text]))

    def _draw_sample(self, drawn: Path, of_cover: bool, links: Sequence[Note]) -> None:
        def done(ending: Ending) -> None:
            _switch_off(self._session.raster)  # or the map would sway the checker
            self._say(*links, Note("The sample is there too."), *as_warnings(ending.warnings))
            (points,) = [one for one in ending.layers if one.source().startswith(str(sample))]
            self.sample_drawn.emit(points.id())

        if self.is_busy:
            return
        folder, sample = drawn.parent, drawn.with_name("sample.gpkg")
        parameters = {"INPUT": str(drawn), "OUTPUT": loaded(sample, f"Sample ({folder.name})")}
        if not of_cover:
            parameters["OUTPUT_CELLS"] = loaded(folder / "cells.gpkg", f"Cells ({folder.name})")
        self._start("drawsample", parameters, done)

    def report_sample(self, sample_id: str, map_id: str) -> None:
        """Write the estimate of a sample in a new folder."""

        def done(ending: Ending) -> None:
            report = _opens("", folder / "report.html", "Open the report")
            self._say(_opens("The estimate is in", folder), report, *as_warnings(ending.warnings))

        sample, drawn = map(QgsProject.instance().mapLayer, (sample_id, map_id))
        if self.is_busy or sample is None or drawn is None:
            return
        self.busy.emit()
        try:
            folder = new_folder(self._home())
            parameters = {"INPUT": own_copy(drawn), "SAMPLE": saved(sample, folder, "sample")}
        except BagsightError as error:
            self._fail(str(error))
            return
        outputs = {"OUTPUT": str(folder / "estimate.csv"), "REPORT": str(folder / "report.html")}
        self._start("estimate", parameters | outputs, done)

    def _ask_for_flights(self) -> None:
        dialog = ask_for_file(self, "Run over a folder of flights", "", self.run_over)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        dialog.open()

    def run_over(self, flights: str) -> None:
        """Apply what was learned to each raster in a folder."""
        lesson, job, home = self._session.lesson, self._job(), self._home()
        if lesson is None:
            return

        def start(found: list[live.Flight]) -> None:
            try:
                folder = new_folder(home)
                area = saved_area(self._session.marks, folder) if self.in_area.isChecked() else {}
            except BagsightError as error:
                self._fail(str(error))
                return
            shared = {"MODEL": str(folder / MODEL_FILE), **area}
            write = partial(live.write_model, lesson.stored or lesson.model, shared["MODEL"])
            self._lane.start(write, lambda _: run(found, shared, folder))

        def run(found: list[live.Flight], shared: Parameters, folder: Path) -> None:
            sum_up = partial(self._sum_up, folder)
            self._flights = FolderRun(self.runner, job, found, shared, folder, sum_up)

        self._bar.setValue(0)
        self._note_results(True)
        self._lane.start(partial(live.flights_in, flights), start)
        self._say()

    def _sum_up(self, folder: Path, rows: list[Row]) -> None:
        self._flights, summary = None, folder / SUMMARY
        done = len([one for one in rows if one["status"] == "done"])
        named: dict[object, list[object]] = {}  # the flights of each warning
        for one in rows:
            named.setdefault(one.get("notes"), []).append(one["flight"])
        said = [
            _opens(f"{done} of {len(rows)} rasters are done. The results are in", folder),
            _opens("", summary, "Open the summary"),
            *as_warnings(f"{log.list_some(own)}: {text}" for text, own in named.items() if text),
        ]
        if done < len(rows) and self._session.area is not None and self.in_area.isChecked():
            said.insert(2, Note("For rasters that lie elsewhere, switch off 'Only in the area'."))
        self._lane.start(partial(live.write_summary, rows, summary), lambda _: self._say(*said))


def _opens(text: str, path: Path, link: str = "") -> Note:
    address = QUrl.fromLocalFile(str(path))
    return Note(text, link or path.name, partial(QDesktopServices.openUrl, address))


def _put_above(raster_id: str, layers: list[QgsMapLayer]) -> None:
    """Move finished layers to just above their raster, and so under the marks."""
    tree = QgsProject.instance().layerTreeRoot()
    if (home := tree.findLayer(raster_id)) is None:
        return
    for layer in layers:
        layer.setCustomProperty(RESULT_OF, raster_id)
    for node in [one for one in tree.findLayers() if one.layer() in layers]:
        moved, group = node.clone(), home.parent()
        moved.setItemVisibilityChecked(not node.name().startswith("Class polygons"))
        group.insertChildNode(group.children().index(home), moved)
        node.parent().removeChildNode(node)


def _switch_off(raster: QgsRasterLayer | None) -> None:
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        layer = node.layer()
        if (
            raster is not None
            and layer is not None
            and layer.customProperty(RESULT_OF) == raster.id()
        ):
            node.setItemVisibilityChecked(False)
