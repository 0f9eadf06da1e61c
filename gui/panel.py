"""The dock, which lays out the pages and joins them to the map and the project."""

from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsCsException, QgsMapLayer, QgsPointXY, QgsProject
from qgis.gui import QgisInterface, QgsDockWidget, QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QFrame,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.common.parameters import LIBRARY_FILES
from ..algorithms.common.styles import composite
from ..algorithms.import_product import PRODUCT_FILES
from ..core.data.sources import USUAL_GPS_ERROR
from .finish_page import FinishPage
from .keeping import RASTER
from .mark_page import MarkPage, row
from .overlay import Overlay
from .plot import SpectrumPlot
from .review_page import ReviewPage
from .runs import Runner, loaded
from .session import Session

WELCOME = (
    "<p><b>Find more of what you point at.</b></p><p>Add a hyperspectral or multispectral raster "
    "to the project, and choose it above. Then click a few places that hold your target, and the "
    "map lights up with the others.</p><p>No raster at hand?</p>"
)


class Panel(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("Bagsight", iface.mainWindow())
        self.setObjectName("Bagsight")
        self._iface, self._canvas = iface, iface.mapCanvas()
        project = QgsProject.instance()
        self.session = session = Session(self._canvas, self)
        self.overlay, self.opener = Overlay(session), Runner(self)
        # Before the drop-down hears of it, which would move on to some other raster.
        project.layersWillBeRemoved["QStringList"].connect(self._drop)
        self._make_widgets()
        self._lay_out()

        self.raster.layerChanged.connect(self._open)
        self.raster.activated.connect(self._bring_into_view)
        self.colour.clicked.connect(self._show_in_colour)
        self.product.clicked.connect(self._ask_for_product)
        self.example.clicked.connect(self._make_example)
        self.opener.ended.connect(self._made)
        self.slider.valueChanged.connect(lambda value: self.overlay.show_above(1 - value / 100))
        self.library.fileChanged.connect(session.use_library)
        self.tabs.currentChanged.connect(self._turn)
        session.opened.connect(self._opened)
        session.previewed.connect(self.overlay.show_preview)
        session.inspected.connect(self.plot.show_inspection)
        session.said.connect(self.status.setText)
        for source in (session, self.opener):
            source.failed.connect(self._complain)
        self._canvas.xyCoordinates.connect(self._point_at)
        project.layersAdded.connect(self._suggest)
        project.readProject.connect(self._suggest)
        for widget in (self, self._canvas):
            widget.installEventFilter(self.marking.keys)
            widget.installEventFilter(self.review.keys)
        self._canvas.viewport().installEventFilter(self)
        self._opened()

    def _make_widgets(self) -> None:
        self.raster = QgsMapLayerComboBox()
        self.raster.setFilters(Qgis.LayerFilter.RasterLayer)
        self.raster.setExcludedProviders(["wms", "arcgismapserver"])
        self.raster.setAllowEmptyLayer(True, "Choose a raster")
        self.raster.setLayer(None)
        self.raster.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.colour = QToolButton(text="In colour", toolTip="Show the raster in natural colour")
        self.product = QToolButton(toolTip="Open a sensor product, such as Sentinel-2 or EMIT")
        self.product.setIcon(QgsApplication.getThemeIcon("/mActionFileOpen.svg"))
        self.example = QPushButton("Try the example scene")
        self.library = QgsFileWidget(filter=f"Spectral libraries ({LIBRARY_FILES});;All files (*)")
        self.library.lineEdit().setPlaceholderText("optional, to name what you see")
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50)
        self.slider.setToolTip("How much of the live map shows. At the far left, none does.")
        self.status, self.plot = QLabel(wordWrap=True), SpectrumPlot()
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.marking, self.review = MarkPage(self.session), ReviewPage(self.session)
        self.finish, self.tabs = FinishPage(self.session, self.library), QTabWidget()
        for page, title in (
            (self.marking, "Mark"),
            (self.review, "Review"),
            (self.finish, "Finish"),
        ):
            self.tabs.addTab(page, title)

    def _lay_out(self) -> None:
        self._welcome, self._work, body = QWidget(), QWidget(), QWidget()
        welcome, work, whole = map(QVBoxLayout, (self._welcome, self._work, body))
        welcome.addWidget(QLabel(WELCOME, wordWrap=True))
        welcome.addWidget(self.example)
        welcome.addStretch()
        settings = QFormLayout()
        settings.addRow("Show", row(QLabel("less"), self.slider, QLabel("more")))
        settings.addRow("Library", self.library)
        work.setContentsMargins(0, 0, 0, 0)
        work.addWidget(self.tabs)
        work.addWidget(self.status)
        work.addLayout(settings)
        work.addWidget(self.plot, 1)
        whole.setContentsMargins(4, 4, 4, 4)
        whole.addLayout(row(self.raster, self.product, self.colour))
        whole.addWidget(self._welcome)
        whole.addWidget(self._work)
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setWidget(body)
        scroll.setMinimumWidth(self._work.minimumSizeHint().width() + 30)
        self.setWidget(scroll)

    def dismantle(self) -> None:
        """Stop all work, and take from the map all that the panel put there."""
        self.opener.close()
        self.finish.runner.close()
        self.session.close()
        self.marking.take_tool(None)
        for item in (self.overlay, self.marking.tool.band, self.review.band):
            self._canvas.scene().removeItem(item)
        sip.delete(self.marking.tool)

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        self._suggest()

    def closeEvent(self, event: QEvent) -> None:
        """Let go of the raster, so that a closed panel holds no memory. Its marks stay."""
        super().closeEvent(event)
        self.raster.setLayer(None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:  # the cursor has left the map
            self.marking.tool.band.reset(Qgis.GeometryType.Polygon)
            if self.review.isVisible():
                self.review.inspect()
        return False

    def _open(self) -> None:
        if self.raster.currentLayer() is not self.session.raster:
            self.session.open(self.raster.currentLayer())

    def _drop(self, ids: list[str]) -> None:
        if self.session.raster is not None and self.session.raster.id() in ids:
            self.raster.setLayer(None)

    def _suggest(self) -> None:
        """With no raster chosen, take one that has marks, or else the one with most bands."""
        layers = QgsProject.instance().mapLayers().values()
        marked = {layer.customProperty(RASTER) for layer in layers}
        chosen = self.session.raster
        if not self.isVisible() or (
            chosen is not None and (chosen.id() in marked or self.session.workspace)
        ):
            return
        rasters = [one for one in layers if _holds_spectra(one)]
        if rasters:
            self.raster.setLayer(
                max(rasters, key=lambda one: (one.id() in marked, one.bandCount()))
            )

    def _opened(self) -> None:
        is_chosen, is_ready = self.session.raster is not None, self.session.workspace is not None
        self._welcome.setVisible(not is_chosen)
        self._work.setVisible(is_chosen)
        self.tabs.setEnabled(is_ready)
        self.colour.setEnabled(is_ready and self.session.shows_every_band)
        self.plot.show_inspection(None)
        self.tabs.setCurrentIndex(0)
        self.marking.take_tool(self.marking.here if is_ready else None)

    def _turn(self) -> None:
        """Take or drop the map tool, since only on the first page does a click make a mark."""
        if self.session.workspace is not None:
            self.marking.take_tool(None if self.tabs.currentIndex() else self.marking.here)
            if self._canvas.mapTool() is None:
                self._iface.actionPan().trigger()

    def _point_at(self, point: QgsPointXY) -> None:
        has_chip = (
            self.review.current is None or not self.review.isVisible() or self.review.has_chip
        )
        if self.isVisible() and has_chip and (at := self.session.on_raster(point)) is not None:
            self.session.inspect(at.x(), at.y())

    def _show_in_colour(self) -> None:
        if (workspace := self.session.workspace) and (raster := self.session.raster) is not None:
            bands = workspace.scene.bands
            composite(raster, bands.numbers[bands.colours].tolist(), *workspace.stretch.tolist())
            raster.emitStyleChanged()
            raster.triggerRepaint()

    def _make_example(self) -> None:
        outputs = {
            "OUTPUT": loaded(_in_profile("Example scene.tif"), "Example scene"),
            "OUTPUT_BAGS": loaded(_in_profile("GPS points.gpkg"), "GPS points"),
        }
        self.marking.error.setValue(USUAL_GPS_ERROR)  # as its points have
        self._make("examplescene", outputs)

    def _ask_for_product(self) -> None:
        dialog = QFileDialog(self, "Open sensor product", "", PRODUCT_FILES)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(self.open_product)
        dialog.open()

    def open_product(self, path: str) -> None:
        """Make a layer of the product at `path`, and choose it."""
        name = Path(path).parent.stem if Path(path).stem.startswith("MTD_") else Path(path).stem
        name = _unused(name)
        self._make(
            "importproduct", {"INPUT": path, "OUTPUT": loaded(_in_profile(f"{name}.vrt"), name)}
        )

    def _make(self, algorithm: str, parameters: dict[str, object]) -> None:
        self.example.setEnabled(False)
        self.product.setEnabled(False)
        self.opener.start(algorithm, parameters)

    def _made(self, results: dict[str, object]) -> None:
        self.example.setEnabled(True)
        self.product.setEnabled(True)
        for layer in QgsProject.instance().mapLayers().values():
            if layer.source() == results.get("OUTPUT"):
                self.raster.setLayer(layer)
                self._bring_into_view()

    def _bring_into_view(self) -> None:
        if (raster := self.session.raster) is None:
            return
        with suppress(QgsCsException):
            extent = self.session.to_canvas().transformBoundingBox(raster.extent())
            view = self._canvas.extent()
            if not view.intersects(extent) or view.width() > 10 * extent.width():
                self._canvas.setExtent(extent)
                self._canvas.refresh()

    def _complain(self, text: str) -> None:
        bar = self._iface.messageBar()
        if bar.currentItem() is None or bar.currentItem().text() != text:
            bar.pushMessage("Bagsight", text, Qgis.MessageLevel.Warning, 15)


def _in_profile(name: str) -> Path:
    """Return a path in the user's profile, where a saved project will find the file again."""
    return Path(QgsApplication.qgisSettingsDirPath(), "bagsight", name)


def _unused(name: str) -> str:
    """Number a product's name, if a raster that the panel has made has it already."""
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(
        one
        for one in names
        if not (_in_profile(f"{one}.vrt").exists() or _in_profile(f"{one}.tif").exists())
    )


def _holds_spectra(layer: QgsMapLayer) -> bool:
    return layer.providerType() == "gdal" and layer.isValid() and layer.bandCount() > 2
