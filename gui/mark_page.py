"""The panel's first page: what a click on the map means."""

from __future__ import annotations

from functools import partial

from qgis.core import Qgis, QgsApplication, QgsFeatureRequest, QgsGeometry, QgsProject
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..core.data.model import TARGET
from ..core.data.sources import BACKGROUND
from .campaign import Campaign
from .class_list import ClassList
from .keeping import ROLE
from .keys import Actions
from .layer_dialog import LayerDialog
from .mark_tool import MarkTool
from .marks import AREA, MARKS, Mark, outline_of
from .session import Session
from .widgets import error_box, in_menu, menu_button, mode_button, row

GESTURES = "Click the map, or drag a lasso. A right click takes a mark away."
GAP_VIEWS = 12  # how many times as wide as a place to label the map is, at most


class MarkPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._lane = session, session.lane()
        self._gaps_seen = 0
        self.tool, self.campaign = MarkTool(session), Campaign(session, self)
        self.gap = QgsRubberBand(session.canvas, Qgis.GeometryType.Polygon)
        self.gap.setFillColor(QColor(Qt.GlobalColor.transparent))
        self.gap.setStrokeColor(QColor("white"))
        self.gap.setSecondaryStrokeColor(QColor("black"))
        self.gap.setWidth(2)
        self._make_widgets()
        page = QVBoxLayout(self)
        page.setContentsMargins(4, 4, 4, 4)
        page.setSpacing(4)
        page.addLayout(row(self.here, self.not_here))
        page.addWidget(self.classes, 1)
        page.addLayout(row(self.name, self._error_title, self.error, self.next_gap))
        page.addLayout(
            row(self.start_from, self.area, QLabel("Show"), self.slider, self.undo, self.redo)
        )

        history = session.marks.history
        for button, act, can in (
            (self.undo, history.undo, history.canUndoChanged),
            (self.redo, history.redo, history.canRedoChanged),
        ):
            button.setEnabled(False)
            button.clicked.connect(act)
            can.connect(button.setEnabled)
        self.here.clicked.connect(lambda: self.take_tool(self.here))
        self.not_here.clicked.connect(lambda: self.take_tool(self.not_here))
        self.classes.chosen.connect(lambda: self.take_tool(self.here))
        self.classes.changed.connect(self._set_tool)
        self.tool.deactivated.connect(self._lift_buttons)
        self.name.editingFinished.connect(self._add_class)
        self.error.valueChanged.connect(self._set_tool)
        self.next_gap.clicked.connect(self._go_to_gap)
        session.opened.connect(self._show_job)
        session.summed.connect(self._show_job)
        session.marks.changed.connect(self._marked)
        self._show_job()

    def _make_widgets(self) -> None:
        self.here = mode_button("Target here", "/symbologyAdd.svg")
        self.not_here = mode_button("Not here", "/symbologyRemove.svg")
        self.here.setToolTip(GESTURES)
        self.not_here.setToolTip("Click a look-alike, or lasso ground that has none of it (key 0).")
        self.classes = ClassList(self._session)
        self.name = QLineEdit(placeholderText="New class, then Enter")
        self.error, self._error_title = error_box(), QLabel("Position error")
        self.next_gap = QPushButton("Where to label?")
        self.next_gap.setToolTip("Goes to the next place of which the map is least sure (key W).")
        self.start_from = menu_button(
            "Start from", "A layer of labels, a model, or another raster's marks", self._fill_starts
        )
        self.area = menu_button("Area", "The area of interest", self._fill_areas)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50, tracking=False)
        self.slider.setToolTip("How much of the live map shows. Hold H to hide it.")
        icon = QgsApplication.getThemeIcon
        self.undo = QToolButton(icon=icon("/mActionUndo.svg"), toolTip="Undo (Ctrl+Z)")
        self.redo = QToolButton(icon=icon("/mActionRedo.svg"), toolTip="Redo (Ctrl+Shift+Z)")

    def keys(self) -> Actions:
        focus = self.window().focusWidget()
        if not self.isVisible() or not (self.tool.isActive() or self.isAncestorOf(focus)):
            return {}
        buttons = {"Ctrl+Z": self.undo, "Ctrl+Shift+Z": self.redo, "Ctrl+Y": self.redo}
        buttons["0"] = self.not_here
        if self.next_gap.isVisible():
            buttons["W"] = self.next_gap
        return {key: button.click for key, button in buttons.items()} | {**self.classes.keys()}

    def take_tool(self, button: QToolButton | None) -> None:
        """Mark as this button says from now on. With `None`, stop marking."""
        if button is None:
            self._session.canvas.unsetMapTool(self.tool)
            self.gap.reset(Qgis.GeometryType.Polygon)
        elif not self.tool.isActive():
            self._session.canvas.setMapTool(self.tool)
        for one in (self.here, self.not_here):
            one.setChecked(one is button)
        self.tool.role = AREA if button is self.area else MARKS
        self._set_tool()

    def _lift_buttons(self) -> None:
        self.here.setChecked(False)
        self.not_here.setChecked(False)

    def _set_tool(self) -> None:
        self.tool.name = BACKGROUND if self.not_here.isChecked() else self.classes.current
        self.tool.metres = 0 if self._session.marks.setup.of_cover else self.error.value()

    def _add_class(self) -> None:
        if name := " ".join(self.name.text().split()):
            self.name.clear()
            self.classes.choose(name)
            self._session.canvas.setFocus()

    def _marked(self, role: str) -> None:
        self.gap.reset(Qgis.GeometryType.Polygon)
        self._gaps_seen = 0
        if role == AREA and self.tool.isActive():
            self.take_tool(self.here)
        self._show_job()

    def _show_job(self) -> None:
        of_cover, coverage = self._session.marks.setup.of_cover, self._session.coverage
        self.here.setText("This class here" if of_cover else "Target here")
        self.not_here.setText("No class here" if of_cover else "Not here")
        for widget in (self.error, self._error_title):
            widget.setVisible(not of_cover)
        self.next_gap.setVisible(of_cover)
        self.next_gap.setEnabled(bool(coverage and coverage.gaps))

    def _go_to_gap(self) -> None:
        coverage, raster = self._session.coverage, self._session.raster
        if coverage is None or not coverage.gaps or raster is None:
            return
        square = outline_of(coverage.gaps[self._gaps_seen % len(coverage.gaps)])
        self._gaps_seen += 1
        self.gap.setToGeometry(square, raster.crs())
        box = square.boundingBox()
        self._session.go_to(box.center().x(), box.center().y(), GAP_VIEWS * box.width())

    def _fill_starts(self, menu: QMenu) -> None:
        menu.addAction("A layer of points or polygons…", self._ask_for_layer)
        self.campaign.fill(menu)

    def _ask_for_layer(self) -> None:
        LayerDialog(self, self._session, self._lane, self.classes.current or TARGET).open()

    def _fill_areas(self, menu: QMenu) -> None:
        marks = self._session.marks
        menu.addAction("Draw it with a lasso", partial(self.take_tool, self.area))
        for layer in QgsProject.instance().layerTreeRoot().layerOrder():
            is_vector = layer.type() == Qgis.LayerType.Vector and not layer.customProperty(ROLE)
            if is_vector and layer.geometryType() == Qgis.GeometryType.Polygon:
                which = "selected polygons" if layer.selectedFeatureCount() else "polygons"
                title = f"The {which} of '{in_menu(layer.name())}'"
                menu.addAction(title, partial(self._take_area, layer.id()))
        if old := [*marks.of(AREA).values()]:
            menu.addAction("The whole raster again", partial(marks.edit, (), old))

    def _take_area(self, layer_id: str) -> None:
        project, marks, raster = QgsProject.instance(), self._session.marks, self._session.raster
        if (layer := project.mapLayer(layer_id)) is None or raster is None:
            return
        request = QgsFeatureRequest().setDestinationCrs(raster.crs(), project.transformContext())
        if layer.selectedFeatureCount():
            request.setFilterFids(layer.selectedFeatureIds())
        outlines = [one.geometry() for one in layer.getFeatures(request) if one.hasGeometry()]
        if not any(one.boundingBoxIntersects(raster.extent()) for one in outlines):
            self._session.failed.emit(f"No polygon of '{layer.name()}' lies on the raster.")
            return
        flat = QgsGeometry.collectGeometry(outlines).coerceToType(Qgis.WkbType.MultiPolygon)
        marks.edit([Mark(one, "", role=AREA) for one in flat], [*marks.of(AREA).values()])
