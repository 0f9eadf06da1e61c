"""The spectra under the pages: that of the cursor's pixel, those pinned, and a library's match."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path

from qgis.core import QgsPointXY
from qgis.gui import QgsMapToolEmitPoint
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QVBoxLayout, QWidget

from ..algorithms.common.parameters import LIBRARY_FILES
from ..core.data.library import Spectrum
from ..core.workflows import live
from . import notes
from .notes import Note, as_warnings
from .plot import SpectrumPlot
from .session import Session
from .widgets import ask_for_file, ask_for_name, in_menu, menu_button, mode_button, row

MAX_PINS = 50
FORMATS = {"CSV table (*.csv)": "csv", "ENVI spectral library (*.sli)": "sli"}


class Spectra(QWidget):
    """Pins last from one raster to the next, as long as the bands are the same."""

    tool_dropped = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._looking, self._matching, self._errands = (session.lane() for _ in range(3))
        self._inspector: live.Inspector | None = None
        self._place: tuple[float, float] | None = None
        self._shelved: list[Spectrum] = []  # the pins of rasters with other bands
        self.library, self.shows_lesson = "", True
        self.plot, self.tool = SpectrumPlot(), QgsMapToolEmitPoint(session.canvas)
        self.pin = mode_button("Pin spectra")
        self.pin.setToolTip("Then click pixels to keep their spectra. Or point at one and press P.")
        self.pinned = menu_button("Pinned", "Rename, remove or export them", self._fill_pins)
        self.libraries = menu_button("Library", "To name what you see", self._fill_libraries)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(row(self.pin, self.pinned, self.libraries))
        layout.addWidget(self.plot, 1)
        self.pinned.setEnabled(False)
        self.pin.clicked.connect(self._take_tool)
        self.tool.canvasClicked.connect(self._pin_at)
        self.tool.deactivated.connect(partial(self.pin.setChecked, False))
        self._matching.failed.connect(partial(self.use_library, ""))
        session.opened.connect(self._opened)

    def look_at(self, x: float, y: float) -> None:
        """Plot a place in the raster's CRS."""
        self._place, inspector = (x, y), self._inspector
        lesson = self._session.lesson if self.shows_lesson else None
        if inspector is not None:
            self._looking.start(lambda: inspector.inspect(x, y, lesson), self.plot.show_inspection)

    def pin_last(self) -> None:
        """Pin the spectrum of the place that was looked at last."""
        if self._inspector is not None and self._place is not None:
            self._errands.queue(partial(self._inspector.inspect, *self._place, None), self._keep)

    def use_library(self, path: str, *_: object) -> None:
        def ready(inspector: live.Inspector) -> None:
            self._inspector = inspector
            self._session.note(notes.LIBRARY, *as_warnings(self._matching.journal.warnings))

        self.library = path
        self._session.note(notes.LIBRARY)
        workspace = self._session.workspace
        self._inspector = None if workspace is None else live.Inspector(workspace)
        if workspace is not None and path:
            self._matching.start(lambda: live.Inspector(workspace, path), ready)

    def export(self, path: str) -> None:
        def written(_: None) -> None:
            self._session.note(notes.LIBRARY, Note(f"The pinned spectra are in {Path(path).name}."))

        self._errands.queue(partial(live.export_spectra, [*self.plot.pins], path), written)

    def _opened(self) -> None:
        if (workspace := self._session.workspace) is not None:
            every = [*self._shelved, *self.plot.pins]
            self._shelved = [one for one in every if not one.bands.are(workspace.scene.bands)]
            own = [one for one in every if one.bands.are(workspace.scene.bands)]
            self.plot.span = None
            self._show_pins(own)
        self._place = None
        self.plot.show_inspection(None)
        self.use_library(self.library)

    def _take_tool(self, is_wanted: bool) -> None:
        canvas = self._session.canvas
        if is_wanted:
            canvas.setMapTool(self.tool)
        else:
            canvas.unsetMapTool(self.tool)
            self.tool_dropped.emit()

    def _pin_at(self, point: QgsPointXY) -> None:
        if (at := self._session.on_raster(point)) is not None:
            self.look_at(at.x(), at.y())
            self.pin_last()

    def _keep(self, found: live.Inspection | None) -> None:
        if found is None:
            self._session.failed.emit("That place is off the raster or masked, so has no spectrum.")
        elif len(self.plot.pins) >= MAX_PINS:
            self._session.failed.emit(f"{MAX_PINS} spectra are pinned, which is the most.")
        else:
            name = self._unused(f"pin {len(self.plot.pins) + 1}")
            self._show_pins([*self.plot.pins, replace(found.pixel, name=name)])

    def _unused(self, name: str) -> str:
        taken = {one.name for one in self.plot.pins}
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        return next(one for one in names if one not in taken)

    def _show_pins(self, pins: list[Spectrum]) -> None:
        self.plot.pins = pins
        self.plot.update()
        self.pinned.setEnabled(bool(pins))

    def _fill_pins(self, menu: QMenu) -> None:
        menu.addAction("Export as a library…", self._ask_where)
        menu.addAction("Remove all", partial(self._show_pins, []))
        menu.addSeparator()
        for pin in self.plot.pins:
            own, rename = menu.addMenu(in_menu(pin.name)), partial(self.rename, pin.name)
            own.addAction("Rename…", partial(ask_for_name, self, pin.name, rename))
            others = [one for one in self.plot.pins if one is not pin]
            own.addAction("Remove", partial(self._show_pins, others))

    def rename(self, old: str, new: str) -> None:
        name = old if new == old else self._unused(new)
        self._show_pins(
            [replace(one, name=name) if one.name == old else one for one in self.plot.pins]
        )

    def _ask_where(self) -> None:
        dialog = ask_for_file(self, "Export the pinned spectra", ";;".join(FORMATS), self.export)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setFileMode(QFileDialog.FileMode.AnyFile)
        dialog.setDefaultSuffix("csv")
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(FORMATS[kind]))
        dialog.open()

    def _fill_libraries(self, menu: QMenu) -> None:
        menu.addAction("Choose a spectral library…", self._ask_for_library)
        if self.library:
            title = f"Put '{in_menu(Path(self.library).name)}' aside"
            menu.addAction(title, partial(self.use_library, ""))

    def _ask_for_library(self) -> None:
        kinds = f"Spectral libraries ({LIBRARY_FILES});;All files (*)"
        ask_for_file(self, "Choose a spectral library", kinds, self.use_library).open()
