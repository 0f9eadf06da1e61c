"""The dock, which lays out the pages and joins them to the map and the project."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCsException,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
)
from qgis.gui import QgisInterface, QgsDockWidget, QgsMapLayerComboBox
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject, Qt, QTimer
from qgis.PyQt.QtGui import QDropEvent
from qgis.PyQt.QtWidgets import (
    QFrame,
    QLabel,
    QPushButton,
    QScrollArea,
    QSplitter,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.import_product import PRODUCT_FILES
from ..core.data.sources import USUAL_GPS_ERROR
from ..core.io.model_file import is_model_file
from . import notes
from .answer import Answer
from .display import Composites
from .finish_page import FinishPage
from .keeping import marked_rasters
from .keys import Actions, Keys
from .mark_page import MarkPage
from .notes import Note, Notes
from .opener import Opener
from .overlay import Overlay
from .review_page import ReviewPage
from .runs import RESULT_OF
from .session import Session
from .spectra import Spectra
from .widgets import ask_for_file, menu_button, mode_button, narrow, row

WELCOME = (
    "<p><b>Find more of what you point at.</b></p><p>Add a hyperspectral or multispectral raster "
    "to the project, or drop its file here. Then click a few places that hold your target, and "
    "the map lights up with the others. Or lasso a few fields, and get a map of land cover.</p>"
    "<p>No raster at hand?</p>"
)

SHARES = (680, 320), (800, 200), (1000, 0)  # of the height, for each page and the plot under it
LEAST_WIDTH = 360  # pixels, in which the gallery has four chips to a row


class Panel(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("Bagsight", iface.mainWindow())
        self.setObjectName("Bagsight")
        self._iface, self._canvas = iface, iface.mapCanvas()
        self._last_raster, self._is_in_front = "", False
        project = QgsProject.instance()
        self.session = session = Session(self._canvas, self)
        self.overlay, self.opener = Overlay(session), Opener(self)
        self.keys, self._composites = Keys(self, iface.mainWindow()), Composites(session)
        # Before the drop-down hears of it, which would move on to some other raster.
        project.layersWillBeRemoved["QStringList"].connect(self._drop)
        self._make_widgets()
        self._lay_out()
        self._connect()
        # Not at once: QGIS goes on to style a new layer, which rewrites its file if that is a VRT.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._suggest)
        project.layersAdded.connect(self._suggest_soon)
        project.readProject.connect(self._take_likeliest)
        self._canvas.xyCoordinates.connect(self._point_at)
        self._canvas.viewport().installEventFilter(self)
        self.setAcceptDrops(True)
        self._opened()

    def _make_widgets(self) -> None:
        self.raster = narrow(QgsMapLayerComboBox())
        self.raster.setFilters(Qgis.LayerFilter.RasterLayer)
        self.raster.setExcludedProviders(["wms", "arcgismapserver"])
        self.raster.setAllowEmptyLayer(True, "Choose a raster")
        self.raster.setLayer(None)
        self.colours = menu_button("Colours", "How the raster is shown", self._composites.fill)
        self.product = QToolButton(toolTip="Open a sensor product, such as Sentinel-2 or EMIT")
        self.product.setIcon(QgsApplication.getThemeIcon("/mActionFileOpen.svg"))
        self.example = QPushButton("Try the example scene")
        self.targets, self.cover = mode_button("Targets"), mode_button("Land cover")
        self.targets.setToolTip("Small things, to list and to count")
        self.cover.setToolTip("Kinds of ground, to map and to measure")
        self.answer, self.notes = Answer(self.session), Notes()
        self.spectra = Spectra(self.session)
        self.marking = MarkPage(self.session)
        self.review = ReviewPage(self.session, self.marking.classes)
        self.finish = FinishPage(self.session, lambda: self.spectra.library)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.marking, "Mark")
        self.tabs.addTab(self.review, "Review")
        self.tabs.addTab(self.finish, "Finish")

    def _lay_out(self) -> None:
        self._welcome, pages, body = QWidget(), QWidget(), QWidget()
        welcome, work, whole = map(QVBoxLayout, (self._welcome, pages, body))
        welcome.addWidget(QLabel(WELCOME, wordWrap=True))
        welcome.addWidget(self.example)
        welcome.addStretch()
        work.setContentsMargins(0, 0, 0, 0)
        work.setSpacing(3)
        work.addLayout(row(self.targets, self.cover))
        work.addWidget(self.answer)
        work.addWidget(self.tabs, 1)
        work.addWidget(self.notes)
        self._work = QSplitter(Qt.Orientation.Vertical)
        self._work.addWidget(pages)
        self._work.addWidget(self.spectra)
        self._work.setCollapsible(0, False)
        self._shares = [[*one] for one in SHARES]
        whole.setContentsMargins(4, 2, 4, 2)
        whole.setSpacing(3)
        whole.addLayout(row(self.raster, self.product, self.colours))
        whole.addWidget(self._welcome)
        whole.addWidget(self._work, 1)
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setWidget(body)
        scroll.setMinimumWidth(max(self._work.minimumSizeHint().width() + 30, LEAST_WIDTH))
        self.setWidget(scroll)

    def _connect(self) -> None:
        session, review, finish = self.session, self.review, self.finish
        self.raster.layerChanged.connect(self._open)
        self.raster.activated.connect(self._bring_into_view)
        self.product.clicked.connect(self._ask_for_product)
        self.example.clicked.connect(self._make_example)
        self.opener.opened.connect(self._choose)
        self.opener.changed.connect(self._show_opening)
        self.targets.clicked.connect(lambda: self._choose_job(False))
        self.cover.clicked.connect(lambda: self._choose_job(True))
        self.tabs.currentChanged.connect(self._turn)
        self._work.splitterMoved.connect(self._note_shares)
        self.visibilityChanged.connect(self._show_on_map)
        self.spectra.tool_dropped.connect(self._turn)
        self.marking.slider.valueChanged.connect(lambda at: self.overlay.show_amount(at / 100))
        self.keys.held.connect(self._hold)
        for source in (self.marking.keys, review.keys, self._own_keys):
            self.keys.offer(source)
        review.looked_at.connect(self.spectra.look_at)
        review.sample_estimated.connect(self._show_sample)
        review.report_wanted.connect(finish.report_sample)
        finish.busy.connect(lambda: self.tabs.setCurrentWidget(finish))
        finish.finished.connect(self._show_whole)
        finish.sample_drawn.connect(self._check_sample)
        session.opened.connect(self._opened)
        session.marks.changed.connect(self._show_job)
        session.noted.connect(self.notes.put)
        session.failed.connect(self._complain)
        self.opener.failed.connect(self._complain)

    def dismantle(self) -> None:
        """Stop all work, and take from the map all that the panel put there."""
        self.visibilityChanged.disconnect(self._show_on_map)
        self.opener.close()
        self.finish.close_runs()
        self.session.close()
        self.overlay.close()
        for tool in (self.marking.tool, self.spectra.tool):
            self._canvas.unsetMapTool(tool)
        for item in (self.marking.tool.band, self.marking.gap, self.review.band):
            self._canvas.scene().removeItem(item)
        sip.delete(self.marking.tool)
        sip.delete(self.spectra.tool)

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        self._suggest()

    def closeEvent(self, event: QEvent) -> None:
        """Let go of the raster, so that a closed panel holds no memory. Its marks stay."""
        super().closeEvent(event)
        raster = self.session.raster
        self._last_raster = "" if raster is None else raster.id()
        self.raster.setLayer(None)

    def dragEnterEvent(self, event: QDropEvent) -> None:
        if any(address.isLocalFile() for address in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """Open a product or a raster, or load a model."""
        event.acceptProposedAction()
        for path in (one.toLocalFile() for one in event.mimeData().urls() if one.isLocalFile()):
            if not (Path(path).is_file() and is_model_file(Path(path))):
                self.opener.open(path)
            elif self.session.workspace is None:
                self._complain("Choose a raster first, and then drop the model.")
            else:
                self.session.use_model(path)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:  # the cursor has left the map
            self.marking.tool.band.reset(Qgis.GeometryType.Polygon)
            if self.review.isVisible() and (entry := self.review.gallery.current) is not None:
                self.spectra.look_at(entry.x, entry.y)
        return False

    def _own_keys(self) -> Actions:
        return {} if self.session.workspace is None else {"P": self.spectra.pin_last}

    def _hold(self, is_held: bool) -> None:
        self.overlay.hide_for("key", is_held)
        self.review.gallery.show_outlines(not is_held)

    def _open(self) -> None:
        if self.raster.currentLayer() is not self.session.raster:
            self.session.open(self.raster.currentLayer())

    def _drop(self, ids: list[str]) -> None:
        if self.session.raster is not None and self.session.raster.id() in ids:
            self.raster.setLayer(None)

    def _suggest_soon(self) -> None:
        self._soon.start()

    def _suggest(self) -> None:
        """Choose a raster, unless the one that is chosen has marks, is open or is being read."""
        session, chosen = self.session, self.session.raster
        has_marks = chosen is not None and chosen.id() in marked_rasters(QgsProject.instance())
        if not (session.workspace or session.is_reading or has_marks):
            self._take_likeliest()

    def _take_likeliest(self) -> None:
        """Take the last raster, or one with marks, or the one with most bands."""
        layers = QgsProject.instance().mapLayers().values()
        marked = marked_rasters(QgsProject.instance())

        def claim(raster: QgsMapLayer) -> tuple[bool, bool, int]:
            return raster.id() == self._last_raster, raster.id() in marked, raster.bandCount()

        if self.isVisible() and (rasters := [one for one in layers if _holds_spectra(one)]):
            self.raster.setLayer(max(rasters, key=claim))

    def _opened(self) -> None:
        raster, workspace = self.session.raster, self.session.workspace
        self._welcome.setVisible(raster is None)
        self._work.setVisible(raster is not None)
        for widget in (self.tabs, self.targets, self.cover, self.spectra):
            widget.setEnabled(workspace is not None)
        bands = None if workspace is None else workspace.scene.bands.total
        # The layer may be only one band's file of a product.
        self.colours.setEnabled(raster is not None and raster.bandCount() == bands)
        if raster is None:
            self.marking.error.clear()
        self._show_job()
        self.tabs.setCurrentWidget(self.marking)
        self._turn()

    def _choose_job(self, of_cover: bool) -> None:
        self.session.choose_job(of_cover)
        self._show_job()
        self.tabs.setCurrentWidget(self.marking)
        if of_cover and not self.marking.classes.names:
            self.marking.name.setFocus()

    def _show_job(self) -> None:
        self.targets.setChecked(not self.session.marks.setup.of_cover)
        self.cover.setChecked(self.session.marks.setup.of_cover)

    def _show_on_map(self, is_visible: bool) -> None:
        """A panel behind another's tab leaves the map alone too."""
        self.overlay.hide_for("panel", not is_visible)
        self._is_in_front = is_visible
        self._turn()

    def _note_shares(self) -> None:
        self._shares[self.tabs.currentIndex()] = self._work.sizes()

    def _turn(self) -> None:
        """Take or drop the map tool, since only on the first page does a click make a mark."""
        self._work.setSizes(self._shares[self.tabs.currentIndex()])
        is_ready = self._is_in_front and self.session.workspace is not None
        had_tool = self._canvas.mapTool() is not None
        self._canvas.unsetMapTool(self.spectra.tool)
        is_marking = is_ready and self.tabs.currentWidget() is self.marking
        self.marking.take_tool(self.marking.here if is_marking else None)
        if self._canvas.mapTool() is None and (had_tool or is_ready):
            self._iface.actionPan().trigger()

    def _point_at(self, point: QgsPointXY) -> None:
        if self.isVisible() and (at := self.session.on_raster(point)) is not None:
            self.spectra.look_at(at.x(), at.y())

    def _show_sample(self, lines: tuple[str, ...]) -> None:
        self.answer.show_sample(*lines)
        # What the map says of a point would sway the checker.
        self.overlay.hide_for("sample", bool(lines))
        self.spectra.shows_lesson = not lines

    def _check_sample(self, layer_id: str) -> None:
        self.review.review(layer_id)
        self.tabs.setCurrentWidget(self.review)

    def _make_example(self) -> None:
        self.marking.error.setValue(USUAL_GPS_ERROR)  # as its points have
        self.opener.make_example()

    def _ask_for_product(self) -> None:
        ask_for_file(self, "Open sensor product", PRODUCT_FILES, self.opener.open).open()

    def _show_opening(self) -> None:
        self.example.setEnabled(not self.opener.is_busy)
        self.product.setEnabled(not self.opener.is_busy)

    def _choose(self, raster: QgsMapLayer) -> None:
        self.raster.setLayer(raster)
        self._bring_into_view()

    def _bring_into_view(self) -> None:
        view, extent = self._canvas.extent(), self._extent()
        if extent and (not view.intersects(extent) or view.width() > 10 * extent.width()):
            self._show_whole()

    def _show_whole(self) -> None:
        if extent := self._extent():
            self._canvas.setExtent(extent.scaled(1.04))
            self._canvas.refresh()

    def _extent(self) -> QgsRectangle | None:
        """Return the bounds on the map of any area of interest, or else of the raster."""
        if (raster := self.session.raster) is None:
            return None
        area = self.session.area
        own = raster.extent() if area is None else QgsRectangle(*area.bounds)
        try:
            return self.session.to_canvas().transformBoundingBox(own)
        except QgsCsException:
            return None

    def _complain(self, text: str) -> None:
        """With no raster there are no notes in view, so it goes to the message bar."""
        if self.notes.isVisible():
            self.notes.put(notes.TROUBLE, [Note(text, is_warning=True)])
        else:
            self._iface.messageBar().pushMessage("Bagsight", text, Qgis.MessageLevel.Warning, 15)


def _holds_spectra(layer: QgsMapLayer) -> bool:
    is_raster = layer.providerType() == "gdal" and layer.isValid()
    return is_raster and layer.bandCount() > 2 and not layer.customProperty(RESULT_OF)
