"""The panel's first page: what a click on the map means."""

from __future__ import annotations

from geopandas import GeoDataFrame
from qgis.core import Qgis, QgsApplication, QgsProcessingFeatureSource
from qgis.gui import QgsDoubleSpinBox, QgsFieldComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)
from shapely import Geometry

from ..algorithms.common.field_files import as_features
from ..algorithms.common.layers import read_features
from ..core import log
from ..core.data.model import TARGET
from ..core.data.sources import BACKGROUND, USUAL_GPS_ERROR, Labels
from ..core.errors import BagsightError
from ..core.io.labels.classes import check_class_name
from .keeping import ROLE
from .keys import Keys
from .mark_tool import MarkTool
from .marks import Mark, outline_of, processing_context
from .session import Session

GESTURES = "Click the map, or drag a lasso. A right click takes a mark away."


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def _error_box() -> QgsDoubleSpinBox:
    box = QgsDoubleSpinBox()
    box.setRange(0, 10_000)
    box.setDecimals(1)
    box.setSuffix(" m")
    box.setClearValue(0, "none")
    box.setToolTip("How far from a point its target may be. With none, a point is one pixel.")
    return box


def _mode_button(title: str, icon: str) -> QToolButton:
    """Make a button that stays down. QGIS's dark theme shows that only for a tool button."""
    button = QToolButton(text=title, checkable=True)
    button.setIcon(QgsApplication.getThemeIcon(icon))
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return button


class MarkPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.tool = MarkTool(session)
        self.here = _mode_button("Target here", "/symbologyAdd.svg")
        self.not_here = _mode_button("Not here", "/symbologyRemove.svg")
        self.name = QComboBox(editable=True, toolTip="Type a new name to seek another class too.")
        self.name.addItem(TARGET)
        self.error = _error_box()
        self.use_layer = QPushButton("Use a layer…")
        self.use_layer.setToolTip("Take GPS points or polygons that you have already as marks.")
        icon = QgsApplication.getThemeIcon
        self.undo = QToolButton(icon=icon("/mActionUndo.svg"), toolTip="Undo (Ctrl+Z)")
        self.redo = QToolButton(icon=icon("/mActionRedo.svg"), toolTip="Redo (Ctrl+Shift+Z)")
        form = QFormLayout(self)
        form.addRow(row(self.here, self.not_here))
        form.addRow("Class", self.name)
        form.addRow("Position error", self.error)
        form.addRow(row(self.use_layer, self.undo, self.redo))
        form.addRow(QLabel(GESTURES, wordWrap=True))

        history = session.marks.history
        for button, act, can in (
            (self.undo, history.undo, history.canUndoChanged),
            (self.redo, history.redo, history.canRedoChanged),
        ):
            button.setEnabled(False)
            button.clicked.connect(act)
            can.connect(button.setEnabled)
        buttons = {"Ctrl+Z": self.undo, "Ctrl+Shift+Z": self.redo, "Ctrl+Y": self.redo}
        self.keys = Keys(self, buttons, lambda: self.tool.isActive() or self._has_focus())
        self.here.clicked.connect(lambda on: self.take_tool(self.here if on else None))
        self.not_here.clicked.connect(lambda on: self.take_tool(self.not_here if on else None))
        self.tool.deactivated.connect(self._lift_buttons)
        self.name.currentTextChanged.connect(self._set_tool)
        self.name.lineEdit().editingFinished.connect(self._check_name)
        self.error.valueChanged.connect(self._set_tool)
        self.use_layer.clicked.connect(self._ask_for_layer)
        session.taught.connect(self._list_names)

    def _has_focus(self) -> bool:
        return bool(self.isAncestorOf(self.window().focusWidget()))

    def take_tool(self, button: QToolButton | None) -> None:
        """Mark as this button says from now on. With `None`, stop marking."""
        if button is None:
            self._session.canvas.unsetMapTool(self.tool)
        elif not self.tool.isActive():
            self._session.canvas.setMapTool(self.tool)
        for one in (self.here, self.not_here):
            one.setChecked(one is button)
        self._set_tool()

    def _lift_buttons(self) -> None:
        self.here.setChecked(False)
        self.not_here.setChecked(False)

    def _class(self) -> str:
        return " ".join(self.name.currentText().split()) or TARGET

    def _set_tool(self) -> None:
        self.tool.name = BACKGROUND if self.not_here.isChecked() else self._class()
        self.tool.metres = self.error.value()

    def _check_name(self) -> None:
        try:
            check_class_name(self._class())
        except BagsightError as error:
            self.name.removeItem(self.name.findText(self._class()))
            self.name.setCurrentText(TARGET)
            self._session.failed.emit(str(error))

    def _list_names(self) -> None:
        for name in self._session.marks.names():
            if self.name.findText(name) < 0:
                self.name.addItem(name)

    def _ask_for_layer(self) -> None:
        dialog = LayerDialog(self)
        dialog.accepted.connect(lambda: self._copy(dialog))
        dialog.open()

    def _copy(self, dialog: LayerDialog) -> None:
        session = self._session
        workspace, raster = session.workspace, session.raster
        layer, name = dialog.layer.currentLayer(), self._class()
        if workspace is None or raster is None or layer is None:
            return
        context = processing_context()
        try:
            with log.held_back() as reading:
                source = as_features(QgsProcessingFeatureSource(layer, context), layer, context)
                labels = dialog.labels(read_features(source, raster.crs(), context))
        except BagsightError as error:
            session.failed.emit(str(error))
            return
        warnings = [*reading.warnings]

        def work() -> list[tuple[Geometry, str, str | None]]:
            with log.held_back() as placing:
                found = workspace.marks_of(labels, name)
            warnings.extend(placing.warnings)
            return found

        def add(found: list[tuple[Geometry, str, str | None]]) -> None:
            marks = [Mark(outline_of(shape), kind, review) for shape, kind, review in found]
            session.marks.edit(marks)
            if warnings:
                made = f"{len(found)} of the {len(labels.features)} features are now marks."
                session.failed.emit(" ".join([made, *warnings]))

        session.errands.start(work, add)


class LayerDialog(QDialog):
    """Asks which layer to copy into the marks."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, windowTitle="Use a layer as marks")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.layer, self.field, self.error = QgsMapLayerComboBox(), QgsFieldComboBox(), _error_box()
        self.layer.setFilters(Qgis.LayerFilter.VectorLayer)
        layers = map(self.layer.layer, range(self.layer.count()))
        self.layer.setExceptedLayerList([one for one in layers if one.customProperty(ROLE)])
        self.field.setAllowEmptyFieldName(True)
        self.field.setToolTip(
            "Names each feature's class, or says 1 or 0. If it stays empty, a field such as "
            "'label' or 'class' is taken."
        )
        self.all_positive = QCheckBox("Every feature is positive")
        self.all_positive.toggled.connect(self.field.setDisabled)
        self.error.setMinimum(-1)
        self.error.setClearValue(-1, f"{USUAL_GPS_ERROR:g} m for points")
        self.error.clear()
        self.error.setToolTip("How far from a feature its target may be.")
        self.error_field = QgsFieldComboBox()
        self.error_field.setAllowEmptyFieldName(True)
        self.error_field.setToolTip("Holds each feature's own position error, in metres.")
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        form = QFormLayout(self)
        form.addRow("Layer", self.layer)
        form.addRow("Label field (optional)", self.field)
        form.addRow("", self.all_positive)
        form.addRow("Position error", self.error)
        form.addRow("Error field (optional)", self.error_field)
        form.addRow(self.buttons)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.layer.layerChanged.connect(self._suggest)
        self._suggest()

    def labels(self, features: GeoDataFrame) -> Labels:
        """Return the layer's features as the labels that were asked for."""
        is_all, metres = self.all_positive.isChecked(), self.error.value()
        return Labels(
            features,
            None if is_all else self.field.currentField() or None,
            position_error=metres if metres >= 0 else None,
            error_field=self.error_field.currentField() or None,
            all_positive=is_all,
        )

    def _suggest(self) -> None:
        layer = self.layer.currentLayer()
        for box in (self.field, self.error_field):
            box.setLayer(layer)
            box.setField("")
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(layer is not None)
