"""Copying the features of a layer into the marks."""

from __future__ import annotations

from geopandas import GeoDataFrame
from qgis.core import Qgis, QgsProcessingFeatureSource
from qgis.gui import QgsFieldComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFormLayout, QWidget
from shapely import Geometry

from ..algorithms.common.field_files import as_features
from ..algorithms.common.layers import read_features
from ..core import log
from ..core.data.sources import USUAL_GPS_ERROR, Labels
from ..core.errors import BagsightError
from .keeping import RASTER
from .marks import Mark, outline_of, processing_context
from .session import Session
from .tasks import Lane
from .widgets import error_box


class LayerDialog(QDialog):
    """Asks which layer to copy, and copies it. Features with no class get the class `name`."""

    def __init__(self, parent: QWidget, session: Session, lane: Lane, name: str) -> None:
        super().__init__(parent, windowTitle="Use a layer as marks")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._lane, self._name = session, lane, name
        self.layer, self.field, self.error = QgsMapLayerComboBox(), QgsFieldComboBox(), error_box()
        self.layer.setFilters(Qgis.LayerFilter.VectorLayer)
        layers = map(self.layer.layer, range(self.layer.count()))
        own = session.raster.id() if session.raster is not None else ""
        self.layer.setExceptedLayerList(
            [one for one in layers if one.customProperty(RASTER) == own]
        )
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
        self.accepted.connect(self._copy)
        self.layer.layerChanged.connect(self._suggest)
        self._suggest()

    def _labels(self, features: GeoDataFrame) -> Labels:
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

    def _copy(self) -> None:
        session, lane, name, layer = (
            self._session,
            self._lane,
            self._name,
            self.layer.currentLayer(),
        )
        workspace, raster, of_cover = (
            session.workspace,
            session.raster,
            session.marks.setup.of_cover,
        )
        if workspace is None or raster is None or layer is None:
            return
        context = processing_context()
        try:
            with log.held_back() as reading:
                source = as_features(QgsProcessingFeatureSource(layer, context), layer, context)
                labels = self._labels(read_features(source, raster.crs(), context))
        except BagsightError as error:
            session.failed.emit(str(error))
            return

        def add(found: list[tuple[Geometry, str, str | None]]) -> None:
            marks = [Mark(outline_of(shape), kind, review) for shape, kind, review in found]
            session.marks.edit(marks)
            if warnings := [*reading.warnings, *lane.journal.warnings]:
                made = f"{len(found)} of the {len(labels.features)} features are now marks."
                session.failed.emit(" ".join([made, *warnings]))

        lane.queue(lambda: workspace.marks_of(labels, name, of_cover), add)
